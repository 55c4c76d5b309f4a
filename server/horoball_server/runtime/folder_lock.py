"""The lock on a server's folder. The replicas that serve the folder share the lock, and a recovery holds it alone.

The lock is on the directory itself. So the kernel frees it however the process ends, and there is no lock file for a
copy of the folder to carry along.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from horoball.errors import RefusedError


def serving(folder: Path) -> AbstractContextManager[None]:
    """Share a folder's lock with other replicas until the block ends. Refuse if the folder is being recovered."""
    message = f"{folder} is being recovered. Start again when that is done."
    return _locked(folder, fcntl.LOCK_SH, RefusedError("RECOVERY_UNDER_WAY", message))


def alone(folder: Path, refusal: RefusedError) -> AbstractContextManager[None]:
    """Hold a folder's lock alone until the block ends. Raise `refusal` if another process has the lock."""
    return _locked(folder, fcntl.LOCK_EX, refusal)


@contextmanager
def _locked(folder: Path, kind: int, refusal: RefusedError) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal from None
        yield
    finally:
        os.close(descriptor)
