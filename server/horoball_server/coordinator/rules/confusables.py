"""Finding names that a reader could take for each other, so that no marketer can pass as another's sponsor.

Names are compared by the skeletons of Unicode's Technical Standard 39, made blind to case, accents, spacing and
punctuation as well.
"""

import unicodedata
from functools import cache, lru_cache

import regex  # type: ignore[import-untyped]
from confusable_homoglyphs.confusables import confusables_data  # type: ignore[import-untyped]

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\s\N{BRAILLE PATTERN BLANK}]")
_NOT_SPELLING = regex.compile(r"[^\p{L}\p{N}\p{M}]")
_ACCENTS = regex.compile(r"(?<=^|[\p{Latin}\p{Greek}\p{Cyrillic}0-9])\p{M}+")
"""The accents on Latin, Greek and Cyrillic letters. In other scripts a mark may be a vowel, and so is kept."""
_SMALL_CAPITAL = regex.compile("LATIN LETTER SMALL CAPITAL ([A-Z])")


def look_alike(name: str, other: str) -> bool:
    """Return True if a reader could take one name for the other."""
    return not _skeletons(name).isdisjoint(_skeletons(other))


@lru_cache(maxsize=2**16)
def _skeletons(name: str) -> frozenset[str]:
    """Return a name's skeletons. It has several, since case and punctuation can each be read in more than one way."""
    visible = _INVISIBLE.sub("", name)
    readings = {visible, _NOT_SPELLING.sub("", visible)}
    found = {
        _skeleton(cased) for reading in readings for cased in (reading, reading.lower(), reading.upper())
    }
    return frozenset(found - {""} or {visible})


def _skeleton(text: str) -> str:
    # A capital I passes for an l, so without case an i must too.
    folded = _confused(_confused(text).casefold()).casefold().replace("i", "l")
    return str(_ACCENTS.sub("", _NOT_SPELLING.sub("", folded)))


def _confused(text: str) -> str:
    return unicodedata.normalize("NFKD", "".join(map(_prototype, unicodedata.normalize("NFKD", text))))


@cache
def _prototype(character: str) -> str:
    """Return the character that stands for all that look like this one.

    The library lists each pair both ways, so the prototype is the one that the rest of its class is paired with.
    """
    if small := _SMALL_CAPITAL.fullmatch(unicodedata.name(character, "")):
        return _prototype(small[1].lower())
    paired: list[str] = [entry["c"] for entry in confusables_data.get(character, ())]
    if len(paired) != 1:
        return character
    [other] = paired
    return other if len(other) > 1 or len(confusables_data[other]) > 1 else min(character, other)
