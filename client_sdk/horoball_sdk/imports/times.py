"""Parsing dates and times as people, spreadsheets and services write them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

_LATEST_SECONDS = 10**10  # The year 2286. A larger time is in milliseconds.
_UNIX = re.compile(r"[0-9]{9,13}(\.[0-9]+)?")  # Fewer digits are a date such as 20240131.
_YEAR_LAST = re.compile(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b")
_YEAR_FIRST_OR_MONTH_NAME = re.compile(r"\d{4}[./-]|(?=.*\d{4}).*[A-Za-z]{3}")
_EAST_ASIAN = str.maketrans("年月日년월일", "-- -- ")
_MOST_CHARACTERS = 60
# What a cell leaves out is taken from a default, so a cell is whole if both defaults give the same time.
_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC)


def unix_seconds(time: object) -> float | None:
    """Return a Unix time in seconds or milliseconds as seconds, or None if it is no plausible time.

    Meta writes 0 where it has no time.
    """
    if not isinstance(time, int | float) or not 1 < time < 1_000 * _LATEST_SECONDS:
        return None
    return float(time) if time < _LATEST_SECONDS else time / 1_000


def is_day_first(cells: Iterable[str]) -> bool | None:
    """Return whether a column's dates put the day before the month, as a day past 12 shows.

    Return None if the dates show neither order, or both.
    """
    pairs = [(int(found[1]), int(found[3])) for cell in cells if (found := _YEAR_LAST.match(cell))]
    orders = {first > 12 for first, second in pairs if max(first, second) > 12}
    return orders.pop() if len(orders) == 1 else None


def parse_time(cell: str, day_first: bool | None) -> float | None:
    """Return a cell's time in Unix seconds, or None if it holds no time or could mean two.

    A time that names no zone is in UTC.
    """
    cell = unicodedata.normalize("NFKC", cell)[:_MOST_CHARACTERS].translate(_EAST_ASIAN).strip()
    if _UNIX.fullmatch(cell):
        return unix_seconds(float(cell))
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell.replace("/", "-"))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if found := _YEAR_LAST.match(cell):
        first, mark, second, year = found.groups()
        if mark == "." and day_first is None:  # No country puts the month first between dots.
            day_first = True
        could_be_year_first = len(year) == 2 and mark != "." and day_first is not False
        if could_be_year_first or (day_first is None and int(first) != int(second)):
            return None
    elif not _YEAR_FIRST_OR_MONTH_NAME.match(cell):
        return None
    with suppress(ValueError, OverflowError, ArithmeticError):
        moment, other = (
            parser.parse(cell, default=default, dayfirst=bool(found and day_first), tzinfos=_zone)
            for default in _DEFAULTS
        )
        return moment.timestamp() if moment == other else None
    return None


def _zone(name: str | None, offset: int | None) -> timezone:
    """Return the time zone for dateutil's parser, and refuse any name other than UTC's."""
    if name and name not in ("UTC", "GMT", "Z"):
        raise ValueError(name)  # A name can be ambiguous: IST names three zones.
    return timezone(timedelta(seconds=offset or 0))
