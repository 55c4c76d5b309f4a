"""The tables of the person's purchases, packed so that reading all of them is quick."""

import json
import struct
from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from horoball import limits
from horoball_sdk.store.database import PhoneTable

LINE = np.dtype([("at", "<f8"), ("amount_minor", "<i8"), ("category", "<i4"), ("is_joined", "?")])
"""A stored line of a purchase. `category` is a number in the table of bought categories.

Where the app gave several categories one amount, each has a part of it, and all but the first are joined.
"""
_PACKED_LINE = struct.Struct("<dqi?")
Lines = NDArray[Any]
"""An array of LINE."""


class Lookup(IntEnum):
    """What became of looking up the name of a bought category."""

    PENDING = 0
    FOUND = 1
    SENSITIVE = 2
    """The category was sensitive when it was found. Its purchases never count, whatever a later schema calls it."""


class BoughtCategory(NamedTuple):
    """A category that some stored purchase names."""

    text: str
    """The category's id or, while no taxonomy has resolved the name, the text that the app gave."""
    lookup: Lookup


class BoughtCategories(PhoneTable):
    """The table that gives a number to each category that a stored purchase names."""

    def all(self) -> dict[int, BoughtCategory]:
        rows = self._database.rows("SELECT number, text, lookup FROM bought_categories")
        return {number: BoughtCategory(text, lookup) for number, text, lookup in rows}

    def having(self, lookup: Lookup) -> list[tuple[int, str]]:
        """Return the number and the text of each category whose lookup came to this."""
        return self._database.rows("SELECT number, text FROM bought_categories WHERE lookup = ?", lookup)

    def find(self, number: int) -> BoughtCategory:
        query = "SELECT text, lookup FROM bought_categories WHERE number = ?"
        return BoughtCategory(*self._database.rows(query, number)[0])

    def numbers(self, categories: Iterable[BoughtCategory]) -> dict[BoughtCategory, int]:
        """Return the numbers of some categories, and give one to each that has none."""
        wanted = dict.fromkeys(categories)
        texts = json.dumps([category.text for category in wanted])
        query = """SELECT number, text, lookup FROM bought_categories
                   WHERE text IN (SELECT value FROM json_each(?))"""
        known = {BoughtCategory(*stored): number for number, *stored in self._database.rows(query, texts)}
        [(last,)] = self._database.rows("SELECT ifnull(max(number), 0) FROM bought_categories")
        missing = [category for category in wanted if category not in known]
        added = {category: number for number, category in enumerate(missing, last + 1)}
        self.put(added.items())
        return known | added

    def put(self, numbered: Iterable[tuple[BoughtCategory, int]]) -> None:
        statement = "INSERT OR REPLACE INTO bought_categories (text, lookup, number) VALUES (?, ?, ?)"
        self._database.run_many(
            statement, [(text, int(lookup), number) for (text, lookup), number in numbered]
        )

    def remove(self, numbers: Iterable[int]) -> None:
        self._database.run_many("DELETE FROM bought_categories WHERE number = ?", zip(numbers))

    def count(self) -> int:
        return int(self._database.rows("SELECT count(*) FROM bought_categories")[0][0])


class PurchaseRow(NamedTuple):
    """A stored purchase."""

    id: str
    at: float
    kept_from: float
    """The moment from which the purchase's days of history run. It is `at` unless a clock was in doubt."""
    is_dated: bool
    """Whether the app gave the purchase's time, so that it does not rest on the phone's clock."""
    packed_lines: bytes

    @property
    def lines(self) -> Lines:
        return np.frombuffer(self.packed_lines, LINE)


def packed(at: float, amounts_minor: Sequence[int], numbers: Iterable[int], *, is_joined: bool) -> bytes:
    """Return a purchase's lines as the bytes of an array of LINE."""
    joins = [False, *repeat(is_joined, len(amounts_minor) - 1)]
    return b"".join(map(_PACKED_LINE.pack, repeat(at), amounts_minor, numbers, joins))


_COLUMNS = ", ".join(PurchaseRow._fields)


class PurchaseRows(PhoneTable):
    """The table of the person's purchases, with a row for each receipt."""

    def put(self, rows: Iterable[PurchaseRow]) -> None:
        self._database.run_many(f"INSERT OR REPLACE INTO purchases ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", rows)

    def all(self) -> list[PurchaseRow]:
        """Return every purchase, oldest first."""
        return self._where("1")

    def with_ids(self, ids: Iterable[str]) -> list[PurchaseRow]:
        return self._where("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def lines(self, *, kept_after: float) -> Lines:
        """Return the lines of all the purchases that are kept from after a moment. A purchase's lines stay together."""
        query = "SELECT group_concat(hex(packed_lines), '') FROM purchases WHERE kept_from > ?"
        [(digits,)] = self._database.rows(query, kept_after)
        return np.frombuffer(bytes.fromhex(digits or ""), LINE)

    def remove(self, ids: Iterable[str]) -> None:
        self._database.run_many("DELETE FROM purchases WHERE id = ?", zip(ids))

    def expire(self, kept_before: float) -> bool:
        """Delete the purchases that are kept from a moment or earlier. Return whether there were any."""
        return bool(self._database.run("DELETE FROM purchases WHERE kept_from <= ?", kept_before))

    def keep_from(self, now: float) -> None:
        """Keep from now each purchase that the phone's clock dated, since that clock may have been behind."""
        self._database.run("UPDATE purchases SET kept_from = max(kept_from, ?) WHERE NOT is_dated", now)

    def redate_future(self, now: float) -> None:
        for row in self._where("at > ?", now + limits.CLOCK_SKEW_SECONDS):
            lines = row.lines.copy()
            lines["at"] = now
            self.put([row._replace(at=now, kept_from=now, packed_lines=lines.tobytes())])

    def _where(self, condition: str, *parameters: object) -> list[PurchaseRow]:
        query = f"SELECT {_COLUMNS} FROM purchases WHERE {condition} ORDER BY at, id"
        return list(map(PurchaseRow._make, self._database.rows(query, *parameters)))
