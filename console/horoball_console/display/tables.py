"""Sending a table as a CSV file."""

import codecs
import tempfile
from collections.abc import Sequence
from pathlib import Path

from flask import Response

from horoball_readers.tables import write_table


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
