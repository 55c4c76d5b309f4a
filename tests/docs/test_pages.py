"""What the manual names exists, and what it states is so."""

import re

import pytest
import typer

from horoball_cli.main import app
from horoball_server.coordinator.rules import bills
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.workflows.campaigns import least_budget_acceptances
from horoball_simulator.conformance.plan import Plan
from horoball_simulator.conformance.script import script
from tests.docs.pages import DOCS, PAGES, ROOT, headings

PROTOCOL = DOCS / "protocol"
WRITTEN = [page for page in PAGES if page.parent.name != "generated"]
MANUAL = [page for page in WRITTEN if page.name != "CHANGELOG.md"]


def named(page):
    return str(page.relative_to(ROOT))


def anchors(page):
    """Return the anchors of a page's headings, as GitHub makes them. A repeated one is numbered."""
    plain = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings(page)]
    return {*plain, *(f"{anchor}-{plain[:place].count(anchor)}" for place, anchor in enumerate(plain))}


@pytest.mark.parametrize("page", WRITTEN, ids=named)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_pages_and_tests_that_are_named_by_path_exist():
    sources = [path for path in ROOT.glob("[!.]*/horoball*/**/*.py") if "node_modules" not in path.parts]
    in_source = re.findall(r"docs/[\w/-]+\.md", "".join(path.read_text() for path in sources))
    in_manual = re.findall(r"`((?:tests|benchmarks)/[\w/.]+)`", "".join(page.read_text() for page in MANUAL))
    assert in_source
    assert in_manual
    assert [path for path in in_source + in_manual if not (ROOT / path).exists()] == []


@pytest.mark.slow
def test_every_command_and_option_exists():
    text = "\n".join(page.read_text() for page in MANUAL).replace("\\\n", "")
    lines = re.findall(r"(?m)(?:^ *|`|bin/)horoball ([^`#\n]+)", text)
    assert len(lines) > 60
    for line in lines:
        words = line.split()
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known, line


def test_the_runbook_has_every_alert():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text())
    assert set(re.findall(r"`(Horoball\w+)`", (DOCS / "guides/runbook.md").read_text())) == set(alerts)


def test_the_rules_for_campaigns_state_the_default_terms(world):
    marketer = Marketer("acme")
    stated = [
        f"must pay for {least_budget_acceptances(world.coordinator)} acceptances",
        f"over {bills.clear_deviations(1):.1f} standard deviations",
        f"at most a {bills.FALSE_BILL_RATE:.0%} chance",
        f"The limit is {marketer.most_carried_minor:,} minor units",
        f"or {marketer.ranking_price_limit_minor:,} minor units by default",
    ]
    page = " ".join((DOCS / "reference/campaigns.md").read_text().split())
    assert [words for words in stated if words not in page] == []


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
