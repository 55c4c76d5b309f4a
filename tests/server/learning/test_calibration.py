"""Putting measured pairs of categories into the synthetic people."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.relations.calibration import calibrated, shrunk_gaps
from horoball_server.learning.relations.evidence import NO_PAIRS, PairEvidence, key
from horoball_server.learning.relations.memberships import Memberships
from tests import town
from tests.town import IDS, SCHEMA

USUAL = 0.03
PEOPLE = People.of(SCHEMA.taxonomy, town.PEOPLE)
PAIR = np.array([[IDS.index("espresso"), IDS.index("soup")]])


def evidence(correlation):
    return PairEvidence(key(*PAIR.T), np.array([correlation]), np.array([0.01**2]))


def correlation(people):
    return Memberships(SCHEMA.taxonomy, people).correlations(PAIR).item()


def contents(person):
    return tuple(person.likes), tuple(person.dislikes), tuple(person.attributes)


def test_a_measured_tie_enters_the_people_who_stay_whole_and_keep_every_share():
    people = calibrated(SCHEMA, PEOPLE, evidence(0.2), USUAL)
    assert correlation(PEOPLE) < 0
    assert 0.12 < correlation(people) < 0.22
    assert Facts(SCHEMA).shares(people) == pytest.approx(Facts(SCHEMA).shares(PEOPLE), abs=0.025)
    assert len(people) == len(PEOPLE)
    assert set(map(contents, people)) <= set(map(contents, PEOPLE))


def test_without_evidence_the_people_are_kept():
    assert calibrated(SCHEMA, PEOPLE, NO_PAIRS, USUAL) is PEOPLE


@pytest.mark.parametrize("impossible", [-3.0, 3.0])
def test_a_measurement_that_no_people_could_give_still_leaves_varied_people(impossible):
    people = calibrated(SCHEMA, PEOPLE, evidence(impossible), USUAL)
    assert len(set(map(contents, people))) > len(set(map(contents, PEOPLE))) / 3


def test_noise_is_shrunk_away_and_a_strong_tie_is_kept():
    noise = np.random.default_rng(0).normal(scale=USUAL, size=300)
    measured = PairEvidence(np.arange(301), np.append(noise, 0.3), np.full(301, USUAL**2))
    gaps = shrunk_gaps(np.zeros(301), measured, USUAL)
    assert gaps[:-1].std() < USUAL / 3
    assert gaps[-1] > 0.25


@pytest.mark.slow
def test_people_that_an_earlier_release_stored_are_calibrated_when_read_and_only_once():
    stored = replace(
        Synthetic.from_knowledge(town.trained()), people=PEOPLE, evidence=evidence(0.2)
    ).to_arrays()
    earlier = {name: array for name, array in stored.items() if name != "calibrated"}
    read = Synthetic.from_knowledge(town.trained().updated(**{SYNTHETIC_PEOPLE: earlier}))
    again = Synthetic.from_knowledge(town.trained().updated(**{SYNTHETIC_PEOPLE: read.to_arrays()}))
    assert 0.12 < correlation(read.people) < 0.22
    assert_array_equal(again.people.likes.items, read.people.likes.items)
