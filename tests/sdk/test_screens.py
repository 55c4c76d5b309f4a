"""What an app's screens read: the wallet, links, settings and the first run."""

import json

import pytest

from horoball.offers.creative import Creative
from horoball_sdk import Conditions, Obstacle, Outcome, Purpose
from horoball_sdk.testing import Audience, Goal, schema_of
from tests.harness import COFFEE, DAY, sign_up


@pytest.fixture
def accepted(fake, phone):
    fake.add_campaign("Free cup", COFFEE, coupon_code="PLANTED")
    phone.sync()
    phone.accept(offer := phone.offers()[0])
    return offer


@pytest.mark.parametrize(
    "mishap",
    [
        lambda fake, phone: fake.clock.advance(days=2),
        lambda fake, phone: phone.remove("Espresso"),
        lambda fake, phone: (fake.listings.clear(), phone.sync()),
        lambda fake, phone: (
            fake.change_campaign(1, creative=Creative("Less", coupon_code="NEW")),
            phone.sync(),
        ),
    ],
    ids=["offline", "interest removed", "left the catalog", "edited"],
)
def test_an_accepted_coupon_stays_until_the_offer_ends(fake, phone, accepted, tmp_path, mishap):
    mishap(fake, phone)
    for [kept] in phone.wallet(), phone.shown_offers(), [phone.offer(accepted.id)]:
        assert (kept.title, kept.accepted, phone.accept(kept).coupon_code) == ("Free cup", True, "PLANTED")
    fake.clock.time = accepted.ends_at
    assert phone.wallet() == phone.shown_offers() == []
    phone.sync()
    assert json.loads(phone.export())["wallet"] == []


def test_the_wallet_follows_a_new_end_date(fake, phone, accepted):
    fake.change_campaign(accepted.id, ends_at=accepted.ends_at + DAY)
    phone.sync()
    fake.listings.clear()
    phone.sync()
    assert [offer.ends_at for offer in phone.wallet()] == [accepted.ends_at + DAY]


def test_the_wallet_obeys_a_dismissal_a_withdrawal_and_an_erasure(phone, accepted, tmp_path):
    phone.dismiss(accepted)
    assert phone.wallet() == []
    phone.accept(accepted)
    assert len(phone.wallet()) == 1
    phone.withdraw(Purpose.OFFERS)
    assert phone.wallet() == []
    phone.erase()
    assert b"PLANTED" not in (tmp_path / "phone.db").read_bytes()


@pytest.mark.parametrize(("arm", "titles"), [(0, []), (1, ["First"]), (2, ["Second"])])
def test_a_link_and_the_wallet_give_the_persons_own_variant(fake, phone, arm, titles):
    campaign = fake.add_experiment(
        ["First", "Second"], COFFEE, Goal("visit", event="visit"), holdout_percent=20
    )
    phone.sync()
    fake.put_in_arm(phone, campaign, arm)
    if offer := phone.offer(campaign):
        phone.accept(offer)
    fake.clock.advance(days=2)
    assert ([offer.title for offer in phone.wallet()], phone.experiments()[0].arm) == (titles, arm)


def test_a_link_finds_only_an_offer_that_is_for_this_person_and_enters_no_other_experiment(fake, phone):
    fake.add_experiment(["A", "B"], COFFEE, Goal("visit", event="visit"))
    mine = fake.add_campaign("Mine", COFFEE)
    theirs = fake.add_campaign("Theirs", Audience(all_of=(("Tea",),)))
    phone.sync()
    assert (phone.offer(mine).title, phone.offer(theirs), phone.offer(99)) == ("Mine", None, None)
    assert phone.experiments() == []


def test_blocks_are_listed_and_can_be_lifted_after_their_category_has_gone(fake, phone):
    phone.block_sponsor("Roastery")
    phone.block_topic("Tea")
    assert phone.blocked() == (["roastery"], ["Food > Tea"])
    fake.schema = schema_of(["Kites"])
    phone.sync()
    phone.block_topic("Food > Tea", blocked=False)
    assert phone.blocked().topics == []


def test_a_first_run_has_a_picker_at_once_and_an_offer_before_it_joins_a_round(fake, phone, tmp_path):
    (shipped := tmp_path / "schema.bin").write_bytes(phone.schema_file())
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    with fake.profile(tmp_path / "new.db", first_schema=shipped) as profile:
        taxonomy = profile.schema().taxonomy
        assert taxonomy.sensitive[taxonomy.resolve("Diabetes")]
        assert (profile.why_no_offers(), profile.sync().next_sync_seconds) == (Obstacle.NO_CONSENT, 60)
        assert (profile.adult, profile.enrolled, profile.needs_code) == (False, False, True)
        assert sign_up(profile, fake.code(), adult=False).why_no_offers() is Obstacle.NOT_ADULT
        profile.declare_adult()
        assert (profile.why_no_offers(), profile.enrolled, profile.needs_code) == (
            Obstacle.NOT_SYNCED,
            False,
            False,
        )
        assert profile.sync(Conditions(downloads_only=True)).outcome is Outcome.SYNCED
        profile.like("Espresso")
        assert (len(profile.offers()), fake.vectors, profile.adult, profile.enrolled) == (1, {}, True, True)
        fake.clock.advance(days=2)
        assert profile.why_no_offers() is Obstacle.CATALOG_EXPIRED
