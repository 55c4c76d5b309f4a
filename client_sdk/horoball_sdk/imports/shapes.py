"""Where each service's download keeps a person's interests. The shapes come from public parsers and samples."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from horoball_readers.words import word_key
from horoball_sdk.imports.entries import Source

LABELLED = "label_values"
"""Meta's newer files hold values under labels in the person's language, whatever the file is about."""


def _metas_name(name: str) -> str:
    """Undo Meta's writing of each UTF-8 byte as a character. A name that was not so written is kept."""
    with suppress(UnicodeError):
        return name.encode("latin-1").decode()
    return name


def _spotifys_name(name: str) -> str:
    """Reduce "3P_Coffee_US [Restricted]" and "Interest | Food | Coffee(1P)" to "Coffee"."""
    name = re.sub(r"^[123]P_(Custom_)?|^Interest \|.*\| |\([123]P\)$|\[[^\[\]]*\]$", "", name).strip()
    return re.sub(r"_[A-Z]{2}$", "", name).replace("_", " ")


@dataclass(frozen=True)
class Shape:
    source: Source
    files: tuple[str, ...]
    """Folders move between versions, so a file is known by its name."""
    lists: tuple[str, ...] = ()
    """In JSON, the keys that lead to each list of interests, joined by dots."""
    column: str = ""
    """In CSV, the column whose cells list interests, separated by semicolons."""
    readable: Callable[[str], str] = str

    def names_file(self, name: str) -> bool:
        return _file_key(name) in map(_file_key, self.files)


SHAPES = (
    Shape(
        "facebook",
        ("ads_interests.json", "your_topics.json", "pages_you've_liked.json", "pages.json"),
        (
            "topics_v2",
            "topics",
            "inferred_topics_v2",
            "inferred_topics",
            "page_likes_v2",
            "page_likes",
            LABELLED,
        ),
        readable=_metas_name,
    ),
    Shape(
        "instagram",
        ("ads_interests.json", "your_topics.json", "recommended_topics.json"),
        ("topics_your_topics", "inferred_data_ig_interest", LABELLED),
        readable=_metas_name,
    ),
    Shape(
        "x",
        ("personalization.js",),
        ("p13nData.interests.interests", "p13nData.interests.partnerInterests", "p13nData.interests.shows"),
    ),
    Shape("linkedin", ("Ad_Targeting.csv",), column="Member Interests"),
    Shape("spotify", ("Inferences.json",), ("inferences",), readable=_spotifys_name),
)


def _file_key(name: str) -> str:
    """Apostrophes are spelt several ways, and parts and copies are numbered."""
    return re.sub(r"(part)?\d+", "", word_key(name))
