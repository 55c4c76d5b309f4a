"""A lock on a server's folder: shared by the replicas that serve it, or held alone by a recovery."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from horoball.errors import RefusedError


def serving(folder: Path) -> AbstractContextManager[None]:
    refusal = RefusedError(
        "RECOVERY_UNDER_WAY", f"{folder} is being recovered. Start again when that is done."
    )
    return _locked(folder, fcntl.LOCK_SH, refusal)


def alone(folder: Path, refusal: RefusedError) -> AbstractContextManager[None]:
    return _locked(folder, fcntl.LOCK_EX, refusal)


@contextmanager
def _locked(folder: Path, kind: int, refusal: RefusedError) -> Iterator[None]:
    """The kernel frees it however the process ends, and there is no file for a copy of the folder to carry."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal from None
        yield
    finally:
        os.close(descriptor)
