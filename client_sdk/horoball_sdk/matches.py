"""What an import of interests tells the app. The readers of files, which are slow to load, are in `imports`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Source = Literal["facebook", "instagram", "x", "linkedin", "spotify", "csv"]
"""Where an imported interest came from: a service's download, or "csv" for a person's own table or workbook."""


@dataclass(frozen=True)
class Matched:
    """An imported interest that names exactly one category.

    Attributes:
        category_id: The id of the category.
        value: 1 for a like, and -1 for a dislike.
        time: When the person stated the interest, in Unix seconds, or None if the file does not say.
        source: The service that the file came from, or "csv" for the person's own table.
    """

    category_id: str = field(repr=False)
    value: int = field(repr=False)
    time: float | None
    source: Source


@dataclass(frozen=True)
class Unmatched:
    """An imported interest that names no category, or several.

    Attributes:
        name: The interest in the file's own words.
        reason: "unknown" if no category has the name, and "ambiguous" if several have it.
        candidate_ids: The ids of the categories that share an ambiguous name, for the person to choose from.
    """

    name: str = field(repr=False)
    reason: Literal["unknown", "ambiguous"]
    candidate_ids: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Matches:
    """The result of importing a file of interests, which also unpacks as `matched, unmatched`.

    Attributes:
        matched: The interests that name exactly one category.
        unmatched: The interests that name no category, or several.
        notes: Sentences to show to the person, about the files, lines and columns that were skipped.
    """

    matched: tuple[Matched, ...]
    unmatched: tuple[Unmatched, ...]
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter((self.matched, self.unmatched))
