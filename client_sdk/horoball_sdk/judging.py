"""Judging audiences for the person, and remembering the verdicts until anything that they rest on changes."""

from functools import cache

from horoball.model.item_model import ItemModel
from horoball.offers.audience import ResolvedAudience
from horoball.offers.selection import Threshold, Viewer
from horoball.schema import Person, Schema
from horoball_sdk.offers import viewer_for

MOST_JUDGES = 2
"""How many judges a phone keeps: one for the person, and one for the person with their blocks."""


class Judge:
    """A Viewer that works out each answer once, as an OfferJudge."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self._select = cache(viewer.select)
        self._fit_to = cache(viewer.fit_to)

    def select(self, audience: ResolvedAudience, threshold: Threshold | None = None) -> float | None:
        return self._select(audience, threshold)

    def fit_to(self, audience: ResolvedAudience) -> float:
        return self._fit_to(audience)


class Judges:
    """A phone's latest judges, in memory. Each is found by all that it was made from, so none can be stale."""

    def __init__(self) -> None:
        self._known: dict[object, Judge] = {}

    def of(
        self, schema: Schema, model: ItemModel | None, person: Person, secret: bytes, catalog_digest: bytes
    ) -> Judge:
        """Return the judge of one catalog's audiences for a person."""
        bought = person.purchases
        arrays = (
            person.likes,
            person.dislikes,
            person.attributes,
            bought.categories,
            bought.days_ago,
            bought.amounts_minor,
        )
        key = (
            schema,
            model,
            secret,
            catalog_digest,
            bought.recorded_days,
            *(array.tobytes() for array in arrays),
        )
        known = dict(self._known)  # A copy, since other threads may be choosing offers too.
        judge = known.pop(key, None) or Judge(viewer_for(schema, model, person, secret))
        self._known = dict([*known.items(), (key, judge)][-MOST_JUDGES:])
        return judge

    def forget(self) -> None:
        """Drop every judge, with the personal data that it holds."""
        self._known = {}
