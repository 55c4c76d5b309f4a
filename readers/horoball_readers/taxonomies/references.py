"""Telling from a table's cells which of its columns refer to which: the id is the column that the parents refer to."""

import re
from collections.abc import Sequence

from horoball.text import fold
from horoball_readers import words
from horoball_readers.cells import plain_id
from horoball_readers.documents import quote
from horoball_readers.tables import Table
from horoball_readers.taxonomies.levels import level_columns
from horoball_readers.taxonomies.paths import loose_steps
from horoball_readers.unused_columns import ColumnGuard

_OF_QUANTITY = re.compile(
    "position|order|sort|rank|count|level|depth|tier|size|version|active|enabled|status|visib"
)
"""Matches the names of columns whose numbers equal ids only by chance."""


def id_column(table: Table, names: int | None) -> int | None:
    """Return the position of the ids in a table with parents, or None if the names must serve as ids.

    Of the columns that are named like an id, or else of all, it is the one that the parents refer to. If they refer to
    several and the trees differ, the table is refused. Only `id` beside `parent_id` is taken on trust.
    """
    parents = table.find(words.PARENT)
    assert parents is not None
    named = table.positions(words.ID)
    is_own_format = table.keys[parents] == "parentid" and "id" in table.keys
    if "id" in table.sheet.options.columns or (named and is_own_format):
        return table.find(words.ID)
    others = [position for position in table.unclaimed if position not in (parents, names)]
    candidates = named or others
    if not named and names is not None and _tree(table, names, parents) is not None:
        candidates = [names, *others]
    trees = {position: tree for position in candidates if (tree := _tree(table, position, parents))}
    if len(set(trees.values())) > 1:
        raise table.ambiguous("id", trees)
    ids = next(iter(trees), table.find(words.ID))
    if ids is not None and len(candidates) > 1:
        table.sheet.note(f"took the column {quote(table.header[ids])} as the id.")
    return ids


def parents_are_a_level(table: Table) -> bool:
    """Return whether a table's parents are the names of a level above its rows: several, and none with a row."""
    parents = table.find(words.PARENT)
    if (
        parents is None
        or parents not in level_columns(table)
        or words.PARENT[0] in table.sheet.options.columns
    ):
        return False
    stated = {_key(parent) for (parent,) in table.preview(parents)}
    if len(stated) < 2 or any(parent.isdigit() or parent in words.NO_PARENT for parent in stated):
        return False
    others = [position for position in range(len(table.header)) if position != parents]
    listed = {_key(cell) for row in table.preview(*others) for cell in row}
    return listed.isdisjoint(name for parent in stated for name in (parent, loose_steps(parent)[-1]))


def parents_guard(table: Table, own_columns: Sequence[int | None]) -> ColumnGuard:
    """Return the guard against an unused column that may hold parents, by its name or by what its cells refer to."""

    def may_hold_parents(name: str, _: set[str]) -> bool:
        if "parent" in name:
            return True
        positions = [position for position, key in enumerate(table.keys) if key == name]
        pairs = ((own, position) for own in own_columns if own is not None for position in positions)
        return not _OF_QUANTITY.search(name) and any(_tree(table, *pair) for pair in pairs)

    advice = "may place the categories. If it does, call it 'parent_id'. If not, remove it."
    return ColumnGuard(may_hold_parents, advice, words.PARENT[0])


def _tree(table: Table, ids: int, parents: int) -> tuple[int | None, ...] | None:
    """Return the row of each row's parent if one column refers to another, and None if it does not.

    It does if the ids tell the rows apart, and some parent is among them. Every other parent must be too, unless it
    means none, or it is the one root that all the top rows name. No row may be its own parent.
    """
    rows = list(dict.fromkeys((_key(own), _key(parent)) for own, parent in table.preview(ids, parents)))
    row_of = {own: number for number, (own, _) in enumerate(rows)}
    if len(row_of) < len(rows) or "" in row_of or any(own == parent for own, parent in rows):
        return None
    outside = {parent for _, parent in rows if parent not in row_of}
    has_one_top = len(outside) == 1 or (outside and outside.issubset(words.NO_PARENT))
    tree = tuple(row_of.get(parent) for _, parent in rows)
    return tree if has_one_top and set(tree) != {None} else None


def _key(cell: str) -> str:
    return plain_id(fold(cell))
