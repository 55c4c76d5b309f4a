"""The training round: one step of the item matrix."""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays
from horoball.model import geometry
from horoball.model.item_matrix import WEIGHTS
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball_server.learning.item_model import newton
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

TRAINING_EVIDENCE = "training_evidence"


@dataclass(frozen=True)
class TrainingStep:
    """One round of Federated Reconstruction. It needs no census before it, and goes on from any model."""

    fraction: float
    dimensions: int | None = None
    """Train only this many leading coordinates, and leave the rest as they are. None trains all."""
    task: str = "training"

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        model = knowledge.artefacts[ITEM_MODEL]
        return {**model, "points": np.ascontiguousarray(model["points"][:, : self.dimensions])}

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        model = ItemModel.from_arrays(knowledge.schema, inputs)
        untrained = knowledge.artefacts[ITEM_MODEL]["points"][:, model.points.shape[1] :]
        rows, width = len(untrained), WEIGHTS + model.points.shape[1]
        stored = knowledge.artefacts.get(TRAINING_EVIDENCE)
        whole = Evidence.from_arrays(stored) if stored else Evidence.none(rows, width + untrained.shape[1])
        matrix, evidence = newton.step(model, whole.columns(slice(width)), total)
        evidence = evidence.beside(whole.columns(slice(width, None)))
        matrix = replace(matrix, points=geometry.capped(np.hstack([matrix.points, untrained])))
        trained = replace(model, matrix=matrix)
        return knowledge.updated(**{ITEM_MODEL: trained.to_arrays(), TRAINING_EVIDENCE: evidence.to_arrays()})
