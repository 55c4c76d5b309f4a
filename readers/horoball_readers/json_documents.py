"""Reading JSON and JSON Lines, with the place of each value for messages."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from horoball.errors import InvalidError
from horoball_readers.documents import LOG, Place, Warn, bad_file, quote, read_bytes
from horoball_readers.texts import decode

PlacedValue = tuple[Place, object]
"""A JSON value after its place in the file."""

_NOT_SPACE = re.compile(r"\S")


def parse_json(path: Path, text: str) -> Any:
    """Parse text that holds one JSON value, and refuse invalid JSON with its file and line."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _bad_json(path, error) from None


def read_documents(path: Path, warn: Warn = LOG) -> Iterator[PlacedValue]:
    """Read a JSON or JSON Lines file, and yield each top-level value, or each entry of a top-level list."""
    return parse_documents(path, decode(path, read_bytes(path), warn))


def parse_documents(path: Path, text: str) -> Iterator[PlacedValue]:
    """Yield each top-level JSON value in a text, or each entry of a top-level list, after its place.

    A key that is given twice in one object is refused.
    """
    line = 1
    start = end = 0
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        decoder = json.JSONDecoder(object_pairs_hook=partial(_without_repeats, path, line))
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _bad_json(path, error) from None
        if isinstance(document, list):
            yield from entries_of(document)
        else:
            yield line, document


def entries_of(documents: list[Any]) -> Iterator[PlacedValue]:
    """Yield each item of a JSON list after its place, such as "entry 3"."""
    return ((f"entry {number}", entry) for number, entry in enumerate(documents, 1))


def checked_object(path: Path, place: Place, what: str, value: object, keys: Sequence[str]) -> dict[str, Any]:
    """Return a JSON object without its nulls, and refuse a value that is no object or has an unknown key.

    As in protobuf's JSON, null means absent.
    """
    if not isinstance(value, dict):
        raise bad_file(path, place, f"{what} must be an object with {', '.join(keys)}.")
    for key in value:
        if key not in keys:
            cause = f"{what} has the unknown key {quote(key)}. Its keys: {', '.join(keys)}."
            raise bad_file(path, place, cause)
    return {key: stated for key, stated in value.items() if stated is not None}


def _without_repeats(path: Path, line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise bad_file(path, line, f"the key {quote(key)} is given twice in one object.")
    return found


def _bad_json(path: Path, error: ValueError | RecursionError) -> InvalidError:
    if isinstance(error, json.JSONDecodeError):
        return bad_file(path, error.lineno, f"this is not valid JSON ({error.msg}: column {error.colno}).")
    return bad_file(path, None, "its JSON is nested too deeply or holds too long a number.")
