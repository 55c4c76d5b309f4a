"""What the person has bought: recording it, forgetting it, and reading it under a schema. Nothing here is sent.

A learning round reads the purchases between two calls of a sync. So the phone keeps a bounded number of lines and of
different categories, and forgets the oldest purchases beyond them. The caller provides the transaction.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Bools, Floats, Ints
from horoball.clock import DAY_SECONDS
from horoball.errors import ConflictError, InvalidError
from horoball.offers.goals import Action
from horoball.schema import UNKNOWN, Purchases, Schema
from horoball.schema.taxonomy import Taxonomy
from horoball_sdk.interests import Interests
from horoball_sdk.receipts import CheckedPurchase, Line, Purchase
from horoball_sdk.store.preferences import InterestRow
from horoball_sdk.store.purchases import LINE, BoughtCategory, Lines, Lookup, PurchaseRow, packed
from horoball_sdk.store.store import Store
from horoball_sdk.timekeeping import Time

PURCHASE = "purchase"
"""The source of the likes that a purchase adds."""
PART_KEPT = 0.9
"""The part of each limit that a full history is cut back to, so that it is not cut again at every purchase."""


@dataclass(frozen=True, eq=False)
class ResolvedLines:
    """The stored lines of the person's purchases, with their categories as indices of one taxonomy."""

    taxonomy: Taxonomy = field(repr=False)
    lines: Lines = field(repr=False)
    categories: Ints = field(repr=False)
    """The index of each line's category, or UNKNOWN if the category is sensitive or not in the taxonomy."""

    @cached_property
    def is_clean(self) -> Bools:
        """A mask of the lines whose amounts hold nothing that was paid for a sensitive or unknown category."""
        return ~self._with_joined(self.categories == UNKNOWN)

    def spent_minor(self, category_ids: Iterable[str], start: float, end: float) -> int | None:
        """Return what was spent at or under some categories in a span of time, or None if nothing was bought.

        An amount for several categories counts whole if any of them is wanted, and not at all if it is not clean.
        """
        starts, ends = self.taxonomy.subtree_spans
        wanted = self.taxonomy.indices_of(category_ids)
        length = len(self.taxonomy) + 1
        covers = np.cumsum(
            np.bincount(starts[wanted], minlength=length) - np.bincount(ends[wanted], minlength=length)
        )
        is_in_span = (start <= self.lines["at"]) & (self.lines["at"] < end)
        counted = self._with_joined(covers[starts[self.categories]] > 0) & self.is_clean & is_in_span
        return int(self.lines["amount_minor"][counted].sum()) if counted.any() else None

    @cached_property
    def _amount_numbers(self) -> Ints:
        """For each line, a number that it shares only with the lines that it is joined to."""
        return np.cumsum(~self.lines["is_joined"])

    def _with_joined(self, marked: Bools) -> Bools:
        """Return a mask of the marked lines, and of all that share an amount with one."""
        touched = np.zeros(len(marked) + 1, bool)
        touched[self._amount_numbers[marked]] = True
        return np.asarray(touched[self._amount_numbers])


class PurchaseLog:
    """The person's stored purchases, read and written under the phone's schema at one moment.

    The schema is None until the first sync. A name that it lacks is kept, and is looked up in each new schema.
    """

    def __init__(
        self, store: Store, schema: Schema | None, interests: Interests, time: Time, history_days: int
    ) -> None:
        self._store = store
        self._schema = schema
        self._interests = interests
        self._time = time
        self._history_days = history_days
        self._kept_seconds = history_days * DAY_SECONDS

    # Writing

    def record(self, purchases: Sequence[CheckedPurchase], *, since: float | None = None) -> int:
        """Store the purchases that are new and not too old, add their categories as likes, and return how many.

        Nothing is stored if any is refused. `since` is a moment from which no purchase is missing.
        """
        self._check_past(since, "since")
        for purchase in purchases:
            self._check_past(purchase.at, "at")
        names = {name for purchase in purchases for name in purchase.categories}
        found = {name: self._looked_up(name) for name in names}
        too_old = self._time.earliest - self._kept_seconds
        new = [
            purchase for purchase in self._unseen(purchases) if purchase.at is None or purchase.at > too_old
        ]
        rows = self._add(new, found)
        state = self._store.state
        if since is not None:
            state.recording_since = max(min(self._complete_from(), since), 1)
        state.purchase_lines += sum(len(row.packed_lines) for row in rows) // LINE.itemsize
        self.keep_within_limits()
        return len(rows)

    def remove(self, id_: str) -> bool:
        """Delete a purchase, and the likes that only it gave. Return False if no purchase has this id."""
        if not self._store.purchases.with_ids([id_]):
            return False
        self._store.purchases.remove([id_])
        self.renew_likes()
        return True

    def expire(self, now: float) -> None:
        """Delete the purchases whose days of history are over."""
        if self._store.purchases.expire(now - self._kept_seconds):
            self.renew_likes()

    def keep_within_limits(self) -> None:
        """Forget the oldest purchases if there are too many lines, or too many different categories."""
        store = self._store
        if (
            store.state.purchase_lines <= limits.MAX_STORED_LINES
            and store.bought_categories.count() <= limits.MAX_BOUGHT_CATEGORIES
        ):
            return
        rows = store.purchases.all()
        line_count = 0
        categories: set[int] = set()
        while rows:
            line_count += len(rows[-1].lines)
            categories.update(rows[-1].lines["category"].tolist())
            if (
                line_count > PART_KEPT * limits.MAX_STORED_LINES
                or len(categories) > PART_KEPT * limits.MAX_BOUGHT_CATEGORIES
            ):
                # The record now starts at its earliest purchase that counts. This one's date may be a secret.
                store.state.recording_since = self._time.best
                break
            rows.pop()
        store.purchases.remove(row.id for row in rows)
        self.renew_likes()

    def renew_likes(self) -> None:
        """Date each like from purchases by the latest that is kept, and forget the categories that have none."""
        store = self._store
        categories = store.bought_categories.all()
        lines = store.purchases.lines(kept_after=-math.inf)
        store.state.purchase_lines = len(lines)
        latest = np.full(max(categories, default=0) + 1, -np.inf)
        np.maximum.at(latest, lines["category"], lines["at"])
        numbers = sorted(categories, key=latest.item)
        bought_at = {
            name: latest.item(number)
            for number in numbers
            for name in self._names_of_like(categories[number])
        }
        store.bought_categories.remove(number for number in numbers if latest[number] == -np.inf)
        store.interests.remove([text for text, at in bought_at.items() if at == -math.inf], PURCHASE)
        store.interests.redate(PURCHASE, bought_at, self._kept_seconds)

    def resolve_pending(self) -> None:
        """Look up the unresolved categories of purchases in the present schema."""
        table = self._store.bought_categories
        found = [(self._looked_up(text), number) for number, text in table.having(Lookup.PENDING)]
        table.put((category, number) for category, number in found if category.lookup is not Lookup.PENDING)

    # Reading

    def listed(self) -> list[Purchase]:
        """Return the stored purchases as the app and the person are shown them, oldest first."""
        categories = self._store.bought_categories.all()
        return [
            Purchase(
                row.id,
                tuple(Line(categories[number].text, amount) for _, amount, number, _ in row.lines.tolist()),
                row.at,
            )
            for row in self._store.purchases.all()
        ]

    def actions(self) -> list[tuple[str, Action]]:
        """Return an action for each amount that the app stated, beside the id of its purchase, oldest first."""
        categories = self._store.bought_categories.all()
        actions = []
        for row in self._store.purchases.all():
            for joined in np.split(row.lines, np.flatnonzero(~row.lines["is_joined"])[1:]):
                texts = tuple(categories[number].text for number in joined["category"].tolist())
                actions.append((row.id, Action(row.at, "", texts, int(joined["amount_minor"].sum()))))
        return actions

    def resolved_lines(self) -> ResolvedLines:
        """Return the lines that have not expired by the phone's own clock, which no coordinator can set back."""
        assert self._schema is not None
        taxonomy = self._schema.taxonomy
        lines = self._store.purchases.lines(kept_after=self._time.own - self._kept_seconds)
        found = self._store.bought_categories.having(Lookup.FOUND)
        numbers = np.array([number for number, _ in found], np.int64)
        indices = np.array([taxonomy.index.get(text, UNKNOWN) for _, text in found], np.int64)
        by_number = np.full(max(numbers.max(initial=0), lines["category"].max(initial=0)) + 1, UNKNOWN)
        by_number[numbers] = np.where(taxonomy.sensitive[indices], UNKNOWN, indices)
        return ResolvedLines(taxonomy, lines, by_number[lines["category"]])

    def purchases(self, utc_offset_seconds: float) -> Purchases:
        """Return the purchases as tasks and audiences see them, in days of the phone's own calendar.

        The recorded days rest only on the purchases that count, so that they show no other.
        """
        has_start = bool(self._store.state.recording_since)
        if not (has_start or self._store.bought_categories.count()):
            return Purchases()

        def days_ago(moments: Floats) -> Ints:
            today = (self._time.best + utc_offset_seconds) // DAY_SECONDS
            return np.maximum(today - np.floor((moments + utc_offset_seconds) / DAY_SECONDS), 0).astype(
                np.int64
            )

        resolved = self.resolved_lines()
        amounts_minor = resolved.lines["amount_minor"] * resolved.is_clean
        stored = Purchases(resolved.categories, days_ago(resolved.lines["at"]), amounts_minor)
        counted = stored.only((stored.categories != UNKNOWN) & (stored.days_ago < self._history_days))
        if not (has_start or len(counted)):
            return Purchases()
        longest_ago = counted.days_ago.max(initial=days_ago(np.array(self._complete_from())).item())
        return replace(counted, recorded_days=min(int(longest_ago) + 1, self._history_days))

    def _complete_from(self) -> float:
        """Return the moment from which no purchase is missing: the one that is stored, or else that of the consent."""
        given_at = (receipt.given_at for receipt in self._store.consents.receipts().values())
        return self._store.state.recording_since or min(given_at, default=self._time.best)

    def _names_of_like(self, category: BoughtCategory) -> tuple[str, ...]:
        """Return the names that a bought category's like may have. A like can be resolved when its purchase is not."""
        if category.lookup is Lookup.FOUND:
            return (category.text,)
        return category.text, self._interests.stored_form(category.text)[0]

    def _check_past(self, moment: float | None, name: str) -> None:
        if moment is not None and moment > self._time.latest + limits.CLOCK_SKEW_SECONDS:
            raise InvalidError(
                "BAD_TIME", f"{name} must be a past moment in Unix seconds, not {moment}.", field=name
            )

    def _looked_up(self, name: str) -> BoughtCategory:
        text, is_found = self._interests.stored_form(name)
        if not (is_found and self._schema):
            return BoughtCategory(text, Lookup.PENDING)
        taxonomy = self._schema.taxonomy
        return BoughtCategory(
            text, Lookup.SENSITIVE if taxonomy.sensitive[taxonomy.index[text]] else Lookup.FOUND
        )

    def _unseen(self, purchases: Sequence[CheckedPurchase]) -> list[CheckedPurchase]:
        """Return the purchases whose ids are new, or raise ConflictError if an id has had other content."""
        stored = self._store.purchases.with_ids(purchase.id for purchase in purchases)
        seen = {row.id: self._as_stated(row) for row in stored}
        unseen: list[CheckedPurchase] = []
        for purchase in purchases:
            first = seen.setdefault(purchase.id, purchase)
            if len(seen) > len(stored) + len(unseen):
                unseen.append(purchase)
            elif not self._is_repeat(purchase, first):
                message = (
                    f"Purchase {purchase.id!r} was recorded with other lines or another time. Give all the lines of "
                    "a receipt in one call of record_receipt. To correct a purchase, remove it first."
                )
                raise ConflictError("PURCHASE_ID_REUSED", message, field="id")
        return unseen

    def _as_stated(self, row: PurchaseRow) -> CheckedPurchase:
        lines = row.lines
        texts = [self._store.bought_categories.find(number).text for number in lines["category"].tolist()]
        return CheckedPurchase(
            row.id, row.at, texts, lines["amount_minor"].tolist(), bool(lines["is_joined"].any())
        )

    def _is_repeat(self, purchase: CheckedPurchase, first: CheckedPurchase) -> bool:
        """Return whether a purchase has an earlier one's lines, in any order and by any names, and its time if any."""

        def content(stated: CheckedPurchase) -> object:
            texts = [self._looked_up(name).text for name in stated.categories]
            if stated.is_joined:
                return sorted(texts), sum(stated.amounts_minor)
            return sorted(zip(texts, stated.amounts_minor, strict=True))

        gap = 0.0 if purchase.at is None or first.at is None else abs(purchase.at - first.at)
        return gap <= limits.CLOCK_SKEW_SECONDS and content(purchase) == content(first)

    def _add(
        self, purchases: Sequence[CheckedPurchase], found: dict[str, BoughtCategory]
    ) -> list[PurchaseRow]:
        """Store new purchases and their likes. `found` has what each of their names was looked up as."""
        names = {name for purchase in purchases for name in purchase.categories}
        numbers = self._store.bought_categories.numbers(found[name] for name in names)
        number_of = {name: numbers[found[name]] for name in names}
        rows = []
        for purchase in purchases:
            is_dated = purchase.at is not None
            at = self._time.best if purchase.at is None else purchase.at
            # By the later clock, so that a coordinator whose clock is behind cannot bring the expiry forward.
            kept_from = at if is_dated else self._time.latest
            in_order = map(number_of.__getitem__, purchase.categories)
            lines = packed(at, purchase.amounts_minor, in_order, is_joined=purchase.is_joined)
            rows.append(PurchaseRow(purchase.id, at, kept_from, is_dated, lines))
        self._store.purchases.put(rows)
        latest: dict[str, PurchaseRow] = {}
        for row, purchase in sorted(zip(rows, purchases, strict=True), key=lambda pair: pair[0].at):
            latest.update(dict.fromkeys(purchase.categories, row))
        self._interests.put(
            InterestRow(
                found[name].text,
                found[name].lookup is not Lookup.PENDING,
                PURCHASE,
                liked=True,
                recorded_at=row.at,
                expires_at=row.kept_from + self._kept_seconds,
            )
            for name, row in latest.items()
        )
        return rows
