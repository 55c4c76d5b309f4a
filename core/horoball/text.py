"""The one rule for text that one user writes and another reads.

It follows Unicode's Technical Standard 55 in refusing what can reorder the text around it. Joiners and direction marks
pass, since Persian, Arabic, Hebrew, Indic scripts and emoji need them.
"""

import re
import unicodedata

from horoball.errors import InvalidError

_CONTROLS = r"\x00-\x1f\x7f-\x9f\ud800-\udfff\u202d\u202e"
"""Control codes, the lone surrogates that JSON can spell but UTF-8 cannot, and direction overrides."""
_TAGS = r"\U000e0000-\U000e007f"
_REFUSED_IN_STORE = re.compile(f"[{_CONTROLS}]")
# Also line separators, direction embeddings and isolates, annotations, and tags that are no part of a flag's emoji.
REFUSED = re.compile(
    rf"[{_CONTROLS}\u2028-\u202c\u2066-\u206f\ufff9-\ufffb]|(?<![\U0001f3f4{_TAGS}])[{_TAGS}]+"
)
INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
"""Unicode's default ignorable code points, and the blank Braille pattern."""
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def unaccented(text: str) -> str:
    """Return text without accents or letter case, decomposed."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def text_problem(text: str, *, limit: int, required: bool = True, lines: bool = False) -> str | None:
    """Say why text cannot come in: it is missing, too long, invisible, or could steer the screen that shows it."""
    if problem := _problem(text, REFUSED, limit, required, lines):
        return problem
    if not text.isascii() and not INVISIBLE.sub("", text).strip():
        return "has no visible character"
    return None


def check_text(text: str, *, field: str, limit: int, required: bool = True, lines: bool = False) -> None:
    """Refuse new text that breaks the rule."""
    _refuse(field, text_problem(text, limit=limit, required=required, lines=lines))


def check_stored_text(
    text: str, *, field: str, limit: int, required: bool = True, lines: bool = False
) -> None:
    """Refuse only what no version has accepted. This is for text that is decoded, or that names what is stored."""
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
