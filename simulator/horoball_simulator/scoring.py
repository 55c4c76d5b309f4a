"""The scores that phones would give themselves, for people outside the training population."""

from pathlib import Path

import numpy as np

from horoball.deployment import Deployment
from horoball.errors import InvalidError
from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.schema.sensitive_flags import enforced
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator.populations.population import Population


def write_scores(deployment: Deployment, population: Population, out: Path) -> None:
    """Write every person's score for every category, and their chance of buying in it, to an .npz file.

    The scores are those of `Profile.scores`: the same model, flags and function, one person at a time.
    """
    knowledge = latest_knowledge(deployment.folder)
    schema = enforced(knowledge.schema, deployment.app().sensitive)
    model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
    if schema.taxonomy.index.keys().isdisjoint(population.schema.taxonomy.ids):
        raise InvalidError(
            "OTHER_TAXONOMY", "The population and the deployment have no category id in common."
        )
    people = [record.person(schema, population.today) for record in population.records]
    with out.open("wb") as file:
        np.savez(
            file,
            person_ids=population.person_ids,
            category_ids=schema.taxonomy.ids,
            scores=model.scores_of(people),
            next_purchase=LikelyBuyers(model).scores_of(people),
        )
