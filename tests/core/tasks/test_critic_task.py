from dataclasses import replace

import numpy as np
import pytest

from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.features import choose
from tests.town import IDS, PEOPLE, SCHEMA

FACTS = Facts(SCHEMA)
INPUTS = choose(FACTS, People.of(SCHEMA.taxonomy, PEOPLE), noise=0.002).to_arrays()
TASK = CriticTask(SCHEMA, INPUTS)


def test_a_person_s_facts_are_their_branches_dislikes_activity_and_attributes():
    person = SCHEMA.person(["espresso", "sport", "jazz", "asthma"], ["music"], {"age": "old"})
    _, held = FACTS.of(People.of(SCHEMA.taxonomy, [person]))
    assert set(held) == {
        *(IDS.index(category_id) for category_id in ("food", "coffee", "espresso", "sport")),
        FACTS.broad_likes.start + IDS.index("sport"),
        FACTS.dislikes.start + IDS.index("music"),
        FACTS.reachable,
        FACTS.bands.start + 2,
        FACTS.any_broad_like,
        FACTS.any_dislike,
        FACTS.attributes[0].start + 2,
        FACTS.attributes[1].start,
    }


def test_every_vector_fits_the_bound_so_the_count_of_people_is_never_clipped():
    extremes = [SCHEMA.person(), SCHEMA.person(IDS, (), {"age": "old"}), SCHEMA.person((), IDS)]
    vectors = np.array([TASK.vector(person) for person in [*extremes, *PEOPLE[:200]]])
    assert vectors.shape[1] == TASK.length
    assert 0.9 < np.linalg.norm(vectors, axis=1).max() <= 1 + 1e-6


def test_someone_who_may_not_be_shown_offers_sends_zeros():
    assert not TASK.vector(replace(PEOPLE[0], reachable=False)).any()


def test_the_coordinator_sums_synthetic_people_as_phones_sum_real_ones():
    people = [person for person in PEOPLE[:100] if not person.is_empty]
    one_by_one = sum(TASK.vector(person) for person in people)
    np.testing.assert_allclose(TASK.total(People.of(SCHEMA.taxonomy, people)), one_by_one, atol=1e-4)


def test_weights_on_sensitive_facts_learn_nothing():
    everything = {"weights": np.ones(len(FACTS), np.float32), "combined": np.arange(2, dtype=np.int32)}
    prying = CriticTask(SCHEMA, {**INPUTS, **everything})
    with_secrets = SCHEMA.person(["tea", "asthma"], ["insulin"], {"religion": "some"})
    assert (prying.vector(with_secrets) == prying.vector(SCHEMA.person(["tea"]))).all()


def test_an_empty_array_cannot_stand_for_endless_work(refused):
    nothing = {name: INPUTS[name][:0] for name in ("crossed", "centres", "scales")}
    with refused("BAD_PUBLIC_INPUTS", field="probes"):
        CriticTask(SCHEMA, {**INPUTS, **nothing, "probes": np.empty((0, 50_000_000), np.float32)})


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("weights", lambda array: array[:-1]),
        ("probes", lambda array: array * np.float32("nan")),
        ("crossed", lambda array: array + len(FACTS)),
        ("crossed", np.zeros_like),
        ("norms", np.zeros_like),
        ("paired", np.zeros_like),
        ("pairs", lambda array: array + len(FACTS)),
        ("pairs", lambda array: array - len(FACTS)),
        ("pair_centres", lambda array: array[1:]),
        ("combined", lambda _: np.array([0, 0], np.int32)),
        ("combined", lambda _: np.array([2], np.int32)),
    ],
)
def test_bad_inputs_are_refused_before_any_person_is_read(name, spoil, refused):
    with refused("BAD_PUBLIC_INPUTS", field=name):
        CriticTask(SCHEMA, {**INPUTS, name: spoil(INPUTS[name])})
