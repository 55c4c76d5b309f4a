import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from horoball.offers.audience import Audience
from horoball.private_sum.protocol import NoisySum
from horoball.schema import Schema
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.critic import Expectation
from horoball_server.learning.generator.critic_round import CriticStep
from horoball_server.learning.generator.network import Generator
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.generator.tree_sampler import ChoiceTree, draw
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.step import RoundForecast
from horoball_server.matching.answers import ReachState
from horoball_server.matching.matcher import Matcher
from tests import town
from tests.town import IDS, PEOPLE, SCHEMA

pytestmark = pytest.mark.slow

FACTS = Facts(SCHEMA)
STEP = CriticStep(1.0, training_steps=40, people=2_048)


def table(people):
    held = np.zeros((len(people), len(FACTS)))
    held[FACTS.of(people)] = 1
    return held


def learn(people, *, noise=4.0, population=None, knowledge=None):
    knowledge = knowledge or town.trained()
    inputs = STEP.inputs(knowledge, RoundForecast(len(people), noise))
    task = CriticTask(knowledge.schema, inputs)
    random = np.random.default_rng(0)
    values = sum((task.vector(person) for person in people), random.normal(0, noise, task.length))
    total = NoisySum(values, noise, len(people), population or len(people), released_at=1234.0)
    return STEP.consume(knowledge, inputs, total)


def test_synthetic_people_have_the_town_s_likes_dislikes_and_attributes():
    real = table(People.of(SCHEMA.taxonomy, PEOPLE))
    made = table(town.matcher().synthetic.people)
    gaps = np.abs(real.mean(axis=0) - made.mean(axis=0))
    assert gaps[FACTS.interests].max() < 0.05
    assert gaps.max() < 0.08


def test_what_goes_together_in_the_town_goes_together_in_synthetic_people():
    made = table(town.matcher().synthetic.people)
    cycling, running, opera = (made[:, IDS.index(name)] for name in ("cycling", "running", "opera"))
    young = made[:, FACTS.attributes[0].start + 1]
    against_opera = made[:, FACTS.dislikes][:, IDS.index("opera")]
    assert np.corrcoef(cycling, running)[0, 1] > 0.2
    assert np.corrcoef(cycling, opera)[0, 1] < -0.1
    assert np.corrcoef(cycling, young)[0, 1] > 0.1
    assert np.corrcoef(cycling, against_opera)[0, 1] > 0.1


def test_nothing_sensitive_or_self_contradictory_is_generated():
    people = town.matcher().synthetic.people
    assert not SCHEMA.taxonomy.sensitive[np.append(people.likes.items, people.dislikes.items)].any()
    assert (people.attributes[:, 1] == -1).all()
    made = table(people)
    assert not (made[:, FACTS.memberships] * made[:, FACTS.dislikes]).any()


def test_sums_add_up_against_a_wrong_prior_which_is_applied_only_once():
    """Four weak sums with no noise drawn say at least as much as one that is twice as sharp."""
    real = People.of(SCHEMA.taxonomy, PEOPLE)

    def after(noises):
        knowledge = first_knowledge(SCHEMA)
        for noise in noises:
            inputs = STEP.inputs(knowledge, RoundForecast(len(real), 60.0))
            total = NoisySum(CriticTask(SCHEMA, inputs).total(real), noise, len(real), len(real))
            knowledge = STEP.consume(knowledge, inputs, total)
        return Synthetic.from_knowledge(knowledge)

    def error(shares):
        return np.abs(shares - FACTS.shares(real))[FACTS.memberships].mean()

    single = after([160.0])
    four = after([160.0] * 4)
    sharp = after([80.0])
    assert error(four.measured) < 0.02
    assert (
        error(FACTS.shares(four.people))
        < error(FACTS.shares(sharp.people))
        < error(FACTS.shares(single.people))
    )


def test_noise_does_not_invent_dislikes_or_broad_likes():
    people = Synthetic.from_knowledge(learn(town.townspeople(500, dislikes=False))).people
    assert len(people.dislikes.items) == 0
    assert not FACTS.broad[people.likes.items].any()


def test_reach_counts_only_reachable_phones_and_scales_up_a_full_round():
    people = [replace(person, reachable=number % 4 == 0) for number, person in enumerate(PEOPLE[:1000])]
    synthetic = Synthetic.from_knowledge(learn(people, noise=1.0, population=3000))
    assert synthetic.reachable == pytest.approx(750, rel=0.1)
    assert synthetic.counted_at == 1234.0


@pytest.mark.parametrize("people", [[], [replace(PEOPLE[0], reachable=False)] * 50, PEOPLE[:3]])
def test_a_sum_of_noise_alone_gives_a_model_that_states_nothing(people):
    assert Matcher(learn(people)).match(Audience((("tea",),))).state is ReachState.TOO_SMALL


@pytest.mark.parametrize("sensitive", [False, True])
def test_one_category_and_no_attributes_is_enough(sensitive):
    taxonomy = replace(
        SCHEMA.taxonomy, ids=("a",), names=("A",), parents=np.array([-1]), flagged=np.array([sensitive])
    )
    schema = Schema(taxonomy)
    knowledge = learn([schema.person(["a"])] * 300, noise=0.0, knowledge=first_knowledge(schema))
    reach = Matcher(knowledge).match(Audience()).reach  # People with only sensitive interests send zeros.
    assert (reach and reach.estimate) == (None if sensitive else 300)


def test_drawn_people_agree_with_the_expectation_that_is_trained():
    choices = ChoiceTree.of(FACTS, broad_likes=True)
    prior = Prior.of(FACTS, town.trained())
    popularity = np.full(len(choices), 0.3)
    tastes = np.random.default_rng(0).normal(size=(len(choices), 2))
    prior = replace(prior, choices=choices, dislikes=True, tastes=tastes, popularity=popularity)
    output = Generator(FACTS, prior, 0)()
    expectation = Expectation(FACTS, choices, dislikes=True)
    expected = expectation(output).detach().numpy().mean(axis=1)
    drawn = table(draw(choices, output.chances(), 40, np.random.default_rng(0))).mean(axis=0)
    exact = (expectation.facts < FACTS.reachable) | (expectation.facts >= FACTS.values.start)
    # Independent draws of 10,240 people would be off by up to about 0.01.
    np.testing.assert_allclose(drawn[expectation.facts][exact], expected[exact], atol=0.004)


def test_a_repeated_step_gives_the_same_people():
    first, second = (learn(PEOPLE[:200]).artefacts["synthetic_people"] for _ in range(2))
    assert all((first[name] == second[name]).all() for name in first)
    assert pickle.loads(pickle.dumps(STEP)) == STEP


def test_planning_and_matching_do_not_load_torch():
    modules = "horoball_server.learning.generator.critic_round, horoball_server.coordinator.services.match"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('torch' in sys.modules)"], check=True
    )
