"""Downloads, checked and decoded once."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from horoball.arrays import Arrays
from horoball.errors import InvalidError
from horoball.model.item_model import ItemModel
from horoball.offers.audience import ResolvedAudience
from horoball.offers.catalog import Listing
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, enforced
from horoball.tasks.registry import TASKS, Task
from horoball.wire.catalog import decode_catalog
from horoball.wire.public import decode_arrays, decode_schema
from horoball_sdk.store.downloads import Download

Catalog = tuple[tuple[Listing, ResolvedAudience], ...]


@lru_cache(maxsize=2)
def published_schema(schema: Download) -> Schema:
    """The schema as the coordinator states it. It fixes the shape of models and vectors."""
    return decode_schema(schema.read())


@lru_cache(maxsize=2)
def own_schema(schema: Download, flags: Flags) -> Schema:
    """The same, flagged by the phone's own rules. All personal data passes through this one."""
    return enforced(published_schema(schema), flags)


@lru_cache(maxsize=2)
def model_of(schema: Download, model: Download) -> ItemModel:
    return ItemModel.from_arrays(published_schema(schema), _arrays_of(model))


@lru_cache(maxsize=2)
def task_of(name: str, schema: Download, inputs: Download) -> Task[Any]:
    return TASKS[name].build(published_schema(schema), _arrays_of(inputs))


@lru_cache(maxsize=2)
def catalog_of(schema: Download, flags: Flags, catalog: Download) -> Catalog:
    """Return the listings that this phone may consider: none that needs a sensitive or missing category."""
    usable = []
    for listing in decode_catalog(catalog.read()):
        with suppress(InvalidError):
            usable.append((listing, listing.audience_in(own_schema(schema, flags))))
    return tuple(usable)


@lru_cache(maxsize=2)
def _arrays_of(download: Download) -> Arrays:
    """A training round's inputs are the model, so one reading serves both."""
    return decode_arrays(download.read())
