"""Uploads that a load test's phones make ahead of time, and that wait on the disk until they are sent."""

import io
import shutil
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from horoball.errors import ExhaustedError
from horoball.v1 import device_pb2 as pb
from horoball_sdk.sync.network import Network
from horoball_simulator.phones import rpcs
from horoball_simulator.phones.turns import giving_way

SPARE_BYTES = 256 * 2**20
"""The free space that prepared uploads leave on a disk, which a temporary deployment's servers may share."""


class Upload(NamedTuple):
    """A phone's credential, and the serialised UploadRequest that it would send with it."""

    credential: str
    request: bytes


class HoldingNetwork:
    """The network of one phone for one sync, which holds its upload back and tells it that the upload arrived."""

    def __init__(self, shared: Network) -> None:
        self._shared = shared
        self.upload: Upload | None = None

    def call(self, method: str, credential: str, request: bytes, timeout_seconds: float) -> bytes:
        if method == rpcs.UPLOAD_METHOD:
            self.upload = Upload(credential, request)
            return pb.UploadResponse().SerializeToString()
        with giving_way(in_step=True):
            return self._shared.call(method, credential, request, timeout_seconds)

    def hang_up(self) -> None:
        """Leave the connection open for the other phones."""


class _Place(NamedTuple):
    credential: str
    offset: int
    size_bytes: int


class Spool:
    """One round's prepared uploads for a number of `phones`, in a temporary file that threads may share.

    Only each phone's credential and its place in the file stay in memory.
    """

    def __init__(self, folder: Path, phones: int) -> None:
        self._folder = folder
        self._phones = phones
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (It is open for the process's life.)
        self._lock = threading.Lock()
        self._places: dict[int, _Place] = {}

    def add(self, phone: int, upload: Upload) -> None:
        """Store a phone's upload, or raise NO_ROOM if the disk cannot hold those of all the phones still to come."""
        size_bytes = len(upload.request)
        with self._lock:
            self._check_room((self._phones - len(self._places)) * size_bytes)
            self._places[phone] = _Place(upload.credential, self._file.seek(0, io.SEEK_END), size_bytes)
            self._file.write(upload.request)

    def get(self, phone: int) -> Upload:
        with self._lock:
            place = self._places[phone]
            self._file.seek(place.offset)
            return Upload(place.credential, self._file.read(place.size_bytes))

    def clear(self) -> None:
        """Delete every upload, and give its space back."""
        with self._lock:
            self._places.clear()
            self._file.truncate(0)

    def _check_room(self, needed_bytes: int) -> None:
        free_bytes = shutil.disk_usage(self._folder).free
        if needed_bytes + SPARE_BYTES > free_bytes:
            message = (
                f"The prepared reports do not fit in {self._folder.parent}, which has {free_bytes / 1e9:,.1f} GB free. "
                "Give fewer --phones and more --rounds, or set TMPDIR to a folder on a larger disk."
            )
            raise ExhaustedError("NO_ROOM", message)
