"""Finding the columns of a table that each name one level of a category's path."""

import re

from horoball_readers import words
from horoball_readers.tables import Table

LEVEL = "level"
"""The role of a column that names one level. An option gives it to several columns, from the top down."""

_NUMBERED = re.compile(
    r"(?:product|item)?(?:(?:category|cat)?(?:tier|level|lvl|l)|category|cat|kategorie|ebene|niveau|nivel)(\d\d?)(?:name)?"
)
_RANKS = (
    words.synonyms("division, sector, bereich"),
    words.synonyms(
        """department, dept, main category, top category, main group, abteilung, hauptkategorie, hauptgruppe,
        hauptwarengruppe, rayon, departamento, reparto, afdeling"""
    ),
    words.synonyms(
        """category, categories, group, family, aisle, commodity, kategorie, warengruppe, produktgruppe, artikelgruppe,
        produktkategorie, catégorie, famille, categoría, familia, categorie, kategoria, kategori, категория, カテゴリ"""
    ),
    words.synonyms(
        """subcategory, subgroup, subfamily, subcommodity, class, product type, unterkategorie, untergruppe,
        unterwarengruppe, sous-catégorie, sous-famille, subcategoría, subfamilia, sottocategoria, subcategorie"""
    ),
    words.synonyms("subsubcategory, subclass"),
)
"""The usual names of levels, from the top down."""
_AFFIXES = re.compile(r"^(product|item)(?!type)|(name|desc|description)$")


def level_columns(table: Table) -> list[int]:
    """Return the positions of the columns that name a category's levels, from the top down.

    They are those that options name, or else numbered ones such as "Tier 1", or else those with a usual name.
    """
    if LEVEL in table.sheet.options.columns:
        return table.positions(LEVEL)
    numbered = {}
    named = {}
    for position in table.unclaimed:
        key = table.keys[position]
        if match := _NUMBERED.fullmatch(key):
            numbered[position] = int(match[1])
        for rank, names in enumerate(_RANKS):
            if _AFFIXES.sub("", key) in words.keys_of(names):
                named[position] = rank
    by_name = sorted(named, key=named.__getitem__)
    by_number = sorted(numbered, key=numbered.__getitem__)
    if min(numbered.values(), default=2) > 1:  # As in "Category" and "Category 2".
        return by_name + by_number
    return by_number
