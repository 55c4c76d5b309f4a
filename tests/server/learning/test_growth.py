"""Synthetic people while real people's likes grow: the trend, the censuses and the first draft."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.clock import DAY_SECONDS
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import Pairs, People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.carried import MOST_TREND, Carried
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.generator.draft import first_draft
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.item_model.census import CENSUS_EVIDENCE, CensusStep
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.step import RoundForecast
from horoball_simulator.evaluation.offline import run_plan
from tests import shop
from tests.shop import SCHEMA

FACTS = Facts(SCHEMA)
STEP = CriticStep(1.0, training_steps=60, people=4_096)
SHARES = np.linspace(0.02, 0.5, 50)
SLOPES = SHARES * (1 - SHARES) ** 2


def carried(*, days=15, trend=0.0):
    return Carried(SHARES, SLOPES, np.full(len(SHARES), 1e6), days, trend)


def grown(growth):
    return Evidence(SHARES + growth * SLOPES, np.full(len(SHARES), 1e6))


def test_a_steady_growth_is_forecast_to_go_on_and_none_to_stay():
    assert carried(trend=0.006).forecast(grown(0.09)) == pytest.approx(0.09 * 1.6, rel=0.01)
    assert carried().forecast(grown(0)) == 0


def test_a_single_jump_is_followed_and_not_repeated():
    assert 1 < carried().forecast(grown(1)) < 1.05
    assert carried().next_trend(grown(1)) < MOST_TREND / 2


def test_a_round_on_the_same_day_keeps_the_trend():
    assert carried(days=0, trend=0.004).next_trend(grown(0.05)) == 0.004


def counted():
    random = np.random.default_rng(0)
    return run_plan(first_knowledge(SCHEMA), [CensusStep(1)], shop.customers(), policy=None, random=random)


def customers(kept=1.0):
    """Return the shop's customers with only the first fraction of the likes that they will come to have."""
    people = People.of(SCHEMA.taxonomy, shop.customers())
    has_come = np.random.default_rng(0).random(len(people.likes.items)) < kept
    return replace(people, likes=Pairs(people.likes.owners[has_come], people.likes.items[has_come]))


def measured(knowledge, people, *, day=0, noise=2.0):
    inputs = STEP.inputs(knowledge, RoundForecast(len(people), noise))
    values = CriticTask(SCHEMA, inputs).total(people)
    total = NoisySum(values, noise, len(people), len(people), day * DAY_SECONDS)
    return STEP.consume(knowledge, inputs, total)


def likes_per_person(people):
    return len(people.likes.items) / len(people)


def split_of_likes(people):
    return np.bincount(people.likes.items, minlength=len(SCHEMA.taxonomy)) / len(people.likes.items)


def test_the_first_draft_has_about_the_census_s_likes_and_attributes():
    drafted = FACTS.shares(first_draft(FACTS, Prior.of(FACTS, counted()), 4_096))
    real = FACTS.shares(customers())
    assert np.abs(drafted - real)[FACTS.memberships].mean() < 0.04
    assert np.abs(drafted - real)[FACTS.values].max() < 0.03


def test_the_first_draft_of_people_who_all_like_one_thing_likes_little_else():
    fans = [SCHEMA.person(["0.0"])] * 30
    knowledge = run_plan(
        first_knowledge(SCHEMA), [CensusStep(1)], fans, policy=None, random=np.random.default_rng(0)
    )
    draft = first_draft(FACTS, Prior.of(FACTS, knowledge), 4_096)
    assert split_of_likes(draft)[SCHEMA.taxonomy.index["0.0"]] > 0.9


@pytest.mark.slow
def test_people_are_drawn_ahead_of_a_steady_growth():
    knowledge = counted()
    for day, kept in (0, 0.66), (15, 0.74), (30, 0.82), (45, 0.9):
        knowledge = measured(knowledge, customers(kept), day=day)
    synthetic = Synthetic.from_knowledge(knowledge)
    assert 0.004 < synthetic.trend < 0.008
    assert 0.92 < likes_per_person(synthetic.people) / likes_per_person(customers()) < 0.99


@pytest.mark.slow
def test_an_exact_census_splits_the_likes_when_the_critic_hears_only_noise():
    def error(knowledge):
        people = Synthetic.from_knowledge(measured(knowledge, customers(), noise=100.0)).people
        return np.abs(split_of_likes(people) - split_of_likes(customers())).sum()

    guessed = first_knowledge(SCHEMA)
    with_census = guessed.updated(**{CENSUS_EVIDENCE: counted().artefacts[CENSUS_EVIDENCE]})
    assert error(with_census) < error(guessed) / 2


@pytest.mark.slow
def test_people_who_were_stored_without_a_trend_go_on_learning():
    knowledge = measured(counted(), customers(0.9))
    stored = {name: array for name, array in knowledge.artefacts[SYNTHETIC_PEOPLE].items() if name != "trend"}
    later = measured(knowledge.updated(**{SYNTHETIC_PEOPLE: stored}), customers(), day=15)
    assert Synthetic.from_knowledge(later).trend > 0
