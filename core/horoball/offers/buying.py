"""Who meets a condition on purchases: the one definition, which a phone and Match both apply."""

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.offers.audience import Group, PurchaseCondition
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import Taxonomy


class PurchaseIndex:
    """Some people's purchases, sorted so that a condition reads only those in its own categories."""

    def __init__(self, taxonomy: Taxonomy, histories: PurchaseHistories) -> None:
        starts, ends = taxonomy.subtree_spans
        places = starts[histories.categories]
        self._histories = histories
        self._order = np.argsort(places)
        rows_before = np.append(0, np.bincount(places, minlength=len(taxonomy)).cumsum())
        self._starts: list[int] = rows_before[starts].tolist()
        self._ends: list[int] = rows_before[ends].tolist()

    def meeting(self, condition: PurchaseCondition) -> Bools:
        """Return a mask of the people who meet a condition on purchases.

        A purchase counts if it is at or under one of the condition's categories and in its window, whose last day is
        today. A person meets the condition if such purchases fall on enough different days and add up to enough.

        Only what was recorded counts, however short the record. So a phone that is newer than the window can meet
        `bought` already, and passes `not_bought` until it records a purchase: nobody is left out for being new.
        """
        histories = self._histories
        people = len(histories.recorded_days)
        rows = self.rows(condition.group, condition.within_days)
        owners = histories.owners[rows].astype(np.int64, copy=False)
        shoppers = owners
        if condition.times > 1:
            visits = np.sort(owners * condition.within_days + histories.days_ago[rows])
            is_first = np.ones(len(visits), bool)
            is_first[1:] = visits[1:] != visits[:-1]
            shoppers = visits[is_first] // condition.within_days
        meets = np.bincount(shoppers, minlength=people) >= condition.times
        if condition.spend_minor:
            meets &= np.bincount(owners, histories.amounts_minor[rows], people) >= condition.spend_minor
        return meets

    def rows(self, group: Group, within_days: int) -> Ints:
        """Return the places, in the histories, of the purchases in a group's categories during the last days."""
        spans = [self._order[self._starts[member] : self._ends[member]] for member in group.members]
        rows = np.concatenate(spans)
        return np.asarray(rows[self._histories.days_ago[rows] < within_days])
