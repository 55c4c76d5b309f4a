"""Excel workbooks, as the tab-separated text that their sheets would be saved as."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from horoball.errors import HoroballError
from horoball.readers.documents import Report, bad_file, report_skipped, too_large
from horoball.readers.zips import inflate

_MOST_ROWS = 2**20  # Excel's own limit.
_SAVE_AS_CSV = "Open it in a spreadsheet, and save as CSV."


def read_sheets(path: Path, content: bytes, report: Report, max_bytes: int) -> dict[str, str]:
    """Return the text of each visible sheet that has any, by title. Unzipped or as text, they must fit the limit."""
    try:
        from openpyxl import load_workbook  # noqa: PLC0415 (The plain install lacks it.)
    except ModuleNotFoundError:
        cause = f"this is a workbook, and Horoball is installed without its [workbooks] extra. {_SAVE_AS_CSV}"
        raise bad_file(path, None, cause) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions, which hold no cells.
            book = load_workbook(_unzipped(path, content, max_bytes), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            hidden = [sheet.title for sheet in book.worksheets if sheet not in shown]
            report_skipped(report, path, "hidden sheets", hidden)
            return dict(_texts(path, shown, max_bytes))
    except HoroballError:
        raise
    except Exception:  # openpyxl has no error of its own: it raises whatever its parsers do.
        raise bad_file(path, None, f"it is damaged, or is not an .xlsx workbook. {_SAVE_AS_CSV}") from None


def _unzipped(path: Path, content: bytes, max_bytes: int) -> io.BytesIO:
    """Return the workbook without compression, since openpyxl would inflate a part of any size."""
    plain = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(plain, "w") as copy:
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise too_large(path, max_bytes)
        for member in archive.infolist():
            copy.writestr(member.filename, inflate(archive, member, path, max_bytes))
    return plain


def _texts(path: Path, sheets: Iterable[Any], max_bytes: int) -> Iterator[tuple[str, str]]:
    size = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        rows = []
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_text(cell) for cell in row]
            size += 1 + len(cells) + sum(map(len, cells))
            if size > max_bytes or number > _MOST_ROWS:
                raise too_large(path, max_bytes)
            while cells and not cells[-1]:
                cells.pop()
            rows.append(cells)
        width = max(map(len, rows), default=0)
        if (size := size + sum(width - len(cells) for cells in rows if cells)) > max_bytes:
            raise too_large(path, max_bytes)
        if width:
            text = io.StringIO()
            padded = (cells and cells + [""] * (width - len(cells)) for cells in rows)
            csv.writer(text, delimiter="\t").writerows(padded)
            yield sheet.title, text.getvalue()


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value) if value % 1 == 0:
            shown = cell.number_format  # The format 00000 keeps an id's leading zeros.
            return str(int(value)).zfill(0 if shown.strip("0") else len(shown))
        case datetime() as value if value.time() == time():
            return value.date().isoformat()
        case date() as value:
            return value.isoformat()
    return str(cell.value)
