import csv
import hashlib
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from horoball.clock import SystemClock
from horoball.errors import HoroballError
from horoball_cli.audience_options import AudienceOptions
from horoball_cli.main import app
from tests.pictures import cup


def campaign(world, *arguments):
    result = CliRunner().invoke(
        app, ["campaign", *map(str, arguments), "-d", str(world.deployment.folder)], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.output


def create(world, title, *more):
    options = "--sponsor", "Roastery", "--price", 10, "--budget", 5_000, "--any", "Coffee", "--json"
    return json.loads(campaign(world, "create", "--title", title, *options, *more))["campaign"]


def test_every_slip_is_told_at_once(world):
    slips = "--link", "https://https://example,com", "--start", "2001-01-01", "--price", 40, "--budget", 1
    with pytest.raises(HoroballError) as caught:
        campaign(world, "create", "--sponsor", "Roastery", "--title", "A", "--end", "2002-01-01", *slips)
    said = {violation.field: str(violation) for violation in caught.value.violations}
    assert said.keys() == {"creative.link", "start_time", "end_time", "budget_minor"}
    assert said["budget_minor"].startswith("--budget must be")


def test_a_saved_audience_is_changed_and_renamed(world):
    def audience(*arguments):
        command = ["audience", *arguments, "-d", str(world.deployment.folder)]
        return CliRunner().invoke(app, command, catch_exceptions=False).output

    audience("save", "Hot", "--any", "Coffee")
    assert re.search(r"Saved Leaves: .*Tea", audience("update", "Hot", "--rename", "Leaves", "--any", "Tea"))
    assert "Hot" not in audience("list")


def test_a_campaign_is_managed_from_the_command_line(world):
    name = create(world, "[bold]Free[/bold] cup")["name"]
    assert (
        json.loads(campaign(world, "update", name.split("/")[1], "--budget", 9_000, "--json"))["budget_minor"]
        == 9_000
    )
    for command, state in (("pause", "paused"), ("resume", "active"), ("end", "ended")):
        assert state in campaign(world, command, name)
    assert "[bold]Free[/bold] cup" in campaign(world, "list")
    assert "Budget: €90.00." in campaign(world, "list")
    assert "No results have been released yet" in campaign(world, "results", name)


def test_an_audience_changes_only_until_phones_may_hold_the_campaign(world, refused):
    later = create(world, "Later", "--start", datetime.now(UTC).date() + timedelta(days=9))["name"]
    running = create(world, "Now")["name"]
    world.settle()
    changed = json.loads(campaign(world, "update", later, "--any", "Tea", "--json"))
    assert changed["audience"]["all_of"] == [{"any_of": ["Food > Tea"]}]
    with refused("AUDIENCE_FIXED"):
        campaign(world, "update", running, "--any", "Tea")


def test_a_list_of_several_pages_is_printed_as_one_response(world, monkeypatch):
    names = [create(world, title)["name"] for title in "ABC"]
    monkeypatch.setattr("horoball.limits.MAX_PAGE_SIZE", 2)
    listed = json.loads(campaign(world, "list", "--json"))
    assert sorted(found["name"] for found in listed["campaigns"]) == sorted(names)
    assert listed["next_page_token"] == ""


def test_an_active_campaign_that_has_not_started_reads_as_scheduled(world):
    start = datetime.now(UTC).date() + timedelta(days=3)
    offer = "--sponsor", "Roastery", "--title", "Later", "--price", 10, "--budget", 5_000
    assert re.search(r"State +scheduled", campaign(world, "create", *offer, "--start", start))


def test_results_export_as_csv_in_which_a_formula_stays_text(world, tmp_path):
    name = create(world, "=1+1")["name"]
    phones = [world.phone(), world.phone()]
    round_ = world.open_results()
    for phone in phones:
        phone.sync()
    world.finish(round_)
    assert "too few to tell" in campaign(world, "results", name, "--csv", tmp_path / "results.csv")
    with (tmp_path / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["title"] for row in rows} == {"'=1+1"}
    assert [row["period"] for row in rows] == ["period 1"] * 6 + ["total"] * 6
    assert all(float(row["low"]) <= float(row["estimate"]) <= float(row["high"]) for row in rows)


def test_conditions_on_purchases_and_starts_make_one_audience_that_is_read_back(world):
    options = "--bought", "Tea | Bread|within_days=30|spend_minor=2000", "--not-bought", "Jazz|within_days=7"
    created = create(world, "Come back", *options, "--win-back", "Coffee", "--cross-sell", "Tea", "Chess")
    audience = created["audience"]
    assert [wanted["within_days"] for wanted in audience["bought"]] == [30, 180, 90]
    assert [wanted["within_days"] for wanted in audience["not_bought"]] == [7, 60, 90]
    assert (len(audience["bought"][0]["any_of"]), audience["bought"][0]["spend_minor"]) == (2, 2_000)
    assert "for a total of at least €20.00 in the last 30 days" in campaign(world, "list")


@pytest.mark.parametrize(
    "condition",
    [
        "Tea",
        "within_days=9",
        "Tea|within_days=9|time=3",
        "Tea|within_days=-1",
        "Tea|within_days=1|within_days=2",
    ],
)
def test_a_condition_that_cannot_be_read_whole_is_refused(condition, refused):
    with refused("BAD_OPTION"):
        AudienceOptions(bought=[condition]).read()


@pytest.mark.slow
def test_a_picture_and_a_translation_go_from_the_command_line_through_review_to_a_phone(
    world, tmp_path, refused
):
    (tmp_path / "cup.jpg").write_bytes(cup())
    picture = "--picture", tmp_path / "cup.jpg", "--alt-text", "A red cup"
    words = "--language", "en", "--translation", "language=es|title=Una taza|alt_text=Taza roja"
    created = create(world, "A cup", *picture, *words)
    digest = created["creative"]["picture"]
    assert re.search(r"Title in es +Una taza", campaign(world, "get", created["name"]))
    campaign(world, "picture", digest, tmp_path / "own.webp")
    review = [
        "review",
        "picture",
        digest,
        str(tmp_path / "reviewed.webp"),
        "-d",
        str(world.deployment.folder),
    ]
    CliRunner().invoke(app, review, catch_exceptions=False)

    (tmp_path / "app.json").write_text(world.app.to_json())
    world.phone("Espresso", name="profile", clock=SystemClock()).sync()

    def phone(*arguments):
        environment = {"HOROBALL_PHONE": str(tmp_path), "LANGUAGE": "ca:es"}
        return (
            CliRunner()
            .invoke(app, ["phone", *map(str, arguments)], env=environment, catch_exceptions=False)
            .output
        )

    assert "[Picture: Taza roja]" in phone("offers")
    phone("picture", created["name"].split("/")[1], tmp_path / "shown.webp")
    files = [(tmp_path / f"{name}.webp").read_bytes() for name in ("own", "reviewed", "shown")]
    assert [hashlib.sha256(content).hexdigest() for content in files] == [digest] * 3

    nothing = "--picture", "", "--alt-text", "", "--translation", ""
    bare = json.loads(campaign(world, "update", created["name"], *nothing, "--json"))["creative"]
    assert (bare["picture"], bare["translations"]) == ("", [])
    goal = "--goal-event", "visit"
    variants = create(world, "A cup", *goal, "--variant", f"picture={tmp_path}/cup.jpg|alt_text=A cup")[
        "experiment"
    ]
    assert [variant["creative"]["picture"] for variant in variants["variants"]] == ["", digest]
    with refused("BAD_OPTION"):
        create(world, "A cup", *picture, *words, *goal, "--variant", "title=Two cups")
