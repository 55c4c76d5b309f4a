"""The entry point of the `horoball` command, and the one place where a failure becomes a message."""

import io
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

# Before NumPy and gRPC load. Work is spread over processes here, and BLAS threads would only fight them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from typer import Exit, Option, Typer

from horoball.errors import HoroballError
from horoball_cli.commands import LazyGroup
from horoball_cli.render.terminal import errors, plain

app = Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Rich tracebacks could print personal data and keys among the local variables.
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"horoball {version('horoball')}")
        raise Exit


@app.callback()
def horoball(
    _: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Marketing that reaches the right people while their interests stay on their phones."""


def main() -> None:
    """Run the command that the process's arguments name.

    An expected failure prints one message and exits with 1.
    """
    for stop in (signal.SIGINT, signal.SIGTERM):  # Both clean up, even in a script's background job.
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # As on stderr: a name that the code page lacks is escaped.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except HoroballError as error:
        _fail(*map(str, error.violations))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except ModuleNotFoundError as error:
        _fail(f"This command needs {error.name}. Install Horoball with its [console] or [simulator] extra.")


def _fail(*messages: str) -> None:
    for message in messages:
        errors.print(plain("Error: ", "bold red") + plain(message), soft_wrap=True)
    sys.exit(1)
