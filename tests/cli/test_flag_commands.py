"""Sensitive flags in `init`, `schema update` and `status`."""

import json

import pytest

from horoball.deployment import Deployment
from horoball.schema.sensitive_flags import Flags, enforced
from horoball_cli.flags import current_schema
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.sentence_model import DEFAULT_MODEL
from horoball_server.sentence_model.name_vectors import NameVectors
from horoball_simulator import simulation
from horoball_simulator.populations.population import Population
from tests.stand_in_model import MISSING

pytestmark = pytest.mark.usefixtures("stand_in_model")
PATHS = ["Kaffee", "Krebs", "Arzneien", "Schizophrenia"]
SCHEMA = schema_of(PATHS)


@pytest.fixture
def tree(tmp_path):
    path = tmp_path / "tree.csv"
    path.write_text("id,name,parent_id\n" + "".join(f"{path},{path},\n" for path in PATHS))
    return path


def test_init_pins_the_models_flags_and_keeps_the_vectors(horoball, tree, tmp_path):
    horoball("init", tmp_path / "live", "--taxonomy", tree, "--clear", "Arzneien")
    deployment = Deployment(tmp_path / "live")
    phones = enforced(SCHEMA, deployment.app().sensitive).taxonomy.sensitive.tolist()
    assert phones == latest_knowledge(deployment.folder).schema.taxonomy.sensitive.tolist()
    assert phones == [False, True, False, True]
    assert "kaffee" in NameVectors.load(deployment.coordinator, DEFAULT_MODEL).by_text


def test_clearing_under_a_flag_frees_nothing_above(make_world, horoball, tmp_path):
    paths = ["Religion > Candles", "Religion > Icons", "Kaffee"]
    tree = tmp_path / "paths.txt"
    tree.write_text("\n".join(paths))
    world = make_world(schema=schema_of(paths))
    init = "init", tmp_path / "live", "--taxonomy", tree, "--flags-reviewed"
    update = "schema", "update", "-d", world.deployment.folder
    for command in init, update:
        assert "Cleared as" in horoball(*command, "--clear", "Candles")
    for deployment in Deployment(tmp_path / "live"), world.deployment:
        assert deployment.app().sensitive == Flags(
            frozenset({"Religion", "Religion > Icons"}),
            frozenset({"Religion > Candles"}),
            {"Religion > Candles": ("Religion", "Candles")},
        )


def test_init_stops_without_the_model_until_the_flags_are_reviewed(horoball, tree, tmp_path, refused):
    command = "init", tmp_path / "live", "--taxonomy", tree
    with refused("NO_SENTENCE_MODEL") as caught:
        horoball(*command, "--sentence-model", MISSING)
    assert all(option in str(caught.value) for option in ("--sentence-model", "--flags-reviewed"))
    assert list(tmp_path.iterdir()) == [tree]
    horoball(*command, "--flags-reviewed", "--flag", "Krebs")
    deployment = Deployment(tmp_path / "live")
    assert deployment.app().sensitive.add == {"Krebs", "Schizophrenia"}
    assert CoordinatorConfig.read(deployment.coordinator / "config.toml").sentence_model == ""


def test_an_upgraded_deployment_is_told_what_would_now_be_flagged(make_world, horoball, monkeypatch):
    with monkeypatch.context() as earlier:  # Its word list lacked the word, and its settings named no model.
        earlier.setattr("horoball_server.coordinator.provisioning.flag", lambda schema, _: schema)
        world = make_world(schema=SCHEMA)
    config = world.deployment.coordinator / "config.toml"
    folder = world.deployment.folder
    config.write_text(config.read_text().replace('sentence_model = ""\n', ""))
    world.restart_coordinator()

    def told():
        warnings = json.loads(horoball("status", "-d", folder, "--json")).get("warnings", ())
        return [name for name in PATHS if name in " ".join(warnings)]

    assert told() == ["Krebs", "Arzneien", "Schizophrenia"]
    horoball("schema", "update", "-d", folder, "--clear", "Arzneien")
    assert told() == []
    horoball("schema", "update", "-d", folder)
    assert world.deployment.app().sensitive.add == {"Krebs", "Schizophrenia"}


def test_a_missing_model_stops_new_names_but_not_a_new_flag_or_status(make_world, horoball, tree, refused):
    world = make_world(sentence_model=MISSING)
    update = "schema", "update", "-d", world.deployment.folder
    with refused("NO_SENTENCE_MODEL"):
        horoball(*update, "--taxonomy", tree)
    assert "against the word list only" in horoball("status", "-d", world.deployment.folder)
    horoball(*update, "--flag", "Tea")
    horoball(*update, "--taxonomy", tree, "--flags-reviewed")
    assert {"Food > Tea", "Schizophrenia"} <= world.deployment.app().sensitive.add


def test_a_population_gets_the_models_flags_or_goes_on_without(monkeypatch):
    population = Population(SCHEMA, ())
    flagged, vectors = simulation.flagged_by_meaning(population)
    assert (flagged.schema.taxonomy.sensitive.tolist(), vectors.model) == (
        [False, True, True, True],
        DEFAULT_MODEL,
    )
    monkeypatch.setattr(simulation, "DEFAULT_MODEL", MISSING)
    assert simulation.flagged_by_meaning(population) == (population, None)


def test_a_live_deployment_learns_on_after_a_clearance_under_a_flag(learning, horoball):
    world, phones = learning
    horoball("schema", "update", "-d", world.deployment.folder, "--flags-reviewed", "--clear", "Diabetes")
    world.settle()
    taxonomy = current_schema(world.operator).taxonomy
    cleared = taxonomy.index["Health > Diabetes"]
    assert taxonomy.path(cleared) == "Health > Diabetes"
    assert not taxonomy.sensitive[cleared]
    assert taxonomy.sensitive[taxonomy.index["Health"]]
    assert [phone.sync().reported for phone in phones] == [["training"]] * 2
    world.settle()
