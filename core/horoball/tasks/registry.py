"""The tasks that a phone knows. It refuses a round of any other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from horoball.arrays import Arrays
from horoball.private_sum.policy import Share
from horoball.purposes import Purpose
from horoball.schema import Schema
from horoball.tasks.census import CensusTask
from horoball.tasks.critic import CriticTask
from horoball.tasks.load import LoadTask
from horoball.tasks.results import ResultsTask
from horoball.tasks.task import Task
from horoball.tasks.training import TrainingTask


@dataclass(frozen=True)
class TaskKind:
    build: Callable[[Schema, Arrays], Task[Any]]
    purpose: Purpose
    share: Share | None
    """It decides what the task is given: a Person for learning, events for results, else nothing."""


TASKS: Mapping[str, TaskKind] = {
    "census": TaskKind(CensusTask, Purpose.TRAINING, Share.LEARNING),
    "training": TaskKind(TrainingTask, Purpose.TRAINING, Share.LEARNING),
    "critic": TaskKind(CriticTask, Purpose.TRAINING, Share.LEARNING),
    "results": TaskKind(ResultsTask, Purpose.MEASUREMENT, Share.RESULTS),
    "load": TaskKind(LoadTask, Purpose.TRAINING, None),
}
