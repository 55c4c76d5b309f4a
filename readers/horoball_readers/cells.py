"""Parsing numbers, answers and opinions in table cells, however a spreadsheet or a person writes them."""

import re
import unicodedata
from decimal import Decimal
from pathlib import Path

from horoball_readers import words
from horoball_readers.documents import Place, bad_file, check_is_intact, quote
from horoball_readers.words import is_one_of

_SIGN = re.compile(r"([+\-\N{MINUS SIGN}]?)1([.,]0+)?([eE][+-]?0+)?")
_WHOLE = re.compile(r"\+?([0-9]{1,15})(?:[.,](?!000$)0+)?")
_SCIENTIFIC = re.compile(r"[0-9](\.[0-9]+)?[eE]\+?0?[0-9]")
_WHOLE_WITH_POINT = re.compile(r"([0-9]+)\.0")
_DECIMAL = re.compile(r"(\+?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?) ?(%?)")
_TICKS = frozenset("xX\N{CHECK MARK}\N{HEAVY CHECK MARK}\N{WHITE HEAVY CHECK MARK}")
_SYMBOLS = {"\N{THUMBS UP SIGN}": True, "\N{THUMBS DOWN SIGN}": False}
_YES_OR_NO = dict.fromkeys(words.YES, True) | dict.fromkeys(words.NO, False)
_ANSWER_WORDS = {words.word_key(word): answer for word, answer in _YES_OR_NO.items() if word.isalpha()}


def is_blank(cell: str) -> bool:
    """Return whether a cell is empty, or holds a word for nothing such as NULL."""
    return cell.casefold() in words.NOTHING


def parse_whole(cell: str) -> int | None:
    """Return the whole number, zero or more, that a cell holds, or None if it holds anything else.

    "3,0" is 3, but "1.000" gives None, because three digits after a mark could be thousands. "1e+05", as R
    writes a round number, is read.
    """
    text = unicodedata.normalize("NFKC", cell)
    if _SCIENTIFIC.fullmatch(text):
        text = f"{Decimal(text).normalize():f}"
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def plain_id(cell: str) -> str:
    """Return an id without the ".0" that a program adds when it takes ids for numbers."""
    return match[1] if (match := _WHOLE_WITH_POINT.fullmatch(cell)) else cell


def parse_chance(cell: str) -> float | None:
    """Return the chance from 0 to 1 that a cell holds, such as 0.25, 0,25 or 25%, or None for anything else."""
    match = _DECIMAL.fullmatch(unicodedata.normalize("NFKC", cell))
    if match is None:
        return None
    chance = float(match[1].replace(",", ".")) / (100 if match[2] else 1)
    return chance if chance <= 1 else None


def parse_sign(cell: str) -> int | None:
    """Return 1 or -1 for a cell that holds that number in any spelling, or None for anything else."""
    match = _SIGN.fullmatch(unicodedata.normalize("NFKC", cell))
    if match is None:
        return None
    return 1 if match[1] in ("", "+") else -1


def parse_answer(cell: str) -> bool | None:
    """Return True for a cell that holds a yes, a tick or 1, False for a no or 0, and None for anything else."""
    if cell.rstrip("\N{VARIATION SELECTOR-16}") in _TICKS:
        return True
    return _ANSWER_WORDS.get(words.word_key(cell)) if cell.isalpha() else _YES_OR_NO.get(cell)


def parse_opinion(cell: str) -> bool | None:
    """Return True for a cell that states a like, False for a dislike, and None for anything else.

    A cross or a 0 could be either or neither, and so gives None.
    """
    if sign := parse_sign(cell):
        return sign > 0
    if is_one_of(cell, words.LIKE + words.DISLIKE):
        return is_one_of(cell, words.LIKE)
    return _ANSWER_WORDS.get(words.word_key(cell)) if cell.isalpha() else _SYMBOLS.get(cell)


def parse_sensitive(path: Path, place: Place, cell: str) -> bool:
    """Return whether a cell marks its row as sensitive.

    An unknown word is refused, since reading it as "no" would expose people.
    """
    check_is_intact(path, place, "sensitive mark", cell)
    if is_blank(cell):
        return False
    answer = is_one_of(cell, words.SENSITIVE) or parse_answer(cell)
    if answer is None:
        raise bad_file(path, place, f"sensitive must be yes, no or empty, not {quote(cell)}.")
    return answer
