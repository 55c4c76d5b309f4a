"""The item model: all that a phone needs to place a person in the ball and score every category."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, Ints, checked, require
from horoball.errors import InvalidError
from horoball.model import geometry
from horoball.model.item_matrix import LEAST_POPULARITY, MOST_POPULARITY, WEIGHTS, ItemMatrix, rows_of
from horoball.model.objectives.likelihood import Likelihood
from horoball.model.objectives.objective import Objective
from horoball.model.objectives.paper import Average, Factorisation, HyperML
from horoball.model.objectives.queries import Queries
from horoball.schema import Person, Schema

DEFAULT_OBJECTIVE = "likelihood"
OBJECTIVES: Mapping[str, Callable[[ItemMatrix, Queries], Objective]] = {
    "likelihood": Likelihood,
    "factorisation": Factorisation,
    "hyperml": HyperML,
    "average": Average,
}
DISLIKED_ODDS = 1e-3
"""The factor on the odds of a disliked category and of everything under it. Chosen, not tuned."""
BUYER_WEIGHTS = 12
"""The number of weights in the model of likely buyers."""
ROUNDING = 1e-5
"""The tolerance for how far float32 rounding may carry one of a model's values past its limit."""


@dataclass(frozen=True, eq=False)
class ItemModel:
    """The model that scores categories for a person: an item matrix, and the objective that interprets it."""

    matrix: ItemMatrix
    objective_name: str = DEFAULT_OBJECTIVE
    buyer_weights: Floats | None = None
    """The weights of `LikelyBuyers`, once a round has trained them. They travel with the scores that they weigh."""

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Arrays) -> "ItemModel":
        """Build an item model from untrusted arrays, or raise InvalidError.

        A model that passes gives finite scores and updates for any person.
        """
        name = checked(arrays, "objective", np.uint8, None).tobytes().decode(errors="replace")
        if name not in OBJECTIVES:
            message = f"The model's objective must be one of {', '.join(OBJECTIVES)}."
            raise InvalidError("UNKNOWN_OBJECTIVE", message, field="objective")
        rows = rows_of(schema)
        points = checked(arrays, "points", np.float32, len(rows), None)
        weights = checked(arrays, "weights", np.float32, len(rows), WEIGHTS)
        popularity = checked(arrays, "popularity", np.float32, len(rows))
        radius = np.sqrt(geometry.inner(points, points).max())
        heaviest = np.abs(weights).max()
        in_range = popularity.min() >= LEAST_POPULARITY / 2 and popularity.max() <= MOST_POPULARITY + ROUNDING
        require(
            2 <= points.shape[1] <= limits.MAX_DIMENSIONS, "points", f"be 2 to {limits.MAX_DIMENSIONS} wide"
        )
        require(
            radius <= geometry.MAX_NORM + ROUNDING, "points", f"be within {geometry.MAX_NORM} of the origin"
        )
        require(heaviest <= limits.MAX_WEIGHT, "weights", f"be within {limits.MAX_WEIGHT:g} of zero")
        require(in_range, "popularity", f"be between {LEAST_POPULARITY:g} and {MOST_POPULARITY:g}")
        return cls(ItemMatrix(rows, points, weights, popularity), name, _buyer_weights(arrays))

    def to_arrays(self) -> Arrays:
        """Return the item model as the named arrays that are stored, and sent to phones."""
        arrays: Arrays = {
            "points": self.matrix.points.astype(np.float32),
            "weights": self.matrix.weights.astype(np.float32),
            "popularity": self.matrix.popularity.astype(np.float32),
            "objective": np.frombuffer(self.objective_name.encode(), np.uint8),
        }
        if self.buyer_weights is None:
            return arrays
        return {**arrays, "buyer_weights": self.buyer_weights.astype(np.float32)}

    @property
    def schema(self) -> Schema:
        return self.matrix.rows.schema

    @property
    def points(self) -> Floats:
        """Each category's point in the Poincare ball. Only points of one version of the model can be compared."""
        return self.matrix.points[: self.matrix.rows.categories]

    @cached_property
    def objective(self) -> Objective:
        return OBJECTIVES[self.objective_name](self.matrix, Queries.every_row(self.matrix.rows))

    def reconstruct(self, person: Person) -> Floats:
        """Return the person's point in the ball. Someone who has stated nothing is at the origin."""
        return self.objective.reconstruct(self.matrix.rows.of_person(person))

    def scores(self, person: Person) -> Floats:
        """Return, per category, the chance that the person likes it or something under it.

        The chance is O / (1 + O), where O sums the objective's odds over the category and its descendants.
        A like is not evidence for itself: a liked category scores what the person's other statements
        predict, so people who all like it can be ranked. Sensitive ones score 0.
        """
        rows = self.matrix.rows
        odds = (np.exp(self.objective.log_odds(rows.of_person(person))) * rows.usable)[: rows.categories]
        if len(person.dislikes):
            odds[self.schema.taxonomy.below(person.dislikes)] *= DISLIKED_ODDS
        # Likes in one branch come together, so adding odds fits better than independence would.
        odds = self.schema.taxonomy.roll_up(odds)
        return np.asarray(odds / (1 + odds))

    def scores_of(self, people: Sequence[Person], categories: Ints | None = None) -> Floats:
        """Return the scores of many people as a float32 table, with a row each, for these categories or for all."""
        columns = np.arange(self.matrix.rows.categories) if categories is None else categories
        table = np.empty((len(people), len(columns)), np.float32)
        for row, person in zip(table, people, strict=True):
            row[:] = self.scores(person)[columns]
        return table


def _buyer_weights(arrays: Arrays) -> Floats | None:
    """Return the weights of likely buyers if a model's untrusted arrays hold any, or raise InvalidError."""
    if "buyer_weights" not in arrays:
        return None
    weights = checked(arrays, "buyer_weights", np.float32, BUYER_WEIGHTS)
    heaviest = np.abs(weights).max()
    require(heaviest <= limits.MAX_WEIGHT, "buyer_weights", f"be within {limits.MAX_WEIGHT:g} of zero")
    return weights


def check_objective(objective: str) -> None:
    """Refuse the name of a training objective that does not exist."""
    if objective not in OBJECTIVES:
        message = f"No objective is called {objective!r}. Objectives: {', '.join(OBJECTIVES)}"
        raise InvalidError("UNKNOWN_OBJECTIVE", message, field="objective")
