"""The histories round, which measures how people buy so that Match's synthetic people can have purchases."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.histories import HistoriesTask
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.histories.fitting import fit
from horoball_server.learning.histories.history_model import HISTORY_MODEL, HistoryModel
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

# Tuned on Ta-Feng and Complete Journey.
MEASURED = 512
"""The number of categories that a round measures, the commonest first. The others follow their branches."""
BUSY_FACTOR = 1.5
"""The likes of the busiest person who counts in full, over the mean number of likes."""


@dataclass(frozen=True)
class HistoriesStep:
    """The step that fits the model of purchase histories to a round's sum, through the synthetic people."""

    fraction: float
    task: str = HistoriesTask.name

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        """Return the categories to measure and a busy person's number of likes, both from the item model."""
        taxonomy = knowledge.schema.taxonomy
        model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
        popularity = model.matrix.popularity[: len(taxonomy)] * ~taxonomy.sensitive
        commonest = np.argsort(-taxonomy.roll_up(popularity), kind="stable")
        return {
            "measured": commonest[~taxonomy.sensitive[commonest]][:MEASURED].astype(np.int32),
            "usual_likes": np.array(max(BUSY_FACTOR * popularity.sum(), 1), np.float32),
        }

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Store the model that fits the released sum. Without synthetic people, nothing can be fitted."""
        synthetic = Synthetic.from_knowledge(knowledge)
        if synthetic is None:
            return knowledge
        reporters = synthetic.reachable * total.cohort / (synthetic.phones or max(total.population, 1))
        model = fit(
            knowledge.schema.taxonomy,
            HistoriesTask(knowledge.schema, inputs),
            total,
            synthetic.people,
            reporters=max(reporters, 1),
            earlier=HistoryModel.from_knowledge(knowledge),
        )
        return knowledge.updated(**{HISTORY_MODEL: model.to_arrays()})
