"""Taxonomies from tables that name a category on each row: a shop's products, or the lines of a till's export.

Most shop systems export their categories in no other way.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence

from horoball import limits
from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.cells import is_blank, parse_sensitive
from horoball_readers.documents import bad_file, quote
from horoball_readers.tables import Table
from horoball_readers.taxonomies.levels import LEVEL, level_columns
from horoball_readers.taxonomies.paths import (
    path_key,
    path_sign,
    split_path,
    split_unescaped,
    without_entities,
)
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.unused_columns import SPOKEN_MARK

Names = tuple[str, ...]
"""The names in a category's path, from the top down."""

_OF_PRODUCTS = re.compile(r"sku$|^(regular|sales?|variant|unit)?price(tax.*)?$")
_KINDS = words.synonyms(
    """simple, configurable, variable, variation, virtual, downloadable, bundle, grouped, giftcard, physical, digital,
    P, D, goods, service, combo, consumable, storable product"""
)
"""What shop systems call a product's type, where it is no category."""


def lists_products(table: Table) -> bool:
    """Return whether a table's rows are products, which have a price or a SKU, with a column for their category."""
    has_products = any(_OF_PRODUCTS.search(table.keys[position]) for position in table.unclaimed)
    is_overruled = not table.sheet.options.columns.keys().isdisjoint(("id", "name", words.PARENT[0]))
    return has_products and not is_overruled and not set(table.positions(words.PARENT)) >= set(_naming(table))


def category_columns(table: Table) -> list[int]:
    """Return the positions of the columns that name a product's category, from the top down."""
    levels = level_columns(table)
    if LEVEL in table.sheet.options.columns:
        return levels
    return [at for at in levels if table.keys[at] != "producttype" or not _holds_kinds(table, at)]


def _holds_kinds(table: Table, position: int) -> bool:
    types = {cell for (cell,) in table.sample(position) if cell}
    return bool(types) and all(words.is_one_of(cell, _KINDS) for cell in types)


def from_products(table: Table) -> Iterator[CategoryRow]:
    """Return the categories that a table's products are in. A product that is marked sensitive marks its categories."""
    columns = _naming(table)
    rows = list(table.select(words.SENSITIVE, *columns, guards=[SPOKEN_MARK]))
    listed = listed_paths(table, columns, [cells[1:] for _, cells in rows])
    if all(name.isdigit() for paths in listed for path in paths for name in path):
        advice = table.sheet.options.advice("Name the column that holds one, with --column path=NAME.")
        raise bad_file(table.path, None, f"none of its products has a category by name. {advice}".rstrip())
    named = PATH_SEPARATOR.join(quote(table.header[position]) for position in columns)
    advice = table.sheet.options.advice("If they are categories, give --column name=NAME.")
    table.sheet.note(f"took the rows to be products, and {named} to be their category. {advice}")
    return every_level(
        table,
        (
            (line, path, parse_sensitive(table.path, line, cells[0]))
            for (line, cells), paths in zip(rows, listed, strict=True)
            for path in paths
        ),
    )


def listed_paths(table: Table, columns: Sequence[int], rows: Sequence[Sequence[str]]) -> list[list[Names]]:
    """Return the paths that each row's cells name, given the columns that the cells are from.

    Any cell may hold a path with " > ". A lone column may use another sign, and may list several paths in a cell.
    """
    sheet = table.sheet
    if len(columns) > 1:
        sign = sheet.options.path_separator or PATH_SEPARATOR
        return [list(filter(None, [_names(cells, sign)])) for cells in rows]
    texts = {text: without_entities(text) for (text,) in rows if not is_blank(text)}
    between = None if LEVEL in sheet.options.columns else _list_sign(table.keys[columns[0]], texts.values())
    members = {cell: split_unescaped(text, between) if between else [text] for cell, text in texts.items()}
    if example := next((cell for cell, listed in members.items() if len(listed) > 1), None):
        option = shlex.quote(f"{LEVEL}={table.header[columns[0]]}")
        advice = sheet.options.advice(f"If it names one, give --column {option}.")
        sheet.note(f"took a cell such as {quote(example)} to list several categories. {advice}")
    paths = {path.strip() for listed in members.values() for path in listed}
    sign = path_sign(sheet, paths, default=PATH_SEPARATOR)
    split = {cell: [_names([path.strip()], sign) for path in listed] for cell, listed in members.items()}
    return [list(filter(None, split.get(cell, ()))) for (cell,) in rows]


def every_level(table: Table, placed: Iterable[tuple[int, Names, bool]]) -> Iterator[CategoryRow]:
    """Yield a category for each level of some paths, which come with their line and their sensitive mark.

    Names that differ only in case or spacing are one category.
    """
    found: dict[Names, tuple[int, Names]] = {}
    marked = set()
    for line, names, is_marked in placed:
        path: Names = ()
        for name in names:
            _, path = found.setdefault(path_key((*path, name)), (line, (*path, name)))
        if is_marked:
            marked.add(path)
    if len(found) > limits.MAX_CATEGORIES:
        cause = f"it has {len(found):,} categories, and the most is {limits.MAX_CATEGORIES:,}."
        advice = table.sheet.options.advice(" Choose a broader column, with --column level=NAME.")
        raise bad_file(table.path, None, cause + advice)
    for line, path in found.values():
        yield CategoryRow(line, PATH_SEPARATOR.join(path), path[-1], path=path, sensitive=path in marked)


def _naming(table: Table) -> list[int]:
    """Return the columns that name the products' categories. If none holds any, Shopify's own "Type" does."""
    if words.PATH[0] in table.sheet.options.columns:
        return table.positions(words.PATH)
    columns = category_columns(table)
    is_shopifys = table.has("handle") and table.has("type")
    return table.positions("type") if is_shopifys and not any(map(table.cells, columns)) else columns


def _names(cells: Sequence[str], sign: str) -> Names:
    names = (name for cell in cells if not is_blank(cell) for name in split_path(cell, sign))
    return tuple(name for name in names if not is_blank(name))


def _list_sign(column: str, texts: Collection[str]) -> str | None:
    """Return the pattern that parts the categories in a column's cells, or None if each cell names one.

    A semicolon or a comma does where no space follows it. With a space, a comma is common in names, and parts them
    only in a column that is called "categories".
    """
    for pattern in r";(?! )", r",(?![ \d])":
        if any(re.search(pattern, text) for text in texts):
            return pattern
    return ", " if column.endswith("categories") else None
