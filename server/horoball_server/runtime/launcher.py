"""Starts a server as a child process, waits until it is ready, and stops it again.

The child's side is in `server_process.py`. The two are kept apart because the command line imports this module even
where the servers' dependencies are not installed.
"""

import json
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from horoball.errors import UnavailableError
from horoball_server.runtime.workers import SHARED_HEAP

_log = logging.getLogger(__name__)

STOP_SECONDS = 30
"""How long a server has to stop after SIGTERM, before it is killed."""
_ENVIRONMENT = {
    **SHARED_HEAP,
    # A server's own threads already fill its cores. BLAS threads would only spin beside them:
    # in `horoball load` on 2 cores, one thread saves a third of the CPU per report.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "GRPC_VERBOSITY": "NONE",
}
"""The environment variables that a server gets, unless its parent has other values for them."""


@dataclass(frozen=True)
class ServerProcess:
    """A server that is running as a child process, and the port that it listens on."""

    process: subprocess.Popen[bytes]
    port: int


@contextmanager
def started(
    role: str, folder: Path, *arguments: str, log: IO[bytes] | None = None
) -> Iterator[ServerProcess]:
    """Run the server of a folder as a child process until the block ends, and yield it once it is listening.

    `role` is "coordinator" or "helper". The server logs to `log`, or else to stderr. If it cannot start, an
    UnavailableError gives its reason.
    """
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
            _stop(role, process)


def _stop(role: str, process: subprocess.Popen[bytes]) -> None:
    """Ask a server to stop, and kill it if it takes too long or if a second Ctrl-C or SIGTERM interrupts the wait."""
    try:
        process.terminate()
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        message = (
            "The %s did not stop within %g seconds, and was killed. Nothing that it acknowledged is lost."
        )
        _log.warning(message, role, STOP_SECONDS)
    finally:
        process.kill()
