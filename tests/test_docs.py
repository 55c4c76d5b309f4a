"""The examples in the docs run, and their links lead somewhere."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from horoball.app_config import AppConfig
from horoball.private_sum.policy import Policy
from horoball_simulator.conformance.plan import Plan
from horoball_simulator.conformance.script import script

ROOT = Path(__file__).parents[1]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_app_guides_examples_show_an_offer(world, monkeypatch, capsys):
    monkeypatch.chdir(world.folder)
    world.launch(start_time={"seconds": int(world.clock.now()) - 60})
    Path("join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    for example in examples("sdk.md"):
        exec(example, {})
    assert capsys.readouterr().out == "Roastery Free cup ('You like Coffee.',)\n['A free cup']\n"


def test_the_marketers_example_launches_a_campaign(world, monkeypatch, capsys):
    monkeypatch.chdir(world.deployment.folder)
    [example] = examples("marketing.md")
    exec(example, {})
    assert capsys.readouterr().out == "Counts will be within 109 people. Releases so far: 0\n"


@pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


PROTOCOL = ROOT / "docs/protocol"


def headings(page):
    return re.findall(r"(?m)^#+ (.*)", page.read_text())


@pytest.mark.parametrize("page", sorted(PROTOCOL.glob("*.md")), ids=lambda page: page.name)
def test_the_protocols_links_lead_to_headings(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)\)", page.read_text()):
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
