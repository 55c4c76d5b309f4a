"""A deployment with one of the paper's objectives."""

import numpy as np
import pytest

from horoball.model.item_model import ItemModel
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL


def model_in(folder):
    knowledge = latest_knowledge(folder)
    return ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])


def test_init_makes_the_first_model_for_the_objective(horoball, tmp_path):
    tree = tmp_path / "tree.txt"
    tree.write_text("Food > Tea\nFood > Coffee\n")
    horoball(
        "init", tmp_path / "live", "--taxonomy", tree, "--objective", "factorisation", "--flags-reviewed"
    )
    assert model_in(tmp_path / "live").objective_name == "factorisation"


@pytest.mark.parametrize(
    "command", [("init", "live", "--taxonomy", "tree"), ("simulate", "people", "--out", "live")]
)
def test_an_unknown_objective_is_refused_before_any_work(horoball, refused, command):
    with refused("UNKNOWN_OBJECTIVE", field="objective") as caught:
        horoball(*command, "--objective", "hyper")
    assert "hyperml" in str(caught.value)


def test_hyperml_trains_through_real_rounds_and_outlasts_a_new_schema(exact_world, horoball):
    world = exact_world(
        objective="hyperml", start_cohort=2, target_cohort=2, training_only_rounds=2, dimensions=2
    )
    folder = world.deployment.folder
    first = model_in(folder)
    phones = [world.phone("Espresso", "Jazz", "Chess"), world.phone("Tea", "Opera")]
    for _ in range(3):
        for phone in phones:
            phone.sync()
        world.settle()
    trained = model_in(folder)
    assert (world.status().steps_done, trained.objective_name) == (2, "hyperml")
    assert not np.allclose(trained.matrix.points, first.matrix.points, atol=1e-3)
    horoball("schema", "update", "-d", folder, "--flag", "Bread")
    assert model_in(folder).objective_name == "hyperml"
