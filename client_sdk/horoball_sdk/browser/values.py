"""How the SDK's names and values are written for JavaScript."""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from horoball.errors import HoroballError
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy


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
    if is_dataclass(value) or hasattr(value, "_fields"):
        return {camel_case(name): plain(getattr(value, name)) for name in public_fields(value)}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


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
