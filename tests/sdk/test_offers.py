import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from horoball.offers.selection import Threshold
from horoball_sdk import Purpose, UnavailableError
from horoball_sdk.testing import Audience, FakeClock, FakeCoordinator, FrequencyCap
from tests.harness import COFFEE, DAY, SCHEMA, sign_up


def titles(phone):
    return sorted(offer.title for offer in phone.offers())


@pytest.fixture
def offer(fake, phone):
    fake.add_campaign(
        "Free cup", COFFEE, sponsor="Roastery", link="https://example.com/cup", frequency_cap=FrequencyCap(2)
    )
    phone.sync()
    return phone.offers()[0]


def test_an_offer_has_its_sponsor_and_its_reasons(offer):
    assert (offer.sponsor, offer.reasons) == ("Roastery", ("You like Espresso.",))
    assert [topic.name for topic in offer.topics] == ["Coffee"]


def test_only_the_audience_is_shown_a_campaign(fake, phone):
    fake.add_campaign("Coffee", COFFEE)
    fake.add_campaign("Tea", Audience(all_of=(("Tea",),)))
    fake.add_campaign("Not espresso", Audience(all_of=(("Food",),), none_of=("Espresso",)))
    fake.add_campaign("Old", replace(COFFEE, attributes={"age": ("old",)}))
    phone.sync()
    assert titles(phone) == ["Coffee"]
    phone.set_attribute("AGE", "Old")
    assert titles(phone) == ["Coffee", "Old"]


def test_an_explicit_dislike_wins(phone, offer):
    phone.dislike("Coffee")
    assert phone.offers() == []


def test_accepting_sends_nothing_and_gives_the_notice_to_show_first(fake, phone, offer):
    fake.calls.clear()
    acceptance = phone.accept(offer)
    assert (acceptance.link, fake.calls) == ("https://example.com/cup", [])
    assert "Roastery at example.com will learn that you matched" in acceptance.notice


@pytest.mark.parametrize(
    ("threshold", "liking"),
    [
        (None, "You like"),
        (Threshold(0), "You like, or are likely to like,"),
        (Threshold(1), "You are among the people who most like"),
    ],
)
def test_the_notice_lists_what_a_click_would_tell_also_from_the_wallet(fake, phone, threshold, liking):
    phone.set_attribute("age", "old")
    audience = Audience((("Coffee", "Jazz"), ("Food",)), ("Chess",), {"age": ("old",)})
    fake.add_campaign("Offer", audience, coupon_code="CUP", threshold=threshold)
    phone.sync()
    notice = phone.accept(phone.offers()[0]).notice
    assert notice.endswith(
        f"{liking} Coffee or Jazz. {liking} Food. Your age is old. You have not said that you like Chess."
    )
    fake.listings.clear()
    phone.sync()
    assert phone.accept(phone.wallet()[0]).notice == notice


def test_with_a_cap_of_two_a_view_and_a_click_leave_a_second_view(phone, offer):
    phone.mark_shown(offer)
    phone.accept(offer)
    [again] = phone.offers()
    assert again.accepted
    assert [phone.mark_shown(again), phone.mark_shown(again)] == [True, False]
    assert (phone.offers(), phone.shown_offers()) == ([], [again])


def test_a_cap_of_one_holds_across_a_restart_and_a_new_catalog(fake, phone, tmp_path):
    fake.add_campaign("Once", COFFEE)
    phone.sync()
    phone.mark_shown(phone.offers()[0])
    phone.close()
    fake.add_campaign("Another", COFFEE)
    with fake.profile(tmp_path / "phone.db") as restarted:
        restarted.sync()
        assert titles(restarted) == ["Another"]


@pytest.mark.parametrize(
    ("start", "hours_to_midnight"),
    [
        (datetime(2030, 1, 1, 20, tzinfo=timezone(timedelta(hours=-3))), 4),
        (datetime(2030, 3, 31, 0, 30, tzinfo=ZoneInfo("Europe/Lisbon")), 22.5),
        (datetime(2030, 10, 27, 0, 30, tzinfo=ZoneInfo("Europe/Lisbon")), 24.5),
    ],
)
def test_a_daily_cap_resets_at_the_phones_own_midnight(tmp_path, start, hours_to_midnight):
    fake = FakeCoordinator(SCHEMA, clock=FakeClock(start))
    fake.add_campaign("Daily", COFFEE, frequency_cap=FrequencyCap(1, daily=True))
    with fake.profile(tmp_path / "phone.db") as phone:
        sign_up(phone, fake.code(), "Espresso").sync()
        phone.mark_shown(phone.offers()[0])
        midnight = start.timestamp() + hours_to_midnight * 3_600
        fake.clock.time = midnight - 60
        phone.sync()
        fake.clock.time = midnight - 1
        assert titles(phone) == []
        fake.clock.advance(seconds=1)
        assert titles(phone) == ["Daily"]


def test_dates_and_the_catalogs_expiry_hold_offline_and_across_restarts(fake, phone, tmp_path):
    now = int(fake.clock.now())
    fake.add_campaign("Soon over", COFFEE, ends_at=now + 60)
    fake.add_campaign("Later", COFFEE, starts_at=now + 60)
    phone.sync()
    fake.failure = UnavailableError("UNREACHABLE", "Offline.")
    for seconds, expected in [(59, ["Soon over"]), (60, ["Later"]), (DAY + 1, []), (-DAY, [])]:
        fake.clock.time = now + seconds
        with fake.profile(tmp_path / "phone.db") as restarted:
            assert titles(restarted) == expected


def test_a_dismissed_offer_stays_away(phone, offer):
    phone.dismiss(offer)
    assert phone.offers() == phone.shown_offers() == []


def test_a_blocked_sponsor_is_gone_until_unblocked(phone, offer):
    phone.block_sponsor("ROASTERY")
    assert phone.offers() == []
    phone.block_sponsor("Roastery", blocked=False)
    assert phone.offers() == [offer]


def test_a_blocked_topic_hides_offers_for_it_and_offers_because_of_it(fake, phone):
    phone.like("Jazz")
    for title, categories in {"Food": ("Food",), "Mixed": ("Filter", "Jazz"), "Jazz": ("Jazz",)}.items():
        fake.add_campaign(title, Audience(all_of=(categories,)))
    phone.sync()
    assert len(phone.offers()) == 3
    phone.block_topic("Coffee")
    assert titles(phone) == ["Jazz"]


@pytest.mark.parametrize("topic", ["Espresso", "Coffee", "Food"])
def test_a_blocked_topic_does_not_make_an_exclusion_pass(fake, phone, topic):
    fake.add_campaign("Not for coffee buyers", Audience(none_of=("Coffee",)))
    fake.add_campaign("For all", Audience())
    phone.sync()
    phone.block_topic(topic)
    assert titles(phone) == ["For all"]


def test_a_blocked_like_is_not_given_as_a_reason(fake, phone):
    phone.like("Tea")
    fake.add_campaign("Food", Audience((("Food",),)))
    phone.sync()
    phone.block_topic("Coffee")
    assert [offer.reasons for offer in phone.offers()] == [("You like Tea.",)]


@pytest.mark.parametrize("name", ["Cafe Noir", "CAFE-N0IR", "C\N{CYRILLIC SMALL LETTER A}fé No\u200bir"])
def test_a_blocked_sponsor_stays_blocked_under_a_lookalike_name(fake, phone, name):
    phone.block_sponsor("Café Noir")
    fake.add_campaign("Lookalike", COFFEE, sponsor=name)
    fake.add_campaign("Other", COFFEE, sponsor="Café Blanc")
    phone.sync()
    assert titles(phone) == ["Other"]
    phone.block_sponsor(name, blocked=False)
    assert titles(phone) == ["Lookalike", "Other"]


def test_importing_the_sdk_does_not_load_the_table_of_lookalikes():
    program = "import sys, horoball_sdk; sys.exit('confusable_homoglyphs' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False, timeout=60).returncode == 0


def test_pacing_picks_a_steady_part_that_only_grows(fake, phone):
    for number in range(400):
        fake.add_campaign(str(number), COFFEE, delivery_probability=0.25)
    phone.sync()
    few = {offer.id for offer in phone.offers(400)}
    fake.listings = [replace(listing, delivery_probability=0.5) for listing in fake.listings]
    phone.sync()
    more = {offer.id for offer in phone.offers(400)}
    assert few < more
    assert (len(few), len(more)) == pytest.approx((100, 200), abs=55)


def test_a_listing_whose_id_has_gone_is_not_taken_for_another_categorys_name(fake, phone):
    fake.add_campaign("Gone", COFFEE)
    fake.listings = [replace(fake.listings[0], audience=Audience(all_of=(("Espresso",),)))]
    phone.sync()
    assert phone.offers() == []


def test_withdrawing_consent_to_offers_ends_them_at_once(phone, offer, refused):
    phone.withdraw(Purpose.OFFERS)
    assert phone.offers() == []
    with refused("NO_CONSENT"):
        phone.accept(offer)
