"""What the person likes and dislikes, and their attributes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from horoball.offers.selection import Scorer
from horoball.schema import Person, Schema
from horoball.schema.sensitive_flags import Flags, is_disguised
from horoball.schema.taxonomy import NO_PARENT
from horoball.text import fold
from horoball_sdk.store.preferences import InterestRow
from horoball_sdk.store.store import Store
from horoball_sdk.timekeeping import Time

STATED = "stated"
"""The source of what the person said themselves. It outranks every other."""


@dataclass(frozen=True)
class Interest:
    category_id: str = field(repr=False)
    path: str | None = field(repr=False)
    """None while the phone's taxonomy has no such category. The interest is kept in case it returns."""
    liked: bool = field(repr=False)
    source: str
    recorded_at: float
    expires_at: float | None
    sensitive: bool = field(repr=False)
    """Kept for the person to see, and used for nothing."""


@dataclass(frozen=True)
class Guess:
    """Something that the model thinks the person may like."""

    category_id: str = field(repr=False)
    path: str = field(repr=False)
    chance: float


class Interests:
    """`schema` is None until the first sync. A name that it lacks is kept, and looked up in each new one."""

    def __init__(self, store: Store, schema: Schema | None, pins: Flags, time: Time) -> None:
        self._pins = pins
        self._store = store
        self._schema = schema
        self._time = time

    def record(
        self,
        categories: Iterable[str],
        *,
        liked: bool,
        source: str,
        expires_at: float | None,
        at: float | None = None,
    ) -> list[str]:
        """Return the names that were kept as they are."""
        recorded_at = self._time.best if at is None else at
        forms = [self.stored_form(text) for text in categories]
        self._store.interests.put(
            InterestRow(*form, source, liked, recorded_at, expires_at) for form in forms
        )
        return [text for text, resolved in forms if not resolved]

    def remove(self, categories: Iterable[str], source: str | None) -> None:
        named = [one for text in categories for one in (text, self.stored_form(text)[0])]
        self._store.interests.remove(named, source)

    def listed(self, *, expired_too: bool = False) -> list[Interest]:
        found, rows = [], self._store.interests.all() if expired_too else self._live()
        for category, resolved, source, liked, at, expires_at in rows:
            path, sensitive = None, False
            if resolved and self._schema and category in (taxonomy := self._schema.taxonomy).index:
                index = taxonomy.index[category]
                path, sensitive = taxonomy.path(index), bool(taxonomy.sensitive[index])
            found.append(Interest(category, path, bool(liked), source, at, expires_at, sensitive))
        return found

    def resolve_pending(self) -> None:
        """A name that comes to fit a category does not overrule what was said of that category since."""
        rows = sorted(self._store.interests.all(), key=lambda row: row.recorded_at)
        said_at = {
            (row.category, row.source, bool(row.liked)): row.recorded_at for row in rows if row.resolved
        }
        for row in rows:
            if not row.resolved:
                category, resolved = self.stored_form(row.category)
                if resolved:
                    self._store.interests.remove([row.category], row.source)
                    if said_at.get((category, row.source, not row.liked), 0) <= row.recorded_at:
                        self._store.interests.put([row._replace(category=category, resolved=True)])

    def set_attribute(self, name: str, value: str | None) -> bool:
        """Return whether the schema has this attribute and value."""
        for stored in self._store.attributes.all():
            if fold(stored) == fold(name):
                self._store.attributes.remove(stored)
        if value is None:
            return False
        known = self._schema.spelt({name: value}) if self._schema else {}
        self._store.attributes.add(*next(iter(known.items()), (name, value)))
        return bool(known)

    def person(self, *, reachable: bool = True, avoiding: Iterable[str] = ()) -> Person:
        """Settle the sources' disagreements: what was stated wins, and otherwise the latest."""
        assert self._schema is not None
        rows = sorted(self._live(), key=lambda row: (row.source == STATED, row.recorded_at))
        verdicts = {row.category: (row.liked, row.source == STATED) for row in rows if row.resolved}
        verdicts |= dict.fromkeys(avoiding, (False, True))
        likes = [category for category, (liked, _) in verdicts.items() if liked]
        dislikes = {category for category, (liked, _) in verdicts.items() if not liked}
        if imported := {category for category in dislikes if not verdicts[category][1]}:
            # A dislike covers all below it, so an imported one gives way to a stated like down there.
            taxonomy = self._schema.taxonomy
            stated_likes = self._schema.person(one for one in likes if verdicts[one][1]).likes
            dislikes -= imported & {taxonomy.ids[one] for one in taxonomy.above(stated_likes)}
        attributes = self._schema.spelt(self._store.attributes.all())
        return self._schema.person(likes, dislikes, attributes, reachable=reachable)

    def guesses(self, model: Scorer, limit: int) -> list[Guess]:
        assert self._schema is not None
        taxonomy, person = self._schema.taxonomy, self.person()
        chances = model.scores(person)
        unsaid = ~(taxonomy.sensitive | taxonomy.below(person.dislikes))
        unsaid[person.likes] = unsaid[taxonomy.parents[taxonomy.parents != NO_PARENT]] = False
        best = [one for one in np.argsort(-chances) if unsaid[one]][:limit]
        return [Guess(taxonomy.ids[one], taxonomy.path(one), float(chances[one])) for one in best]

    def is_usable(self, text: str) -> bool:
        """Whether it names a category of the phone's taxonomy that is not sensitive."""
        category, resolved = self.stored_form(text)
        if self._schema is None or not resolved:
            return False
        return not self._schema.taxonomy.sensitive[self._schema.taxonomy.index[category]]

    def stored_form(self, text: str) -> tuple[str, bool]:
        """Return a category's id and True, or else the text itself and False."""
        if self._schema is None:
            return text, False
        taxonomy = self._schema.taxonomy
        found = taxonomy.find(text)
        if len(found) != 1 or is_disguised(text, found[0], taxonomy, self._pins):
            return text, False
        return taxonomy.ids[found[0]], True

    def _live(self) -> list[InterestRow]:
        """An expiry is on the phone's own clock, so no coordinator can bring an interest back."""
        return [row for row in self._store.interests.all() if row.is_live(self._time.own)]
