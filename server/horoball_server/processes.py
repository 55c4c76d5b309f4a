"""Servers as child processes that report when they are ready, and never outlive their parent."""

import asyncio
import gc
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from horoball.errors import HoroballError, UnavailableError
from horoball_server.logs import log_to_stderr
from horoball_server.metrics import exported
from horoball_server.tuning import tune_process

STOP_SECONDS = 30
SWITCH_SECONDS = 0.001
"""The event loop gives up the interpreter many times in a call, and may wait this long each time to get it back."""
_ENVIRONMENT = {
    # A server's own threads already fill its cores. BLAS threads would only spin beside them.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "GRPC_VERBOSITY": "NONE",
}


@dataclass(frozen=True)
class ServerProcess:
    process: subprocess.Popen[bytes]
    port: int


@contextmanager
def started(
    role: str, folder: Path, *arguments: str, log: IO[bytes] | None = None
) -> Iterator[ServerProcess]:
    """Run the "coordinator" or "helper" of this folder until the block ends. It logs to `log` or stderr."""
    command = [sys.executable, "-P", "-m", f"horoball_server.{role}", str(folder.resolve()), *arguments]
    # In a session of its own the child misses the terminal's Ctrl-C, and is stopped in order from here.
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        env=_ENVIRONMENT | os.environ,
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout is not None
            greeting = json.loads(process.stdout.readline() or "{}")
            if "port" not in greeting:
                message = f"The {role} did not start. {greeting.get('message', 'Its log says why.')}"
                raise UnavailableError(greeting.get("reason", "NOT_STARTED"), message)
            yield ServerProcess(process, greeting["port"])
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            finally:
                process.kill()


def run_as_child(server: AbstractAsyncContextManager[int], *, metrics_listen: str | None) -> None:
    """The other end of `started`: greet the parent, then serve until SIGTERM or until the parent is gone."""
    tune_process()
    sys.setswitchinterval(SWITCH_SECONDS)
    log_to_stderr()
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        with exported(metrics_listen):
            asyncio.run(_serve(server))
    except HoroballError as error:
        print(json.dumps({"reason": error.reason, "message": str(error)}), flush=True)
        sys.exit(1)


async def _serve(server: AbstractAsyncContextManager[int]) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with server as port:
        gc.freeze()  # What is loaded by now stays, and a collection that walked it would stall every call.
        print(json.dumps({"port": port}), flush=True)
        await stop.wait()


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # The parent never writes, so this returns when it dies.
    os.kill(os.getpid(), signal.SIGTERM)
