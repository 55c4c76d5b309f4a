"""Marks and opinions, however a spreadsheet or a person writes them."""

import re
import unicodedata
from pathlib import Path

from horoball_readers import words
from horoball_readers.documents import bad_file, check_is_intact, quote
from horoball_readers.words import is_one_of

_SIGN = re.compile(r"([+\-\N{MINUS SIGN}]?)1([.,]0+)?([eE][+-]?0+)?")
_TICKS = frozenset("xX\N{CHECK MARK}\N{HEAVY CHECK MARK}\N{WHITE HEAVY CHECK MARK}")
_SYMBOLS = {"\N{THUMBS UP SIGN}": True, "\N{THUMBS DOWN SIGN}": False}
_YES_OR_NO = dict.fromkeys(words.YES, True) | dict.fromkeys(words.NO, False)
_ANSWER_WORDS = {words.word_key(word): answer for word, answer in _YES_OR_NO.items() if word.isalpha()}


def parse_sign(cell: str) -> int | None:
    """Read 1 or -1; None for anything else."""
    match = _SIGN.fullmatch(unicodedata.normalize("NFKC", cell))
    if match is None:
        return None
    return 1 if match[1] in ("", "+") else -1


def parse_answer(cell: str) -> bool | None:
    """Read yes or no, a tick, or 1 or 0; None for anything else."""
    if cell.rstrip("\N{VARIATION SELECTOR-16}") in _TICKS:
        return True
    return _ANSWER_WORDS.get(words.word_key(cell)) if cell.isalpha() else _YES_OR_NO.get(cell)


def parse_opinion(cell: str) -> bool | None:
    """Read a like as True and a dislike as False. A cross or a 0 could be either or neither, and gives None."""
    if sign := parse_sign(cell):
        return sign > 0
    if is_one_of(cell, words.LIKE + words.DISLIKE):
        return is_one_of(cell, words.LIKE)
    return _ANSWER_WORDS.get(words.word_key(cell)) if cell.isalpha() else _SYMBOLS.get(cell)


def parse_sensitive(path: Path, place: int | str, cell: str) -> bool:
    """An unknown word is refused, since reading it as "no" would expose people."""
    check_is_intact(path, place, "sensitive mark", cell)
    answer = cell.casefold() not in words.NOTHING and (is_one_of(cell, words.SENSITIVE) or parse_answer(cell))
    if answer is None:
        raise bad_file(path, place, f"sensitive must be yes, no or empty, not {quote(cell)}.")
    return answer
