"""The coordinator's side of a learning task: a step prepares a round's inputs, and learns from its released sum."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

from horoball.arrays import Arrays
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Schema

ITEM_MODEL = "item_model"
"""The name under which the item model is stored. It is the only learned artefact that phones download."""


@dataclass(frozen=True, eq=False)
class Knowledge:
    """One version of the model: a schema, and the artefacts learned for it from public data and released sums."""

    schema: Schema
    artefacts: Mapping[str, Arrays] = field(default_factory=dict)

    def updated(self, **artefacts: Arrays) -> "Knowledge":
        """Return a copy of the knowledge with the given artefacts added or replaced."""
        return replace(self, artefacts={**self.artefacts, **artefacts})


@dataclass(frozen=True)
class RoundForecast:
    """The expected cohort and noise of a learning round, which are public before the round opens."""

    cohort: int
    noise: float
    """The standard deviation of the noise on each value of the round's sum, in units of the clip norm."""
    has_old_phones: bool = False
    """True if many phones are too old for the newest form of the step's round, so it must take one that all know."""


class Step(Protocol):
    """One learning round of a plan, as the coordinator sees it.

    A step is a frozen dataclass of numbers. The coordinator stores those in its schedule, and may repeat a call of
    `inputs` or `consume`.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def task(self) -> str:
        """The name under which phones know the round's task."""

    @property
    def fraction(self) -> float:
        """The fraction of the period's learning budget that the round spends."""

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays | None:
        """Return the public inputs from which phones compute their reports, or None to pass over the round."""

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Return the knowledge after learning from the round's released sum."""
