"""How a coordinator finds out that phones hold purchases, through both servers."""

import pytest

from horoball.clock import DAY_SECONDS
from horoball.wire.public import decode_arrays

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("plans_per_period", "buys"), [(1, True), (6, True), (100, True), (1, False)])
def test_the_first_plan_trains_likely_buyers_only_if_phones_hold_purchases(
    exact_world, plans_per_period, buys
):
    world = exact_world(start_cohort=2, target_cohort=2, dimensions=2, plans_per_period=plans_per_period)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    for phone in phones:
        phone.sync()
        for days in (1, 40) if buys else ():
            phone.record_purchase(
                "Tea", amount_minor=300, id=str(days), at=world.clock.now() - days * DAY_SECONDS
            )
    tasks = []
    for _ in range(10):
        world.settle()
        if len(tasks) == world.status().steps_planned:
            break
        tasks += phones[0].sync().reported
        phones[1].sync()
    [onlooker] = world.raw_phones(1)
    model = decode_arrays(world.transport.download(onlooker.call, onlooker.check_in().model_digest))
    assert tasks.count("census") == 1
    assert tasks.count("joint") == ("buyer_weights" in model) == buys
