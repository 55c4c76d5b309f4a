"""The examples in the manual run as they are written."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from horoball.app_config import AppConfig
from horoball.private_sum.policy import Policy
from horoball_cli.main import app
from horoball_readers.attributes import read_attributes
from horoball_readers.audiences import read_audiences
from horoball_readers.taxonomies import read_taxonomy
from horoball_readers.tills.export import read_till
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.workflows.campaigns import least_budget_acceptances
from tests.docs.pages import blocks, commands
from tests.pictures import cup


@pytest.fixture
def demo(make_world, monkeypatch, tmp_path):
    """A deployment with the default least cohort, in the folder `demo` of the current one."""
    world = make_world(schema=schema_of(["GROCERY > COFFEE", "GROCERY > TEAS"]), least_cohort=100)
    monkeypatch.chdir(tmp_path)
    Path("demo").symlink_to(world.deployment.folder)
    return world


def test_the_sdks_examples_show_an_offer(world, monkeypatch, capsys):
    monkeypatch.chdir(world.folder)
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    Path("join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    for example in blocks("guides/sdk.md", "python"):
        exec(example, {})
    assert capsys.readouterr().out == "Roastery Free cup ('You like Coffee.',)\n['A free cup']\n"


def test_the_client_launches_a_campaign_that_the_stubs_then_list(demo, monkeypatch, capsys):
    [with_client] = blocks("guides/marketing.md", "python")
    [with_stubs] = blocks("reference/api.md", "python")
    exec(with_client, {})
    monkeypatch.chdir("demo")
    exec(with_stubs, {})
    assert capsys.readouterr().out == "A free cup active 30000\nA free cup\n"


@pytest.mark.slow
def test_the_marketers_commands_launch_under_the_default_settings(demo):
    def horoball(*words):
        result = CliRunner().invoke(app, [*words, "-d", "demo"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    Path("cup.jpg").write_bytes(cup())
    for program, *words in commands("".join(blocks("guides/marketing.md", "sh"))):
        if program == "horoball":
            horoball(*(word for word in words if word != "--validate-only"))
    plain, translated, experiment = json.loads(horoball("campaign", "list", "--json"))["campaigns"]
    assert plain["creative"]["link"] == "https://example.com/cup"
    assert translated["creative"]["translations"][0]["title"] == "Un café gratis"
    assert experiment["experiment"]["holdout_percent"] == 30


def test_the_example_files_are_read_as_the_reference_says(tmp_path):
    def saved(text):
        path = tmp_path / "example"
        path.write_text(text, "utf-8")
        return path

    taxonomy, attributes, sales = blocks("reference/files.md", "csv")
    assert list(read_taxonomy(saved(taxonomy)).taxonomy.sensitive) == [False, False, True]
    assert [attribute.sensitive for attribute in read_attributes(saved(attributes))] == [False, True]
    assert list(read_till(saved(sales)).purchases.amounts_minor) == [350]
    [audience] = read_audiences(saved(*blocks("reference/match.md", "json")))
    assert audience.none_of == ("Decaf",)


def test_the_simulators_example_has_the_least_budget(world):
    [campaign] = map(json.loads, blocks("guides/simulating.md", "json"))
    assert campaign["budget_minor"] >= campaign["price_minor"] * least_budget_acceptances(world.coordinator)


def test_the_protocols_app_json_loads_with_the_default_policy(tmp_path):
    [example] = blocks("protocol/data.md", "json")
    (tmp_path / "app.json").write_text(example)
    assert AppConfig.load(tmp_path / "app.json").policy == Policy()
