"""What a task is, the tasks that a phone knows, and the consent that each needs. A phone refuses any other task."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, TypeVar

from horoball.arrays import Arrays, Floats
from horoball.private_sum.policy import BudgetShare
from horoball.schema import Schema
from horoball.tasks.buyers import BuyersTask
from horoball.tasks.census import CensusTask
from horoball.tasks.critic import CriticTask
from horoball.tasks.histories import HistoriesTask
from horoball.tasks.joint import JointTask
from horoball.tasks.load import LoadTask
from horoball.tasks.results import ResultsTask
from horoball.tasks.segments import SegmentsTask
from horoball.tasks.training import TrainingTask

Data_contra = TypeVar("Data_contra", contravariant=True)


class Purpose(StrEnum):
    """A use of a person's data that they can consent to, separately from the others.

    Attributes:
        OFFERS: The phone chooses offers and shows them.
        TRAINING: The phone adds the person's data to the private sums that learn the models and size audiences.
        MEASUREMENT: The phone adds what the person does to the private sums that give campaigns' results.
    """

    OFFERS = "offers"
    TRAINING = "training"
    MEASUREMENT = "measurement"


class Task(Protocol[Data_contra]):
    """The function from one phone's data to its vector in one round, built from a schema and untrusted public inputs.

    Building it validates the inputs and raises InvalidError, before any personal data is read. It may
    precompute whatever depends on public inputs alone, and is immutable afterwards.
    """

    @property
    def length(self) -> int:
        """The length of every phone's vector, whatever the phone holds."""

    def vector(self, data: Data_contra, /) -> Floats:
        """Return one phone's dense vector, in units of the clip norm.

        The private sum scales it down to L2 norm 1 if it is longer, and sends zeros if this raises.
        """


@dataclass(frozen=True)
class TaskKind:
    """A task that phones know: how to build it, the consent that it needs, and the budget that pays for it."""

    build: Callable[[Schema, Arrays], Task[Any]]
    purpose: Purpose
    share: BudgetShare | None
    """The part of the privacy budget that pays for the task, or None if it reads no data.

    It also decides what the task is given: a Person for learning, and events for results.
    """
    reads_purchases: bool = True
    """False if a learning task's vector does not depend on purchases, so that a phone need not read them."""


TASKS: Mapping[str, TaskKind] = {
    "census": TaskKind(CensusTask, Purpose.TRAINING, BudgetShare.LEARNING),
    "training": TaskKind(TrainingTask, Purpose.TRAINING, BudgetShare.LEARNING, reads_purchases=False),
    "critic": TaskKind(CriticTask, Purpose.TRAINING, BudgetShare.LEARNING, reads_purchases=False),
    "buyers": TaskKind(BuyersTask, Purpose.TRAINING, BudgetShare.LEARNING),
    "segments": TaskKind(SegmentsTask, Purpose.TRAINING, BudgetShare.LEARNING, reads_purchases=False),
    "histories": TaskKind(HistoriesTask, Purpose.TRAINING, BudgetShare.LEARNING),
    "joint": TaskKind(JointTask, Purpose.TRAINING, BudgetShare.LEARNING),
    "results": TaskKind(ResultsTask, Purpose.MEASUREMENT, BudgetShare.RESULTS),
    "load": TaskKind(LoadTask, Purpose.TRAINING, None),
}
