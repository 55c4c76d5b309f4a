"""The upgrade of models and round inputs that earlier releases stored."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from horoball.offers.audience import Audience
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball.wire.public import decode_arrays, decode_schema, encode_arrays
from horoball_server.coordinator.migrations._stored_models import upgraded_artefacts, upgraded_inputs
from horoball_server.figures import Figure
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.step import Knowledge
from horoball_server.matching.answers import ReachState
from horoball_server.matching.matcher import Matcher
from tests import town

FROZEN = Path(__file__).parents[2] / "operations" / "frozen"


def frozen(release):
    """Return a frozen deployment's models as schemas and artefacts, oldest first, and the contents of its blobs."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript((FROZEN / release / "coordinator.sql").read_text())
        blobs = dict(database.execute("SELECT digest, content FROM blobs"))
        models = []
        for version, schema in database.execute("SELECT version, schema_digest FROM models ORDER BY version"):
            rows = database.execute("SELECT name, digest FROM artefacts WHERE version = ?", [version])
            artefacts = {name: decode_arrays(blobs[digest]) for name, digest in rows}
            models.append((decode_schema(blobs[schema]), artefacts))
    return models, blobs.values()


def upgraded(schema, artefacts):
    """Return a model as it is read back after the migration has stored it."""
    stored = upgraded_artefacts(schema, artefacts)
    return Knowledge(schema, {name: decode_arrays(encode_arrays(arrays)) for name, arrays in stored.items()})


def town_without(names):
    artefacts = town.trained().artefacts
    arrays = {name: array for name, array in artefacts[SYNTHETIC_PEOPLE].items() if name not in names}
    return {**artefacts, SYNTHETIC_PEOPLE: arrays}


@pytest.mark.parametrize(
    ("release", "reach"),
    [
        ("0.1.0", [Figure(5000, 2678, 7682), Figure(3418, 1802, 5546), Figure(2324, 1203, 3811)]),
        ("0.2.0", [Figure(5000, 2665, 7699), Figure(3438, 1591, 7699), Figure(2305, 1186, 7699)]),
    ],
)
def test_match_answers_from_a_frozen_model_as_it_did_before_the_migration(release, reach):
    """A frozen model has too few phones to state a reach, so it is also asked as if it had 5,000."""
    models, _ = frozen(release)
    schema, artefacts = models[-1]
    assert Matcher(upgraded(schema, artefacts)).match(Audience()).state is ReachState.TOO_SMALL
    stored = artefacts[SYNTHETIC_PEOPLE]
    larger = {**stored, "reachable": np.array([5_000.0]), "errors": stored["errors"] / 100}
    matcher = Matcher(upgraded(schema, {**artefacts, SYNTHETIC_PEOPLE: larger}))
    assert [matcher.reachable, *map(matcher.category_reach, range(2))] == reach


def test_only_the_synthetic_people_of_the_first_release_are_changed():
    for release in "0.1.0", "0.2.0":
        for schema, artefacts in frozen(release)[0]:
            is_old = release == "0.1.0" and SYNTHETIC_PEOPLE in artefacts
            once = upgraded_artefacts(schema, artefacts)
            assert (once is not artefacts) == is_old
            assert upgraded_artefacts(schema, once) is once


def test_the_peoples_own_shares_and_errors_stand_in_for_what_was_not_stored():
    first_release = frozen("0.1.0")[0][-1][1][SYNTHETIC_PEOPLE]
    added = town.trained().artefacts[SYNTHETIC_PEOPLE].keys() - first_release.keys()
    knowledge = upgraded(town.SCHEMA, town_without(added))
    synthetic = Synthetic.from_knowledge(knowledge)
    assert_array_equal(synthetic.measured, Facts(town.SCHEMA).shares(synthetic.people))
    assert_array_equal(synthetic.noises, synthetic.errors)
    assert_array_equal(synthetic.floors, 1.5 * synthetic.errors[: len(town.IDS)])
    assert Matcher(knowledge).match(Audience((("cycling",),))).reach


def test_a_model_that_the_second_release_carried_over_keeps_its_arrays_and_gets_a_floor_for_each_category():
    artefacts = town_without({"measured"})
    stored = artefacts[SYNTHETIC_PEOPLE]
    stored["floors"] = 2 * stored["errors"]
    synthetic = Synthetic.from_knowledge(upgraded(town.SCHEMA, artefacts))
    assert_array_equal(synthetic.measured, Facts(town.SCHEMA).shares(synthetic.people))
    assert_array_equal(synthetic.noises, stored["noises"])
    assert_array_equal(synthetic.floors, stored["floors"][: len(town.IDS)])


def test_a_critic_round_of_the_first_release_gets_no_pairs_and_no_table():
    models, blobs = frozen("0.1.0")
    schema, _ = models[-1]
    inputs = decode_arrays(next(blob for blob in blobs if b"probes" in blob))
    completed = upgraded_inputs("critic", schema, inputs)
    task = CriticTask(schema, completed)
    assert task.length == np.count_nonzero(inputs["weights"]) + inputs["probes"].size
    assert upgraded_inputs("critic", schema, completed) is completed
    assert upgraded_inputs("training", schema, inputs) is inputs
