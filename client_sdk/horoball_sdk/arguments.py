"""Checks on what an app passes in, so that a wrong type is an InvalidError and never reaches the file."""

import math
import operator
import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import TypeVar

from horoball import limits
from horoball.errors import InvalidError
from horoball.tasks.registry import Purpose
from horoball.text import check_stored_text

Kind = TypeVar("Kind")
Moment = float | datetime
"""A moment as an app may give it: Unix seconds, or a datetime. A naive datetime is in the device's time zone."""
_LAST_SECOND = 253_402_214_400
"""The start of the last day that a datetime can hold, in Unix seconds. Milliseconds given by mistake are past it."""


def of_type(value: object, kind: type[Kind], field: str) -> Kind:
    if not isinstance(value, kind):
        message = f"{field} must be of type {kind.__name__}, not {type(value).__name__}."
        raise InvalidError("BAD_ARGUMENT", message, field=field)
    return value


def text(value: object, field: str, limit: int = limits.MAX_TITLE_CHARACTERS) -> str:
    checked = of_type(value, str, field)
    check_stored_text(checked, field=field, limit=limit)
    return checked


def categories(values: Iterable[object]) -> list[str]:
    return [text(value, "category", limits.MAX_NAME_CHARACTERS) for value in _flat(values)]


def purposes(values: Iterable[object]) -> list[Purpose]:
    given = _flat(values)
    if not all(isinstance(value, str) and value in tuple(Purpose) for value in given):
        raise InvalidError("BAD_PURPOSE", f"A purpose is one of {', '.join(Purpose)}.", field="purposes")
    return [Purpose(str(value)) for value in given]


def whole(value: object) -> int | None:
    """Return a number of any type as an int, or None if it is no number or has a fraction."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        with suppress(ArithmeticError, ValueError):  # Infinite, or not a number.
            if math.isfinite(value) and value == math.floor(value):
                return operator.index(math.floor(value))
    return None


def count(value: object, field: str) -> int:
    number = whole(value)
    if number is None or number < 0:
        raise InvalidError("BAD_ARGUMENT", f"{field} must be a whole number of at least 0.", field=field)
    return number


def seconds(value: object, field: str) -> float:
    if isinstance(value, Decimal) and value.is_finite():
        value = float(value)
    if not isinstance(value, Real) or value < 0 or not value <= _LAST_SECOND:
        raise InvalidError("BAD_TIME", f"{field} must be in seconds, not {value!r}.", field=field)
    return float(value)


def moment(value: object, field: str) -> float | None:
    """Return an optional argument that is a datetime or Unix seconds, as Unix seconds."""
    if isinstance(value, datetime):
        # Beyond these years, some platforms cannot convert from the device's zone.
        value = value.replace(year=min(max(value.year, 1972), 2996)).timestamp()
    return None if value is None else seconds(value, field)


def path(value: object, field: str) -> Path:
    if isinstance(value, str | os.PathLike):
        with suppress(UnicodeError):
            if b"\0" not in os.fsencode(value):
                return Path(value)
    raise InvalidError("BAD_ARGUMENT", f"{field} must be a file's path.", field=field)


def _flat(values: Iterable[object]) -> list[object]:
    """Flatten variadic arguments by one level, so that `like(["Tea", "Jazz"])` means `like("Tea", "Jazz")`."""
    flat: list[object] = []
    for value in values:
        flat.extend(value if isinstance(value, list | tuple | set) else [value])
    return flat
