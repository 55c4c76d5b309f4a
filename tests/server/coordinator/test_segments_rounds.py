"""The segments round in a coordinator's schedule, through both servers."""

import pytest

from horoball.tasks.registry import TASKS
from horoball_sdk.sync import reporting
from horoball_server.learning import plan
from horoball_server.learning.generator.critic_round import CriticStep

pytestmark = pytest.mark.slow


def test_learning_goes_on_among_phones_that_do_not_know_the_segments_task(exact_world, monkeypatch):
    monkeypatch.setattr(plan, "critic_steps", lambda fraction, population: [CriticStep(fraction, 2, 256)])
    monkeypatch.setattr(
        reporting, "TASKS", {name: kind for name, kind in TASKS.items() if name != "segments"}
    )
    world = exact_world(start_cohort=2, target_cohort=2, dimensions=2, plans_per_period=6)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]

    def reported():
        world.settle()
        first, second = (phone.sync().reported for phone in phones)
        assert first == second
        return first

    for phone in phones:
        phone.sync()
    assert [reported() for _ in range(4)] == [["census"], ["critic"], ["training"], []]
    assert world.status().rounds[0].task == "segments"
    world.clock.advance(days=4)
    world.settle()
    status = world.status()
    assert status.steps_done == status.steps_planned
    world.clock.advance(days=12)
    assert reported() == ["census"]
