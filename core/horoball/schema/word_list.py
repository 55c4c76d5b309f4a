"""The English words in sensitive_words.txt that mark a name as sensitive. docs/protocol/sensitive.md has the rules."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files

from horoball.text import split_words, unaccented

_STEM = "*"
_WHOLE_NAME = "="


class WordList:
    """A list of sensitive words and phrases, prepared for finding them in many names.

    Most names fail one set lookup and cost nothing more.
    """

    def __init__(self, entries: Sequence[str], harmless: Sequence[str]) -> None:
        self._entries = entries
        self._harmless = harmless
        last_words = {entry.removeprefix(_WHOLE_NAME).split("-")[-1] for entry in entries}
        self._last_words = {word + ending for word in last_words for ending in ("", "s")}
        self._stems = tuple(word.removesuffix(_STEM) for word in last_words if word.endswith(_STEM))

    def mark(self, names: Sequence[str]) -> list[bool]:
        """Return, for each name, whether it holds a listed word or phrase that is no part of a harmless phrase."""
        lines = [_words(name) for name in names]
        telling = {
            word for word in set().union(*lines) if word in self._last_words or word.startswith(self._stems)
        }
        return [not telling.isdisjoint(words) and self._holds_entry(" ".join(words)) for words in lines]

    def _holds_entry(self, line: str) -> bool:
        listed, harmless = self._patterns
        return listed.search(harmless.sub("-", line)) is not None

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        return _pattern(self._entries), _pattern(self._harmless)


def _words(name: str) -> tuple[str, ...]:
    # Composing again keeps a word whole where its script's marks are not accents, as with Japanese voicing.
    return split_words(unicodedata.normalize("NFC", unaccented(name)))


def _pattern(entries: Sequence[str]) -> re.Pattern[str]:
    def written(entry: str) -> str:
        phrase = entry.replace("-", " ")
        if phrase.startswith(_WHOLE_NAME):
            return f"^{phrase.removeprefix(_WHOLE_NAME)}$"
        return phrase.replace(_STEM, r"\w*") if phrase.endswith(_STEM) else f"{phrase}s?"

    return re.compile(rf"\b(?:{'|'.join(map(written, entries))})\b")


def _sections() -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    entries: list[str] = []
    for line in files("horoball.schema").joinpath("sensitive_words.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            entries = sections[line.strip("[]")] = []
        elif not line.startswith("#"):
            entries += line.split()
    return sections


SECTIONS = _sections()
"""The entries of sensitive_words.txt, by the name of their section."""
CATEGORY_WORDS = WordList(SECTIONS["sensitive"] + SECTIONS["categories"], SECTIONS["harmless"])
"""The word list that marks a category's name, or an attribute's value, as sensitive."""
ATTRIBUTE_WORDS = WordList(SECTIONS["sensitive"] + SECTIONS["attributes"], SECTIONS["harmless"])
"""The word list that marks an attribute's name as sensitive."""
