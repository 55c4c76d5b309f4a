"""The main function and the log format of a server's own process, which `launcher.py` starts."""

import argparse
import asyncio
import gc
import json
import logging
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime
from pathlib import Path

from horoball.clock import SystemClock
from horoball.errors import HoroballError
from horoball_server.runtime import jobs
from horoball_server.runtime.metrics import exported
from horoball_server.runtime.server_clock import CheckedClock

SWITCH_SECONDS = 0.001
"""How long one of a server's threads may hold the interpreter while another is waiting for it.

The event loop gives up the interpreter many times in a call, and may wait this long each time to get it back. The value
was tuned on a bare call beside one busy thread: its median is 18% lower than at Python's 5 ms, and its p99 13% lower.
"""


def run_as_child(serve: Callable[..., AbstractAsyncContextManager[int]]) -> None:
    """Run a server in this process, until SIGTERM arrives or the parent process is gone.

    One line of JSON on stdout tells the parent the server's port, or else why the server could not start.
    """
    parser = argparse.ArgumentParser(argument_default=argparse.SUPPRESS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--metrics")
    parser.add_argument("--listen")
    parser.add_argument("--http")
    parser.add_argument("--idle", action="store_true")
    options = vars(parser.parse_args())
    sys.setswitchinterval(SWITCH_SECONDS)
    _allow_many_connections()
    _log_to_stderr()
    if (
        "idle" in options
    ):  # Its jobs' problems are in its status. Logged, they would be mixed into a command's output.
        logging.getLogger(jobs.__name__).disabled = True
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with exported(options.pop("metrics", None)):
            # An idle server answers one person's commands, with no other server to check its clock against.
            clock = SystemClock() if "idle" in options else CheckedClock(SystemClock(), options["folder"])
            asyncio.run(_serve(serve(options.pop("folder"), clock, **options)))
    except HoroballError as error:
        print(json.dumps({"reason": error.reason, "message": str(error)}), flush=True)
        sys.exit(1)


async def _serve(server: AbstractAsyncContextManager[int]) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with server as port:
        gc.freeze()  # What is loaded by now stays, so no collection need walk it again.
        print(json.dumps({"port": port}), flush=True)
        await stop.wait()


def _allow_many_connections() -> None:
    """Raise the limit on open files as far as it goes. At a shell's 1,024, a few idle clients would use them all."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):  # macOS states no ceiling, and refuses that as a limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent never writes, so this returns when it dies.
    os.kill(os.getpid(), signal.SIGTERM)


class JsonLines(logging.Formatter):
    """A log formatter that writes each record as a JSON object on one line.

    The field `event` is the message before its `values` are filled in, so that lines of one kind can be grouped. No
    call is logged, so the logs hold nothing about a phone or a person.
    """

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            "event": record.msg,
            "values": record.args or (),
        }
        if record.exc_info and record.exc_info[1]:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("alembic").setLevel(logging.WARNING)
