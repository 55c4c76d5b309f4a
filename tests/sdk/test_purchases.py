import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest

from horoball import limits
from horoball.money import MoneyFormat
from horoball.offers.catalog import Listing
from horoball.v1.catalog_pb2 import Catalog
from horoball.wire.catalog import encode_catalog
from horoball_sdk import AppConfig, Line, Purchase, Purpose
from horoball_sdk.store.migrations import migrate
from horoball_sdk.sync import reporting
from horoball_sdk.testing import Audience, Bought, FakeClock, FakeCoordinator, Goal, schema_of
from tests.harness import COFFEE, DAY, SCHEMA, sign_up

WIN_BACK = Audience(bought=(Bought(("Coffee",), 365),), not_bought=(Bought(("Coffee",), 30),))
TEA_BUYERS = Audience(bought=(Bought(("Tea",), 30),))


@pytest.fixture
def fake():
    return FakeCoordinator(SCHEMA)


@pytest.fixture
def shopper(fake, tmp_path):
    with fake.profile(tmp_path / "shopper.db") as profile:
        sign_up(profile, fake.code()).sync()
        yield profile


def ago(fake, days):
    return fake.clock.now() - days * DAY


def titles(profile):
    return {offer.title for offer in profile.offers(100)}


def seen_by_tasks(profile):
    """Return the purchases that a task gets, each as a category's name, days ago and an amount."""
    with profile._store.transaction():
        bought = reporting.read_person(profile._phone).purchases
    names = [profile.schema().taxonomy.names[category] for category in bought.categories]
    return sorted(zip(names, bought.days_ago.tolist(), bought.amounts_minor.tolist(), strict=True))


def test_a_win_back_offer_stops_at_a_purchase_and_returns_after_its_refund(fake, shopper):
    fake.add_campaign("Come back", WIN_BACK)
    shopper.sync()
    assert titles(shopper) == set()
    shopper.record_purchase("Espresso", amount_minor=300, id="old", at=ago(fake, 200))
    [offer] = shopper.offers()
    assert offer.reasons == (
        "You bought Espresso in the last 365 days.",
        "You have not bought Coffee in the last 30 days.",
    )
    assert [topic.name for topic in offer.topics] == ["Coffee"]
    shopper.record_purchase("Filter", amount_minor=300, id="new")
    assert titles(shopper) == set()
    assert (shopper.remove_purchase("new"), shopper.remove_purchase("new")) == (True, False)
    assert titles(shopper) == {"Come back"}


def test_a_purchase_leaves_its_window_with_no_other_change(fake, shopper):
    fake.add_campaign("Today", Audience(bought=(Bought(("Tea",), 1),)))
    shopper.sync()
    shopper.record_purchase("Tea", amount_minor=1, id="a")
    assert titles(shopper) == {"Today"}
    fake.clock.advance(days=0.6)
    assert (titles(shopper), shopper.why_no_offers()) == (set(), None)


def test_days_follow_the_phones_own_calendar(tmp_path):
    evening = datetime(2030, 1, 1, 20, tzinfo=timezone(timedelta(hours=-8)))
    fake = FakeCoordinator(SCHEMA, clock=FakeClock(evening))
    with fake.profile(tmp_path / "west.db") as profile:
        sign_up(profile, fake.code()).sync()
        for hour in 19, 9, -1:
            profile.record_purchase(
                "Tea", amount_minor=1, id=str(hour), at=evening + timedelta(hours=hour - 20)
            )
        assert [days for _, days, _ in seen_by_tasks(profile)] == [0, 0, 1]


def test_the_reason_and_the_notice_say_what_was_bought(fake, tmp_path):
    fake.config = replace(fake.config, currency=MoneyFormat("EUR", 2))
    heavy = (Bought(("Tea", "Bread"), 90, times=2, spend_minor=2_000),)
    fake.add_campaign("Thanks", replace(COFFEE, bought=heavy, not_bought=(Bought(("Jazz",), 7),)))
    with fake.profile(tmp_path / "heavy.db") as profile:
        sign_up(profile, fake.code(), "Filter").sync()
        for days in 1, 2:
            profile.record_receipt([("Tea", 1_000), ("Espresso", 1)], id=str(days), at=ago(fake, days))
        [offer] = profile.offers()
        extent = "on 2 or more days for a total of at least 20.00 EUR in the last 90 days."
        assert offer.reasons[:2] == ("You bought Espresso, and you like Filter.", f"You bought Tea {extent}")
        assert profile.accept(offer).notice.endswith(
            f"You like Coffee. You bought Tea or Bread {extent} You have not bought Jazz in the last 7 days."
        )


def test_a_block_removes_offers_and_adds_none(fake, shopper):
    fake.add_campaign("Tea", TEA_BUYERS)
    fake.add_campaign("Food", Audience(bought=(Bought(("Food",), 30),)))
    fake.add_campaign("No tea", Audience(not_bought=TEA_BUYERS.bought))
    shopper.sync()
    shopper.record_purchase("Tea", amount_minor=1, id="a")
    assert titles(shopper) == {"Tea", "Food"}
    shopper.block_topic("Tea")
    assert titles(shopper) == set()


def test_a_likely_buyer_is_one_whose_chance_passes_the_threshold(fake, shopper):
    fake.add_campaign("Likely", Audience(likely_to_buy=("Tea",)), least_chance=0.6)
    shopper.sync()
    assert titles(shopper) == set()
    shopper.record_purchases(Purchase(str(days), [("Tea", 1)], ago(fake, days)) for days in range(0, 90, 2))
    [offer] = shopper.offers()
    assert offer.reasons == ("Your phone guesses that you may buy Tea in the next 28 days.",)
    assert shopper.accept(offer).notice.endswith("likeliest to buy Tea in the next 28 days.")


def test_a_receipt_is_one_call_and_its_id_cannot_be_used_for_other_content(fake, shopper, refused):
    at = ago(fake, 1)
    assert shopper.record_receipt([("Tea", 250), Line("Bread", 100)], id="a", at=at)
    assert not shopper.record_receipt([("Food > Bread", 100), ("tea", 250)], id="a")
    for again in (
        lambda: shopper.record_purchase("Tea", amount_minor=250, id="a"),
        lambda: shopper.record_receipt([("Tea", 100), ("Bread", 250)], id="a"),
        lambda: shopper.record_receipt([("Tea", 250), ("Bread", 100)], id="a", at=at - DAY),
        lambda: shopper.record_purchases([Purchase("b", [("Jazz", 1)]), Purchase("b", [("Opera", 1)])]),
    ):
        with refused("PURCHASE_ID_REUSED", field="id"):
            again()
    assert shopper.purchases() == [Purchase("a", (Line("Food > Tea", 250), Line("Food > Bread", 100)), at)]
    assert [action["amount_minor"] for action in json.loads(shopper.export())["actions"]] == [250, 100]


@pytest.mark.parametrize("amount", [np.int64(350), np.uint16(350), Decimal("350.00"), 350.0])
def test_a_whole_amount_of_any_type_is_taken(shopper, amount):
    shopper.record_purchase("Tea", amount_minor=amount, id="a")
    assert seen_by_tasks(shopper) == [("Tea", 0, 350)]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([("Tea", Decimal("3.5"))], "BAD_AMOUNT"),
        ([("Tea", Decimal("sNaN"))], "BAD_AMOUNT"),
        ([("Tea", True)], "BAD_AMOUNT"),
        ([("Tea", "350")], "BAD_AMOUNT"),
        ([("Tea", 1), ("Bread", -1)], "BAD_AMOUNT"),
        ([(["Tea"], 1)], "BAD_ARGUMENT"),
        (["Tea"], "BAD_PURCHASE"),
        (None, "BAD_PURCHASE"),
        ([], "BAD_PURCHASE"),
        ([("Tea", 1)] * 1_001, "BAD_PURCHASE"),
    ],
)
def test_one_bad_purchase_stores_none(shopper, refused, lines, reason):
    with refused(reason):
        shopper.record_purchases([Purchase("good", [("Tea", 1)]), Purchase("bad", lines)])
    assert (shopper.purchases(), shopper.interests()) == ([], [])


def test_a_refund_takes_back_only_its_own_likes_and_leaves_no_trace(fake, shopper, tmp_path):
    shopper.like("Bread")
    shopper.record_purchase("Tea", amount_minor=1, id="old", at=(old := ago(fake, 100)))
    shopper.record_receipt([("Tea", 1), ("Bread", 1), ("planted", 1)], id="new")
    shopper.remove_purchase("new")
    held = {(interest.path, interest.source, interest.expires_at) for interest in shopper.interests()}
    assert held == {("Food > Bread", "stated", None), ("Food > Tea", "purchase", old + 400 * DAY)}
    assert b"planted" not in (tmp_path / "shopper.db").read_bytes()


def test_a_goal_counts_a_receipts_own_lines_and_no_refund(fake, shopper):
    goal = Goal("food", ("Food",), revenue_cap_minor=1_000)
    fake.add_experiment(["Offer"], Audience(not_bought=TEA_BUYERS.bought), goal, holdout_percent=50)
    shopper.sync()
    shopper.offers()
    shopper.record_receipt([("Tea", 250), ("Jazz", 300), ("Diabetes", 400)], id="kept")
    shopper.record_receipt([("Bread", 500)], id="refunded")
    shopper.remove_purchase("refunded")
    fake.clock.advance(days=8)
    with shopper._store.reading():
        [outcome] = reporting.closed_outcomes(shopper._phone, shopper.experiments())
    assert list(outcome.values[3:5]) == [1, 2 * 250 / 1_000 - 1]


def test_tasks_get_nothing_sensitive_or_unknown_not_even_in_an_amount(shopper):
    shopper.record_receipt([("Tea", 1), ("Diabetes", 20), ("Kites", 300)], id="lines")
    shopper.record_purchase("Bread", "Diabetes", amount_minor=4_000, id="mixed")
    shopper.record_purchase("Jazz", "Opera", amount_minor=5, id="shared")
    assert seen_by_tasks(shopper) == [("Bread", 0, 0), ("Jazz", 0, 3), ("Opera", 0, 2), ("Tea", 0, 1)]


def test_flags_hold_for_purchases_whether_they_came_before_or_have_gone(fake, shopper):
    shopper.record_receipt([("Tea", 1), ("Diabetes", 1), ("Jazz", 1)], id="a")
    taxonomy = fake.schema.taxonomy
    names = tuple({"Diabetes": "Kites", "Health": "Toys"}.get(name, name) for name in taxonomy.names)
    flagged = np.array(taxonomy.names) == "Tea"
    fake.schema = replace(fake.schema, taxonomy=replace(taxonomy, names=names, flagged=flagged))
    shopper.sync()
    assert seen_by_tasks(shopper) == [("Jazz", 0, 1)]


def test_earlier_purchases_may_come_before_the_first_sync_and_keep_their_own_expiry(fake, tmp_path):
    earlier = [Purchase(str(days), [("tea", 1), ("diabetes", 1)], ago(fake, days)) for days in (500, 399, 3)]
    with fake.profile(tmp_path / "new.db") as profile:
        sign_up(profile, fake.code())
        assert profile.record_purchases(earlier) == 2
        profile.sync()
        assert profile.record_purchases(earlier) == 0
        assert seen_by_tasks(profile) == [("Tea", 3, 1), ("Tea", 399, 1)]
        fake.clock.advance(days=2)
        profile.sync()
        assert [purchase.id for purchase in profile.purchases()] == ["3"]


def test_recording_runs_from_the_first_purchase_or_from_when_the_app_says(fake, shopper):
    assert recorded_days(shopper) == 0
    shopper.record_purchase("Tea", amount_minor=1, id="a", at=ago(fake, 9))
    assert recorded_days(shopper) == 10
    shopper.record_purchases([], since=ago(fake, 900))
    assert recorded_days(shopper) == 400


def test_a_person_keeps_the_days_that_they_agreed_to_until_they_agree_to_a_new_notice(fake, tmp_path):
    stated = json.loads(fake.config.to_json())
    assert stated.pop("history_days") == 400
    (tmp_path / "app.json").write_text(json.dumps(stated))
    longer = fake.config
    fake.config = AppConfig.load(tmp_path / "app.json")
    with fake.profile(tmp_path / "old.db") as profile:
        sign_up(profile, fake.code())
        profile.record_purchases(Purchase(str(days), [("Tea", 1)], ago(fake, days)) for days in (175, 100))
    fake.config = longer
    with fake.profile(tmp_path / "old.db") as profile:
        profile.consent(*Purpose, notice_version="1")
        fake.clock.advance(days=10)
        profile.sync()
        assert (profile.history_days, len(profile.purchases())) == (180, 1)
        profile.consent(*Purpose, notice_version="2")
        fake.clock.advance(days=200)
        profile.sync()
        assert (profile.history_days, seen_by_tasks(profile)) == (400, [("Tea", 310, 1)])
        assert len(profile.interests()) == 1


def test_purchases_from_the_last_release_stay_whole_and_keep_their_180_days(fake, tmp_path):
    at = ago(fake, 170)
    with closing(sqlite3.connect(tmp_path / "old.db")) as file, file:
        migrate(file, 2)
        file.execute("INSERT INTO consents VALUES ('training', '1', ?)", [at])
        for event, id_, categories, amount_minor, countable in (
            ("", "a", ["Food > Tea", "Music > Jazz"], 5, True),
            ("", "b", ["Health > Diabetes"], 7, False),
            ("visit", "c", [], 0, True),
        ):
            row = event, id_, at, json.dumps(categories), amount_minor, countable, at + 180 * DAY
            file.execute("INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    with fake.profile(tmp_path / "old.db") as profile:
        sign_up(profile, fake.code()).sync()
        held = [(action["id"], action["amount_minor"]) for action in json.loads(profile.export())["actions"]]
        assert (held, profile.history_days) == ([("a", 5), ("b", 7), ("c", 0)], 180)
        assert seen_by_tasks(profile) == [("Jazz", 170, 2), ("Tea", 170, 3)]
        assert not profile.record_purchase("Tea", "Jazz", amount_minor=5, id="a")


@pytest.mark.parametrize("limit", ["MAX_STORED_LINES", "MAX_BOUGHT_CATEGORIES"])
def test_a_phone_forgets_the_oldest_purchases_beyond_a_limit(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    names = [f"Item {number}" for number in range(30)]
    fake = FakeCoordinator(schema_of(names))
    with fake.profile(tmp_path / "busy.db") as profile:
        sign_up(profile, fake.code()).sync()
        for number, name in enumerate(names):
            profile.record_purchase(name, amount_minor=1, id=name, at=ago(fake, 30 - number))
            assert len(profile.purchases()) == len(profile.interests()) <= 10
        assert [purchase.id for purchase in profile.purchases()][-9:] == names[-9:]


def test_a_listing_with_needs_stands_apart_and_an_unknown_need_asks_for_an_upgrade(
    fake, shopper, monkeypatch
):
    fake.add_campaign("For all", Audience())
    fake.add_experiment(
        ["No tea"], Audience(not_bought=TEA_BUYERS.bought), Goal("a", event="visit"), holdout_percent=1
    )
    fake.listings.append(
        replace(fake.listings[0], campaign_id=3, audience=Audience(not_bought=(Bought(("Music",), 7),)))
    )
    catalog = Catalog.FromString(encode_catalog(fake.listings))
    assert (len(catalog.listings), len(catalog.experiments), len(catalog.listings_with_needs)) == (1, 0, 2)
    del fake.listings[1]
    assert (shopper.sync().upgrade_needed, len(shopper.offers())) == (False, 2)
    monkeypatch.setattr(
        Listing, "needs", property(lambda listing: ["holograms"] if listing.campaign_id == 3 else [])
    )
    result = shopper.sync()
    assert (result.error, result.upgrade_needed, [offer.id for offer in shopper.offers()]) == (
        None,
        True,
        [1],
    )


def recorded_days(profile):
    with profile._store.reading():
        return profile._phone.purchases().recorded_days


@pytest.mark.parametrize("category", ["Diabetes", "Kites"])
def test_a_sensitive_or_unknown_purchase_shows_in_no_recorded_day(fake, shopper, category):
    shopper.record_purchase(category, amount_minor=1, id="hidden", at=ago(fake, 300))
    assert recorded_days(shopper) == 0
    shopper.record_purchase("Tea", amount_minor=1, id="tea", at=ago(fake, 9))
    assert recorded_days(shopper) == 10


def test_a_refunded_purchase_shows_in_no_recorded_day(fake, shopper):
    shopper.record_purchase("Tea", amount_minor=1, id="a", at=ago(fake, 300))
    shopper.remove_purchase("a")
    assert (recorded_days(shopper), json.loads(shopper.export())["recording_since"]) == (0, None)


def test_the_date_of_a_purchase_that_a_full_phone_forgot_shows_in_no_recorded_day(fake, shopper, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_LINES", 10)
    shopper.record_receipt([("Diabetes", 1)] * 10, id="hidden", at=ago(fake, 300))
    shopper.record_purchase("Tea", amount_minor=1, id="tea", at=ago(fake, 9))
    assert recorded_days(shopper) == 10


@pytest.fixture
def early_shopper(fake, tmp_path):
    """A person who agreed to 180 days under notice 1, and whose app now states 400."""
    longer = fake.config
    fake.config = replace(longer, history_days=180)
    with fake.profile(tmp_path / "early.db") as profile:
        sign_up(profile, fake.code()).sync()
        profile.record_purchases([Purchase("a", [("Tea", 1)], ago(fake, 100))], since=ago(fake, 900))
    fake.config = longer
    with fake.profile(tmp_path / "early.db") as profile:
        yield profile


def test_withdrawing_and_agreeing_to_the_same_notice_keeps_its_days(early_shopper):
    early_shopper.withdraw()
    early_shopper.consent(*Purpose, notice_version="1")
    assert early_shopper.history_days == 180


def test_agreeing_to_more_days_claims_none_that_were_not_kept(fake, early_shopper):
    early_shopper.consent(*Purpose, notice_version="2")
    assert (early_shopper.history_days, recorded_days(early_shopper)) == (400, 181)
    early_shopper.record_purchases([], since=ago(fake, 900))
    assert recorded_days(early_shopper) == 400


def test_a_refund_takes_back_the_like_of_a_purchase_that_the_last_release_stored_by_name(fake, tmp_path):
    at = ago(fake, 10)
    with closing(sqlite3.connect(tmp_path / "old.db")) as file, file:
        migrate(file, 2)
        file.execute("INSERT INTO consents VALUES ('training', '1', ?)", [at])
        file.execute("INSERT INTO actions VALUES ('', 'a', ?, '[\"tea\"]', 5, 0, ?)", [at, at + 180 * DAY])
        columns = "category, resolved, source, liked, recorded_at, expires_at"
        like = "tea", False, "purchase", True, at, at + 180 * DAY
        file.execute(f"INSERT INTO interests ({columns}) VALUES (?, ?, ?, ?, ?, ?)", like)
    with fake.profile(tmp_path / "old.db") as profile:
        sign_up(profile, fake.code()).sync()
        assert [interest.path for interest in profile.interests()] == ["Food > Tea"]
        profile.remove_purchase("a")
        assert profile.interests() == []
