"""Reading Excel workbooks, as the tab-separated text that their sheets would be saved as."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, BinaryIO

from horoball import limits
from horoball.errors import HoroballError
from horoball_readers.documents import (
    UNCALCULATED,
    Warn,
    bad_file,
    inflate,
    quote,
    quote_all,
    too_large,
    warn_skipped,
)

_MOST_ROWS = 2**20  # Excel's own limit.
_MOST_DIGITS = 15  # Excel keeps no more of a number.
_SAVE_AS_CSV = "Open it in a spreadsheet, and save as CSV."
_XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_STRICT = b"http://purl.oclc.org/ooxml/spreadsheetml/main"
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")


@dataclass
class Worksheet:
    """A workbook's sheet as text, with the merged cells, formulas and hidden rows that the text does not show."""

    text: str = ""
    merged: list[str] = field(default_factory=list)
    uncalculated: list[str] = field(default_factory=list)
    hidden_rows: list[str] = field(default_factory=list)
    is_filtered: bool = False

    def account_for(self, path: Path, warn: Warn) -> None:
        """Warn of what a worksheet's text does not show, and refuse a worksheet whose filter hides rows."""
        if self.is_filtered and self.hidden_rows:
            cause = "a filter hides some rows. Clear it, and delete those that are not meant."
            raise bad_file(path, None, cause)
        for note, places in (
            ("merged cells give their value to each of their rows", self.merged),
            ("these formulas were saved without their results", self.uncalculated),
            ("hidden rows are read too", self.hidden_rows),
        ):
            if places:
                warn(f"{path}: {note}: {quote_all(places, limits.MAX_CANDIDATES)}.")


def read_sheets(
    path: Path, file: BinaryIO, warn: Warn, max_bytes: int, title: str | None
) -> dict[str, Worksheet]:
    """Return each visible sheet of a workbook that has any text, by title, or only the sheet with a given title.

    The workbook must fit in `max_bytes`, both unzipped and as text.
    """
    try:
        # The plain install lacks these. With defusedxml installed, openpyxl refuses XML entities too.
        from defusedxml import DefusedXmlException  # noqa: PLC0415
        from openpyxl import load_workbook  # noqa: PLC0415
    except ModuleNotFoundError:
        cause = f"this is a workbook, and Horoball is installed without its [workbooks] extra. {_SAVE_AS_CSV}"
        raise bad_file(path, None, cause) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles, which hold no cells.
            plain = _unzipped(path, file, max_bytes)
            book = load_workbook(plain, read_only=True, data_only=True)
            is_stale = b'fullCalcOnLoad="1"' in plain.getvalue()
            found = {}
            room = max_bytes
            for sheet in _chosen_sheets(path, book.worksheets, title, warn):
                worksheet = _survey(sheet, is_stale)
                worksheet.text, room = _as_text(_rows(sheet, worksheet), room)
                if room < 0:
                    raise too_large(path, max_bytes)
                if worksheet.text:
                    found[sheet.title] = worksheet
            return found
    except HoroballError:
        raise
    except Exception as error:  # openpyxl has no error of its own: it raises whatever its parsers do.
        if any(isinstance(cause, DefusedXmlException) for cause in (error, error.__cause__)):
            raise bad_file(
                path, None, f"it declares XML entities, which are not read. {_SAVE_AS_CSV}"
            ) from None
        raise bad_file(path, None, f"it is damaged, or is not an .xlsx workbook. {_SAVE_AS_CSV}") from None


def _chosen_sheets(path: Path, sheets: list[Any], title: str | None, warn: Warn) -> list[Any]:
    """Return the sheet with a given title or, without a title, the visible sheets."""
    titles = [sheet.title for sheet in sheets]
    if title is None:
        warn_skipped(
            warn, path, "hidden sheets", (sheet.title for sheet in sheets if sheet.sheet_state != "visible")
        )
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if title not in titles:
        raise bad_file(path, None, f"it has no sheet {quote(title)}. It has {quote_all(titles)}.")
    return [sheets[titles.index(title)]]


def _unzipped(path: Path, file: BinaryIO, max_bytes: int) -> io.BytesIO:
    """Return the workbook without compression, since openpyxl would inflate a part of any size."""
    plain = io.BytesIO()
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(plain, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise too_large(path, max_bytes)
        for member in archive.infolist():
            content = inflate(archive, member, path, max_bytes)
            if member.filename == "xl/workbook.xml" and _STRICT in content:
                cause = 'it is in Strict Open XML, which is not read. Save it as "Excel Workbook", or as CSV.'
                raise bad_file(path, None, cause)
            copy.writestr(member.filename, content)
    return plain


def _survey(sheet: Any, is_stale: bool) -> Worksheet:
    """Find a sheet's merged cells, hidden rows, filters and formulas without results.

    openpyxl passes over these as it streams, and its other mode would fill memory with a large merged range. A
    program that cannot calculate saves a formula with no result, or with 0 in a workbook that it marks as stale.
    """
    from defusedxml.ElementTree import iterparse  # noqa: PLC0415

    found = Worksheet()
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            match element.tag.removeprefix(_XML):
                case "c" if element.find(f"{_XML}f") is not None and element.get("t", "n") == "n":
                    result = element.findtext(f"{_XML}v")
                    if not result or (is_stale and result == "0"):
                        found.uncalculated.append(element.attrib["r"])
                case "row":
                    if element.get("hidden") in ("1", "true"):
                        found.hidden_rows.append(element.get("r", "?"))
                    element.clear()
                case "mergeCell":
                    found.merged.append(element.attrib["ref"])
                case "filterColumn":
                    found.is_filtered = True
    return found


def _rows(sheet: Any, surveyed: Worksheet) -> Iterator[list[str]]:
    """Yield each row of a worksheet as text.

    A merged range's value stands in its first column, in each of its rows that holds anything else.
    """
    from openpyxl.utils.cell import coordinate_to_tuple  # noqa: PLC0415

    uncalculated = set(map(coordinate_to_tuple, surveyed.uncalculated))
    corners = ([*map(coordinate_to_tuple, span.split(":"))] for span in surveyed.merged)
    last_rows = {ends[0]: ends[-1][0] for ends in corners}
    carried: dict[int, tuple[int, str]] = {}  # By column, a merged range's last row and its value.
    sheet.reset_dimensions()  # Some programs state a sheet's dimensions wrongly.
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [
            UNCALCULATED if (number, at) in uncalculated else _text(cell) for at, cell in enumerate(row, 1)
        ]
        if any(cells):
            carried = {at: merged for at, merged in carried.items() if merged[0] >= number}
            cells += [""] * (max(carried, default=0) - len(cells))
            for at, text in enumerate(cells, 1):
                if at in carried:
                    cells[at - 1] = carried[at][1]
                elif (number, at) in last_rows:
                    carried[at] = last_rows[number, at], text
        yield cells


def _as_text(rows: Iterator[list[str]], room: int) -> tuple[str, int]:
    """Return rows as tab-separated text, and how much of `room` is left.

    What is left is negative if the text does not fit.
    """
    kept: list[list[str]] = []
    for cells in rows:
        room -= 1 + len(cells) + sum(map(len, cells))
        if room < 0 or len(kept) == _MOST_ROWS:
            return "", -1
        while cells and not cells[-1]:
            cells.pop()
        kept.append(cells)
    width = max(map(len, kept), default=0)
    room -= sum(width - len(cells) for cells in kept if cells)
    text = io.StringIO()
    if width and room >= 0:
        padded = (cells and cells + [""] * (width - len(cells)) for cells in kept)
        csv.writer(text, delimiter="\t").writerows(padded)
    return text.getvalue(), room


def _text(cell: Any) -> str:
    """Return the value of a workbook's cell as text."""
    match cell.value:
        case None:
            return ""
        case str(value):  # Excel writes a control character, such as a carriage return, as _x000D_.
            return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        case bool(value):
            return str(value).upper()
        case int(value) | float(value) if abs(value) >= 10**_MOST_DIGITS:
            return f"{value:.5E}"
        case int(value) | float(value) if value % 1 == 0:
            shown = cell.number_format  # The format 00000 keeps an id's leading zeros.
            return str(int(value)).zfill(0 if shown.strip("0") else len(shown))
        case datetime() as value if value.time() == time():
            return value.date().isoformat()
        case date() as value:
            return value.isoformat()
    return str(cell.value)
