"""Experiments through both real servers."""

import csv
import json
from contextlib import closing
from dataclasses import replace

import pytest

from horoball.offers.goals import is_sensitive_event
from horoball.v1 import device_pb2, marketer_pb2
from horoball.v1.campaign_pb2 import Campaign, ExperimentResults
from horoball.wire.catalog import timestamp
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_server.figures import Figure
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher
from tests import town
from tests.harness import DAY
from tests.operations.life.days import Days
from tests.operations.test_promises import Tapped

TEA = {"categories": ["Tea"], "revenue_cap_minor": 1_000}
HELD_OUT = {"holdout_percent": 50, "goals": [TEA]}


def variants(*percents):
    return [{"creative": {"title": f"Offer {n}"}, "percent": percent} for n, percent in enumerate(percents)]


def force_arms(monkeypatch, arms):
    drawn = iter(arms)
    monkeypatch.setattr("horoball_sdk.offers.draw_arm", lambda *given: next(drawn))


def update(world, name, **fields):
    request = marketer_pb2.UpdateCampaignRequest(
        campaign={"name": name, **fields}, update_mask={"paths": list(fields)}
    )
    return world.marketer.UpdateCampaign(request).campaign


def test_a_bad_design_is_refused_with_its_field(world, refused):
    for changes, reason, field in (
        ({"holdout_percent": 0}, "BAD_EXPERIMENT", "variants"),
        ({"holdout_percent": 100}, "BAD_EXPERIMENT", "holdout_percent"),
        ({"variants": variants(30, 30)}, "BAD_EXPERIMENT", "variants"),
        ({"variants": variants(60, -10)}, "BAD_EXPERIMENT", "variants"),
        ({"variants": variants(10, 10, 10, 10, 10)}, "BAD_EXPERIMENT", "variants"),
        ({"variants": [*variants(0), {}]}, "BAD_TEXT", "variants[1].creative.title"),
        ({"window": {"seconds": 91 * DAY}}, "BAD_EXPERIMENT", "window"),
        ({"goals": []}, "BAD_EXPERIMENT", "goals"),
        ({"goals": [TEA, TEA]}, "BAD_EXPERIMENT", "goals[1].name"),
        ({"goals": [TEA | {"revenue_cap_minor": -1}]}, "BAD_GOAL", "goals[0]"),
        ({"goals": [TEA | {"event": "visit"}]}, "BAD_GOAL", "goals[0]"),
        ({"goals": [{"event": "Store visit"}]}, "BAD_EVENT", "goals[0].event"),
        ({"goals": [{"categories": ["Tea", "Teak"]}]}, "UNKNOWN_CATEGORY", "goals[0].categories[1]"),
        ({"goals": [{"categories": ["Tea", "Diabetes"]}]}, "SENSITIVE_GOAL", "goals[0].categories[1]"),
        ({"goals": [{"event": "pharmacy_visit"}]}, "SENSITIVE_GOAL", "goals[0].event"),
    ):
        with refused(reason, field=f"experiment.{field}"):
            world.launch(experiment=HELD_OUT | changes)
    with refused("BAD_EXPERIMENT", field="creative"):
        world.launch(experiment=HELD_OUT | {"variants": variants(25, 25)})
    for rates in [0.1, 0.1], [float("nan")]:
        request = marketer_pb2.CreateCampaignRequest(
            campaign=world.draft(experiment=HELD_OUT), base_rates=rates
        )
        with refused("BAD_BASE_RATE"):
            world.marketer.CreateCampaign(request)


def test_an_event_cannot_be_named_after_what_only_this_schema_flags():
    names = "sugar_free_order", "insulin", "bought_sugar", "soup_order"
    assert [is_sensitive_event(name, town.SCHEMA) for name in names] == [True, True, False, False]


def test_a_design_can_change_only_while_no_phone_could_enter_it(world, refused):
    name = world.launch(experiment=HELD_OUT, start_time=timestamp(world.clock.now() + 2 * DAY))
    changed = update(
        world, name, experiment={"holdout_percent": 9, "variants": variants(0, 0), "goals": [TEA]}
    )
    assert [(variant.name, variant.percent) for variant in changed.experiment.variants] == [
        ("A", 46),
        ("B", 45),
    ]
    assert (changed.creative.title, changed.experiment.goals[0].categories) == ("Offer 0", ["Food > Tea"])
    world.clock.advance(days=1.5)
    world.settle()
    for fields in {"experiment": HELD_OUT}, {"experiment": None}, {"creative": {"title": "Another"}}:
        with refused("EXPERIMENT_STARTED"):
            update(world, name, **fields)
    assert update(world, name, budget_minor=2_000_000).experiment == changed.experiment


def test_results_go_on_until_the_last_window_closes_and_count_each_person_once(exact_world, monkeypatch):
    force_arms(monkeypatch, [0, 0, 1, 1, 1, 1])
    world = exact_world()
    days = Days(world)
    name = world.launch(
        experiment=HELD_OUT | {"window": {"seconds": 4 * DAY}},
        end_time=timestamp(world.clock.now() + 3 * DAY),
    )
    held_out, _, buyer, away, gone = days.enrol(5, "Espresso")
    days.phones = days.phones[:3]
    for phone in held_out, buyer, away, gone:
        phone.record_purchase("Tea", amount_minor=300, id="a")
    days.live(2)
    [late] = days.enrol(1, "Espresso")
    days.live(3)
    waiting = days.results(name)
    assert (waiting.campaign.state, list(waiting.experiment.arms)) == (Campaign.STATE_ENDED, [])
    assert waiting.experiment.summary == "Too early to tell."
    late.record_purchase("Tea", amount_minor=5_000, id="after the end")
    days.live(4)
    days.phones.append(away)
    final = days.settled(name).experiment
    found = [
        (arm.name, arm.entered.estimate, arm.reached.estimate, arm.goals[0].converted.estimate)
        for arm in final.arms
    ]
    assert found == [("holdout", 2, 0, 1), ("A", 3, 3, 3)]
    assert final.arms[1].goals[0].revenue_minor.estimate == pytest.approx(1_600, abs=150)
    assert final.comparisons[0].verdict == ExperimentResults.VERDICT_NO_CLEAR_DIFFERENCE


def test_the_holdout_a_buyer_and_an_outsider_make_the_same_calls_and_earn_the_same(world, monkeypatch):
    force_arms(monkeypatch, [0, 1])
    taps = [world.enter_context(closing(Tapped(world.app.coordinator))) for _ in range(3)]
    phones = [
        world.phone(like, transport=tap)
        for like, tap in zip(["Espresso", "Espresso", "Jazz"], taps, strict=True)
    ]
    world.launch(experiment=HELD_OUT)
    for phone in phones:
        phone.sync()
    assert [len([phone.accept(offer) for offer in phone.offers()]) for phone in phones] == [0, 1, 0]
    phones[1].record_purchase("Tea", amount_minor=300, id="a")
    world.clock.advance(days=7)
    world.settle()
    assert [phone.sync().reported for phone in phones] == [["results"]] * 3
    assert taps[0].calls == taps[1].calls == taps[2].calls
    spent = [phone.privacy().epsilon_spent for phone in phones]
    assert spent[1] > spent[0] > spent[2] == 0
    assert len({phone.statement() for phone in phones}) == 1


class FirstVersion(GrpcTransport):
    def invoke(self, rpc, request, call):
        return super().invoke(rpc, device_pb2.CheckInRequest() if rpc == "CheckIn" else request, call)


def test_phones_of_the_first_version_are_not_projected_into_an_experiments_totals(exact_world, monkeypatch):
    force_arms(monkeypatch, [1, 1])
    world = exact_world()
    days = Days(world)
    names = [world.launch(experiment=HELD_OUT), world.launch()]
    old = world.enter_context(closing(FirstVersion(world.app.coordinator)))
    days.phones += [world.phone(transport=old) for _ in range(2)]
    days.enrol(2, "Espresso")
    days.live(3)
    assert [days.results(name).share_heard for name in names] == [1, 0.5]
    assert days.results(names[0]).total.reached.estimate == 2


def test_an_experiment_is_run_from_the_command_line(exact_world, monkeypatch, horoball, tmp_path):
    force_arms(monkeypatch, [0, 1, 2] * 2)
    monkeypatch.setattr("horoball_server.coordinator.rules.experiments.LEAST_PEOPLE", 1)
    world = exact_world()
    where = "-d", world.deployment.folder
    offer = (
        "--sponsor",
        "Roastery",
        "--title",
        "Free cup",
        "--coupon-code",
        "CUP",
        "--price",
        10,
        "--budget",
        5_000,
    )
    arms = "--holdout", 20, "--variant", "name==B|title=Tea | Cake|percent=30", "--window", 1
    goals = "--goal-purchase", "Tea", "--revenue-cap", 900, "--goal-event", "visit"
    printed = horoball("campaign", "create", *offer, *arms, *goals, *where)
    assert all(words in printed for words in ("50%: Free cup", "30%: Tea | Cake", "size is not known"))
    [campaign] = world.marketer.ListCampaigns(marketer_pb2.ListCampaignsRequest()).campaigns
    assert campaign.experiment.variants[1].creative.coupon_code == "CUP"
    phones = Days(world).enrol(6, "Espresso")
    phones[1].record_purchase("Tea", amount_minor=300, id="a")
    world.clock.advance(days=1.5)
    round_ = world.open_results()
    for phone in phones:
        phone.sync()
    world.finish(round_)
    printed = horoball("campaign", "results", campaign.name, "--csv", tmp_path / "out.csv", *where)
    assert "=B against A, on visit: too early to tell" in printed
    with (tmp_path / "out.csv").open() as file:
        gains = [
            row for row in csv.DictReader(file) if (row["figure"], row["goal"]) == ("rate_gain", "purchase")
        ]
    assert [(row["arm"], row["baseline"], round(float(row["estimate"]) * 2)) for row in gains] == [
        ("A", "holdout", 1),
        ("'=B", "holdout", 0),
        ("'=B", "A", -1),
    ]


def test_the_forecast_gives_the_smallest_gain_and_leaves_the_holdout_out_of_delivery(world, monkeypatch):
    Days(world).enrol(2)
    world.clock.advance(days=1)
    world.settle()
    monkeypatch.setattr(
        Matcher, "target", lambda *given: Targeting(Figure(40_000, 39_000, 41_000), None, 41_000)
    )
    draft = world.draft(experiment=HELD_OUT, budget_minor=1_000)
    request = marketer_pb2.CreateCampaignRequest(campaign=draft, base_rates=[0.1], validate_only=True)
    forecast = world.marketer.CreateCampaign(request).forecast
    assert forecast.delivery.estimate == 20_000
    assert (
        0.011 < forecast.experiment.goals[0].smallest_gain < 0.016
    )  # Sampling alone, looked at once: 0.009.
    assert ["budget" in warning for warning in forecast.experiment.warnings] == [True]
    assert forecast.release_times[-2].seconds == draft.end_time.seconds + 8 * DAY


def test_a_purchase_in_the_terminal_is_safe_to_repeat(world, horoball, tmp_path):
    (tmp_path / "join.json").write_text(replace(world.app, enrolment_code=world.codes(1)[0]).to_json())
    home = "--home", tmp_path / "phone"
    horoball("phone", "join", tmp_path / "join.json", "--yes", *home)
    printed = [horoball("phone", "buy", "Tea", "--amount", 350, "--id", "a", *home) for _ in range(2)]
    assert printed == ["Recorded.\n", "That purchase was already recorded.\n"]
    horoball("phone", "event", "visit", *home)
    held = json.loads(horoball("phone", "export", *home))["actions"]
    assert [(action["event"], action["amount_minor"]) for action in held] == [("", 350), ("visit", 0)]
