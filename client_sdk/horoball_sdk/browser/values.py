"""How the SDK's names and values are written for JavaScript."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from horoball.errors import HoroballError
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy

_ATOMS = frozenset({str, int, float, bool, type(None)})


def camel_case(name: str) -> str:
    """Return the JavaScript spelling of a Python name."""
    return re.sub(r"_([a-z])", lambda found: found[1].upper(), name)


def snake_case(name: str) -> str:
    """Return the Python spelling of a JavaScript name."""
    return re.sub(r"[A-Z]", lambda found: f"_{found[0].lower()}", name)


def public_fields(kind: Any) -> list[str]:
    """Return the names of the fields that JavaScript sees in a dataclass or a named tuple."""
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else kind._fields
    return [name for name in names if not name.startswith("_")]


def plain(value: Any) -> Any:
    """Return one of the SDK's results as values that JSON can carry. Records become objects with camel-case keys."""
    kind: type = type(value)
    if kind in _ATOMS:
        return value
    if kind is not Schema and (keys := _keys(kind)):
        return {key: plain(getattr(value, name)) for name, key in keys.items()}
    if isinstance(value, HoroballError):
        return {
            "kind": type(value).__name__,
            "reason": value.reason,
            "message": str(value),
            "field": value.field,
            "retrySeconds": value.retry_seconds,
        }
    if isinstance(value, Schema):
        taxonomy = [category(value.taxonomy, index) for index in range(len(value.taxonomy))]
        return {"taxonomy": taxonomy, "attributes": plain(value.attributes)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


@cache
def _keys(kind: Any) -> dict[str, str]:
    """Return JavaScript's key for each field of a type of record, or nothing for any other type."""
    is_record = is_dataclass(kind) or hasattr(kind, "_fields")
    return {name: camel_case(name) for name in public_fields(kind)} if is_record else {}


def category(taxonomy: Taxonomy, index: int) -> dict[str, Any]:
    """Return one category of a taxonomy as JavaScript sees it."""
    parent = taxonomy.parents[index]
    return {
        "id": taxonomy.ids[index],
        "name": taxonomy.names[index],
        "path": taxonomy.path(index),
        "parentId": None if parent == NO_PARENT else taxonomy.ids[parent],
        "sensitive": bool(taxonomy.sensitive[index]),
    }
