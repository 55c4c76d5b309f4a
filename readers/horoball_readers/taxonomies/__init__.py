"""Reading taxonomies as their makers publish them. The content decides the format, and the file's name does not."""

import re
from dataclasses import dataclass
from pathlib import Path

from horoball.schema.taxonomy import Taxonomy
from horoball_readers.options import NO_OPTIONS, FileOptions
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.taxonomies.from_json import from_json
from horoball_readers.taxonomies.from_lists import from_list, holds_paths
from horoball_readers.taxonomies.from_tables import ROLES, from_table, taxonomy_table
from horoball_readers.taxonomies.tree import build_tree

__all__ = ["TaxonomyFile", "read_taxonomy"]

_JSON = re.compile(r"(?:\s*+(?://|#)[^\r\n]*+)*+\s*(\{|\[\s*[{\]])")
"""Matches the start of JSON, even after a comment, so that it is never taken for a list of names."""


@dataclass(frozen=True)
class TaxonomyFile:
    """A taxonomy that was read from a file, with the warnings that reading it gave."""

    taxonomy: Taxonomy
    """The tree of categories, in which only those that the file itself marks as sensitive are flagged."""
    notes: tuple[str, ...]
    """Warnings for the operator: what the reader assumed or skipped, and then up to ten repairs of each kind."""


def read_taxonomy(path: Path, options: FileOptions = NO_OPTIONS) -> TaxonomyFile:
    """Read a taxonomy file in any known format.

    The formats are a table of parents, levels or paths (Horoball, IAB), a table of products, a list of paths or
    names (Google, Shopify), and JSON (Meta).
    """
    options.check_roles(ROLES)
    notes: list[str] = []
    sheet = read_sheet(path, notes.append, _holds_categories, options=options)
    if _JSON.match(sheet.text):
        taxonomy = build_tree(sheet, from_json(sheet), excerpt=True)
    else:
        table = taxonomy_table(sheet)
        taxonomy = build_tree(sheet, from_table(table) if table else from_list(sheet))
    return TaxonomyFile(taxonomy, tuple(notes))


def _holds_categories(sheet: Sheet) -> bool:
    return taxonomy_table(sheet) is not None or holds_paths(sheet)
