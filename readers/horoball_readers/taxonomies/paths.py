"""Splitting the paths of categories, such as "Food > Tea", into their names."""

import html
import re
import shlex
from collections import Counter
from collections.abc import Collection

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball.text import fold
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet

_ARROW = ">"
_SIGNS = (_ARROW, "::", "/", "|", "\\", "\u00bb", "\u203a", "\u2192")
_ANY_SIGN = re.compile(rf" ?(?:->|{'|'.join(map(re.escape, _SIGNS))}|:) ?| [-\u2013\u2014] ")
_LONG_ARROW = re.compile(" -> | ?>> ?")
_ENTITY = re.compile(r"&#?\w+;")


def is_path(text: str) -> bool:
    """Return whether a text is a path of categories whatever its file holds, as "Food > Tea" and "/Food/Tea" are."""
    return PATH_SEPARATOR in text or text.startswith("/")


def fitting_signs(texts: Collection[str]) -> list[str]:
    """Return the signs that could part the names in some different texts: none, one, or several that fit alike.

    A ">" between spaces always does. Any other sign can be part of a name, as in "Beers/Ales". It fits if every text
    holds it, or if most of those that hold it begin with the same name as another. The sign that most texts hold wins.
    """
    if any(PATH_SEPARATOR in text or _LONG_ARROW.search(text) for text in texts):
        return [_ARROW]
    holders = {}
    for sign in _SIGNS:
        starts = Counter(text.partition(sign)[0].strip() for text in texts)
        holding = [text for text in texts if sign in text]
        related = sum(starts[text.partition(sign)[0].strip()] > 1 for text in holding)
        if 2 * related > len(holding) or len(holding) == len(texts) > 0:
            is_spaced = all(f" {sign} " in text for text in holding)  # As in "Drinks / Beers/Ales".
            holders[f" {sign} " if is_spaced else sign] = len(holding)
    return [sign for sign, count in holders.items() if count == max(holders.values())]


def path_sign(sheet: Sheet, texts: Collection[str], default: str = _ARROW) -> str:
    """Return the sign that parts the names in a sheet's paths, or `default` if none fits, and say what was assumed."""
    if sheet.options.path_separator:
        return sheet.options.path_separator
    signs = fitting_signs(texts)
    if not signs:
        if example := min((text for text in texts if "/" in text or "|" in text), default=None):
            advice = sheet.options.advice("If it is a path, give --path-separator.")
            sheet.note(f"took {quote(example)} to be one name. {advice}")
        return default
    sign = signs[0]
    if len(signs) > 1:
        option = f"Choose one, as in --path-separator {shlex.quote(sign)}."
        advice = sheet.options.advice(option, "Write ' > ' between the levels.")
        cause = f"the levels of its paths could be parted by {' or '.join(map(quote, signs))}. {advice}"
        raise bad_file(sheet.path, None, cause)
    if sign != _ARROW and not all(map(is_path, texts)):
        example = quote(min(text for text in texts if sign in text))
        advice = sheet.options.advice("If it is part of the names, give --path-separator '>'.")
        sheet.note(f"took {quote(sign)} to part the levels of a path, as in {example}. {advice}")
    return sign


def split_path(text: str, sign: str = _ARROW) -> tuple[str, ...]:
    """Return the names in a path, from the top down. A sign at either end, or after a backslash, parts nothing."""
    text = _LONG_ARROW.sub(PATH_SEPARATOR, text)
    # Beside a spaced ">", a bare one is part of a name, as in "Cables > Long (>2 m)".
    if sign == _ARROW and PATH_SEPARATOR in text:
        sign = PATH_SEPARATOR
    parts = split_unescaped(text.removeprefix(sign).removesuffix(sign), re.escape(sign))
    return tuple(" ".join(part.split()) for part in parts)


def split_unescaped(text: str, pattern: str) -> list[str]:
    """Split a text at each match of a pattern that no backslash escapes, and drop the backslashes of the others."""
    return [re.sub(rf"\\(?={pattern})", "", part) for part in re.split(rf"(?<!\\)(?:{pattern})", text)]


def path_key(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return a path's names in the form in which they are compared."""
    return tuple(map(fold, names))


def loose_steps(*texts: str) -> tuple[str, ...]:
    """Return the folded parts of some texts, cut at every sign that could part a path, for comparing paths."""
    return tuple(step for text in texts if text for step in _ANY_SIGN.split(fold(text)))


def without_entities(text: str) -> str:
    """Return a text without the HTML entities in which WordPress keeps names, as in "Tea &amp; Coffee"."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
