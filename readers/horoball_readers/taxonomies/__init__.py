"""Reading taxonomies as their makers publish them. The content decides the format, and the file's name does not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from horoball.schema.taxonomy import Taxonomy
from horoball_readers import words
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import parse_table
from horoball_readers.taxonomies.from_json import from_json
from horoball_readers.taxonomies.from_paths import from_path_list
from horoball_readers.taxonomies.from_tables import from_parent_table, from_table
from horoball_readers.taxonomies.tree import CategoryRow, build_tree

__all__ = ["TaxonomyFile", "read_taxonomy"]


@dataclass(frozen=True)
class TaxonomyFile:
    """A taxonomy that was read from a file, with the warnings that reading it gave."""

    taxonomy: Taxonomy
    """The tree of categories, in which only those that the file itself marks as sensitive are flagged."""
    notes: tuple[str, ...]
    """Warnings for the operator: what the reader skipped, and then each repair with its line."""


def read_taxonomy(path: Path) -> TaxonomyFile:
    """Read a taxonomy file in any known format.

    The formats are a table of parents, tiers or paths (Horoball, IAB), a list of paths (Google, Shopify), and JSON
    (Meta).
    """
    notes: list[str] = []
    sheet = read_sheet(path, notes.append, _rows)
    if re.match(r"\s*(\{|\[\s*[{\]])", sheet.text):
        taxonomy = build_tree(sheet, from_json(sheet), excerpt=True)
    else:  # If no format fits, Horoball's own is the one to explain.
        rows = _rows(sheet) or from_parent_table(parse_table(sheet, words.ID, words.NAME, words.PARENT))
        taxonomy = build_tree(sheet, rows)
    return TaxonomyFile(taxonomy, tuple(notes))


def _rows(sheet: Sheet) -> Iterator[CategoryRow] | None:
    """Return the categories of a sheet that is a known table or a list of paths, or None if it is neither."""
    return from_table(sheet) or from_path_list(sheet)
