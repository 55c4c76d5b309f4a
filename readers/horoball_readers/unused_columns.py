"""The handling of columns that a reader has no use for.

Such a column is named in a warning, unless it could change what the file means. Then the file is refused.
"""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from horoball.errors import InvalidError
from horoball_readers import words
from horoball_readers.cells import is_blank, parse_answer
from horoball_readers.documents import bad_file, quote
from horoball_readers.options import SKIP
from horoball_readers.sheets import Sheet
from horoball_readers.words import is_one_of, word_key


@dataclass(frozen=True)
class ColumnGuard:
    """A check that refuses a file when one of its unused columns could change what the file means."""

    refuses: Callable[[str, set[str]], bool]
    """The test of an unused column, which is true if the file must be refused.

    It takes the column's name as `word_key` gives it, and the column's different cells, the empty one included.
    """
    advice: str
    """The end of a refusal's message, which says what a column may mean and what to do about it."""
    role: str = ""
    """The role that a refused column may have, which an option can give it."""


def column_refusal(sheet: Sheet, name: str, advice: str, role: str = "") -> InvalidError:
    """Return the refusal of a sheet for an unused column, with the options that give the column a role or skip it."""
    choices = (shlex.quote(f"{choice}={name}") for choice in (role, SKIP) if choice)
    option = sheet.options.advice(f" Or say which, with --column {' or --column '.join(choices)}.")
    return bad_file(sheet.path, None, f"the column {quote(name)} {advice}{option}")


def account_for_columns(
    sheet: Sheet, columns: Iterable[tuple[str, set[str]]], guards: Iterable[ColumnGuard]
) -> None:
    """Refuse a file if a guard objects to one of its unused columns, and otherwise warn that they were skipped.

    Each of `columns` is a name with that column's different cells.
    """
    names = []
    for name, cells in columns:
        for guard in guards:
            if any(cells) and guard.refuses(word_key(name), cells):
                raise column_refusal(sheet, name, guard.advice, guard.role)
        names.append(name)
    sheet.warn_skipped("columns", names)


def holds_answers(cells: set[str]) -> bool:
    """Return whether a column holds only yes and no, and at least one yes."""
    answers = {parse_answer(cell) for cell in cells if cell}
    return True in answers and None not in answers


_OF_SENSITIVITY = re.compile(
    "sensi|scd|specialcat|restrict|protect|gdpr|dsgvo|rgpd|art(icle)?9|privacy|private|confidential|vertraulich|^pii|"
    "targetable|risk|health|medical|relig|politic|adult|blocked|prohibit|(?<!tax)exclu|avoid|forbid"
)
_OF_DISPLAY = re.compile(
    "leaf|root|child|level|depth|tier|order|sort|position|rank|count|size|version|enabled|status|visib|menu|"
    "publish|valid|featured|anchor|display|show|default|id$|label|title|name|descr|icon|image|url|topic|disambig|"
    "stock|avail|online|search|hidden|taxable|nav|html|template|layout|page|slug|link|thumb|^(meta|media|cms|seo)|"
    "a[ckt]tie?[fv]|sichtbar|angezeigt|affich|racine|raiz|radice|stamm|"
    "^(handle|blog|external|hidefilter|toprow)$|^custom(use|apply|design)"
)
"""Matches the names of the columns that shop systems keep for showing a category."""
_MARKS = (*words.SENSITIVE, "restricted", "protected", "confidential")
_BETWEEN_PHRASES = re.compile(r'[,;:|"()!]| - ')
_SHORT_MARK = re.compile(r"\D{0,20}\d?")


def _speaks_of_sensitivity(name: str, cells: set[str]) -> bool:
    if "productmetafieldsshopify" in name:  # Shopify's own attributes, such as the skin type "sensitive".
        return False
    phrases = {phrase for cell in cells for phrase in _BETWEEN_PHRASES.split(cell)}
    return bool(_OF_SENSITIVITY.search(name)) or any(is_one_of(phrase, _MARKS) for phrase in phrases)


def _may_mark_sensitive(name: str, cells: set[str]) -> bool:
    return _speaks_of_sensitivity(name, cells) or (_singles_out_rows(cells) and not _OF_DISPLAY.search(name))


def _singles_out_rows(cells: set[str]) -> bool:
    """Return whether a column's cells look like marks on some rows, in any language.

    Marks are yes and no, two symbols, or one short text that the other rows lack. A column that says the same on
    every row singles out none.
    """
    if len(cells) == 1:
        return False
    filled = {cell for cell in cells if not is_blank(cell)}
    if len(filled) == 1 and filled != cells and all(map(_SHORT_MARK.fullmatch, filled)):
        return True
    return holds_answers(filled) or (len(filled) == 2 and not any(map(word_key, filled)))


SENSITIVE_MARK = ColumnGuard(
    _may_mark_sensitive,
    "may mark what is sensitive. If it does, make it the one column 'sensitive', of yes and no. If not, remove it.",
    words.SENSITIVE[0],
)
"""The guard against an unused column that may mark which rows are sensitive."""
SPOKEN_MARK = replace(SENSITIVE_MARK, refuses=_speaks_of_sensitivity)
"""The same guard for a table of products, which has too many columns of yes and no to question them all."""

_OF_CHOICE = re.compile(
    "exclu|inclu(?!deinmenu)|negat|select|ausschl|^(keep|use|skip|remove|revoke|ignore)d?$"
)
_LEFT_OUT = words.synonyms("exclude, excluded, not, none of, skip, remove, ignore, keep, revoke")

CHOICE_OF_ROWS = ColumnGuard(
    lambda name, cells: bool(_OF_CHOICE.search(name)) or any(is_one_of(cell, _LEFT_OUT) for cell in cells),
    "may say which rows count, but every row does. Remove it, and the rows that are not meant.",
)
"""The guard against an unused column that may say which rows count."""
