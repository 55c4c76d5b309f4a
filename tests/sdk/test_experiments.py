"""Arms, entry, purchases, and what a phone sends of them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from horoball.offers.experiment import OWNER_RESERVE, draw_arm
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.outcomes import GOALS_COST, KEPT_FROM_EXPERIMENTS, PERSON_COSTS, WIDTH, outcome_costs
from horoball.v1.catalog_pb2 import Catalog
from horoball.wire.catalog import encode_catalog
from horoball_sdk import Purpose
from horoball_sdk.offers import _draw
from horoball_sdk.testing import Audience, Goal
from tests.harness import COFFEE, sign_up
from tests.sdk.sync.test_results import abandon, charged

FOOD = Goal("purchase", ("Food",), revenue_cap_minor=1_000)
VISIT = Goal("visit", event="visit")
ONLY_ENTERED = [1, 0, 0, 0, 0, 0, 0]


@pytest.fixture
def in_arm(monkeypatch):
    return lambda arm: monkeypatch.setattr("horoball_sdk.offers.draw_arm", lambda *given: arm)


def launch(fake, phone, count=1):
    """List experiments of as many sponsors, which rank in the order of their ids."""
    for number in range(count):
        terms = {"sponsor": f"Sponsor {number}", "price_minor": 90 - number}
        fake.add_experiment(["First", "Second"], COFFEE, FOOD, VISIT, holdout_percent=20, **terms)
    phone.sync()


def report(fake, phone):
    """Join a new round. Return what it sent for each arm of the experiments, one after another, that is not zeros."""
    terms = fake.open_results()
    assert phone.sync().reported[-1] == "results"
    rows = list(fake.vectors.values())[-1][4 * len(fake.listings) : -1].reshape(-1, WIDTH)[:, :7] / terms.unit
    rows /= np.sqrt(outcome_costs(fake.listings[0].experiment))[:7].clip(min=1e-9)
    fake.clock.advance(days=0.2)
    return {arm: row.round(1).tolist() for arm, row in enumerate(rows) if row.any()}


def test_arms_follow_their_shares_whatever_the_pacing_and_the_other_campaigns():
    secrets = [number.to_bytes(16) for number in range(12_000)]
    chosen = [secret for secret in secrets if _draw(secret, 1) < 0.5 and draw_arm(secret, 2, [50, 50]) == 0]
    for some in secrets, chosen:
        shares = np.bincount([draw_arm(secret, 1, [10, 60, 30]) for secret in some]) / len(some)
        assert shares == pytest.approx([0.1, 0.6, 0.3], abs=0.025)
    assert {draw_arm(secret, 1, [0, 99, 1]) for secret in secrets} == {1, 2}


def test_a_phone_keeps_its_arm_and_sees_only_that_creative(fake, phone, in_arm):
    launch(fake, phone)
    for arm in 2, 1, 0:
        in_arm(arm)
        assert [offer.title for offer in phone.offers()] == ["Second"]
    phone.accept(phone.offers()[0])
    assert [offer.title for offer in phone.shown_offers()] == ["Second"]


@pytest.mark.parametrize("arm", [0, 1])
def test_every_arm_enters_when_the_offer_would_be_returned_and_the_holdout_yields_its_place(
    fake, phone, in_arm, arm
):
    in_arm(arm)
    fake.add_campaign("Ranks first", COFFEE, price_minor=500)
    launch(fake, phone)
    fake.add_campaign("Ranks last", Audience(all_of=(("Coffee",), ("Food",))))
    phone.sync()
    assert (len(phone.offers(1)), phone.shown_offers(), phone.experiments()) == (1, [], [])
    assert [offer.title for offer in phone.offers(2)] == ["Ranks first", "First" if arm else "Ranks last"]
    assert [entry.arm for entry in phone.experiments()] == [arm]


def test_an_outcome_is_sent_whole_and_once_and_holds_only_its_window(fake, phone, in_arm, monkeypatch):
    in_arm(1)
    launch(fake, phone)
    phone.record_purchase("Tea", amount_minor=900, id="before")
    fake.clock.advance(seconds=1)
    phone.accept(phone.offers()[0])
    stated = [("Tea", 250, "a"), ("Tea", 250, "a"), ("Espresso", 500, "b"), ("Jazz", 900, "c")]
    recorded = [
        phone.record_purchase(category, amount_minor=amount, id=id_) for category, amount, id_ in stated
    ]
    assert (recorded, report(fake, phone)) == ([True, False, True, True], {})
    fake.clock.advance(days=7)
    phone.record_event("visit")
    assert report(fake, phone) == {1: [1, 1, 1, 1, 0.5, 0, 0]}
    lost = fake.rounds[-1]
    assert report(fake, phone) == {}
    abandon(fake, monkeypatch, lost)
    assert [report(fake, phone) for _ in range(2)] == [{1: [1, 1, 1, 1, 0.5, 0, 0]}, {}]


def test_a_holdouts_revenue_is_capped_and_counts_after_the_catalog_has_dropped_the_campaign(
    fake, phone, in_arm
):
    in_arm(0)
    launch(fake, phone)
    assert phone.offers() == []
    listings = fake.listings
    fake.listings = []
    phone.sync()
    phone.record_purchase("Bread", amount_minor=10**9, id="a")
    phone.record_event("visit")
    fake.clock.advance(days=7)
    fake.listings = listings
    assert report(fake, phone) == {0: [1, 0, 0, 1, 1, 1, 0]}


def test_nothing_sensitive_is_counted_whatever_the_coordinator_lists(fake, phone, in_arm):
    in_arm(1)
    launch(fake, phone)
    [honest] = fake.listings
    sensitive = Goal("a", ("Health > Diabetes",)), Goal("b", ("Diabetes",)), Goal("c", event="insulin_refill")
    for number, goal in enumerate(sensitive, 2):
        fake.listings.append(
            replace(honest, campaign_id=number, experiment=replace(honest.experiment, goals=(goal,)))
        )
    phone.sync()
    assert [offer.id for offer in phone.offers()] == [1]
    phone.record_purchase("Tea", "Diabetes", amount_minor=700, id="mixed")
    fake.clock.advance(days=7)
    assert report(fake, phone) == {1: ONLY_ENTERED}


def test_a_phone_that_spends_all_it_can_on_offers_still_sends_every_outcome_that_it_entered_for(
    fake, phone, in_arm
):
    in_arm(1)
    launch(fake, phone, 4)
    for number in range(40):
        fake.add_campaign(f"Offer {number}", COFFEE)
    phone.sync()
    with phone.batch():
        for offer in phone.offers(50):
            phone.accept(offer)
    assert [report(fake, phone) for _ in range(25)] == [{}] * 25
    phone.record_purchase("Tea", amount_minor=1_000, id="a")
    phone.record_event("visit")
    fake.clock.advance(days=7)
    # It had room for two reserves when it entered. The other two experiments are shown, and count it in no arm.
    assert report(fake, phone) == {1: [1, 1, 1, 1, 1, 1, 0], 4: [1, 1, 1, 1, 1, 1, 0]}
    assert 0.99 < charged(phone) / fake.config.policy.budget(BudgetShare.RESULTS) <= 1


@pytest.mark.parametrize("before_entry", [True, False])
def test_an_outcome_needs_consent_to_measurement_throughout(fake, phone, before_entry):
    launch(fake, phone)
    if before_entry:
        phone.withdraw(Purpose.MEASUREMENT)
    phone.offers()
    if not before_entry:
        phone.withdraw(Purpose.MEASUREMENT)
    phone.consent(Purpose.MEASUREMENT, notice_version="1")
    fake.clock.advance(days=7)
    assert (len(phone.experiments()), report(fake, phone)) == (1, {})


def test_free_experiments_cannot_pile_up_work_on_a_phone_and_their_entries_expire(fake, phone, monkeypatch):
    monkeypatch.setattr("horoball_sdk.testing.coordinator.reserve_for", lambda _: 0.0)
    launch(fake, phone, count=20)
    phone.offers(20)
    assert len(phone.experiments()) == 20
    fake.clock.advance(days=8)
    assert len(report(fake, phone)) == 8
    fake.clock.advance(days=900)
    phone.sync()
    assert not phone.experiments()


def counted(fake, phone):
    """Let the phone enter all that is listed, and return the ids of the experiments whose outcomes it will send."""
    phone.sync()
    phone.offers(50)
    with phone._store.reading():
        return sorted(entry.campaign_id for entry in phone._store.entries.pending(fake.clock.now()))


def dearest(fake, **terms):
    return fake.add_experiment(["Offer"], Audience(), FOOD, VISIT, holdout_percent=99, **terms)


def test_an_owners_part_leaves_room_for_the_dearest_experiment():
    assert sum(PERSON_COSTS) + GOALS_COST <= min(OWNER_RESERVE, 1 - KEPT_FROM_EXPERIMENTS - OWNER_RESERVE)


@pytest.mark.parametrize(("goals", "fitting"), [([VISIT], 4), ([FOOD], 1), ([FOOD, VISIT], 1)])
@pytest.mark.parametrize("under_many_names", [False, True])
def test_one_owner_cannot_take_the_room_for_experiments(fake, phone, goals, fitting, under_many_names):
    for number in range(9):
        names = {"sponsor": f"Brand {number}", "owner": 7} if under_many_names else {}
        fake.add_experiment(["Offer"], Audience(), *goals, holdout_percent=99, window_days=90, **names)
    assert len(counted(fake, phone)) == fitting
    assert dearest(fake, sponsor="Another") in counted(fake, phone)


def test_what_an_owner_has_spent_counts_against_it_for_a_period(fake, phone, in_arm):
    in_arm(0)
    first = dearest(fake)
    assert counted(fake, phone) == [first]
    phone.record_purchase("Tea", amount_minor=1_000, id="a")
    fake.clock.advance(days=7)
    assert report(fake, phone)
    dearest(fake)
    cheap = fake.add_experiment(["Offer"], Audience(), VISIT, holdout_percent=99)
    rival = dearest(fake, sponsor="Another")
    assert counted(fake, phone) == [cheap, rival]
    fake.clock.advance(days=91)
    assert dearest(fake) in counted(fake, phone)


def test_an_outcome_that_cost_little_leaves_its_owner_room_for_the_next(fake, phone):
    dearest(fake)
    counted(fake, phone)
    fake.clock.advance(days=7)
    assert report(fake, phone)
    assert [dearest(fake)] == counted(fake, phone)


def test_a_takedown_frees_what_was_set_aside(fake, phone):
    first = dearest(fake, sponsor="First")
    second = dearest(fake, sponsor="Second")
    assert counted(fake, phone) == [first, second]
    fake.take_down(first)
    third = dearest(fake, sponsor="Third")
    assert counted(fake, phone) == [second, third]


def test_an_older_receipt_does_not_end_a_newer_purchases_interest(fake, phone):
    phone.record_purchase("Tea", amount_minor=100, id="new")
    phone.record_purchase("Tea", amount_minor=100, id="old", at=fake.clock.now() - 399 * 86_400)
    assert "purchase" in [interest.source for interest in phone.interests()]


def test_a_purchase_is_an_interest_and_is_exported_until_it_expires(fake, phone):
    phone.record_purchase("Tea", amount_minor=250, id="receipt-1")
    assert ("Food > Tea", "purchase") in [(interest.path, interest.source) for interest in phone.interests()]
    [held] = json.loads(phone.export())["actions"]
    assert (held["id"], held["categories"], held["amount_minor"]) == ("receipt-1", ["Food > Tea"], 250)
    fake.clock.advance(days=400)
    phone.sync()
    assert (json.loads(phone.export())["actions"], len(phone.interests())) == ([], 1)


def test_purchases_need_consent_and_an_erasure_leaves_none(fake, tmp_path, refused):
    with fake.profile(path := tmp_path / "buyer.db") as profile:
        for record in (
            lambda: profile.record_event("visit"),
            lambda: profile.record_purchase("Tea", amount_minor=1, id="a"),
        ):
            with refused("NO_CONSENT"):
                record()
        fake.add_experiment(["Offer"], COFFEE, Goal("planted-goal", event="visit"), holdout_percent=50)
        sign_up(profile, fake.code(), "Espresso").sync()
        profile.offers()
        profile.record_purchase("Tea", amount_minor=1, id="planted-receipt")
        assert len(json.loads(profile.export())["experiments"]) == 1
        profile.erase()
        assert (b"planted" in path.read_bytes(), profile.experiments()) == (False, [])


@pytest.mark.parametrize(
    ("categories", "options", "reason"),
    [
        (["Tea"], {"amount_minor": -1}, "BAD_AMOUNT"),
        (["Tea"], {"amount_minor": 2.5}, "BAD_AMOUNT"),
        (["Tea"], {"id": ""}, "BAD_TEXT"),
        (["Tea"], {"at": 1e13}, "BAD_TIME"),
        (["Tea", 7], {}, "BAD_ARGUMENT"),
        ([], {}, "BAD_PURCHASE"),
    ],
)
def test_a_bad_purchase_is_refused_whole(phone, refused, categories, options, reason):
    with refused(reason):
        phone.record_purchase(*categories, **{"amount_minor": 1, "id": "a"} | options)
    assert (json.loads(phone.export())["actions"], len(phone.interests())) == ([], 1)


def test_a_phone_that_knows_no_arms_finds_no_experiment_in_the_catalog(fake, phone):
    launch(fake, phone)
    plain = fake.add_campaign("For all", COFFEE)
    assert [
        listing.campaign_id for listing in Catalog.FromString(encode_catalog(fake.listings)).listings
    ] == [plain]
