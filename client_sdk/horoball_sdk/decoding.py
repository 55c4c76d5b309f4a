"""Checking and decoding the public files that a phone downloads. Each result is cached by the files' digests."""

import json
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from typing import Any

from horoball.arrays import Arrays
from horoball.errors import InvalidError
from horoball.model.item_model import ItemModel
from horoball.offers.catalog import Listing, Need
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, enforced
from horoball.tasks.registry import TASKS, Task
from horoball.wire.catalog import decode_catalog, decode_needs, decode_pictures
from horoball.wire.public import decode_arrays, decode_schema
from horoball_sdk.offers import CatalogItem
from horoball_sdk.store.downloads import Download


@lru_cache(maxsize=2)
def published_schema(schema: Download) -> Schema:
    """Return the schema as the coordinator published it, which fixes the shape of models and vectors."""
    return decode_schema(schema.read())


@lru_cache(maxsize=2)
def own_schema(schema: Download, flags: Flags) -> Schema:
    """Return the schema flagged by the phone's own rules on what is sensitive. All personal data passes through it."""
    return enforced(published_schema(schema), flags)


@lru_cache(maxsize=2)
def model_of(schema: Download, model: Download) -> ItemModel:
    """Return the item model that a download holds, checked against the published schema."""
    return ItemModel.from_arrays(published_schema(schema), _arrays_of(model))


@lru_cache(maxsize=2)
def task_of(name: str, schema: Download, inputs: Download) -> Task[Any]:
    """Return a round's task, built from the published schema and the round's public inputs."""
    return TASKS[name].build(published_schema(schema), _arrays_of(inputs))


@lru_cache(maxsize=2)
def catalog_of(schema: Download, flags: Flags, catalog: Download) -> tuple[CatalogItem, ...]:
    """Return the catalog's items that a phone may consider: none that needs a sensitive or missing category.

    A catalog that repeats an id is refused, since a phone would keep one listing's subject for the other's events.
    """
    listings = decode_catalog(catalog.read())
    if len({listing.campaign_id for listing in listings}) < len(listings):
        raise InvalidError("REPEATED_CAMPAIGN", "The catalog lists a campaign twice.")
    usable = []
    for listing in listings:
        with suppress(InvalidError):
            usable.append((listing, listing.audience_in(own_schema(schema, flags))))
    return tuple(usable)


@lru_cache(maxsize=2)
def pictures_of(catalog: Download) -> list[str]:
    """Return the digests of a catalog's pictures, whichever of its listings the phone may consider."""
    return decode_pictures(catalog.read())


@lru_cache(maxsize=2)
def needs_upgrade(catalog: Download) -> bool:
    """Return whether a catalog has a listing that needs something which this SDK does not know."""
    return not decode_needs(catalog.read()).issubset(Need)


@lru_cache(maxsize=2)
def widest_goals(schema: Download, flags: Flags, catalog: Download) -> int:
    """Return the bytes that a phone would store for the largest goals of the experiments in a catalog."""
    return max((_goals_bytes(listing) for listing, _ in catalog_of(schema, flags, catalog)), default=0)


def _goals_bytes(listing: Listing) -> int:
    return len(json.dumps(list(map(astuple, listing.experiment.goals)))) if listing.experiment else 0


@lru_cache(maxsize=2)
def _arrays_of(download: Download) -> Arrays:
    """Return the arrays in a download. A training round's inputs are the model, so one decoding serves both."""
    return decode_arrays(download.read())
