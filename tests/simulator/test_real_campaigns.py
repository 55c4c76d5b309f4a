import numpy as np
import pytest

from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Viewer
from horoball.private_sum.policy import Policy
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.item_model.census import CensusStep
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher
from horoball_simulator.complete_journey import campaigns, complete_journey
from horoball_simulator.evaluation.offline import run_plan


@pytest.mark.slow
def test_every_complete_journey_campaign_is_accepted_and_size_narrows_it():
    population = complete_journey()
    random = np.random.default_rng(0)
    schema = population.schema
    people = population.people
    steps = [CensusStep(0.5), CriticStep(0.5, training_steps=130, people=2_048)]
    knowledge = run_plan(first_knowledge(schema, dimensions=2), steps, people, policy=Policy(), random=random)
    matcher = Matcher(knowledge)
    model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
    audiences = [resolve(Audience((campaign.category_ids,)), schema) for campaign in campaigns()]
    thresholds = [matcher.target(audience, 400).threshold for audience in audiences]
    phones = (Viewer(schema, model, person, draw=random.random()) for person in people)
    selected = np.sum(
        [
            [phone.select(*aim) is not None for aim in zip(audiences, thresholds, strict=True)]
            for phone in phones
        ],
        axis=0,
    )
    assert len(selected) == 27
    assert selected.max() < len(people) / 3
    assert np.median(np.abs(selected / 400 - 1)) < 0.25
    synthetic = matcher.synthetic.people
    real_likes = np.mean([len(person.likes) for person in people])
    assert synthetic.counts(synthetic.likes).mean() == pytest.approx(real_likes, rel=0.04)
