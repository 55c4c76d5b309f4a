"""Dated purchases as tasks and audiences see them, for one person and for many."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from horoball.arrays import Arrays, Bools, Ints


def _no_values() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Purchases:
    """One person's purchases, in parallel arrays and in no set order. A category may repeat within a day.

    No category is sensitive or unknown, since `Schema.purchases` leaves those out. The repr shows no data.
    """

    categories: Ints = field(default_factory=_no_values, repr=False)
    """The index of each purchase's category."""
    days_ago: Ints = field(default_factory=_no_values, repr=False)
    """How many whole days ago each purchase was made, where 0 is today."""
    amounts_minor: Ints = field(default_factory=_no_values, repr=False)
    recorded_days: int = field(default=0, repr=False)
    """How many days the phone has been recording, with today. It exceeds every `days_ago`, and is 0 if none."""

    def only(self, kept: Bools) -> "Purchases":
        """Return the purchases that a mask keeps, recorded over the same days."""
        return Purchases(
            self.categories[kept], self.days_ago[kept], self.amounts_minor[kept], self.recorded_days
        )

    def __len__(self) -> int:
        return len(self.categories)


@dataclass(frozen=True, eq=False)
class PurchaseHistories:
    """Many people's purchases, in the parallel arrays of `Purchases` beside their owners, sorted by owner."""

    owners: Ints = field(repr=False)
    categories: Ints = field(repr=False)
    days_ago: Ints = field(repr=False)
    amounts_minor: Ints = field(repr=False)
    recorded_days: Ints = field(repr=False)
    """How many days each person's phone has been recording. It has an entry for each person, not each purchase."""

    @classmethod
    def none(cls, people: int) -> "PurchaseHistories":
        """Return the histories of a number of people whose phones have recorded nothing."""
        return cls(_no_values(), _no_values(), _no_values(), _no_values(), np.zeros(people, np.int64))

    @classmethod
    def of(cls, each: Sequence[Purchases]) -> "PurchaseHistories":
        """Pack each person's purchases into flat arrays."""
        return cls(
            np.repeat(np.arange(len(each)), [len(own) for own in each]),
            np.concatenate([_no_values(), *(own.categories for own in each)]),
            np.concatenate([_no_values(), *(own.days_ago for own in each)]),
            np.concatenate([_no_values(), *(own.amounts_minor for own in each)]),
            np.array([own.recorded_days for own in each], np.int64),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, people: int) -> "PurchaseHistories":
        """Rebuild the histories of a number of people from named arrays, which may hold none."""
        if "purchase_counts" not in arrays:
            return cls.none(people)
        return cls(
            np.repeat(np.arange(people), arrays["purchase_counts"]),
            arrays["purchase_categories"].astype(np.int64),
            arrays["purchase_days_ago"].astype(np.int64),
            arrays["purchase_amounts_minor"],
            arrays["recorded_days"].astype(np.int64),
        )

    def to_arrays(self) -> Arrays:
        """Return the histories as named arrays for storing, or no arrays if nobody has been recording."""
        if not self.recorded_days.any():
            return {}
        return {
            "purchase_counts": np.bincount(self.owners, minlength=len(self.recorded_days)).astype(np.int32),
            "purchase_categories": self.categories.astype(np.int32),
            "purchase_days_ago": self.days_ago.astype(np.int32),
            "purchase_amounts_minor": self.amounts_minor.astype(np.int64),
            "recorded_days": self.recorded_days.astype(np.int32),
        }

    def of_owner(self, owner: int) -> Purchases:
        """Return one person's purchases."""
        rows = slice(*self.owners.searchsorted(np.array([owner, owner + 1], self.owners.dtype)))
        recorded_days = int(self.recorded_days[owner])
        return Purchases(self.categories[rows], self.days_ago[rows], self.amounts_minor[rows], recorded_days)

    def only(self, kept: Bools) -> "PurchaseHistories":
        """Return the same people's histories with only the purchases that a mask keeps."""
        return self._rows(kept, self.recorded_days)

    def first(self, count: int) -> "PurchaseHistories":
        """Return the histories of only the first `count` people."""
        return self._rows(slice(self.owners.searchsorted(count)), self.recorded_days[:count])

    def _rows(self, rows: Bools | slice, recorded_days: Ints) -> "PurchaseHistories":
        return PurchaseHistories(
            self.owners[rows],
            self.categories[rows],
            self.days_ago[rows],
            self.amounts_minor[rows],
            recorded_days,
        )
