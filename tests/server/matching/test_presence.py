"""The number of phones that are there, from the days on which they were last seen."""

from collections import Counter

import numpy as np
import pytest

from horoball_server.matching.presence import Presence
from tests.harness import DAY

TODAY = 120


def lived(online, leaving):
    """Return the estimate and the truth, for phones that enrol evenly and leave with a daily chance."""
    random = np.random.default_rng(0)
    first = random.integers(TODAY, size=(5_000, 1))
    last = first + random.geometric(leaving, size=first.shape)
    days = np.arange(TODAY + 1)
    seen = (days == first) | (
        (first < days) & (days <= last) & (random.random((len(first), len(days))) < online)
    )
    return Presence(Counter((seen * days).max(axis=1).tolist()), TODAY * DAY), (last >= TODAY).sum()


@pytest.mark.parametrize("online", [0.05, 0.25, 0.9])
@pytest.mark.parametrize("leaving", [1e-9, 0.002, 0.01])
def test_the_estimate_counts_offline_phones_and_not_those_that_left(online, leaving):
    population, truth = lived(online, leaving)
    assert population.phones == pytest.approx(truth, rel=0.12 if online > 0.1 else 0.4)
    assert abs(population.phones / truth - 1) <= 2 * population.relative_error + 0.005


def test_an_outage_of_the_server_is_not_taken_for_everyone_leaving():
    before, after = (Presence({10: 100}, day * DAY) for day in (10, 40))
    assert after.phones == before.phones == 100
    assert after.relative_error > before.relative_error


def test_the_first_phone_back_after_an_outage_is_not_the_whole_population():
    assert Presence({9: 1_000, 10: 4_000, 32: 1}, 32 * DAY, [*range(11), 32]).phones == 5_001
    assert Presence({9: 1_000, 10: 4_000, 32: 1}, 32 * DAY, range(33)).phones == 1
