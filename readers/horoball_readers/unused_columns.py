"""What becomes of a column that a reader has no use for: it is reported, unless it could change the meaning."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from horoball_readers import words
from horoball_readers.cells import parse_answer
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet
from horoball_readers.words import is_one_of, word_key


@dataclass(frozen=True)
class Doubt:
    """A way in which a column could change what a file means."""

    arises: Callable[[str, set[str]], bool]
    """Takes a column's name as `word_key` gives it, and its different cells, the empty one included."""
    advice: str


def account_for(sheet: Sheet, columns: Iterable[tuple[str, set[str]]], doubts: Iterable[Doubt]) -> None:
    """Refuse or report each of these names, which come with their cells."""
    names = []
    for name, cells in columns:
        for doubt in doubts:
            if any(cells) and doubt.arises(word_key(name), cells):
                raise bad_file(sheet.path, None, f"the column {quote(name)} {doubt.advice}")
        names.append(name)
    sheet.skipped("columns", names)


def holds_answers(cells: set[str]) -> bool:
    """Whether a column holds only yes and no, and some yes."""
    answers = {parse_answer(cell) for cell in cells if cell}
    return True in answers and None not in answers


_OF_SENSITIVITY = re.compile(
    "sensi|scd|specialcat|restrict|protect|gdpr|dsgvo|rgpd|art(icle)?9|privacy|private|confidential|vertraulich|^pii|"
    "targetable|risk|health|medical|relig|politic|adult|blocked|prohibit|exclu|avoid|forbid"
)
_OF_DISPLAY = re.compile(
    "leaf|root|child|level|depth|tier|order|sort|position|rank|count|size|version|active|enabled|status|visib|menu|"
    "publish|valid|featured|anchor|display|show|default|id$|label|title|name|descr|icon|image|url|topic|disambig"
)
_MARKS = (*words.SENSITIVE, "restricted", "protected", "confidential")
_BETWEEN_PHRASES = re.compile(r'[,;:|"()!]| - ')
_SHORT_MARK = re.compile(r"\D{0,20}\d?")


def _may_mark_sensitive(name: str, cells: set[str]) -> bool:
    phrases = {phrase for cell in cells for phrase in _BETWEEN_PHRASES.split(cell)}
    if _OF_SENSITIVITY.search(name) or any(is_one_of(phrase, _MARKS) for phrase in phrases):
        return True
    return _singles_out_rows(cells) and not _OF_DISPLAY.search(name)


def _singles_out_rows(cells: set[str]) -> bool:
    """In any language, marks are yes and no, two symbols, or one short text that the other rows lack."""
    filled = {cell for cell in cells if cell.casefold() not in words.NOTHING}
    if len(filled) == 1 and filled != cells and all(map(_SHORT_MARK.fullmatch, filled)):
        return True
    return holds_answers(filled) or (len(filled) == 2 and not any(map(word_key, filled)))


SENSITIVE_MARK = Doubt(
    _may_mark_sensitive,
    "may mark what is sensitive. If it does, make it the one column 'sensitive', of yes and no. If not, remove it.",
)

_OF_CHOICE = re.compile(
    "exclu|inclu(?!deinmenu)|negat|select|ausschl|^(keep|use|skip|remove|revoke|ignore)d?$"
)
_LEFT_OUT = words.words("exclude, excluded, not, none of, skip, remove, ignore, keep, revoke")

CHOICE_OF_ROWS = Doubt(
    lambda name, cells: bool(_OF_CHOICE.search(name)) or any(is_one_of(cell, _LEFT_OUT) for cell in cells),
    "may say which rows count, but every row does. Remove it, and the rows that are not meant.",
)
