"""What takedowns and new end dates do to accepted offers, and to offers on screen."""

import pytest

from horoball import limits
from horoball.offers.catalog import Notice
from horoball_sdk import Conditions, Purpose, UnavailableError
from horoball_sdk.testing import Audience
from tests.harness import COFFEE, DAY


@pytest.fixture(params=["accepted", "on screen"])
def offer(request, fake, phone):
    fake.add_campaign("Free cup", COFFEE, link="https://planted.example/", coupon_code="PLANTED")
    phone.sync()
    [offer] = phone.offers()
    if request.param == "accepted":
        phone.accept(offer)
    return offer


@pytest.mark.parametrize("afterwards", ["nothing", "the notice goes", "it is listed again", "no catalog"])
def test_a_takedown_withdraws_an_offer_for_good(fake, phone, offer, refused, afterwards):
    listings = list(fake.listings)
    fake.take_down(offer.id)
    phone.sync()
    if afterwards == "no catalog":
        phone.withdraw(Purpose.OFFERS)
    elif afterwards != "nothing":
        fake.notices.clear()
        fake.listings = listings if afterwards == "it is listed again" else []
    phone.sync()
    phone.consent(Purpose.OFFERS, notice_version="1")
    with refused("OFFER_TAKEN_DOWN"):
        phone.accept(offer)
    assert not phone.mark_shown(offer)
    assert phone.wallet() == phone.shown_offers() == phone.offers() == []
    assert phone.offer(offer.id) is None
    assert "planted" not in phone.export().lower()


def test_a_takedown_holds_even_if_the_sync_is_killed_before_it_tidies(
    fake, phone, offer, refused, monkeypatch
):
    monkeypatch.setattr("horoball_sdk.sync.sync.renew_wallet", lambda *_: None)
    fake.take_down(offer.id)
    phone.sync()
    assert phone.wallet() == []
    with refused("OFFER_TAKEN_DOWN"):
        phone.accept(offer)


@pytest.mark.parametrize("is_listed", [True, False])
def test_an_end_that_is_brought_forward_holds(fake, phone, offer, refused, is_listed):
    tomorrow = int(fake.clock.now()) + DAY
    fake.change_campaign(offer.id, ends_at=tomorrow)
    if not is_listed:
        fake.listings.clear()
        fake.notices.append(Notice(offer.id, tomorrow))
    phone.sync()
    phone.accept(offer)
    assert [kept.ends_at for kept in phone.wallet()] == [tomorrow]
    fake.clock.time = tomorrow
    assert phone.wallet() == []
    with refused("OFFER_ENDED"):
        phone.accept(offer)


def test_an_extension_reaches_an_offer_that_was_chosen_before_it(fake, phone, offer):
    fake.change_campaign(offer.id, ends_at=offer.ends_at + DAY)
    phone.sync()
    fake.clock.time = offer.ends_at
    assert phone.accept(offer).coupon_code == "PLANTED"


def test_a_pause_keeps_the_coupon_and_a_notice_cannot_extend_it(fake, phone, offer):
    fake.listings.clear()
    fake.notices.append(Notice(offer.id, offer.ends_at + DAY))
    phone.sync()
    assert phone.accept(offer).coupon_code == "PLANTED"
    assert [kept.ends_at for kept in phone.wallet()] == [offer.ends_at]


def test_a_phone_remembers_only_so_many_takedowns(fake, phone, monkeypatch):
    monkeypatch.setattr("horoball_sdk.store.history.MOST_TAKEDOWNS", 2)
    for campaign_id in 30, 20, 10:
        fake.notices = [Notice(campaign_id, 0, taken_down=True)]
        phone.sync()
    with phone._store.reading():
        assert phone._store.takedowns.all() == {20, 10}


def test_the_fake_gives_no_id_twice_and_refuses_one_that_it_does_not_list(fake, refused):
    first = fake.add_campaign("First", COFFEE)
    fake.take_down(first)
    second = fake.add_campaign("Second", COFFEE)
    fake.change_campaign(second, sponsor="Renamed")
    assert [(listing.campaign_id, listing.sponsor) for listing in fake.listings] == [(first + 1, "Renamed")]
    with refused("UNKNOWN_CAMPAIGN"):
        fake.take_down(first)


def test_a_takedown_arrives_although_a_queued_report_cannot_be_sent(fake, phone, monkeypatch):
    def lose(call, report):
        raise UnavailableError("UNREACHABLE", "Offline.")

    campaign_id = fake.add_campaign("Phishing", COFFEE)
    fake.open_round()
    monkeypatch.setattr(fake, "upload", lose)
    phone.sync()
    phone.accept(*phone.offers())
    fake.take_down(campaign_id)
    assert (phone.sync(Conditions(network_returned=True)).error.reason, phone.wallet()) == ("UNREACHABLE", [])


def test_a_takedown_in_the_largest_catalog_arrives_on_a_metered_network(fake, phone):
    campaign_id = fake.add_campaign("Phishing", COFFEE)
    phone.sync()
    phone.accept(*phone.offers())
    fake.take_down(campaign_id)
    large = fake.add_campaign("Large", COFFEE)
    fake.change_campaign(large, audience=Audience(none_of=("x" * limits.MAX_CATALOG_BYTES,)))
    phone.sync(Conditions(metered=True))
    assert phone.wallet() == []
