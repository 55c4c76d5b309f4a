"""Reading whatever file or folder a person chooses to import."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.documents import LOG, Report, bad_file, decode, quote_all, too_large, unreadable
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import find_table
from horoball_sdk.imports import downloads
from horoball_sdk.imports.archives import Files, files_in
from horoball_sdk.imports.entries import Entry
from horoball_sdk.imports.own_tables import NAME, from_own_table
from horoball_sdk.imports.shapes import SHAPES

_ASK_FOR_JSON = "When you ask Facebook or Instagram for a download, choose the format JSON, not HTML."
_WORKBOOK_PARTS = frozenset(map(PurePosixPath, ("[Content_Types].xml", "mimetype")))
_OF_INTERESTS = re.compile(r"interest|topic|infer|prefer|\.zip$", re.IGNORECASE)


def read_export(path: Path, report: Report = LOG) -> tuple[Entry, ...]:
    """Read a service's download (a zip, a folder or one file of it), or a plain CSV file or workbook.

    Nothing is extracted or stored. Time and memory are bounded, whatever an archive claims or holds.
    """
    try:
        entries = tuple(islice(_entries(path, report), limits.MAX_EXPORT_ENTRIES + 1))
    except OSError as error:
        raise unreadable(path, error) from None
    if len(entries) > limits.MAX_EXPORT_ENTRIES:
        message = f"{path}: it holds more than the limit of {limits.MAX_EXPORT_ENTRIES:,} interests."
        raise InvalidError("FILE_TOO_LARGE", message)
    return entries


def _entries(path: Path, report: Report) -> Iterator[Entry]:
    if path.is_dir() or (path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))):
        with files_in(path) as files:
            if path.is_dir() or _WORKBOOK_PARTS.isdisjoint(files):
                yield from _from_download(path, files, report)
                return
    sheet = read_sheet(path, report, lambda one: find_table(one, NAME))
    if re.match(r"\s*<[!a-zA-Z]", sheet.text):
        raise bad_file(path, None, f"this is a web page. {_ASK_FOR_JSON}")
    if (entries := _from_known_shape(sheet)) is not None:
        yield from entries
    elif _is_json(sheet) or any(shape.names_file(path.name) for shape in SHAPES):
        raise _holds_none(path, [])
    else:
        yield from from_own_table(sheet)


def _from_download(path: Path, files: Files, report: Report) -> Iterator[Entry]:
    size, unknown, unopened, is_known = 0, [], [], False
    for place, read in files.items():
        if place.name.startswith("."):  # macOS's own bookkeeping.
            continue
        if not any(shape.names_file(place.name) for shape in SHAPES):
            unopened.append(str(place))
            continue
        file, content = path / place, read()
        if (size := size + len(content)) > limits.MAX_DOCUMENT_BYTES:
            raise too_large(file, limits.MAX_DOCUMENT_BYTES)
        entries = _from_known_shape(Sheet(file, decode(file, content, report), report)) if content else None
        if entries is None:
            unknown.append(str(place))
        else:
            is_known = True
            yield from entries
    unopened.sort(key=lambda name: not _OF_INTERESTS.search(name))
    if not is_known:
        raise _holds_none(path, unknown + unopened)
    if unknown:
        report(f"{path}: skipped files of an unknown shape: {quote_all(unknown)}.")
    if unopened:
        report(f"{path}: did not open {quote_all(unopened, limits.MAX_CANDIDATES)}.")


def _from_known_shape(sheet: Sheet) -> list[Entry] | None:
    return downloads.from_json(sheet) if _is_json(sheet) else downloads.from_csv(sheet)


def _is_json(sheet: Sheet) -> bool:
    starts_so = re.match(r'\s*(\{|\[\s*[{"])', sheet.text) or downloads.SCRIPT.match(sheet.text)
    return bool(starts_so) or sheet.path.suffix.lower() == ".json"


def _holds_none(path: Path, seen: list[str]) -> InvalidError:
    known = ", ".join(dict.fromkeys(name for shape in SHAPES for name in shape.files))
    cause = f"it holds no interests in a known form. They are in {known}."
    if seen:
        cause += f" It holds {quote_all(seen, limits.MAX_CANDIDATES)}."
    if any(name.endswith(".html") for name in seen):
        cause += f" {_ASK_FOR_JSON}"
    return bad_file(path, None, cause)
