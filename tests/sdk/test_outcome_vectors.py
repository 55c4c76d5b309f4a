"""The outcomes in docs/vectors.json, as a phone works them out from what an app has recorded."""

import math

import pytest

from horoball.offers.goals import Goal
from horoball.tasks.outcomes import outcome_values
from horoball_sdk.experiments import spent_minor
from horoball_sdk.testing import FakeCoordinator, schema_of
from tests.core import second_results
from tests.core.test_vectors import VECTORS
from tests.harness import sign_up


@pytest.mark.parametrize("case", VECTORS["outcomes"]["cases"])
def test_an_outcome(case, tmp_path):
    goals = [Goal("", **goal) for goal in case["goals"]]
    with FakeCoordinator(schema_of(VECTORS["outcomes"]["ids"])).profile(tmp_path / "phone.db") as profile:
        sign_up(profile, profile._phone.transport.code()).sync()
        for number, action in enumerate(case["actions"]):
            if action.get("event"):
                profile.record_event(action["event"])
            else:
                amount_minor = action.get("amount_minor", 0)
                profile.record_purchase(*action["categories"], amount_minor=amount_minor, id=str(number))
        with profile._store.reading():
            lines = profile._phone.purchase_log().resolved_lines()
            spent = [spent_minor(profile._phone, lines, goal, 0, math.inf) for goal in goals]
    ours = outcome_values(goals, spent, reached=case["reached"], accepted=case["accepted"])
    assert list(ours) == second_results.outcome(case, VECTORS["outcomes"]["sensitive"]) == case["values"]
