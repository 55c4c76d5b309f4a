"""The artefact from which synthetic people's purchases are drawn.

Only this model is stored, and not the purchases, which are many times larger than the likes. It is post-processing of
released sums, and fits any synthetic people.
"""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.schema.people import People
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.step import Knowledge

HISTORY_MODEL = "history_model"
"""The name under which the model of purchase histories is stored."""
MOST_PURCHASES = 2**23
"""About the most purchases that Match holds. They take 224 MiB, so a shop of very busy people gets fewer people."""


class Effect(IntEnum):
    """A way in which the purchases of one category differ from those of another."""

    REPEATS = 0
    """How much oftener it is bought again, in standard deviations of a normal score."""
    RECENCY = 1
    """How much more lately it was bought: the log of the power that moves its purchases toward the latest visit."""
    AMOUNT = 2
    """The log of how much more it costs."""
    UNBOUGHT = 3
    """The chance that a person who likes it has not bought it."""
    TOGETHER = 4
    """The normal score of the chance that something under it is bought on the days that a person shops for it."""


@dataclass(frozen=True, eq=False)
class Behaviour:
    """How people buy: all that the drawing of their purchases needs.

    A person's number of visits, the days since their latest, the age of each other visit and a like's number of
    purchases each come from a rank between 0 and 1. The `cuts` are the ranks at the edges of the task's bands.
    """

    visit_cuts: Floats
    silence_cuts: Floats
    age_cuts: Floats
    repeat_cuts: Floats
    all_or_none: float
    """The share of people who have bought nearly all that they like, or nearly none of it."""
    log_amount: float
    """The mean log of a purchase's amount, in minor units."""
    recorded_days: float
    """The mean number of days for which buyers' phones have been recording."""
    effects: Floats
    """A table with a row for each `Effect` and a column for each category."""

    def toward(self, other: "Behaviour", part: float) -> "Behaviour":
        """Return the behaviour that lies a part of the way from this one to another."""
        return Behaviour(
            **{name: (1 - part) * own + part * getattr(other, name) for name, own in vars(self).items()}
        )


@dataclass(frozen=True, eq=False)
class HistoryModel:
    """How people buy, with how well that is known and the evidence that the next round adds to."""

    behaviour: Behaviour
    errors: Floats
    """The standard error of each of the behaviour's effects."""
    means: Floats
    """Each effect as the sums alone measure it."""
    precisions: Floats
    """The precision of each of the `means`. It is zero for a category that no round has measured."""
    pooled_error: float
    """The standard error of a share that is read from the histograms of all categories together."""
    purchases_per_like: float
    measured_at: float
    """The time at which the last histories round's sum was released, in Unix seconds."""

    @classmethod
    def from_knowledge(cls, knowledge: Knowledge) -> "HistoryModel | None":
        """Return a model's purchase histories, or None if no round has measured them for its schema."""
        arrays = knowledge.artefacts.get(HISTORY_MODEL)
        if arrays is None:
            return None
        values: dict[str, Any] = {
            name: array if array.ndim else array.item() for name, array in arrays.items()
        }
        behaviour = Behaviour(**{field.name: values.pop(field.name) for field in fields(Behaviour)})
        return cls(behaviour, **values)

    def to_arrays(self) -> Arrays:
        values = {**vars(self.behaviour), **vars(self)}
        del values["behaviour"]
        return {
            name: np.array(value, np.float32 if np.ndim(value) == 2 else np.float64)
            for name, value in values.items()
        }

    def carried_over(self, old: Taxonomy, new: Taxonomy) -> "HistoryModel":
        """Return the model in a new taxonomy, in which a category that keeps its id keeps all that is known of it.

        A new category takes the effects of the nearest kept one above it, with the greatest errors of any. What was
        learned about one that is now sensitive is erased.
        """
        sources = np.array([old.index.get(id_, NO_PARENT) for id_ in new.ids] + [NO_PARENT])
        sources[:-1][old.sensitive[sources[:-1]] | new.sensitive] = NO_PARENT
        above = sources[new.lineage]
        nearest = above[np.arange(len(new)), (above != NO_PARENT).argmax(axis=1)]
        own = sources[:-1]
        is_kept = own != NO_PARENT
        usable = ~new.sensitive
        effects = self.behaviour.effects[:, nearest] * ((nearest != NO_PARENT) & usable)
        return replace(
            self,
            behaviour=replace(self.behaviour, effects=effects),
            errors=np.where(is_kept, self.errors[:, own], self.errors.max(axis=1, keepdims=True)) * usable,
            means=self.means[:, own] * is_kept,
            precisions=self.precisions[:, own] * is_kept,
        )

    def bounded(self, people: People) -> People:
        """Return as many of some people as can be given purchases within the bound on those."""
        purchases = self.purchases_per_like * len(people.likes.items)
        return people.first(max(int(len(people) * MOST_PURCHASES / max(purchases, MOST_PURCHASES)), 1))
