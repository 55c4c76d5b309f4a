"""What the person likes and dislikes, and their attributes: recording them, and reading them under a schema."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from horoball.offers.selection import Scorer
from horoball.schema import Person, Purchases, Schema
from horoball.schema.sensitive_flags import Flags, is_disguised
from horoball.schema.taxonomy import NO_PARENT
from horoball.text import fold
from horoball_sdk.store.preferences import InterestRow
from horoball_sdk.store.store import Store
from horoball_sdk.timekeeping import Time

STATED = "stated"
"""The source of the interests that the person stated themselves, which outranks every other source."""


@dataclass(frozen=True)
class Interest:
    """A like or a dislike that the profile holds.

    Attributes:
        category_id: The category's id or, if no taxonomy has had the name yet, the text that the app gave.
        path: The category's path, such as "Food > Coffee". It is None while the phone's taxonomy has no such
            category, and the interest is then kept in case the category appears.
        liked: True for a like, and False for a dislike.
        source: Where the interest came from, such as "stated" or "purchase".
        recorded_at: When the interest was recorded, in Unix seconds.
        expires_at: When the interest stops counting, in Unix seconds, or None if it never does.
        sensitive: Whether the category is sensitive, or was so under another path when the interest was recorded.
            Such an interest is kept for the person to see, and is used for nothing.
    """

    category_id: str = field(repr=False)
    path: str | None = field(repr=False)
    liked: bool = field(repr=False)
    source: str
    recorded_at: float
    expires_at: float | None
    sensitive: bool = field(repr=False)


@dataclass(frozen=True)
class Guess:
    """A category that the model thinks the person may like, although they have said nothing of it.

    Attributes:
        category_id: The category's id.
        path: The category's path, such as "Food > Coffee".
        chance: The model's probability that the person likes the category.
    """

    category_id: str = field(repr=False)
    path: str = field(repr=False)
    chance: float


class Interests:
    """The person's stored interests and attributes, read and written under the phone's schema at one moment.

    The schema is None until the first sync. A name that it lacks is kept, and is looked up in each new schema.
    """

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
        """Store likes or dislikes of some categories, and return the names that the taxonomy could not resolve."""
        recorded_at = self._time.best if at is None else at
        forms = [self.stored_form(text) for text in categories]
        self.put(InterestRow(*form, source, liked, recorded_at, expires_at) for form in forms)
        return [text for text, resolved in forms if not resolved]

    def put(self, rows: Iterable[InterestRow]) -> None:
        """Store interests, each of a sensitive category with its path, so that no later name can make it count."""
        self._store.interests.put(
            row._replace(sensitive_path=self._path_digest(row.category)) if self._is_flagged(row) else row
            for row in rows
        )

    def remove(self, categories: Iterable[str], source: str | None) -> None:
        """Delete what one source, or every source, said of some categories, whether or not they were resolved."""
        named = [name for text in categories for name in (text, self.stored_form(text)[0])]
        self._store.interests.remove(named, source)

    def listed(self, *, expired_too: bool = False) -> list[Interest]:
        """Return the stored likes and dislikes as the person is shown them."""
        rows = self._store.interests.all() if expired_too else self._live()
        return [self._shown(row) for row in rows]

    def resolve_pending(self) -> None:
        """Look up the unresolved interests in the present schema.

        A name that comes to fit a category does not overrule what its source has said of that category since.
        """
        rows = sorted(self._store.interests.all(), key=lambda row: row.recorded_at)
        said_at = {
            (row.category, row.source, bool(row.liked)): row.recorded_at for row in rows if row.resolved
        }
        for row in rows:
            if row.resolved:
                continue
            category, resolved = self.stored_form(row.category)
            if resolved:
                self._store.interests.remove([row.category], row.source)
                if said_at.get((category, row.source, not row.liked), 0) <= row.recorded_at:
                    self.put([row._replace(category=category, resolved=True)])

    def set_attribute(self, name: str, value: str | None) -> bool:
        """Store an attribute's value, or with None forget it. Return whether the schema has the name and value."""
        for stored in self._store.attributes.all():
            if fold(stored) == fold(name):
                self._store.attributes.remove(stored)
        if value is None:
            return False
        known = self._schema.spelt({name: value}) if self._schema else {}
        [(stored_name, stored_value)] = (known or {name: value}).items()
        self._store.attributes.add(stored_name, stored_value)
        return bool(known)

    def person(
        self, *, reachable: bool = True, avoiding: Iterable[str] = (), purchases: Purchases | None = None
    ) -> Person:
        """Return the person as tasks and audiences see them, with the categories in `avoiding` counted as dislikes.

        Where sources disagree about a category, what the person stated wins, and otherwise the latest.
        """
        assert self._schema is not None
        said = self._store.interests.in_force(self._time.own, STATED)
        verdicts = {
            category: (liked, is_stated)
            for category, liked, is_stated, sensitive_path in said
            if sensitive_path is None or sensitive_path == self._path_digest(category)
        }
        verdicts |= dict.fromkeys(avoiding, (False, True))
        likes = [category for category, (liked, _) in verdicts.items() if liked]
        dislikes = {category for category, (liked, _) in verdicts.items() if not liked}
        if imported := {category for category in dislikes if not verdicts[category][1]}:
            # A dislike covers all below it, so an imported one gives way to a stated like down there.
            taxonomy = self._schema.taxonomy
            stated_likes = self._schema.person(category for category in likes if verdicts[category][1]).likes
            dislikes -= imported & {taxonomy.ids[index] for index in taxonomy.above(stated_likes)}
        attributes = self._schema.spelt(self._store.attributes.all())
        return self._schema.person(likes, dislikes, attributes, reachable=reachable, purchases=purchases)

    def guesses(self, model: Scorer, limit: int) -> list[Guess]:
        """Return the bottom categories that a model scores highest, of those that the person has said nothing of."""
        assert self._schema is not None
        taxonomy = self._schema.taxonomy
        person = self.person()
        chances = model.scores(person)
        unsaid = ~(taxonomy.sensitive | taxonomy.below(person.dislikes))
        unsaid[person.likes] = False
        unsaid[taxonomy.parents[taxonomy.parents != NO_PARENT]] = False
        best = [index for index in np.argsort(-chances) if unsaid[index]][:limit]
        return [Guess(taxonomy.ids[index], taxonomy.path(index), float(chances[index])) for index in best]

    def stored_form(self, text: str) -> tuple[str, bool]:
        """Return the id of the one category that a text names and True, or else the text itself and False."""
        if self._schema is None:
            return text, False
        taxonomy = self._schema.taxonomy
        found = taxonomy.find(text)
        if len(found) != 1 or is_disguised(text, found[0], taxonomy, self._pins):
            return text, False
        return taxonomy.ids[found[0]], True

    def _live(self) -> list[InterestRow]:
        """Return the interests that have not expired by the phone's own clock, which no coordinator can set back."""
        rows = self._store.interests.all()
        return [row for row in rows if row.expires_at is None or self._time.own < row.expires_at]

    def _path(self, category_id: str) -> str | None:
        """Return the path of a category, or None if the schema has no such category."""
        if self._schema and category_id in self._schema.taxonomy.index:
            return self._schema.taxonomy.path(self._schema.taxonomy.index[category_id])
        return None

    def _path_digest(self, category_id: str) -> bytes:
        return hashlib.sha256((self._path(category_id) or "").encode()).digest()

    def _is_flagged(self, row: InterestRow) -> bool:
        """Return whether the schema has an interest's category, and marks it as sensitive."""
        if not (row.resolved and self._schema):
            return False
        index = self._schema.taxonomy.index.get(row.category)
        return index is not None and bool(self._schema.taxonomy.sensitive[index])

    def _is_renamed(self, row: InterestRow) -> bool:
        """Return whether an interest was stored as sensitive, under a path that its category no longer has."""
        return row.sensitive_path is not None and row.sensitive_path != self._path_digest(row.category)

    def _shown(self, row: InterestRow) -> Interest:
        sensitive = self._is_flagged(row) or self._is_renamed(row)
        return Interest(
            row.category,
            self._path(row.category) if row.resolved else None,
            bool(row.liked),
            row.source,
            row.recorded_at,
            row.expires_at,
            sensitive,
        )
