"""Reading columns of amounts and quantities, with the one decimal mark that fits them all."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from horoball.arrays import Floats
from horoball_readers.columns import CodedColumn
from horoball_readers.documents import bad_file, check_is_intact, quote, quote_all
from horoball_readers.sheets import Sheet

MARKS = {".": "point", ",": "comma"}
"""The marks that can stand before a fraction, with their names."""

_AMOUNT = re.compile(r"(?P<before>\D*?)(?P<digits>[.,]?\d[\d.,' ]*(?:[eE][-+]?\d\d?)?)(?P<after>\D*)")
_CURRENCY = re.compile(r"[^\W\d]{0,3}\W?")
_SPACING = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_NUMBERS = {
    mark: re.compile(
        rf"(\d{{0,13}}|[1-9]\d{{0,2}}(?:[{other}' ]\d{{2,3}}){{0,3}}[{other}' ]\d{{3}})"
        rf"(?:[{mark}](\d*))?([eE][-+]?\d\d?)?"
    )
    for mark, other in (".,", ",.")
}
"""For each decimal mark, the pattern of a number whose thousands may be parted by the other mark."""


def read_numbers(sheet: Sheet, columns: Sequence[CodedColumn]) -> list[Floats]:
    """Return the numbers in some columns. If they could be read with either decimal mark, refuse the sheet."""
    cells = list(dict.fromkeys(cell for column in columns for cell in column.held()))
    mark = sheet.options.decimal or _fitting_mark(sheet, cells)

    def number(line: int, cell: str) -> float:
        parsed = parse_number(cell, mark)
        if parsed is None:
            check_is_intact(sheet.path, line, "amount", cell)
            cause = f"{quote(cell)} is not a number with a decimal {MARKS[mark]}."
            raise bad_file(
                sheet.path, line, f"{cause} Correct it, or give --decimal or --column amount=NAME."
            )
        return parsed

    numbers = [column.parsed(number, np.float64) for column in columns]
    if example := next((cell for cell in cells if "," in cell), None):
        sheet.note(f"read a decimal {MARKS[mark]}, so {quote(example)} is {parse_number(example, mark):.2f}.")
    currencies = {_currency(match) for cell in cells if (match := _parts(cell))} - {""}
    if len(currencies) > 1:
        sheet.note(f"amounts in {quote_all(sorted(currencies))} are added up as if in one currency.")
    return numbers


def parse_number(cell: str, mark: str) -> float | None:
    """Return the number in a cell such as "1.234,50 €", or None. A minus or brackets make it negative."""
    parts = _parts(cell)
    if parts is None or not _CURRENCY.fullmatch(_currency(parts)) or "%" in cell:
        return None
    match = _NUMBERS[mark].fullmatch(parts["digits"].strip())
    if match is None:
        return None
    whole = "".join(filter(str.isdigit, match[1]))
    number = float(f"0{whole}.{match[2] or 0}{match[3] or ''}")
    is_round_price = parts["digits"].endswith(mark)  # As in "5,-".
    signs = parts["before"] if is_round_price else parts["before"] + parts["after"]
    return -number if "-" in signs or "(" in signs or "CR" in signs.split() else number


def _parts(cell: str) -> re.Match[str] | None:
    text = unicodedata.normalize("NFKC", cell).translate(_SPACING)
    return _AMOUNT.fullmatch(re.sub(r"(?<=[^\W\d])\.", "", text))  # The point of "Rs." is no decimal mark.


def _currency(parts: re.Match[str]) -> str:
    """Return what stands around a number's digits, apart from its sign."""
    return re.sub(r"[-+()'\s]|\bCR\b", "", parts["before"] + parts["after"])


def _fitting_mark(sheet: Sheet, cells: Sequence[str]) -> str:
    """Return the decimal mark with which the most cells are numbers. If both fit and disagree, refuse the sheet."""
    readings = {mark: [parse_number(cell, mark) for cell in cells] for mark in MARKS}
    with_point, with_comma = readings.values()
    if with_point.count(None) == with_comma.count(None):
        for cell, first, second in zip(cells, with_point, with_comma, strict=True):
            if first is not None and second is not None and first != second:
                cause = f"{quote(cell)} could be {first:g} or {second:g}. Give --decimal . or --decimal ,"
                raise bad_file(sheet.path, None, f"{cause} for the mark before a fraction.")
    return min(MARKS, key=lambda mark: readings[mark].count(None))
