"""Reading the interests in whatever file or folder a person chooses to import."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from horoball import limits
from horoball.errors import InvalidError
from horoball_readers.documents import LOG, Warn, bad_file, quote_all, too_large, unreadable
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import find_table
from horoball_readers.texts import decode
from horoball_sdk.imports.archives import FileReaders, files_in
from horoball_sdk.imports.downloads import (
    FORMATS,
    InterestsBySource,
    from_download_file,
    is_download_file,
    is_json,
)
from horoball_sdk.imports.name_matching import ImportedInterest
from horoball_sdk.imports.own_tables import NAME, from_own_table

_ASK_FOR_JSON = "When you ask Facebook or Instagram for a download, choose the format JSON, not HTML."
_WORKBOOK_PARTS = frozenset(map(PurePosixPath, ("[Content_Types].xml", "mimetype")))
"""The files whose presence shows that a zip archive is a workbook, and not a download."""
_OF_INTERESTS = re.compile(r"interest|topic|infer|prefer|\.zip$", re.IGNORECASE)
"""Matches the names of unopened files that may hold interests, which a message lists first."""


def read_export(path: Path, warn: Warn = LOG) -> tuple[ImportedInterest, ...]:
    """Read the interests in a service's download, or in a person's own table.

    Nothing is extracted or stored. Time and memory are bounded, whatever an archive claims or holds.

    Args:
        path: A download from Facebook, Instagram, X, LinkedIn or Spotify, as a zip archive, a folder or one of its
            files. Or a CSV file, a plain list or a workbook.
        warn: Receives a sentence about each kind of file, line or column that was skipped.

    Returns:
        The interests, each service's in the order in which they were found.

    Raises:
        InvalidError: The file is unreadable, damaged or in no known form (`BAD_FILE`), or is over a limit
            (`FILE_TOO_LARGE`).
        NotFoundError: There is no such file (`NO_SUCH_FILE`).
    """
    return tuple(chain.from_iterable(read_by_source(path, warn).values()))


def read_by_source(path: Path, warn: Warn = LOG) -> InterestsBySource:
    """Read a download or a table as `read_export` does, and return its interests by the service that they came from.

    Args:
        path: The download or the table.
        warn: Receives a sentence about each kind of file, line or column that was skipped.

    Returns:
        The interests of each service, even of one whose download has none left, or a table's under "csv".

    Raises:
        HoroballError: As `read_export` does.
    """
    by_source: InterestsBySource = {}
    try:
        for part in _parts(path, warn):
            for source, interests in part.items():
                by_source.setdefault(source, []).extend(interests)
            if sum(map(len, by_source.values())) > limits.MAX_EXPORT_ENTRIES:
                message = f"{path}: it holds more than the limit of {limits.MAX_EXPORT_ENTRIES:,} interests."
                raise InvalidError("FILE_TOO_LARGE", message)
    except OSError as error:
        raise unreadable(path, error) from None
    return by_source


def _parts(path: Path, warn: Warn) -> Iterator[InterestsBySource]:
    if path.is_dir() or (path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path))):
        with files_in(path) as files:
            if path.is_dir() or _WORKBOOK_PARTS.isdisjoint(files):
                yield from _from_download(path, files, warn)
                return
    sheet = read_sheet(path, warn, lambda sheet: find_table(sheet, NAME))
    if re.match(r"\s*<[!a-zA-Z]", sheet.text):
        raise bad_file(path, None, f"this is a web page. {_ASK_FOR_JSON}")
    interests = from_download_file(sheet)
    if interests is not None:
        yield interests
    elif is_json(sheet) or is_download_file(path.name):
        raise _holds_none(path, [])
    else:
        yield {"csv": list(islice(from_own_table(sheet), limits.MAX_EXPORT_ENTRIES + 1))}


def _from_download(path: Path, files: FileReaders, warn: Warn) -> Iterator[InterestsBySource]:
    """Yield the interests in each of a download's known files, and warn of the files that were not used."""
    size = 0
    unknown = []
    unopened = []
    is_known = False
    for place, read in files.items():
        if place.name.startswith("."):  # macOS adds such files to archives.
            continue
        if not is_download_file(place.name):
            unopened.append(str(place))
            continue
        file = path / place
        content = read()
        size += len(content)
        if size > limits.MAX_DOCUMENT_BYTES:
            raise too_large(file, limits.MAX_DOCUMENT_BYTES)
        interests = from_download_file(Sheet(file, decode(file, content, warn), warn)) if content else None
        if interests is None:
            unknown.append(str(place))
        else:
            is_known = True
            yield interests
    unopened.sort(key=lambda name: not _OF_INTERESTS.search(name))
    if not is_known:
        raise _holds_none(path, unknown + unopened)
    if unknown:
        warn(f"{path}: skipped files of an unknown shape: {quote_all(unknown)}.")
    if unopened:
        warn(f"{path}: did not open {quote_all(unopened, limits.MAX_CANDIDATES)}.")


def _holds_none(path: Path, seen: list[str]) -> InvalidError:
    known = ", ".join(dict.fromkeys(name for form in FORMATS for name in form.files))
    cause = f"it holds no interests in a known form. They are in {known}."
    if seen:
        cause += f" It holds {quote_all(seen, limits.MAX_CANDIDATES)}."
    if any(name.endswith(".html") for name in seen):
        cause += f" {_ASK_FOR_JSON}"
    return bad_file(path, None, cause)
