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
"""From Apple's fcntl.h."""
_UNSUPPORTED = (errno.EINVAL, errno.EBADF, errno.ENOTSUP, errno.ENOTTY)
"""How file systems, such as network shares, refuse a kind of flush that they lack."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft, with the same suffix, that durably takes the place of `path` if the block succeeds."""
    if not path.parent.is_dir():
        raise NotFoundError("NO_SUCH_FOLDER", f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise ConflictError("IS_A_FOLDER", f"Cannot write {path}: it is a folder.")
    draft = _draft_of(path)
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    flush_folder(path.parent)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder that durably becomes `path` if the block succeeds. `path` must be absent or empty."""
    path = path.resolve()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ConflictError("FOLDER_IN_USE", f"{path} already exists. Remove it or choose another folder.")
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


def write_secret(path: Path, content: bytes) -> None:
    """Durably replace a file that only its owner may read."""
    with replacing(path) as draft, open(draft, "xb", opener=owner_only) as file:
        file.write(content)


def append_secret(path: Path, content: bytes) -> None:
    """Durably add to a file that only its owner may read, and make it if it is missing."""
    with open(path, "ab", opener=owner_only) as file:
        file.write(content)
        file.flush()
        flush_to_disk(file.fileno())
    flush_folder(path.parent)


def flush_folder(folder: Path) -> None:
    """Return once the names in a folder would survive a power cut. Where that cannot be asked for, do nothing."""
    if sys.platform == "win32":
        return
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            flush_to_disk(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (*_UNSUPPORTED, errno.EACCES, errno.EPERM):  # Writing needs no right to list.
            raise


def flush_to_disk(descriptor: int) -> None:
    """Return once a file would survive a power cut. On Apple's systems, fsync stops at the drive's cache."""
    if sys.platform in ("darwin", "ios"):
        try:
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)


def owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _flush(path: Path) -> None:
    if path.is_dir():
        flush_folder(path)
    elif path.is_file() and not path.is_symlink():
        # Windows flushes only for a writer.
        with path.open("r+b" if sys.platform == "win32" else "rb") as file:
            flush_to_disk(file.fileno())


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
