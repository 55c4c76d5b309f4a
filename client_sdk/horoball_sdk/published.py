"""The public things that a phone downloads: kept by digest, checked, and decoded once."""

from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from horoball.audience import ResolvedAudience
from horoball.catalog import Listing
from horoball.errors import InvalidError, RefusedError
from horoball.item_model import ItemModel
from horoball.schema import Schema
from horoball.sensitivity import Flags, flag
from horoball.tasks.registry import TASKS
from horoball.tasks.task import Task
from horoball.wire.catalog import decode_catalog
from horoball.wire.public import decode_arrays, decode_schema
from horoball_sdk.storage import Storage

SharedDownloads = MutableMapping[bytes, bytes]
Catalog = tuple[tuple[Listing, ResolvedAudience], ...]


@dataclass(frozen=True)
class Download:
    """Equal digests mean equal bytes, so what was decoded from one serves for the other, unread."""

    digest: bytes
    read: Callable[[], bytes] = field(compare=False, repr=False)


@lru_cache(maxsize=2)
def published_schema(schema: Download) -> Schema:
    """The schema as the coordinator states it. It fixes the shape of models and vectors."""
    return decode_schema(schema.read())


@lru_cache(maxsize=2)
def own_schema(schema: Download, flags: Flags) -> Schema:
    """The same, flagged by the phone's own rules. All personal data passes through this one."""
    return flag(published_schema(schema), flags)


@lru_cache(maxsize=2)
def model_of(schema: Download, model: Download) -> ItemModel:
    return ItemModel.from_arrays(published_schema(schema), decode_arrays(model.read()))


@lru_cache(maxsize=2)
def task_of(name: str, schema: Download, inputs: Download) -> Task[Any]:
    return TASKS[name].build(published_schema(schema), decode_arrays(inputs.read()))


@lru_cache(maxsize=2)
def catalog_of(schema: Download, flags: Flags, catalog: Download) -> Catalog:
    """Return the listings that this phone may consider: none that needs a sensitive or missing category."""
    usable = []
    for listing in decode_catalog(catalog.read()):
        with suppress(InvalidError):
            usable.append((listing, listing.audience_in(own_schema(schema, flags))))
    return tuple(usable)


class Shelf:
    """The schema, model and catalog in use. Their bytes are in the database, or else in `shared`."""

    PARTS = ("schema", "model", "catalog")

    def __init__(self, storage: Storage, shared: SharedDownloads | None) -> None:
        self._storage = storage
        self._shared = shared

    def current(self, part: str) -> Download | None:
        digest = self._storage.get(part)
        return self.find(digest) if digest else None

    def find(self, digest: bytes) -> Download | None:
        if self._shared is not None:
            content = self._shared.get(digest)
            return None if content is None else Download(digest, lambda: content)
        if not self._storage.rows("SELECT 1 FROM downloads WHERE digest = ?", digest):
            return None
        return Download(digest, lambda: self._read(digest))

    def arrived(self, digest: bytes, content: bytes) -> Download:
        if self._shared is not None:
            self._shared[digest] = content
        return Download(digest, lambda: content)

    def adopt(self, parts: Mapping[str, Download]) -> None:
        """Make these the ones in use, and drop any other."""
        self._storage.set(**{part: parts[part].digest if part in parts else None for part in self.PARTS})
        if self._shared is None:
            self._storage.run("DELETE FROM downloads WHERE digest NOT IN (SELECT value FROM state)")
            for download in parts.values():
                if not self.find(download.digest):
                    self._storage.run("INSERT INTO downloads VALUES (?, ?)", download.digest, download.read())

    def _read(self, digest: bytes) -> bytes:
        with self._storage.transaction():
            found = self._storage.rows("SELECT content FROM downloads WHERE digest = ?", digest)
        if not found:
            raise RefusedError("ERASED", "The profile was erased meanwhile.")
        return bytes(found[0][0])
