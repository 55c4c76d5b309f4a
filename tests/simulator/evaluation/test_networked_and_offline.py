"""`horoball evaluate` is only as good as its agreement with the real protocol."""

import numpy as np
import pytest

from horoball.model.item_model import ItemModel
from horoball.v1.operator_pb2 import Round
from horoball_server.coordinator.workflows import rounds
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.helper import aggregator
from horoball_server.learning.plan import item_steps
from horoball_server.learning.step import ITEM_MODEL
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.phones.behaviour import sign_up
from horoball_simulator.populations.generated import generated_population


class Quiet:
    """Draws no noise."""

    def normal(self, *, scale, size):
        return np.zeros(size)


@pytest.mark.slow
def test_the_same_plan_gives_the_same_model_offline_and_through_both_servers(make_world, monkeypatch):
    population = generated_population(60, 40)
    world = make_world(schema=population.schema, epsilon=50, start_cohort=60, plans_per_period=1)
    first = latest_knowledge(world.deployment.folder)
    policy = world.app.policy
    steps = item_steps(first, population=60, policy=policy)
    offline = run_plan(first, steps, population.people, policy=policy, random=Quiet())

    for server in (rounds, aggregator):
        monkeypatch.setattr(server, "discrete_gaussian", lambda count, scale: np.zeros(count, np.int64))
    phones = [world.open_profile(record.id) for record in population.records]
    for phone, record, code in zip(phones, population.records, world.codes(60), strict=True):
        sign_up(phone, record, code)
        phone.sync()
    world.coordinator.presence.refresh()
    for _ in steps:
        while not world.status().rounds or world.status().rounds[0].state != Round.STATE_OPEN:
            world.server.jobs.step_if_due("learning")
        assert all(phone.sync().reported for phone in phones)
        while world.status().rounds[0].state != Round.STATE_DONE:
            world.server.jobs.step_if_due("learning")

    before, expected, found = (
        ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL]).scores_of(population.people)
        for knowledge in (first, offline, latest_knowledge(world.deployment.folder))
    )
    assert np.abs(found - expected).mean() < 0.02 * np.abs(before - expected).mean()
