import json
from contextlib import nullcontext
from functools import partial
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from horoball_cli import connection
from horoball_cli.main import app
from horoball_marketer import MarketerClient
from horoball_server.coordinator.services import categories, match
from horoball_server.coordinator.workflows import folder
from horoball_simulator.populations.population import Population, Record, read_population, write_population
from horoball_wording.money import Currency
from tests import town


@pytest.fixture
def run(monkeypatch):
    """Run a command against Match's own calls, with no server between."""
    calls = (
        match.match,
        match.list_segments,
        categories.search_categories,
        categories.list_categories,
        categories.list_attributes,
    )

    def answer(call, request, timeout=None):
        return call(town.matcher(), request)

    rpcs = {call.__name__.title().replace("_", ""): partial(answer, call) for call in calls}
    channel = SimpleNamespace(unary_unary=lambda method, **_: rpcs.get(method.rpartition("/")[2]))
    monkeypatch.setattr(connection, "marketer", lambda *_: nullcontext(MarketerClient(channel)))
    monkeypatch.setattr(connection, "marketer_currency", lambda _: Currency("EUR"))
    monkeypatch.setattr(folder, "latest_knowledge", lambda _: town.trained())
    return lambda *words: CliRunner().invoke(app, list(map(str, words)))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = set()
        self.attributes = set()
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_options_and_a_csv_group_make_one_audience(run, tmp_path):
    (tmp_path / "group.csv").write_text("category_id\ntea\nasthma\nbeer\n")
    words = ["--any", "Jazz", "--any", "Opera", "--any-file", tmp_path / "group.csv", "--none", "Deli"]
    answer = json.loads(run("match", "-d", ".", *words, "--where", "age=old", "--json").stdout)
    assert answer["audience"] == {
        "all_of": [{"any_of": ["jazz", "opera"]}, {"any_of": ["tea", "beer"]}],
        "none_of": ["deli"],
        "attributes": {"age": {"any_of": ["old"]}},
        "bought": [],
        "not_bought": [],
    }
    assert [category["id"] for category in answer["dropped"]] == ["asthma"]
    assert 0 < answer["reach"]["low"] < answer["reach"]["estimate"] < answer["reach"]["high"]


def test_a_refused_audience_keeps_its_line_and_fails_the_command(run, tmp_path):
    lines = [json.dumps({"all_of": [{"any_of": [name]}]}) for name in ("tea", "nothing", "jazz")]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    result = run("match", "-d", ".", "--audiences", tmp_path / "a.jsonl", "--json")
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert ["reach" in answer for answer in answers] == [True, False, True]
    assert answers[1]["error"]["reason"] == "UNKNOWN_CATEGORY"
    assert result.exception.reason == "AUDIENCES_REFUSED"


@pytest.mark.parametrize(
    ("size", "phrase"), [(100, "Narrowed"), (1000, "Expanded"), (9000, "cannot be reached")]
)
def test_the_tables_say_what_a_size_did(run, size, phrase):
    assert phrase in run("match", "-d", ".", "--any", "opera", "--size", size).stdout


def test_names_stay_text_in_the_terminal_and_in_a_page_that_loads_nothing(run, tmp_path):
    result = run("match", "-d", ".", "--any", "hostile", "--html", tmp_path / "match.html")
    page = Page((tmp_path / "match.html").read_text())
    assert town.HOSTILE_NAME in result.stdout
    assert town.HOSTILE_NAME in page.text
    assert {"svg", "circle", "table"} <= page.tags
    assert not {"img", "script", "link"} & page.tags
    assert not {"src", "href", "onerror"} & page.attributes


def test_categories_and_segments_are_listed(run):
    assert "Deli > Soup" in run("categories", "-d", ".", "soup").stdout
    assert "young, old" in run("categories", "-d", ".").stdout
    assert run("segments", "-d", ".").stdout.count("Synthetic avatar") == len(town.matcher().segments)


def test_a_deployment_s_synthetic_people_are_written_as_a_population(run, tmp_path):
    run("synthesize", "-d", ".", "--out", tmp_path / "out", "--people", 50)
    written = read_population(tmp_path / "out")
    held = town.matcher().synthetic.people.first(50)
    assert [person.likes.tolist() for person in written.people] == [person.likes.tolist() for person in held]
    assert json.loads((tmp_path / "out/provenance.json").read_text())["differentially_private"]


def test_the_paper_s_gan_learns_a_panel_and_is_labelled_as_not_private(run, tmp_path):
    kinds = (("tea", "jazz", "opera", "asthma"), ("cycling", "running", "swimming"))
    records = tuple(Record(str(number), kinds[number % 2]) for number in range(200))
    write_population(Population(town.SCHEMA, records), tmp_path / "panel")
    result = run("synthesize", "--panel", tmp_path / "panel", "--out", tmp_path / "out", "--epochs", 150)
    made = read_population(tmp_path / "out").records
    # Independent columns would give one of the two kinds 3% of the time.
    assert np.mean([person.likes in (kinds[0][:3], kinds[1]) for person in made]) > 0.3
    assert not any("asthma" in person.likes for person in made)
    assert "NO PRIVACY GUARANTEE" in result.stdout
    assert not json.loads((tmp_path / "out/provenance.json").read_text())["differentially_private"]


@pytest.mark.parametrize(
    ("words", "reason"), [((), "BAD_OPTION"), (("-d", ".", "--people", 999_999), "TOO_MANY_PEOPLE")]
)
def test_a_refused_synthesis_writes_nothing(run, tmp_path, words, reason):
    assert run("synthesize", "--out", tmp_path / "out", *words).exception.reason == reason
    assert not list(tmp_path.iterdir())
