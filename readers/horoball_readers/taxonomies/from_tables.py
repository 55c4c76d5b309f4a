"""Reading taxonomies in tables.

A table of products gives the categories that they are in. Any other table places its categories in the first of these
ways that it has: by a column of parents, by a column of paths, or by a column for each level. A table with none of them
is a flat list.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table, check_stated_columns, likeliest_table
from horoball_readers.taxonomies.levels import LEVEL, check_paths_are_whole, level_columns, levels_guard
from horoball_readers.taxonomies.outlines import DEPTHS, check_is_no_outline
from horoball_readers.taxonomies.paths import fitting_signs, is_path, path_key, path_sign, split_path
from horoball_readers.taxonomies.products import from_products, lists_products
from horoball_readers.taxonomies.references import id_column, parents_are_a_level, parents_guard
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SENSITIVE_MARK
from horoball_readers.words import word_key

_NAME = (*words.NAME, *words.CATEGORY)
_COLUMNS = (words.ID, _NAME, words.PARENT, words.PATH, words.SENSITIVE)
ROLES = (*(names[0] for names in _COLUMNS), LEVEL)
"""The roles that an option can give to the columns of a taxonomy."""
_OTHER_NAME = re.compile("(name|label|title)([a-z]{2}){1,2}|description")
"""Matches the columns that name the categories of a table with parents if no other does, such as "label-en_US"."""


def taxonomy_table(sheet: Sheet) -> Table | None:
    """Return the table of categories in a sheet, or None if no line is a header with a column that names them."""

    def known(table: Table) -> int:
        naming = {*table.positions(_NAME), *table.positions(words.PATH), *level_columns(table)}
        if table.has(words.PARENT):
            naming.update(_other_names(table))
        return len(naming.union(*map(table.positions, _COLUMNS))) if naming else 0

    table = likeliest_table(sheet, known)
    # In a list of paths, a line such as "Food > Tea, Interests" is no header.
    return None if table is None or any(map(is_path, table.header)) else table


def from_table(table: Table) -> Iterator[CategoryRow]:
    """Return the categories of a table."""
    check_stated_columns(table)
    if lists_products(table):
        return from_products(table)
    stated = table.sheet.options.columns
    paths = _path_column(table)
    is_overruled = words.PARENT[0] not in stated and (LEVEL in stated or words.PATH[0] in stated)
    has_names = table.has(words.NAME) or table.has("tier 1") or paths is None
    if table.has(words.PARENT) and has_names and not is_overruled and not parents_are_a_level(table):
        return _by_parents(table, paths)
    if paths is not None and LEVEL not in stated:
        return _by_paths(table, paths)
    return _by_levels(table)


def _path_column(table: Table) -> int | None:
    """Return the position of the column that holds paths, or None if none does."""
    options = table.sheet.options
    if words.PATH[0] in options.columns:
        return table.find(words.PATH)

    def holds_paths(position: int) -> bool:
        texts = table.cells(position)
        if options.path_separator:
            return any(options.path_separator in text for text in texts)
        return bool(fitting_signs(texts))

    levels = [position for position in level_columns(table) if position not in table.positions(words.PARENT)]
    others = (levels or table.positions(_NAME)) if len(levels) < 2 else []
    return next(filter(holds_paths, (*table.positions(words.PATH), *others)), None)


def _by_parents(table: Table, paths: int | None) -> Iterator[CategoryRow]:
    """Yield the categories of a table that has a column of parents, with the tiers or paths that stand beside it."""
    # Only IAB's tiers are known to end in the category's own name.
    levels = level_columns(table) if table.has("tier 1") else []
    names = table.find(words.NAME if levels else (*_NAME, *words.PATH))
    if names is None and not levels:
        below = [position for position in level_columns(table) if position != table.find(words.PARENT)]
        others = below[-1:] or _other_names(table)
        if len(others) > 1:
            raise table.ambiguous("name", others)
        names = others[0] if others else None
    ids = id_column(table, names)
    marks = _iab_marks(table, levels)
    spelt = {} if levels or paths in (None, names) else _paths_of_names(table, paths, names)
    columns = (ids, names, words.PARENT, paths if spelt else None, words.SENSITIVE)
    rows = table.select(*columns, *marks, *levels, guards=[SENSITIVE_MARK])
    places = Counter(name for name, _ in set(map(tuple, table.preview(names, words.PARENT))))
    for line, (category_id, name, parent, text, sensitive, *rest) in rows:
        path = spelt.get(text) or tuple(filter(None, rest[len(marks) :]))
        name = name or (path[-1] if path else "")
        if ids is None:
            own = (parent, name) if parent and places[name] > 1 else (name,)
            category_id = PATH_SEPARATOR.join(path or own)
        yield CategoryRow(
            place=line,
            id=category_id,
            name=name,
            parent_ids=(parent,) if parent else (),
            path=path,
            sensitive=_is_marked(rest[: len(marks)]) or parse_sensitive(table.path, line, sensitive),
        )


def _other_names(table: Table) -> list[int]:
    """Return the positions of the columns that hold names in some language, or failing those a description."""
    found = [position for position in table.unclaimed if _OTHER_NAME.fullmatch(table.keys[position])]
    return [position for position in found if table.keys[position] != "description"] or found


def _paths_of_names(table: Table, paths: int | None, names: int | None) -> dict[str, tuple[str, ...]]:
    """Return the path in each cell of a column if each ends in its row's name, and otherwise nothing."""
    rows = list(table.preview(paths, names))
    signs = fitting_signs({text for text, _ in rows})
    spelt = {text: split_path(text, *signs[:1]) for text, _ in rows}
    return spelt if all(spelt[text][-1] == name for text, name in rows) else {}


def _by_paths(table: Table, column: int) -> Iterator[CategoryRow]:
    """Yield the categories of a table that has a column of paths."""
    check_paths_are_whole(table, column)
    sign = path_sign(table.sheet, table.cells(column))
    names = next((position for position in table.positions(words.NAME) if position != column), None)
    ends_at_parent = names is not None and _end_at_parents(table, column, names, sign)
    if names is not None and ends_at_parent:
        path_header = quote(table.header[column])
        table.sheet.note(f"took {path_header} to be the path above each {quote(table.header[names])}.")
    ids = _own_ids(table, [column, names])
    is_sure = column in table.positions(words.PATH)
    guards = [SENSITIVE_MARK] if is_sure else [parents_guard(table, [ids, column]), SENSITIVE_MARK]
    rows = table.select(ids, column, names, words.SENSITIVE, guards=guards)
    for line, (category_id, text, name, sensitive) in rows:
        path = split_path(text, sign)
        if ends_at_parent:
            path = (*path, name) if text else (name,)
        yield CategoryRow(
            place=line,
            id=PATH_SEPARATOR.join(path) if ids is None else category_id,
            name=name or path[-1],
            path=path,
            sensitive=parse_sensitive(table.path, line, sensitive),
        )


def _end_at_parents(table: Table, column: int, names: int, sign: str) -> bool:
    """Return whether the paths beside a column of names end at each category's parent, and not at the category.

    The reading holds in which more rows find their parent's row. If that is a tie, paths end at the category if most
    end in its name or id.
    """
    paths = []
    longer = set()
    named = 0
    for text, name, category_id in table.preview(column, names, words.ID):
        path = path_key(split_path(text, sign)) if text else ()
        paths.append(path)
        longer.add(path + path_key((name,)))
        named += bool(path) and word_key(path[-1]) in (word_key(name), word_key(category_id))
    listed = set(paths) - {()}
    found_as_own = sum(path[:-1] in listed for path in paths)
    found_as_parents = sum(path in longer for path in paths)
    return (found_as_parents, len(paths) - named) >= (found_as_own, named)


def _by_levels(table: Table) -> Iterator[CategoryRow]:
    """Yield the categories of a table with a column for each level. A column of names is the last level."""
    levels = level_columns(table)
    names = table.find(words.NAME if levels else (*_NAME, *words.PATH))
    if names in levels:
        names = None
    naming = levels if names is None else [*levels, names]
    ids = _own_ids(table, naming)
    marks = _iab_marks(table, levels)
    is_flat = len(naming) == 1
    guards = [parents_guard(table, [ids, naming[-1]]), levels_guard(table, naming), SENSITIVE_MARK]
    if is_flat:
        guards.insert(0, DEPTHS)
    rows = table.select(ids, names, words.SENSITIVE, *marks, *levels, guards=guards)
    if is_flat:
        codes = set() if ids is None else table.cells(ids)
        check_is_no_outline(table.sheet, table.header_line, table.cells(naming[0]), codes)
        table.sheet.note(
            f"found no parents, paths or levels, so {quote(table.header[naming[0]])} is a flat list."
        )
    for line, (category_id, name, sensitive, *rest) in rows:
        steps = rest[len(marks) :]
        path = tuple(" ".join(step.split()) for step in steps if step)
        if not all(steps[: len(path)]):
            raise bad_file(table.path, line, "a tier is empty before one that is not. Fill it in.")
        name = " ".join(name.split())
        if not path or name not in ("", path[-1]):
            path += (name,)
        yield CategoryRow(
            place=line,
            id=PATH_SEPARATOR.join(path) if ids is None else category_id,
            name=path[-1],
            path=path,
            sensitive=_is_marked(rest[: len(marks)]) or parse_sensitive(table.path, line, sensitive),
        )


def _own_ids(table: Table, naming: Sequence[int | None]) -> int | None:
    """Return the position of the ids in a table without parents, or None if each path must serve as its id.

    A column that is not called "id" counts only if it tells the categories apart, which the code of a level does not.
    """
    for position in table.positions(words.ID):
        categories = set(map(tuple, table.preview(position, *naming)))
        is_unique = len({category[0] for category in categories}) == len(categories)
        if is_unique or table.keys[position] == "id" or "id" in table.sheet.options.columns:
            return position
        table.sheet.note(f"{quote(table.header[position])} is not the id, since categories share its values.")
    return None


def _iab_marks(table: Table, levels: list[int]) -> list[int]:
    """Return the positions of the columns in which IAB marks special category data as `SCD`.

    Such a column comes after the tiers, and need not have a header.
    """
    after = range(max(levels) + 1, len(table.header)) if levels else ()
    return [position for position in after if _is_marked(list(table.cells(position)))]


def _is_marked(cells: Sequence[str]) -> bool:
    return "SCD" in map(str.upper, cells)
