"""A server's own process: it greets its launcher, and serves until told to stop or orphaned."""

import argparse
import asyncio
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from horoball.clock import SystemClock
from horoball.errors import HoroballError
from horoball_server.runtime.logs import log_to_stderr
from horoball_server.runtime.metrics import exported
from horoball_server.runtime.server_clock import CheckedClock
from horoball_server.runtime.tuning import tune_process

SWITCH_SECONDS = 0.001
"""The event loop gives up the interpreter many times in a call, and may wait this long each time to get it back.

Beside one busy thread, a bare call's median is 18% lower than at Python's 5 ms, and its p99 13%.
"""


def run_as_child(serve: Callable[..., AbstractAsyncContextManager[int]]) -> None:
    """The other end of `started`: greet the parent, then serve until SIGTERM or until the parent is gone."""
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--metrics")
    parser.add_argument("--listen")
    parser.add_argument("--idle", action="store_true")
    options = vars(parser.parse_args())
    tune_process()
    sys.setswitchinterval(SWITCH_SECONDS)
    log_to_stderr()
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        with exported(options.pop("metrics", None)):
            # An idle server answers one person's commands, with no other server to check its clock against.
            clock = SystemClock() if "idle" in options else CheckedClock(SystemClock(), options["folder"])
            asyncio.run(_serve(serve(clock=clock, **options)))
    except HoroballError as error:
        print(json.dumps({"reason": error.reason, "message": str(error)}), flush=True)
        sys.exit(1)


async def _serve(server: AbstractAsyncContextManager[int]) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with server as port:
        print(json.dumps({"port": port}), flush=True)
        await stop.wait()


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent never writes, so this returns when it dies.
    os.kill(os.getpid(), signal.SIGTERM)
