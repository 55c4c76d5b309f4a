"""Reading taxonomies in tables.

A table places its categories in the first of these ways that it has: by a column of parents, by a column of paths, or
by a column for each level. A table with none of them is a flat list.
"""

import re
from collections.abc import Iterator, Sequence

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table, check_stated_columns, likeliest_table
from horoball_readers.taxonomies.levels import LEVEL, level_columns
from horoball_readers.taxonomies.paths import fitting_signs, is_path, path_sign, split_path
from horoball_readers.taxonomies.references import id_column, parents_guard
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SENSITIVE_MARK
from horoball_readers.words import word_key

_NAME = (*words.NAME, *words.CATEGORY)
_COLUMNS = (words.ID, _NAME, words.PARENT, words.PATH, words.SENSITIVE)
ROLES = (*(names[0] for names in _COLUMNS), LEVEL)
"""The roles that an option can give to the columns of a taxonomy."""
_MARKDOWN_RULE = re.compile(r":?-+:?")


def taxonomy_table(sheet: Sheet) -> Table | None:
    """Return the table of categories in a sheet, or None if no line is a header with a column that names them."""

    def known(table: Table) -> int:
        naming = {*table.positions(_NAME), *table.positions(words.PATH), *level_columns(table)}
        return len(naming.union(*map(table.positions, _COLUMNS))) if naming else 0

    table = likeliest_table(sheet, known)
    # In a list of paths, a line such as "Food > Tea, Interests" is no header.
    return None if table is None or any(map(is_path, table.header)) else table


def from_table(table: Table) -> Iterator[CategoryRow]:
    """Return the categories of a table."""
    check_stated_columns(table)
    stated = table.sheet.options.columns
    paths = _path_column(table)
    is_overruled = words.PARENT[0] not in stated and (LEVEL in stated or words.PATH[0] in stated)
    has_names = table.has(words.NAME) or table.has("tier 1") or paths is None
    if table.has(words.PARENT) and has_names and not is_overruled:
        return _by_parents(table)
    if paths is not None and LEVEL not in stated:
        return _by_paths(table, paths)
    return _by_levels(table)


def _path_column(table: Table) -> int | None:
    """Return the position of the column that holds paths, or None if none does."""
    options = table.sheet.options
    if words.PATH[0] in options.columns:
        return table.find(words.PATH)
    levels = level_columns(table)
    others = levels or table.positions(_NAME)
    for position in (*table.positions(words.PATH), *(others if len(levels) < 2 else ())):
        texts = table.cells(position)
        if (
            any(options.path_separator in text for text in texts)
            if options.path_separator
            else fitting_signs(texts)
        ):
            return position
    return None


def _by_parents(table: Table) -> Iterator[CategoryRow]:
    """Yield the categories of a table that has a column of parents."""
    # Only IAB's tiers are known to end in the category's own name.
    levels = level_columns(table) if table.has("tier 1") else []
    names = table.find(words.NAME if levels else (*_NAME, *words.PATH))
    if names is None and not levels:
        names = level_columns(table)[-1]
    ids = id_column(table, names)
    marks = _iab_marks(table, levels)
    rows = table.select(ids, names, words.PARENT, words.SENSITIVE, *marks, *levels, guards=[SENSITIVE_MARK])
    for line, (category_id, name, parent, sensitive, *rest) in rows:
        path = tuple(filter(None, rest[len(marks) :]))
        name = name or (path[-1] if path else "")
        if not _MARKDOWN_RULE.fullmatch(name):
            yield CategoryRow(
                place=line,
                id=(PATH_SEPARATOR.join(path) or name) if ids is None else category_id,
                name=name,
                parent_ids=(parent,) if parent else (),
                path=path,
                sensitive=_is_marked(rest[: len(marks)]) or parse_sensitive(table.path, line, sensitive),
            )


def _by_paths(table: Table, column: int) -> Iterator[CategoryRow]:
    """Yield the categories of a table that has a column of paths.

    Beside a column of names, the paths end at the category itself if most end in its name or id, and otherwise at its
    parent.
    """
    sign = path_sign(
        table.sheet, {text for text in table.cells(column) if not _MARKDOWN_RULE.fullmatch(text)}
    )
    names = next((position for position in table.positions(words.NAME) if position != column), None)
    ends = [
        word_key(split_path(text, sign)[-1]) in map(word_key, own)
        for text, *own in table.preview(column, names, words.ID)
    ]
    ends_at_parent = names is not None and 2 * sum(ends) <= len(ends)
    if names is not None and ends_at_parent:
        path_header = quote(table.header[column])
        table.sheet.note(f"took {path_header} to be the path above each {quote(table.header[names])}.")
    ids = _own_ids(table, [column, names])
    is_sure = column in table.positions(words.PATH)
    guards = [SENSITIVE_MARK] if is_sure else [parents_guard(table, [ids, column]), SENSITIVE_MARK]
    rows = table.select(ids, column, names, words.SENSITIVE, guards=guards)
    for line, (category_id, text, name, sensitive) in rows:
        if _MARKDOWN_RULE.fullmatch(text):
            continue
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


def _by_levels(table: Table) -> Iterator[CategoryRow]:
    """Yield the categories of a table with a column for each level. A column of names is the last level."""
    levels = level_columns(table)
    names = table.find(words.NAME if levels else (*_NAME, *words.PATH))
    if names in levels:
        names = None
    naming = levels if names is None else [*levels, names]
    ids = _own_ids(table, naming)
    marks = _iab_marks(table, levels)
    guards = [parents_guard(table, [ids, naming[-1]]), SENSITIVE_MARK]
    rows = table.select(ids, names, words.SENSITIVE, *marks, *levels, guards=guards)
    if len(naming) == 1:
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
        if not _MARKDOWN_RULE.fullmatch(path[-1]):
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
