"""The dated purchases of simulated people, and the file purchases.csv that holds them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.arrays import Ints
from horoball.schema import Schema
from horoball.schema.purchases import Purchases
from horoball_readers.cells import parse_whole
from horoball_readers.columns import coded_columns
from horoball_readers.documents import Warn, bad_file, quote
from horoball_readers.tables import read_table
from horoball_simulator.populations.ids import KnownIds

PURCHASE_COLUMNS = ("person_id", "category_id", "day", "amount_minor")
MAX_DAY = 36_500
"""The latest day that a simulation's files and options may name."""


@dataclass(frozen=True, slots=True)
class PurchaseLog:
    """A simulated person's purchases in parallel tuples, the earliest first, sensitive ones included."""

    category_ids: tuple[str, ...] = ()
    days: tuple[int, ...] = ()
    """The day of each purchase, counted from the population's day 0."""
    amounts_minor: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.days)

    def __add__(self, later: "PurchaseLog") -> "PurchaseLog":
        return PurchaseLog(
            self.category_ids + later.category_ids,
            self.days + later.days,
            self.amounts_minor + later.amounts_minor,
        )

    def between(self, first_day: int, last_day: int) -> "PurchaseLog":
        """Return the purchases that were made from one day to another, both included."""
        rows = slice(bisect_right(self.days, first_day - 1), bisect_right(self.days, last_day))
        return PurchaseLog(self.category_ids[rows], self.days[rows], self.amounts_minor[rows])

    def kept_on(self, day: int) -> "PurchaseLog":
        """Return the purchases that a phone holds on a day: those already made, and not yet too old."""
        return self.between(day - limits.MAX_PURCHASE_DAYS + 1, day)

    def seen_on(self, day: int, schema: Schema, enrolled_day: int | None = None) -> Purchases:
        """Return the purchases as tasks and audiences see them on a day.

        A phone has been recording since the first of them, if any, or since it enrolled if that was earlier.
        """
        kept = self.kept_on(day)
        days_ago = day - np.array(kept.days, np.int64)
        counted = schema.purchases(
            kept.category_ids, days_ago, kept.amounts_minor, recorded_days=limits.MAX_PURCHASE_DAYS
        )
        if not len(counted):
            return Purchases()
        longest_ago = counted.days_ago.max(initial=0 if enrolled_day is None else day - enrolled_day)
        recorded_days = min(int(longest_ago) + 1, limits.MAX_PURCHASE_DAYS)
        return replace(counted, recorded_days=recorded_days)


def purchase_logs(
    people: int,
    category_ids: Sequence[str],
    *,
    owners: Ints,
    categories: Ints,
    days: Ints,
    amounts_minor: Ints,
) -> list[PurchaseLog]:
    """Sort parallel arrays of purchases into a log for each of a number of people."""
    order = np.lexsort((days, owners))
    columns = (
        np.array(category_ids, object)[categories[order]],
        _as_shared_objects(days[order]),
        _as_shared_objects(amounts_minor[order]),
    )
    starts = np.searchsorted(owners[order], np.arange(people + 1)).tolist()
    return [
        PurchaseLog(*(tuple(column[start:end].tolist()) for column in columns))
        for start, end in pairwise(starts)
    ]


def _as_shared_objects(numbers: Ints) -> np.ndarray:
    """Return an array of Python integers in which equal numbers are one object, which saves most of their memory."""
    different, places = np.unique(numbers, return_inverse=True)
    return np.asarray(different.astype(object)[places])


def read_purchases(path: Path, ids: KnownIds, warn: Warn) -> dict[str, PurchaseLog]:
    """Read purchases.csv, and return each buyer's purchases by person id."""
    rows = read_table(path, *PURCHASE_COLUMNS, warn=warn).select(*PURCHASE_COLUMNS)
    people, categories, days, amounts = coded_columns(rows, len(PURCHASE_COLUMNS))
    buyers: dict[str, int] = {}

    def buyer(line: int, cell: str) -> int:
        return buyers.setdefault(ids.person(path, line, cell), len(buyers))

    def amount(line: int, cell: str) -> int:
        minor = parse_whole(cell)
        if minor is None or minor > limits.MAX_MONEY_MINOR:
            cause = f"amount_minor must be a whole number of minor units, such as 350, not {quote(cell)}."
            raise bad_file(path, line, cause)
        return minor

    owners = people.parsed(buyer, np.int64)
    logs = purchase_logs(
        len(buyers),
        ids.taxonomy.ids,
        owners=owners,
        categories=categories.parsed(lambda line, cell: ids.category(path, line, cell), np.int64),
        days=days.parsed(lambda line, cell: parse_day(path, line, "day", cell), np.int64),
        amounts_minor=amounts.parsed(amount, np.int64),
    )
    return dict(zip(buyers, logs, strict=True))


def parse_day(path: Path, line: int, column: str, cell: str) -> int:
    """Return the day of a simulation that a cell holds, or refuse the cell."""
    day = parse_whole(cell)
    if day is None or day > MAX_DAY:
        cause = f"{column} must be a whole number of days from 0 to {MAX_DAY}, not {quote(cell)}."
        raise bad_file(path, line, cause)
    return day
