"""The training round: one step of the item matrix."""

from dataclasses import dataclass, replace

from horoball.arrays import Arrays
from horoball.item_matrix import WEIGHTS
from horoball.item_model import ItemModel
from horoball.private_sum.noisy_sum import NoisySum
from horoball_server.learning import newton
from horoball_server.learning.evidence import Evidence
from horoball_server.learning.step import ITEM_MODEL, Forecast, Knowledge

TRAINING_EVIDENCE = "training_evidence"


@dataclass(frozen=True)
class TrainingStep:
    """It needs no census before it, and goes on from any earlier period's model."""

    fraction: float
    task: str = "training"

    def inputs(self, knowledge: Knowledge, forecast: Forecast) -> Arrays:
        return knowledge.artefacts[ITEM_MODEL]

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        model = ItemModel.from_arrays(knowledge.schema, inputs)
        evidence = Evidence.none(len(model.matrix.rows), WEIGHTS + model.points.shape[1])
        if TRAINING_EVIDENCE in knowledge.artefacts:
            evidence = Evidence.from_arrays(knowledge.artefacts[TRAINING_EVIDENCE])
        matrix, evidence = newton.step(model.matrix, evidence, total)
        learned = {
            ITEM_MODEL: replace(model, matrix=matrix).to_arrays(),
            TRAINING_EVIDENCE: evidence.to_arrays(),
        }
        return knowledge.updated(**learned)
