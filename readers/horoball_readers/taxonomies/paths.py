"""Splitting the paths of categories, such as "Food > Tea", into their names."""

import shlex
from collections import Counter
from collections.abc import Collection

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers.documents import bad_file, quote
from horoball_readers.sheets import Sheet

_ARROW = ">"
_SIGNS = (_ARROW, "::", "/", "|", "\\", "\u00bb", "\u203a", "\u2192")


def is_path(text: str) -> bool:
    """Return whether a text is a path of categories whatever its file holds, as "Food > Tea" and "/Food/Tea" are."""
    return PATH_SEPARATOR in text or text.startswith("/")


def fitting_signs(texts: Collection[str]) -> list[str]:
    """Return the signs that could part the names in some different texts: none, one, or several that fit alike.

    A ">" between spaces always does. Any other sign can be part of a name, as in "Beers/Ales". It fits if every text
    holds it, or if most of those that hold it begin with the same name as another. The sign that most texts hold wins.
    """
    if any(PATH_SEPARATOR in text or " -> " in text for text in texts):
        return [_ARROW]
    holders = {}
    for sign in _SIGNS:
        starts = Counter(text.partition(sign)[0].strip() for text in texts)
        holding = [text for text in texts if sign in text]
        related = sum(starts[text.partition(sign)[0].strip()] > 1 for text in holding)
        if 2 * related > len(holding) or len(holding) == len(texts) > 0:
            holders[sign] = len(holding)
    return [sign for sign, count in holders.items() if count == max(holders.values())]


def path_sign(sheet: Sheet, texts: Collection[str]) -> str:
    """Return the sign that parts the names in a sheet's paths, and say so if a name could hold that sign."""
    if sheet.options.path_separator:
        return sheet.options.path_separator
    signs = fitting_signs(texts) or [_ARROW]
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
    """Return the names in a path, from the top down. A sign at either end of it parts nothing."""
    text = text.replace(" -> ", PATH_SEPARATOR)
    if (
        sign == _ARROW and PATH_SEPARATOR in text
    ):  # Then a bare ">" is part of a name, as in "Cables > Long (>2 m)".
        sign = PATH_SEPARATOR
    parts = text.removeprefix(sign).removesuffix(sign).split(sign)
    return tuple(" ".join(part.split()) for part in parts)
