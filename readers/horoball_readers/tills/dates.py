"""Reading a column of dates, in the one order of day, month and year that fits them all."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import numpy as np
from dateutil import parser

from horoball.arrays import Ints
from horoball_readers.columns import CodedColumn
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
"""The orders in which a date's numbers may stand, with their names in words."""

_TIME_OF_DAY = re.compile(
    r"(?:[T_]|,? at |,? ?)(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\.?)?"
    r"(?: ?(?:Z|Uhr|[A-Z]{1,3}T|UTC)\b)?(?: ?[+-]\d\d(?::?\d\d)?\b)?"
)
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}|\.\d+)?")
_SERIAL = re.compile(r"([3-6]\d{4})(?:[.,]\d+)?")
"""Matches a date as a spreadsheet counts it, in days since the last days of 1899."""
_SERIAL_ZERO = date(1899, 12, 30)
_EAST_ASIAN = str.maketrans("年月日년월일", "-- -- ")
_YEAR_FIRST = re.compile(r"(\d{4})[./ -]+(\d\d?)[./ -]+(\d\d?)\.?|(\d{4})(\d\d)(\d\d)")
_ANY_ORDER = re.compile(r"(?:[^\W\d]+\.?,? )?(\d\d?)[./ -]+(\d\d?)[./ -]+(\d{4}|\d\d)\.?")
_DEFAULTS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 2, tzinfo=UTC)
"""Two dates that share no part. A text gives the same date with each as its default only if it is a whole date."""
_MOST_CHARACTERS = 60
_MOST_DAYS = 20 * 365
"""The longest that a file's dates are taken to span. Reading a day as a two-digit year spreads them over 30 years."""


def without_time(cell: str) -> str:
    """Return the part of a cell that names the day. A time's zone is ignored, so the day is the one that is written."""
    if ":" in cell:
        return _TIME_OF_DAY.sub("", cell, count=1).strip()
    if match := _UNIX_TIME.fullmatch(cell):
        return datetime.fromtimestamp(int(match[1]), UTC).date().isoformat()
    return match[1] if (match := _SERIAL.fullmatch(cell)) else cell


def read_days(sheet: Sheet, column: CodedColumn) -> Ints:
    """Return each row's day as an ordinal, from cells that `without_time` gave. Ambiguous dates are refused."""
    cells = column.held()
    order = sheet.options.date_order or _fitting_order(sheet, cells)

    def day(line: int, cell: str) -> int:
        parsed = parse_date(cell, order)
        if parsed is not None:
            return parsed.toordinal()
        if _ANY_ORDER.fullmatch(cell):
            cause = f"{quote(cell)} is no date with the {ORDERS[order]}. Correct it, or give another --date-order."
        else:
            cause = f"{quote(cell)} is not a date. Write it as 2024-01-31, or choose with --column date=NAME."
        raise bad_file(sheet.path, line, cause)

    days: Ints = column.parsed(day, np.int64)
    if example := next(
        (cell for cell in cells if _ANY_ORDER.fullmatch(cell) or _SERIAL.fullmatch(cell)), None
    ):
        how = "as a spreadsheet counts days" if _SERIAL.fullmatch(example) else f"with the {ORDERS[order]}"
        sheet.note(f"read dates {how}, so {quote(example)} is {parse_date(example, order)}.")
    return days


def parse_date(cell: str, order: str) -> date | None:
    """Return the date in a cell, or None. `order` counts only where no full year comes first."""
    text = unicodedata.normalize("NFKC", cell[:_MOST_CHARACTERS]).translate(_EAST_ASIAN).strip()
    with suppress(ValueError, ArithmeticError):
        if match := _YEAR_FIRST.fullmatch(text):
            return date(*map(int, filter(None, match.groups())))
        if match := _ANY_ORDER.fullmatch(text):
            parts = dict(zip(order, map(int, match.groups()), strict=True))
            year = parts["y"] + 2000 if parts["y"] < 100 else parts["y"]
            return date(year, parts["m"], parts["d"])
        if match := _SERIAL.fullmatch(text):
            return _SERIAL_ZERO + timedelta(int(match[1]))
        if re.search("[A-Za-z]{3}", text):
            dates = {
                parser.parse(text, default=default, yearfirst=order == "ymd", ignoretz=True).date()
                for default in _DEFAULTS
            }
            return dates.pop() if len(dates) == 1 else None
    return None


def _fitting_order(sheet: Sheet, cells: Iterable[str]) -> str:
    """Return the order in which the most cells are dates. If two orders fit and disagree, refuse the sheet."""
    unordered = [cell for cell in cells if _ANY_ORDER.fullmatch(cell)]
    readings = {order: tuple(parse_date(cell, order) for cell in unordered) for order in ORDERS}
    fewest = min(dates.count(None) for dates in readings.values())
    fitting = [order for order, dates in readings.items() if dates.count(None) == fewest]
    fitting = [order for order in fitting if _span(readings[order]) <= _MOST_DAYS] or fitting
    for position, cell in enumerate(unordered):
        meanings = {readings[order][position] for order in fitting} - {None}
        if len(meanings) > 1:
            dates = " or ".join(sorted(map(str, meanings)))
            options = " or ".join(f"--date-order {order}" for order in fitting)
            raise bad_file(sheet.path, None, f"the date {quote(cell)} could be {dates}. Give {options}.")
    return fitting[0]


def _span(dates: Iterable[date | None]) -> int:
    ordinals = [day.toordinal() for day in dates if day]
    return max(ordinals, default=0) - min(ordinals, default=0)
