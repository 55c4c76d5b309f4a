"""Invented populations that live through the fast path, for tests that look at the coordinator between days.

with fast_life(tmp_path, invented(300, joining_days=5), start_cohort=100) as life:
    day = life.live_day()
    coordinator = coordinator_of(life)
"""

import random

from horoball.offers.audience import Audience
from horoball.private_sum.policy import Policy
from horoball_sdk.testing import schema_of
from horoball_simulator.life.run import living
from horoball_simulator.life.script import NEVER, PlannedCampaign, Script, Stay
from horoball_simulator.populations.population import Population, Record

CHANCES = {"Food > Coffee": 0.6, "Food > Tea": 0.3, "Sport > Chess": 0.2, "Sport > Running": 0.4}
SCHEMA = schema_of(CHANCES)
COFFEE = Audience(all_of=(("Food > Coffee",),))
SPORT = Audience(all_of=(("Sport",),))


def invented(count, *, joining_days=1, online=1.0, leaving=0.0, liking_days=1, campaigns=(), seed=0):
    """People enrol evenly over `joining_days`. A share `leaving` vanishes within ten days of enrolling."""
    draw = random.Random(seed)
    records = []
    stays = []
    days = {}
    for number in range(count):
        first = number * joining_days // count
        likes = tuple(category for category, chance in CHANCES.items() if draw.random() < chance)
        records.append(Record(f"p{number}", likes))
        stays.append(Stay(first, first + draw.randrange(10) if draw.random() < leaving else NEVER, online))
        days[f"p{number}"] = {category: first + draw.randrange(liking_days) for category in likes}
    return Script(
        Population(SCHEMA, tuple(records)), tuple(stays), days, (COFFEE, SPORT), tuple(campaigns), seed
    )


def campaign(**fields):
    usual = {"title": "Free cup", "audience": COFFEE, "start_day": 0, "days": 3}
    return PlannedCampaign(**usual | {"price_minor": 10, "budget_minor": 10**6, "accept_rate": 0.5} | fields)


def fast_life(folder, script, *, policy=None, **settings):
    """A context manager that gives the Life. `settings` are fields of CoordinatorConfig."""
    return living(script, folder, policy or Policy(), days_ago=0, fast=True, **settings)


def coordinator_of(life):
    return life.hosting.backend.coordinator
