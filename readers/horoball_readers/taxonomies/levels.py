"""Finding the columns of a table that each name one level of a category's path."""

import re
from collections.abc import Sequence

from horoball.schema.sensitive_flags import is_listed
from horoball.text import fold
from horoball_readers import words
from horoball_readers.tables import Table
from horoball_readers.unused_columns import ColumnGuard, column_refusal

LEVEL = "level"
"""The role of a column that names one level. An option gives it to several columns, from the top down."""

_NUMBERED = re.compile(
    r"(?:product|item|(?P<language>[a-z]{2})(?=category))?"  # As in "EN_Category_1".
    r"(?:(?:category|cat)?(?:tier|level|lvl|l)|category|cat|kategorie|ebene|niveau|nivel)(?P<number>\d\d?)(?:name)?"
)
_RANKS = (
    words.synonyms("division, sector, bereich"),
    words.synonyms(
        """department, dept, main category, top category, parent category, super category, category group, main group,
        section, abteilung, hauptkategorie, oberkategorie, hauptgruppe, hauptwarengruppe, rayon, departamento, reparto,
        afdeling"""
    ),
    words.synonyms(
        """category, categories, categories xyz, group, family, aisle, commodity, kategorie, warengruppe, produktgruppe,
        artikelgruppe, produktkategorie, catégorie, famille, categoría, familia, categorie, kategoria, kategori,
        категория, カテゴリ"""
    ),
    words.synonyms(
        """subcategory, subgroup, subfamily, subcommodity, class, product type, unterkategorie, untergruppe,
        unterwarengruppe, sous-catégorie, sous-famille, subcategoría, subfamilia, sottocategoria, subcategorie"""
    ),
    words.synonyms("subsubcategory, subclass"),
)
"""The usual names of levels, from the top down."""
_AFFIXES = re.compile(r"^(orderlines)?((product|item)(?!type))+|(name|desc|description)$")
_OF_TEXT = re.compile("^(short|long)?descr|meta|seo|html|body|note|comment|handle|slug|url|image|rule")
"""Matches the names of columns of free text, which may mention anything."""


def check_paths_are_whole(table: Table, paths: int) -> None:
    """Refuse a table whose paths leave out a department that another column gives, since it may be sensitive."""
    names = words.keys_of((*_RANKS[0], *_RANKS[1]))
    for position in table.unclaimed:
        if _AFFIXES.sub("", table.keys[position]) in names:
            rows = [(fold(above), fold(path)) for above, path in table.sample(position, paths) if above]
            if rows and not any(above in path for above, path in rows):
                advice = "may be a level above the paths. If it is, start them with it. If not, remove it."
                raise column_refusal(table.sheet, table.header[position], advice)


def level_columns(table: Table) -> list[int]:
    """Return the positions of the columns that name a category's levels, from the top down.

    They are those that options name, or else numbered ones such as "Tier 1", or else those with a usual name.
    """
    if LEVEL in table.sheet.options.columns:
        return table.positions(LEVEL)
    numbered = {}
    named = {}
    language = None
    for position in table.unclaimed:
        key = table.keys[position]
        if match := _NUMBERED.fullmatch(key):
            language = language or match["language"]
            if match["language"] in (None, language):  # The other languages name the same levels.
                numbered[position] = int(match["number"])
            continue
        name = _AFFIXES.sub("", key)
        word = name.rstrip("0123456789")  # As in "Subcategory 2".
        for rank, names in enumerate(_RANKS):
            if word in words.keys_of(names):
                named[position] = (rank, int(name.removeprefix(word) or 0))
    by_name = sorted(named, key=named.__getitem__)
    by_number = sorted(numbered, key=numbered.__getitem__)
    if min(numbered.values(), default=2) > 1:  # As in "Category" and "Category 2".
        return by_name + by_number
    return by_number


def levels_guard(table: Table, naming: Sequence[int]) -> ColumnGuard:
    """Return the guard against an unused column that may be a sensitive level above the columns that are read.

    Such a column has text on every row, and a name from the word list on a row whose own names have none.
    """

    def may_be_a_level(name: str, cells: set[str]) -> bool:
        if "" in cells or _OF_TEXT.search(name) or name not in table.keys:
            return False
        listed = set(filter(is_listed, cells))
        rows = table.preview(table.keys.index(name), *naming) if listed else ()
        return any(above in listed and not any(map(is_listed, own)) for above, *own in rows)

    advice = "may be a level above the categories. If it is, call it 'department'. If not, remove it."
    return ColumnGuard(may_be_a_level, advice, LEVEL)
