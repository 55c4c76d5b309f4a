"""Turning a till's lines into purchases: one for each customer, category and day, less what was refunded."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Sales:
    """What customers bought, in parallel arrays."""

    customers: Ints
    categories: Ints
    days: Ints
    amounts_minor: Ints
    """The amount of each sale in hundredths. A refund is negative."""

    def __len__(self) -> int:
        return len(self.days)

    def only(self, rows: Bools | Ints) -> "Sales":
        """Return some of the sales, given as a mask or as positions."""
        return Sales(self.customers[rows], self.categories[rows], self.days[rows], self.amounts_minor[rows])


def net_purchases(lines: Sales) -> tuple[Sales, int]:
    """Return the purchases that some lines leave, and the number of refunds that found nothing to take from.

    A refund comes off the customer's latest purchases in its category, on or before its day. A purchase that is wholly
    refunded was never made.
    """
    is_refund = lines.amounts_minor < 0
    keys, days = _sort_keys(lines)
    sold = np.flatnonzero(~is_refund)
    bought, first_lines, places = np.unique(keys[sold], return_index=True, return_inverse=True)
    purchases = lines.only(sold[first_lines])
    amounts = purchases.amounts_minor
    amounts[:] = np.bincount(places, lines.amounts_minor[sold], len(bought))
    stands = np.ones(len(bought), bool)
    unmatched = 0
    for key, amount in sorted(
        zip(keys[is_refund].tolist(), lines.amounts_minor[is_refund].tolist(), strict=True)
    ):
        owed = -amount
        start, end = bought.searchsorted([key - key % days, key + 1])
        for place in reversed(range(start, end)):
            taken = min(owed, amounts[place])
            amounts[place] -= taken
            stands[place] &= not taken or amounts[place] > 0
            owed -= taken
            if not owed:
                break
        unmatched += owed == -amount
    return purchases.only(stands), int(unmatched)


def precedes_refund(lines: Sales, is_refund: Bools) -> Bools:
    """Return a mask of the lines whose customer has one of some refunds in their category, on their day or later."""
    keys, days = _sort_keys(lines)
    refunds = np.sort(keys[is_refund])
    following = np.append(refunds, -1)[refunds.searchsorted(keys)]
    return np.asarray(following // days == keys // days)


def _sort_keys(lines: Sales) -> tuple[Ints, int]:
    """Return keys that order lines by customer, category and day, and the number of days, which is the last radix."""
    days = int(lines.days.max()) + 1
    return (lines.customers * (int(lines.categories.max()) + 1) + lines.categories) * days + lines.days, days
