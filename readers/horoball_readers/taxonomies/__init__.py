"""Taxonomies as their makers publish them. The content decides the format, not the file's name."""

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
    taxonomy: Taxonomy
    """Flagged from the file's own column only."""
    notes: tuple[str, ...]
    """What was skipped, and then each repair with its line, for the operator to read."""


def read_taxonomy(path: Path) -> TaxonomyFile:
    """Read a table of parents, tiers or paths (Horoball, IAB), a list of paths (Google, Shopify), or JSON (Meta)."""
    notes: list[str] = []
    sheet = read_sheet(path, notes.append, _rows)
    if re.match(r"\s*(\{|\[\s*[{\]])", sheet.text):
        taxonomy = build_tree(sheet, from_json(sheet), excerpt=True)
    else:  # If no format fits, Horoball's own is the one to explain.
        rows = _rows(sheet) or from_parent_table(parse_table(sheet, words.ID, words.NAME, words.PARENT))
        taxonomy = build_tree(sheet, rows)
    return TaxonomyFile(taxonomy, tuple(notes))


def _rows(sheet: Sheet) -> Iterator[CategoryRow] | None:
    return from_table(sheet) or from_path_list(sheet)
