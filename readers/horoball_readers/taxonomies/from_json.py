"""Taxonomies in JSON: the Graph API's lists, and categories that hold their children."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from horoball import limits
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import bad_file
from horoball_readers.json_documents import Placed, entries_of, parse_documents
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.from_paths import is_path, path_splitter
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SENSITIVE_MARK, Doubt, account_for
from horoball_readers.words import Words, keys_of, word_key

_LISTS = ("data", "categories")
_PARENTS = ("parent_ids", *words.PARENT)
_CHILDREN = ("children", "subcategories", "categories", "children data")
_NESTED = Doubt(
    lambda name, cells: (
        any(cell.startswith('[{"') for cell in cells)
        and bool(re.search("categor|item|node|child|^sub", name))
    ),
    "may hold categories. If it does, call it 'children'. If not, remove it.",
)


def from_json(sheet: Sheet) -> list[CategoryRow]:
    entries = list(parse_documents(sheet.path, sheet.text))
    reader = _Reader(sheet)
    if len(entries) == 1 and isinstance(wrapper := entries[0][1], dict) and isinstance(entries[0][0], int):
        if isinstance(listed := _take(wrapper, ("data",) if "id" in wrapper else _LISTS), list):
            sheet.skipped("keys", list(wrapper))
            entries = list(entries_of(listed))
        elif "name" not in wrapper:
            raise bad_file(
                sheet.path, None, 'a JSON taxonomy is a list of categories, alone or under "data".'
            )
    rows = list(reader.rows(entries, ()))
    columns = ((key, {*cells, *[""] * (len(cells) < len(rows))}) for key, cells in reader.unused.items())
    account_for(sheet, columns, [SENSITIVE_MARK, _NESTED])
    return rows


class _Reader:
    def __init__(self, sheet: Sheet) -> None:
        self._path = sheet.path
        self.unused: dict[str, list[str]] = defaultdict(list)

    def rows(self, entries: Iterable[Placed], above: tuple[str, ...]) -> Iterator[CategoryRow]:
        """`above` holds the ids of the categories that these are nested in."""
        for place, entry in entries:
            if not isinstance(entry, dict):
                raise bad_file(self._path, place, 'a category is an object with "id" and "name".')
            if len(above) == limits.MAX_DEPTH:
                raise bad_file(self._path, place, f"it is more than {limits.MAX_DEPTH} levels deep.")
            row, children = self._row(place, entry, above[-1:]), _take(entry, _CHILDREN) or []
            if not isinstance(children, list):
                raise bad_file(self._path, place, '"children" must be a list.')
            for key, value in entry.items():
                self.unused[key].append(_as_cell(value))
            yield row
            nested = ((f"{place}, child {number}", one) for number, one in enumerate(children, 1))
            yield from self.rows(nested, (*above, row.id))

    def _row(self, place: int | str, entry: dict[str, Any], holder: tuple[str, ...]) -> CategoryRow:
        category_id, name = (self._word(place, key[0], _take(entry, key)) for key in (words.ID, words.NAME))
        path = self._words(place, "path", _take(entry, ("path", "full name")))
        if len(path) == 1 and path[0] != name and is_path(path[0]):
            path = path_splitter(path)(path[0])
        if path and path[-1] != name:  # Some Graph API lists end the path at the parent.
            path += (name,)
        parent_ids = self._words(place, "parent_ids", _take(entry, _PARENTS)) or holder
        sensitive = parse_sensitive(self._path, place, _as_cell(_take(entry, words.SENSITIVE)))
        return CategoryRow(place, category_id, name, parent_ids or (None if path else ()), path, sensitive)

    def _word(self, place: int | str, key: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise bad_file(self._path, place, f'"{key}" is missing or is not text.')
        return str(value).strip()

    def _words(self, place: int | str, key: str, value: object) -> tuple[str, ...]:
        if value is None or value == "":
            return ()
        return tuple(self._word(place, key, one) for one in (value if isinstance(value, list) else [value]))


def _take(entry: dict[str, Any], names: Words) -> Any:
    """Remove and return the value of the first of these keys that is there."""
    keys = {word_key(key): key for key in entry}
    return next((entry.pop(keys[key]) for key in keys_of(names) if key in keys), None)


def _as_cell(value: object) -> str:
    return "" if value in (None, [], {}) else value if isinstance(value, str) else json.dumps(value)
