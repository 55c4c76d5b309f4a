"""Finding names that a reader could take for each other, so that no marketer can pass as another's sponsor.

Names are compared by the skeletons of Unicode's Technical Standard 39, made blind to case, accents, spacing and
punctuation as well. The tables take a megabyte, so they are loaded at the first comparison, which most
phones never make.
"""

import re
import unicodedata
from functools import cache, lru_cache

from horoball.text import INVISIBLE

_ACCENTED_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC")
"""The scripts in which a mark is an accent. In others it may be a vowel, and so is kept."""
_SMALL_CAPITAL = re.compile("LATIN LETTER SMALL CAPITAL ([A-Z])")


def look_alike(name: str, other: str) -> bool:
    """Return True if a reader could take one name for the other."""
    return not _skeletons(name).isdisjoint(_skeletons(other))


@lru_cache(maxsize=2**16)
def _skeletons(name: str) -> frozenset[str]:
    """Return a name's skeletons. It has several, since case and punctuation can each be read in more than one way."""
    visible = "".join(filter(_is_visible, name))
    readings = {visible, _spelling(visible)}
    found = {
        _skeleton(cased) for reading in readings for cased in (reading, reading.lower(), reading.upper())
    }
    return frozenset(found - {""} or {visible})


def _skeleton(text: str) -> str:
    # A capital I passes for an l, so without case an i must too.
    folded = _confused(_confused(text).casefold()).casefold().replace("i", "l")
    kept: list[str] = []
    for character in _spelling(folded):
        is_mark = unicodedata.category(character).startswith("M")
        if not is_mark or (kept and not _takes_accents(kept[-1])):
            kept.append(character)
    return "".join(kept)


def _is_visible(character: str) -> bool:
    return not (character.isspace() or unicodedata.category(character) == "Cf" or INVISIBLE.match(character))


def _spelling(text: str) -> str:
    """Return a text's letters, numbers and marks."""
    return "".join(character for character in text if unicodedata.category(character)[0] in "LNM")


@cache
def _takes_accents(character: str) -> bool:
    """Return whether a mark after this character is only an accent."""
    from confusable_homoglyphs.categories import alias  # type: ignore[import-untyped]  # noqa: PLC0415

    return character.isascii() or alias(character) in _ACCENTED_SCRIPTS


def _confused(text: str) -> str:
    return unicodedata.normalize("NFKD", "".join(map(_prototype, unicodedata.normalize("NFKD", text))))


@cache
def _prototype(character: str) -> str:
    """Return the character that stands for all that look like this one.

    The library lists each pair both ways, so the prototype is the one that the rest of its class is paired with.
    """
    from confusable_homoglyphs.confusables import confusables_data  # type: ignore[import-untyped]  # noqa: PLC0415

    if small := _SMALL_CAPITAL.fullmatch(unicodedata.name(character, "")):
        return _prototype(small[1].lower())
    paired: list[str] = [entry["c"] for entry in confusables_data.get(character, ())]
    if len(paired) != 1:
        return character
    [other] = paired
    return other if len(other) > 1 or len(confusables_data[other]) > 1 else min(character, other)
