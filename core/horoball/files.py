"""Writing files and folders so that a failure leaves nothing half-written."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from horoball.errors import ConflictError, NotFoundError

if sys.platform != "win32":
    import fcntl

_F_FULLFSYNC = 51
"""The fcntl command that flushes a file through the drive's cache on Apple's systems, from their fcntl.h."""
_UNSUPPORTED = (errno.EINVAL, errno.EBADF, errno.ENOTSUP, errno.ENOTTY)
"""The error numbers with which file systems, such as network shares, refuse a kind of flush that they lack."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write a file atomically: yield a draft path that durably replaces `path` if the block succeeds.

    The draft has the same suffix as `path`. If root replaces a file of the folder's owner, the file stays theirs.
    """
    if not path.parent.is_dir():
        raise NotFoundError("NO_SUCH_FOLDER", f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise ConflictError("IS_A_FOLDER", f"Cannot write {path}: it is a folder.")
    draft = _draft_of(path)
    try:
        yield draft
        _keep_owner(path, draft)
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush_folder(path.parent)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Make a folder atomically: yield a draft folder that durably becomes `path` if the block succeeds.

    `path` must be absent or empty. Everything in the draft is flushed, so the block may write files in any way.
    """
    path = path.resolve()
    check_new_folder(path)
    draft = _draft_of(path)
    draft.mkdir(parents=True)
    try:
        yield draft
        for made in (*draft.rglob("*"), draft):
            _flush(made)
        draft.replace(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    flush_folder(path.parent)


def check_new_folder(path: Path) -> None:
    """Raise FOLDER_IN_USE unless a path is absent or an empty folder, as `new_folder` needs it to be."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ConflictError("FOLDER_IN_USE", f"{path} already exists. Remove it or choose another folder.")


def write_secret(path: Path, content: bytes) -> None:
    """Durably replace a file that only its owner may read."""
    with replacing(path) as draft, open(draft, "xb", opener=owner_only) as file:
        file.write(content)


def append_secret(path: Path, content: bytes) -> None:
    """Durably append to a file that only its owner may read, creating the file if it is missing."""
    with open(path, "ab", opener=owner_only) as file:
        file.write(content)
        file.flush()
        flush_to_disk(file.fileno())
    flush_folder(path.parent)


def flush_folder(folder: Path) -> None:
    """Flush a folder, so that the names in it survive a power cut. Do nothing where the system cannot."""
    if sys.platform == "win32":
        return
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            flush_to_disk(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A folder that may be written to but not listed cannot be opened, and that is no failure.
        if error.errno not in (*_UNSUPPORTED, errno.EACCES, errno.EPERM):
            raise


def flush_to_disk(descriptor: int) -> None:
    """Flush an open file, so that it survives a power cut.

    On Apple's systems fsync stops at the drive's cache, so a full flush is tried first.
    """
    if sys.platform in ("darwin", "ios"):
        try:
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)


def owner_only(path: str, flags: int) -> int:
    """Open a file, and if it is new, let only its owner read or write it. Pass this to `open` as its `opener`."""
    return os.open(path, flags, 0o600)


def _keep_owner(path: Path, draft: Path) -> None:
    """Give a draft to the owner of the file that it replaces, so that a server can read what root's hooks write.

    That owner must own the folder too. Otherwise anyone could leave a file in /tmp, and be given what replaced it.
    """
    if sys.platform != "win32" and path.is_file() and os.geteuid() == 0:
        old = path.lstat()
        if old.st_uid != 0 and old.st_uid == path.parent.stat().st_uid:
            os.chown(draft, old.st_uid, old.st_gid, follow_symlinks=False)


def _flush(path: Path) -> None:
    if path.is_dir():
        flush_folder(path)
    elif path.is_file() and not path.is_symlink():
        # Windows flushes only for a writer.
        with path.open("r+b" if sys.platform == "win32" else "rb") as file:
            flush_to_disk(file.fileno())


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
