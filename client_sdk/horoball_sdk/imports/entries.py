"""Interests as a file names them, and as categories of a taxonomy."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from horoball.schema.pinned_flags import disguised
from horoball.schema.sensitive_flags import Flags
from horoball.schema.taxonomy import Taxonomy
from horoball.text import INVISIBLE, unaccented
from horoball_sdk.imports.qualifiers import QUALIFIER, fits

Source = Literal["facebook", "instagram", "x", "linkedin", "spotify", "csv"]

_FILLER = re.compile(r"\band\b|[\s&,./:_'\u2019-]")


@dataclass(frozen=True)
class Entry:
    """One interest in a file. Like all personal data, it stays out of `repr`, and so out of logs."""

    name: str = field(repr=False)
    liked: bool = field(repr=False)
    time: float | None
    """Seconds since 1970, where the file says."""
    source: Source


@dataclass(frozen=True)
class Matched:
    category_id: str = field(repr=False)
    value: int = field(repr=False)
    """1 for a like, -1 for a dislike."""
    time: float | None
    source: Source


@dataclass(frozen=True)
class Unmatched:
    name: str = field(repr=False)
    reason: Literal["unknown", "ambiguous"]
    candidate_ids: tuple[str, ...] = field(default=(), repr=False)
    """The categories that share an ambiguous name, for the person to choose from."""


@dataclass(frozen=True)
class Matches:
    """Unpacks as `matched, unmatched`."""

    matched: tuple[Matched, ...]
    unmatched: tuple[Unmatched, ...]
    notes: tuple[str, ...] = field(default=(), repr=False)
    """The files, lines and columns that were skipped, in sentences to show to the person."""

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter((self.matched, self.unmatched))


def match_entries(entries: Iterable[Entry], taxonomy: Taxonomy, pins: Flags = Flags()) -> Matches:
    """Find each entry's category by path or name, or in a CSV by id. A merely similar name is no match.

    Failing an exact match, accents, punctuation, "and" and a closing "(qualifier)" that fits are ignored. A source
    gets one match per category: its latest dated entry, or else its last. Sensitive categories match like
    any other, since `Schema.person` keeps them from every use. A sensitive name is no match for a category
    that passes for harmless.
    """
    by_name: dict[str, list[int]] = {}
    for category, name in enumerate(taxonomy.names):
        if plain := _plain(name):
            by_name.setdefault(plain, []).append(category)
    matched: dict[tuple[int, Source], Matched] = {}
    unmatched: dict[str, Unmatched] = {}
    for entry in entries:
        spellings = {entry.name, QUALIFIER.sub("", entry.name).strip()}
        found = [
            category
            for category in _find(entry, taxonomy, by_name)
            if not any(disguised(spelling, category, taxonomy, pins) for spelling in spellings)
        ]
        if len(found) != 1:
            candidates = tuple(taxonomy.ids[one] for one in found)
            unmatched[entry.name] = Unmatched(entry.name, "ambiguous" if found else "unknown", candidates)
            continue
        key = found[0], entry.source
        if key not in matched or (entry.time or 0) >= (matched[key].time or 0):
            matched[key] = Matched(taxonomy.ids[found[0]], 1 if entry.liked else -1, entry.time, entry.source)
    return Matches(tuple(matched.values()), tuple(unmatched.values()))


def _find(entry: Entry, taxonomy: Taxonomy, by_name: dict[str, list[int]]) -> list[int]:
    # Downloads hold names only: a page called "300" is not the category with that id.
    mistaken_for_id = entry.source != "csv" and entry.name in taxonomy.index
    if not mistaken_for_id and (found := taxonomy.find(entry.name)):
        return found
    if found := by_name.get(_plain(entry.name), []):
        return found
    if qualifier := QUALIFIER.search(entry.name):
        named = by_name.get(_plain(entry.name[: qualifier.start()]), [])
        return [category for category in named if fits(qualifier[1], taxonomy.path(category))]
    return []


def _plain(name: str) -> str:
    return _FILLER.sub("", unaccented(INVISIBLE.sub("", name)))
