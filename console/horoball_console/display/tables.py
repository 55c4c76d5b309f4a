"""Showing a long list a page at a time, and sending a table as a CSV file."""

import codecs
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from flask import Response, request

from horoball_readers.tables import write_table

Item = TypeVar("Item")


def requested_page(items: Sequence[Item], size: int) -> tuple[Sequence[Item], int, int]:
    """Return the items on the page that the request asks for, that page's number, and the last page's number."""
    last = max(math.ceil(len(items) / size), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), last)
    return items[(page - 1) * size : page * size], page, last


def csv_download(name: str, header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> Response:
    """Return a table as a CSV file of this name, for a person to open in a spreadsheet."""
    content = codecs.BOM_UTF8 + csv_bytes(header, rows)  # Excel needs the mark.
    return Response(
        content, mimetype="text/csv", headers={"Content-Disposition": f"attachment; filename={name}"}
    )


def csv_bytes(header: Sequence[str], rows: Sequence[Sequence[str | float]]) -> bytes:
    """Return a table as CSV in UTF-8, exactly as the command line would write it to a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_table(path, header, rows)
        return path.read_bytes()
