"""The examples in the docs run, and their links lead somewhere."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from horoball.app_config import AppConfig
from horoball.private_sum.policy import Policy
from horoball_cli.main import app
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.rules import bills
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.workflows.campaigns import least_budget_acceptances
from horoball_simulator.conformance.plan import Plan
from horoball_simulator.conformance.script import script
from tests.pictures import cup

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
MARKETING = (ROOT / "docs/guides/marketing.md").read_text()


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_app_guides_examples_show_an_offer(world, monkeypatch, capsys):
    monkeypatch.chdir(world.folder)
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    Path("join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    for example in examples("sdk.md"):
        exec(example, {})
    assert capsys.readouterr().out == "Roastery Free cup ('You like Coffee.',)\n['A free cup']\n"


def test_the_examples_of_the_marketers_client_run(make_world, monkeypatch, tmp_path, capsys):
    world = make_world(schema=schema_of(["GROCERY > COFFEE", "GROCERY > TEA"]), least_cohort=100)
    monkeypatch.chdir(tmp_path)
    Path("demo").symlink_to(world.deployment.folder)
    for example in (examples("marketing.md")[0], *examples("client.md")):
        exec(example, {})
    _, listed, *audiences, faults, refusal, summary = capsys.readouterr().out.splitlines()
    assert (listed, refusal, summary) == ("A free cup active None", "CAMPAIGN_CHANGED", "Too early to tell.")
    assert len(set(audiences)) == 5
    assert faults == "['budget_minor', 'creative.link', 'end_time']"


@pytest.mark.slow
def test_the_examples_with_a_picture_launch(world, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    Path("demo").symlink_to(world.deployment.folder)
    Path("cup.jpg").write_bytes(cup())
    [example] = examples("pictures.md")
    exec(example, {})
    assert capsys.readouterr().out == "active 800 420\n"
    [command] = re.findall(r"(?m)^horoball (.*)", (ROOT / "docs/pictures.md").read_text().replace("\\\n", ""))
    assert "Un café gratis" in CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).output


def test_the_marketers_example_with_stubs_launches_a_campaign(world, monkeypatch, capsys):
    monkeypatch.chdir(world.deployment.folder)
    [_, example] = examples("marketing.md")
    exec(example, {})
    assert capsys.readouterr().out == "Counts will be within 109 people. Releases so far: 0\n"


def test_the_marketers_commands_launch_under_the_default_settings(make_world):
    world = make_world(schema=schema_of(["GROCERY > COFFEE", "GROCERY > TEA"]), least_cohort=100)
    commands = re.findall(
        r"(?m)^horoball ((?:campaign create|audience save) .*)", MARKETING.replace("\\\n", "")
    )
    for command in commands:
        # A size needs a trained model, which this world lacks.
        words = shlex.split(re.sub(r"--size \d+|--validate-only", "", command))
        result = CliRunner().invoke(app, [*words, "-d", str(world.deployment.folder)])
        assert result.exit_code == 0, result.output
    listed = CliRunner().invoke(app, ["campaign", "list", "--json", "-d", str(world.deployment.folder)])
    assert len(json.loads(listed.output)["campaigns"]) == 3


def test_the_simulators_example_has_the_least_budget(world):
    [line] = re.findall(r'{"title".*"budget_minor".*', (ROOT / "docs/guides/simulating.md").read_text())
    campaign = json.loads(line)
    assert campaign["budget_minor"] >= campaign["price_minor"] * least_budget_acceptances(world.coordinator)


def test_the_marketers_guide_states_the_default_terms(world):
    marketer = Marketer("acme")
    stated = [
        f"must pay for {least_budget_acceptances(world.coordinator)} acceptances",
        f"over {bills.clear_deviations(1):.1f} standard deviations",
        f"at most a {bills.FALSE_BILL_RATE:.0%} chance",
        f"The limit is {marketer.most_carried_minor:,} minor units",
        f"or {marketer.ranking_price_limit_minor:,} minor units by default",
    ]
    assert [words for words in stated if words not in " ".join(MARKETING.split())] == []


def test_the_marketers_guide_names_real_reasons():
    source = "".join(path.read_text() for path in ROOT.glob("server/**/*.py"))
    reasons = re.findall(r"`([A-Z_]+)`", MARKETING.split("### Refusals")[1].split("\n## ")[0])
    assert len(reasons) > 10
    assert [reason for reason in reasons if f'"{reason}"' not in source] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


PROTOCOL = ROOT / "docs/protocol"


def headings(page):
    return re.findall(r"(?m)^#+ (.*)", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text()):
        found = headings(page.parent / target if target else page)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in found]


def test_the_protocols_app_json_loads_with_the_default_policy(tmp_path):
    [example] = re.findall(r"```json\n(.*?)```", (PROTOCOL / "data.md").read_text(), re.DOTALL)
    (tmp_path / "app.json").write_text(example)
    assert AppConfig.load(tmp_path / "app.json").policy == Policy()


def test_every_step_of_the_check_is_documented_with_its_fields():
    rows = [line.split("|")[1:3] for line in (PROTOCOL / "check.md").read_text().splitlines() if "|" in line]
    for step in script(Plan(now=0).cases):
        [fields] = [fields for names, fields in rows if f"`{step['do']}`" in names]
        assert set(re.findall(r"`(\w+)`", fields)) == step.keys() - {"do"}


def test_the_checks_messages_name_real_sections():
    source = "".join(path.read_text() for path in ROOT.glob("simulator/*/conformance/*.py"))
    cited = set(re.findall(r"(\w+\.md), (\w[\w ]*)", source))
    assert len(cited) > 15
    for page, section in cited:
        assert any(heading.startswith(section) for heading in headings(PROTOCOL / page)), (page, section)
