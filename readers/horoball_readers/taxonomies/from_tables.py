"""Reading taxonomies in tables, which place a category by its parent, by tiers or by a path."""

import re
from collections.abc import Iterator

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import bad_file
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table, candidate_tables, find_table
from horoball_readers.taxonomies.from_paths import is_path, path_splitter
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SENSITIVE_MARK, ColumnGuard
from horoball_readers.words import word_key

_NAME = (*words.NAME, *words.CATEGORY)
_TIER = re.compile(r"(?:(?:category|cat)?(?:tier|level|lvl|l)|category|ebene|niveau|nivel)(\d\d?)(?:name)?")
_NAMED_TIERS = ("department", "category", "subcategory", "subsubcategory")
_MARKDOWN_RULE = re.compile(r":?-+:?")
_PARENT = ColumnGuard(
    lambda name, _: "parent" in name,
    "may place the categories. If it does, call it 'parent_id'. If not, remove it.",
)


def from_table(sheet: Sheet) -> Iterator[CategoryRow] | None:
    """Return the categories of a sheet that is a table of any known form, or None if it is not.

    No warning is given until the categories are iterated.
    """
    if table := find_table(sheet, words.ID, words.PARENT, (*words.NAME, "tier 1")):
        return from_parent_table(table)
    if table := find_table(sheet, words.ID, ("path", "topic")):
        position = table.find(("path", "topic")) or 0
        if not table.has(words.PARENT) or any(map(is_path, table.cells(position))):
            return _from_path_table(table, position)
    for table in candidate_tables(sheet):
        if (table.has(words.PARENT) and table.has(_NAME)) or len(_tiers(table)) > 1:
            return from_parent_table(table)
        column = table.find((*words.PATH, *words.CATEGORY)) if len(table.header) > 1 else None
        if column is not None and any(map(is_path, table.cells(column))):
            return _from_path_table(table, column)
        if _is_flat(table):
            return from_parent_table(table)
    return None


def _is_flat(table: Table) -> bool:
    """Return whether a table holds only ids and plain names. Any other column could hold the parents."""
    if len(table.header) != 2 or not table.has(words.ID):
        return False
    column = table.find(words.NAME)
    return column is not None and not any(map(is_path, table.cells(column)))


def from_parent_table(table: Table) -> Iterator[CategoryRow]:
    """Yield the categories of a table that places them by a column of parents, or by tiers.

    In a table without ids, a category's id is its path if it has tiers, and otherwise its name.
    """
    tiers = _tiers(table)
    has_ids = table.has(words.ID)
    has_parents = table.has(words.PARENT)
    if has_parents and not table.has("tier 1") and table.has(words.NAME):
        tiers = []  # Only IAB's tiers are known to end in the category's own name.
    marks = _iab_marks(table, tiers)
    columns = words.ID, words.NAME if tiers else _NAME, words.PARENT, words.SENSITIVE
    guards = [SENSITIVE_MARK] if has_parents else [_PARENT, SENSITIVE_MARK]
    rows = table.select(*columns, *marks, *tiers, guards=guards)
    for line, (category_id, name, parent, sensitive, *rest) in rows:
        if _MARKDOWN_RULE.fullmatch(category_id) and _MARKDOWN_RULE.fullmatch(name or "-"):
            continue
        is_special = "SCD" in map(str.upper, rest[: len(marks)])
        levels = rest[len(marks) :]
        path = tuple(filter(None, levels))
        parent_ids = (parent,) if parent else ()
        if not has_parents:
            if not all(levels[: len(path)]):
                raise bad_file(table.path, line, "a tier is empty before one that is not. Fill it in.")
            if name and (name,) != path[-1:]:
                path += (name,)
        yield CategoryRow(
            place=line,
            id=category_id if has_ids else PATH_SEPARATOR.join(path) or name,
            name=name or (path[-1] if path else ""),
            parent_ids=parent_ids if has_parents else None,
            path=path,
            sensitive=is_special or parse_sensitive(table.path, line, sensitive),
        )


def _tiers(table: Table) -> list[int]:
    """Return the positions of a table's tier columns, which name a category's ancestors from the top down."""
    keys = list(map(word_key, table.header))
    numbered = sorted((int(tier[1]), at) for at, key in enumerate(keys) if (tier := _TIER.fullmatch(key)))
    named = [keys.index(name) for name in _NAMED_TIERS if name in keys]
    if not numbered and ("subcategory" in keys or set(keys) == {"department", "category"}):
        return named
    return [at for _, at in numbered]


def _iab_marks(table: Table, tiers: list[int]) -> list[int]:
    """Return the positions of the columns in which IAB marks special category data as `SCD`.

    Such a column comes after the tiers, and need not have a header.
    """
    after = range(max(tiers) + 1, len(table.header)) if tiers else ()
    return [at for at in after if "SCD" in map(str.upper, table.cells(at))]


def _from_path_table(table: Table, column: int) -> Iterator[CategoryRow]:
    texts = table.cells(column)
    has_ids = table.has(words.ID)
    split = path_splitter(texts)
    guards = [SENSITIVE_MARK] if any(split(text)[1:] for text in texts) else [_PARENT, SENSITIVE_MARK]
    rows = table.select(words.ID, column, words.SENSITIVE, guards=guards)
    for line, (category_id, text, sensitive) in rows:
        if not _MARKDOWN_RULE.fullmatch(text):
            path = split(text)
            yield CategoryRow(
                place=line,
                id=category_id if has_ids else PATH_SEPARATOR.join(path),
                name=path[-1],
                path=path,
                sensitive=parse_sensitive(table.path, line, sensitive),
            )
