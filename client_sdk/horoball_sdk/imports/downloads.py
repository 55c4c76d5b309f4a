"""One file of a service's download, read by its shape."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from horoball import limits
from horoball.text import REFUSED
from horoball_readers import words
from horoball_readers.documents import bad_file
from horoball_readers.json_documents import parse_json
from horoball_readers.sheets import Sheet
from horoball_readers.tables import find_table
from horoball_sdk.imports.entries import Entry
from horoball_sdk.imports.shapes import LABELLED, SHAPES, Shape
from horoball_sdk.imports.times import unix_seconds

SCRIPT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")
"""X assigns its JSON to a variable."""
_NAME_LABELS = (*words.NAME, *words.CATEGORY, "ads interests", "ad interests", "your topics")
_OF_REMOVAL = re.compile(
    r"remov|hid|less|not |disabl|block|unlik|entfern|supprim|elimin|rimos|verwijder", re.I
)


def from_csv(sheet: Sheet) -> list[Entry] | None:
    """Return a file's interests, or None if it has no known shape."""
    for shape in SHAPES:
        if shape.column and (table := find_table(sheet, shape.column)):
            wanted = [at for at, name in enumerate(table.header) if words.is_one_of(name, (shape.column,))]
            names = (
                name for _, cells in table.undivided().select(*wanted) for name in ";".join(cells).split(";")
            )
            return _entries(sheet, shape, shape.column, (name for name in names if name.strip()))
    return None


def from_json(sheet: Sheet) -> list[Entry] | None:
    """Return a file's interests, or None if it has no known shape."""
    document = parse_json(
        sheet.path, sheet.text[found.end() :] if (found := SCRIPT.match(sheet.text)) else sheet.text
    )
    parts = [one for one in (document if isinstance(document, list) else [document]) if isinstance(one, dict)]
    lists: list[tuple[Shape, str, Iterator[Any]]] = []
    # Facebook and Instagram share file names and labelled values, so only a folder's name tells those apart.
    for shape in sorted(SHAPES, key=lambda one: one.source not in str(sheet.path).casefold()):
        for keys in shape.lists:
            if keys == LABELLED and not shape.names_file(sheet.path.name):
                continue
            for part in parts:
                if (records := _take(part, keys.split("."))) is None:
                    continue
                if not isinstance(records, list):
                    raise bad_file(sheet.path, None, f"{keys} is not a list.")
                time = part.pop("timestamp", None)
                lists.append(
                    (shape, keys, _labelled(sheet, records, time) if keys == LABELLED else iter(records))
                )
    if not lists:
        return None
    sheet.skipped("keys", sorted({key for part in parts for key in _keys_left(part, depth=3)}))
    return [entry for shape, keys, records in lists for entry in _entries(sheet, shape, keys, records)]


def _take(part: Any, keys: list[str]) -> Any:
    for key in keys[:-1]:
        part = part.get(key) if isinstance(part, dict) else None
    return part.pop(keys[-1], None) if isinstance(part, dict) else None


def _keys_left(part: dict[str, Any], depth: int) -> Iterator[str]:
    for key, value in part.items():
        if isinstance(value, dict) and depth > 1:
            yield from (f"{key}.{below}" for below in _keys_left(value, depth - 1))
        elif value:
            yield key


def _labelled(sheet: Sheet, items: list[Any], time: object, depth: int = 8) -> Iterator[Any]:
    """Give the names under labels. Among several labels, only those that are known to hold names count."""
    items = [item for item in items if isinstance(item, dict)]
    for item in items:
        label = str(item.get("label") or item.get("title") or "")
        is_wanted = len(items) == 1 or not label or words.is_one_of(label, _NAME_LABELS)
        if not is_wanted or _OF_REMOVAL.search(label) or not depth:
            sheet.skipped("what has the label", [label])
        elif isinstance(inner := item.get("vec", item.get("dict")), list):
            yield from _labelled(sheet, inner, time, depth - 1)
        else:
            yield {"name": item.get("value", ""), "timestamp": time}


def _entries(sheet: Sheet, shape: Shape, where: str, records: Iterator[Any]) -> list[Entry]:
    entries, disabled, nameless = [], [], []
    for number, record in enumerate(islice(records, limits.MAX_EXPORT_ENTRIES + 1), 1):
        fields = _fields(record)
        if not isinstance(stated := fields.get("name", fields.get("value")), str):
            raise bad_file(sheet.path, f"entry {number} of {where}", "it has no name.")
        name = REFUSED.sub("", " ".join(shape.readable(stated).split()))[: limits.MAX_NAME_CHARACTERS]
        if not name:  # A page that was deleted.
            nameless.append(f"entry {number} of {where}")
        elif fields.get("isDisabled") not in (None, False, "false"):
            disabled.append(name)
        else:
            entries.append(Entry(name, True, unix_seconds(fields.get("timestamp")), shape.source))
    sheet.skipped("what has an empty name", nameless)
    sheet.skipped("interests that you turned off", disabled)
    return entries


def _fields(record: object) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {"name": record}
    if isinstance(labelled := record.get("string_map_data"), dict):
        # The label is in the person's language, so only the value under it can be relied on.
        return next((one for one in labelled.values() if isinstance(one, dict) and "value" in one), {})
    return record
