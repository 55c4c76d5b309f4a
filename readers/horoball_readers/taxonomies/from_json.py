"""Reading taxonomies in JSON: the lists of Meta's Graph API, and categories that hold their children."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from horoball import limits
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import Place, bad_file
from horoball_readers.json_documents import PlacedValue, entries_of, parse_documents
from horoball_readers.options import NO_OPTIONS
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.paths import is_path, split_path
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SENSITIVE_MARK, ColumnGuard, account_for_columns
from horoball_readers.words import Synonyms, keys_of, word_key

_LISTS = ("data", "categories")
_PARENTS = ("parent_ids", *words.PARENT)
_CHILDREN = ("children", "subcategories", "categories", "children data")
_NESTED = ColumnGuard(
    lambda name, cells: (
        any(cell.startswith('[{"') for cell in cells)
        and bool(re.search("categor|item|node|child|^sub", name))
    ),
    "may hold categories. If it does, call it 'children'. If not, remove it.",
)


def from_json(sheet: Sheet) -> list[CategoryRow]:
    """Return the categories of a JSON taxonomy, and account for the keys that are not used."""
    if sheet.options.columns:
        raise bad_file(sheet.path, None, "it is JSON, which has no columns. Leave out --column.")
    reader = _Reader(sheet.path)
    rows = list(reader.rows(_top_level(sheet), ()))
    # A key that some categories lack is like a column with some empty cells.
    columns = (
        (key, {*cells, ""} if len(cells) < len(rows) else set(cells)) for key, cells in reader.unused.items()
    )
    account_for_columns(replace(sheet, options=NO_OPTIONS), columns, [SENSITIVE_MARK, _NESTED])
    return rows


def _top_level(sheet: Sheet) -> list[PlacedValue]:
    """Return the outermost categories of a JSON taxonomy, which may be wrapped in one object."""
    entries = list(parse_documents(sheet.path, sheet.text))
    match entries:
        case [(int(), dict() as wrapper)]:
            lists = [key for key, value in wrapper.items() if isinstance(value, list)]
            is_category = "id" in wrapper or "name" in wrapper
            only_list = lists if len(lists) == 1 and not is_category else ()
            listed = _take(wrapper, ("data",) if "id" in wrapper else (*_LISTS, *only_list))
            if isinstance(listed, list):
                sheet.warn_skipped("keys", list(wrapper))
                return list(entries_of(listed))
            if "name" not in wrapper:
                cause = "a JSON taxonomy is a list of categories, alone or under one key."
                raise bad_file(sheet.path, None, cause)
    return entries


class _Reader:
    """Turns a JSON taxonomy's objects into category rows, and collects the values of the keys that it does not use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.unused: dict[str, list[str]] = defaultdict(list)

    def rows(self, entries: Iterable[PlacedValue], above: tuple[str, ...]) -> Iterator[CategoryRow]:
        """Yield a row for each JSON category, followed by those of its children.

        `above` holds the ids of the categories that the entries are nested in.
        """
        for place, entry in entries:
            if not isinstance(entry, dict):
                raise bad_file(self._path, place, 'a category is an object with "id" and "name".')
            if len(above) == limits.MAX_DEPTH:
                raise bad_file(self._path, place, f"it is more than {limits.MAX_DEPTH} levels deep.")
            row = self._row(place, entry, above[-1:])
            children = _take(entry, _CHILDREN) or []
            if not isinstance(children, list):
                raise bad_file(self._path, place, '"children" must be a list.')
            for key, value in entry.items():
                self.unused[key].append(_as_cell(value))
            yield row
            nested = ((f"{place}, child {number}", child) for number, child in enumerate(children, 1))
            yield from self.rows(nested, (*above, row.id))

    def _row(self, place: Place, entry: dict[str, Any], holder: tuple[str, ...]) -> CategoryRow:
        category_id = self._word(place, "id", _take(entry, words.ID))
        name = self._word(place, "name", _take(entry, words.NAME))
        path = self._words(place, "path", _take(entry, ("path", "full name")))
        if len(path) == 1 and path[0] != name and is_path(path[0]):
            path = split_path(path[0], "/" if path[0].startswith("/") else ">")
        parent_ids = self._words(place, "parent_ids", _take(entry, _PARENTS)) or holder
        if path[-1:] == parent_ids:  # A path of ids says no more than the parent does.
            path = ()
        if path and path[-1] != name:  # Some Graph API lists end the path at the parent.
            path += (name,)
        sensitive = parse_sensitive(self._path, place, _as_cell(_take(entry, words.SENSITIVE)))
        return CategoryRow(place, category_id, name, parent_ids or (None if path else ()), path, sensitive)

    def _word(self, place: Place, key: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise bad_file(self._path, place, f'"{key}" is missing or is not text.')
        return str(value).strip()

    def _words(self, place: Place, key: str, value: object) -> tuple[str, ...]:
        if value is None or value == "":
            return ()
        return tuple(self._word(place, key, item) for item in (value if isinstance(value, list) else [value]))


def _take(entry: dict[str, Any], names: Synonyms) -> Any:
    """Remove and return a JSON object's value under the first of some names that it has, or return None."""
    keys = {word_key(key): key for key in entry}
    return next((entry.pop(keys[key]) for key in keys_of(names) if key in keys), None)


def _as_cell(value: object) -> str:
    """Return a JSON value as the text that a table's cell would hold."""
    if value in (None, [], {}):
        return ""
    return value if isinstance(value, str) else json.dumps(value)
