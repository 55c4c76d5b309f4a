"""Languages, named by the tags of BCP 47: which tags are accepted, and which of several texts suits a person best."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

Direction = Literal["ltr", "rtl"]

_TAG = re.compile(
    r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?(?![a-z0-9])", re.ASCII | re.IGNORECASE
)
_RENAMED = {"iw": "he", "in": "id", "ji": "yi", "no": "nb", "tl": "fil"}
"""Older codes that some systems still report, with today's."""
_TRADITIONAL_CHINESE_REGIONS = {"TW", "HK", "MO"}
_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"}
_RIGHT_TO_LEFT_LANGUAGES = {"ar", "ckb", "dv", "fa", "he", "ks", "ps", "sd", "syr", "ug", "ur", "yi"}


class _Tag(NamedTuple):
    language: str
    script: str
    region: str


def is_tag(text: str) -> bool:
    """Return True for a language with at most a script and a region, such as "es", "pt-BR" or "zh-Hant"."""
    return bool(_TAG.fullmatch(text))


def canonical(tag: str) -> str:
    """Return a tag in its usual spelling, so that "pt_br" is "pt-BR". What is no tag comes back as it is."""
    parsed = _parse(tag) if is_tag(tag.replace("_", "-")) else None
    return "-".join(filter(None, parsed)) if parsed else tag


def best_match(preferred: Sequence[str], available: Sequence[str]) -> str | None:
    """Return the available tag that best suits a person's languages, or None if they read none of them.

    The person's first language that is available at all decides. Within it, their own region comes first, then a tag
    with no region, and then the first for any other region. A text in another script does not count.
    """
    offered = [(tag, parsed) for tag in available if (parsed := _parse(tag))]
    for wanted in filter(None, map(_parse, preferred)):
        readable = [(tag, parsed) for tag, parsed in offered if _can_read(wanted, parsed)]
        for region in wanted.region, "":
            for tag, parsed in readable:
                if parsed.region == region:
                    return tag
        if readable:
            return readable[0][0]
    return None


def direction_of(language: str, text: str) -> Direction:
    """Return the direction in which a text is set: that of its language, or else that of most of its letters."""
    tag = _parse(language)
    if tag and tag.script:
        is_right_to_left = tag.script in _RIGHT_TO_LEFT_SCRIPTS
    elif tag and tag.language in _RIGHT_TO_LEFT_LANGUAGES:
        is_right_to_left = True
    else:
        classes = [unicodedata.bidirectional(character) for character in text]
        is_right_to_left = classes.count("R") + classes.count("AL") > classes.count("L")
    return "rtl" if is_right_to_left else "ltr"


def isolated(name: str) -> str:
    """Return a name to set into a sentence. One that runs from right to left is fenced, so that it reorders nothing."""
    is_plain = name.isascii() or {"R", "AL"}.isdisjoint(map(unicodedata.bidirectional, name))
    return name if is_plain else f"\u2068{name}\u2069"


def _parse(text: str) -> _Tag | None:
    """Read the start of a tag, or of a POSIX locale's name such as "de_AT.UTF-8"."""
    match = _TAG.match(text.replace("_", "-"))
    if match is None:
        return None
    language, script, region = match.groups("")
    return _Tag(_RENAMED.get(language.lower(), language.lower()), script.title(), region.upper())


def _can_read(wanted: _Tag, offered: _Tag) -> bool:
    scripts = {_script_of(wanted), _script_of(offered)} - {""}
    return wanted.language == offered.language and len(scripts) <= 1


def _script_of(tag: _Tag) -> str:
    if tag.language == "zh" and not tag.script:
        return "Hant" if tag.region in _TRADITIONAL_CHINESE_REGIONS else "Hans"
    return tag.script
