"""A training round that names its rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from horoball.model.item_matrix import rows_of
from horoball.model.item_model import OBJECTIVES, ItemModel
from horoball.model.objectives.scaling import Scaling
from horoball.tasks.training import TrainingInputs, TrainingTask, some_rows
from tests.tastes import SCHEMA, random_model

LAYOUT = rows_of(SCHEMA)
EVERY_ROW = np.arange(len(LAYOUT))
IDS = SCHEMA.taxonomy.ids
PERSON = SCHEMA.person(["0.0.0", "0.0.1", "1.2.3", "2.1"], ["0.0.2", "0.0.3", "3.0.0"], {"tribe": "1"})
CHOICES = {
    "even": EVERY_ROW[::2],
    "odd": EVERY_ROW[1::2],
    "one like": PERSON.likes[:1],
    "values": EVERY_ROW[LAYOUT.categories :],
    "sensitive": EVERY_ROW[~LAYOUT.usable],
}


def inputs(rows, objective="likelihood", radius=0.3):
    emphasis = np.zeros(len(LAYOUT), np.uint8)
    emphasis[rows] = np.resize([1, 255, 40], len(rows))
    return some_rows(random_model(objective, radius), emphasis)


def gradient(arrays):
    training = TrainingInputs.from_arrays(SCHEMA, arrays)
    vector = TrainingTask(SCHEMA, arrays).vector(PERSON)
    return Scaling(training.model.matrix, training.queries).unpack(vector, 0).gradient


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("choice", CHOICES)
def test_a_named_rows_gradient_is_the_one_that_it_has_among_all_rows(objective, choice):
    rows = CHOICES[choice]
    whole = gradient(random_model(objective).to_arrays())
    assert_allclose(gradient(inputs(rows, objective)), whole[rows], rtol=1e-4, atol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("choice", CHOICES)
def test_everyone_sends_finite_values_for_just_the_named_rows(objective, choice):
    rows = CHOICES[choice]
    task = TrainingTask(SCHEMA, inputs(rows, objective, radius=0.999))
    assert task.length == 8 * len(rows) + 36
    assert not task.vector(SCHEMA.person()).any()
    for person in PERSON, SCHEMA.person(IDS), SCHEMA.person((), IDS):
        vector = task.vector(person)
        assert vector.shape == (task.length,)
        assert np.isfinite(vector).all()


@pytest.mark.parametrize(
    "emphasis",
    [
        None,
        np.zeros(len(LAYOUT), np.uint8),
        np.ones(len(LAYOUT) + 1, np.uint8),
        np.ones(len(LAYOUT), np.float32),
    ],
)
def test_a_bad_emphasis_is_refused(refused, emphasis):
    with refused("BAD_PUBLIC_INPUTS", field="emphasis"):
        TrainingTask(SCHEMA, {**inputs(CHOICES["even"]), "emphasis": emphasis})


def test_a_phone_that_reads_only_plain_models_finds_an_objective_that_it_does_not_know(refused):
    with refused("UNKNOWN_OBJECTIVE"):
        ItemModel.from_arrays(SCHEMA, inputs(CHOICES["even"]))
