"""Text that people write: which text is accepted, and the forms in which names are compared.

The rule for accepting text follows Unicode's Technical Standard 55 in refusing what can reorder the text around it.
Joiners and direction marks pass, since Persian, Arabic, Hebrew, Indic scripts and emoji need them.

There are two forms for comparing. `fold` keeps accents, and identifies a category or an attribute. `unaccented` drops
them, and is for looking words up in a list. The protocol specifies both, so their results must not change.
"""

import re
import unicodedata
from collections.abc import Sequence

from horoball.errors import InvalidError

_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff\u202d\u202e"
"""The characters that no text may hold: control codes, direction overrides, and lone surrogates, which JSON can spell
but UTF-8 cannot.
"""
_TAGS = r"\U000e0000-\U000e007f"
_REFUSED_IN_STORE = re.compile(f"[{_CONTROLS}]")

REFUSED = re.compile(
    rf"[{_CONTROLS}\u2028-\u202c\u2066-\u206f\ufff9-\ufffb]|(?<![\U0001f3f4{_TAGS}])[{_TAGS}]+"
)
"""Matches the characters that new text may not hold: controls, line separators, direction embeddings and isolates,
annotations, and tags that are no part of a flag's emoji.
"""
INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
"""Matches characters that do not show: Unicode's default ignorable code points, and the blank Braille pattern."""
_ACCENTS = re.compile(r"[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")
LISTED_IN_FULL = 6
"""How many members of a long list a sentence names before it counts the rest."""


def fold(text: str) -> str:
    """Reduce a name or a category's path to the form in which letter case and spacing do not matter."""
    return " ".join(unicodedata.normalize("NFKC", text).replace(">", " > ").casefold().split())


def unaccented(text: str) -> str:
    """Return text without accents or letter case, in Unicode's decomposed form."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def split_words(text: str) -> tuple[str, ...]:
    """Split text into its runs of letters and digits."""
    return tuple(_WORD.findall(text))


def listed(words: Sequence[str], conjunction: str) -> str:
    """Join words as a sentence would, as in "a, b or c". The tail of a long list is counted, as in "or 9 more"."""
    shown = list(words)
    if len(shown) > LISTED_IN_FULL + 1:
        shown[LISTED_IN_FULL:] = [f"{len(words) - LISTED_IN_FULL:,} more"]
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def text_problem(text: str, *, limit: int, required: bool = True, lines: bool = False) -> str | None:
    """Return why new text is not acceptable, or None if it is.

    Text may not be missing, too long or invisible, or hold characters that could steer the screen that shows it. With
    `lines`, it may hold line feeds.
    """
    if problem := _problem(text, REFUSED, limit, required, lines):
        return problem
    if not text.isascii() and not INVISIBLE.sub("", text).strip():
        return "has no visible character"
    return None


def check_text(text: str, *, field: str, limit: int, required: bool = True, lines: bool = False) -> None:
    """Raise InvalidError if new text is missing, too long or invisible, or holds a control character."""
    _refuse(field, text_problem(text, limit=limit, required=required, lines=lines))


def check_stored_text(
    text: str, *, field: str, limit: int, required: bool = True, lines: bool = False
) -> None:
    """Raise InvalidError only for text that no release has ever accepted.

    This laxer check is for text that is decoded, or that names something stored, since it may predate today's rule.
    """
    _refuse(field, _problem(text, _REFUSED_IN_STORE, limit, required, lines))


def _problem(text: str, refused: re.Pattern[str], limit: int, required: bool, lines: bool) -> str | None:
    if required and not text.strip():
        return "is required"
    if len(text) > limit:
        return f"has {len(text):,} characters, and the limit is {limit:,}"
    if found := refused.search(text.replace("\n", " ") if lines else text):
        return f"holds a line break or a control character (U+{ord(found[0][0]):04X})"
    return None


def _refuse(field: str, problem: str | None) -> None:
    if problem:
        raise InvalidError("BAD_TEXT", f"{field} {problem}.", field=field)
