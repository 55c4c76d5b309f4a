"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from horoball.errors import InvalidError
from horoball_readers.documents import LOG, Report, bad_file, decode, quote, read_bytes

Placed = tuple[int | str, object]
"""A value after its line number, or after words such as "entry 3"."""

_NOT_SPACE = re.compile(r"\S")


def parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _bad_json(path, error) from None


def read_documents(path: Path, report: Report = LOG) -> Iterator[Placed]:
    return parse_documents(path, decode(path, read_bytes(path), report))


def parse_documents(path: Path, text: str) -> Iterator[Placed]:
    """Give each top-level value, or each entry of one that is a list. A key that is given twice is refused."""
    line, start, end = 1, 0, 0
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


def entries_of(documents: list[Any]) -> Iterator[Placed]:
    return ((f"entry {number}", entry) for number, entry in enumerate(documents, 1))


def _without_repeats(path: Path, line: int, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise bad_file(path, line, f"the key {quote(key)} is given twice in one object.")
    return found


def _bad_json(path: Path, error: ValueError | RecursionError) -> InvalidError:
    if isinstance(error, json.JSONDecodeError):
        return bad_file(path, error.lineno, f"this is not valid JSON ({error.msg}: column {error.colno}).")
    return bad_file(path, None, "its JSON is nested too deeply or holds too long a number.")
