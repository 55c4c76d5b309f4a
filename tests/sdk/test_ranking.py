"""The order in which a phone shows offers."""

from dataclasses import replace

import pytest

from horoball.model.item_model import ItemModel
from horoball.offers.audience import resolve
from horoball.offers.selection import Threshold
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_sdk.offers import OfferHistory, rank_offers, take_offers, viewer_for
from horoball_sdk.testing import Audience, Goal
from tests.harness import COFFEE

SECRETS = [number.to_bytes(16) for number in range(300)]
LIKES = ("Food > Coffee > Espresso", "Food > Tea", "Music > Jazz")


def viewer(fake, likes=LIKES):
    model = ItemModel.from_arrays(fake.schema, fake.model)
    return viewer_for(fake.schema, model, fake.schema.person(likes), SECRETS[0])


def ranked(fake, secret, histories=None, person=None):
    catalog = [(listing, listing.audience_in(fake.schema)) for listing in fake.listings]
    return rank_offers(catalog, person or viewer(fake), histories or {}, secret, fake.clock.now())


def share_won(fake, campaign_id):
    """Return the share of phones on which a campaign comes first."""
    catalog = [(listing, listing.audience_in(fake.schema)) for listing in fake.listings]
    person = viewer(fake)
    firsts = [rank_offers(catalog, person, {}, secret, fake.clock.now())[0] for secret in SECRETS]
    return sum(offer.listing.campaign_id == campaign_id for offer in firsts) / len(firsts)


def fit(fake, *groups, likes=LIKES, **more):
    return viewer(fake, likes).fit.of(resolve(Audience(groups, **more), fake.schema))


def test_five_euros_for_coffee_beat_one_cent_for_everyone(fake, phone):
    fake.add_campaign("Everyone", Audience(), sponsor="Cheap", price_minor=1)
    fake.add_campaign("Coffee", COFFEE, sponsor="Dear", price_minor=500)
    phone.sync()
    assert [offer.title for offer in phone.offers()] == ["Coffee", "Everyone"]


@pytest.mark.parametrize("rival", ["Sponsor", "Another"])
def test_on_one_audience_the_least_step_in_price_always_wins(fake, rival):
    fake.add_campaign("Older", COFFEE, price_minor=99)
    assert share_won(fake, fake.add_campaign("Dearer", COFFEE, sponsor=rival, price_minor=100)) == 1


@pytest.mark.parametrize("rival", ["Sponsor", "Another"])
@pytest.mark.parametrize("price_minor", [0, 40])
def test_equals_win_half_each_and_a_phone_keeps_its_draw(fake, rival, price_minor):
    fake.add_campaign("Older", COFFEE, price_minor=price_minor)
    newer = fake.add_campaign("Newer", COFFEE, sponsor=rival, price_minor=price_minor)
    share = share_won(fake, newer)
    fake.listings.reverse()
    assert share_won(fake, newer) == share == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize("price_minor", [0, 40])
def test_at_one_price_or_with_no_bids_the_closer_audience_comes_first(fake, price_minor):
    audiences = {"Everyone": Audience(), "Food": Audience((("Food",),)), "Coffee": COFFEE}
    for title, audience in audiences.items():
        fake.add_campaign(title, audience, sponsor=title, price_minor=price_minor)
    assert [offer.listing.sponsor for offer in ranked(fake, SECRETS[0])] == ["Coffee", "Food", "Everyone"]


def test_someone_keener_fits_better_and_a_guess_worse(fake):
    keen = fit(fake, ("Espresso",), likes=["Food > Coffee > Espresso", "Food > Coffee > Filter"])
    stated = fit(fake, ("Espresso",), likes=["Food > Coffee > Espresso"])
    guessed = fit(fake, ("Espresso",), likes=["Food > Coffee > Filter"])
    assert keen >= stated > guessed > 1


@pytest.mark.parametrize(
    "groups",
    [
        [("Coffee", "Chess", "Opera")],
        [("Coffee", "Tea", "Jazz")],
        [("Coffee", "Espresso")],
        [("Coffee", "Food")],
        [("Espresso", "Filter")],
        [("Coffee",)] * 16,
        [("Coffee",), ("Food",)],
        [("Coffee",), ("Food", "Music", "Sport")],
    ],
    ids=str,
)
def test_no_way_to_write_or_pad_an_audience_raises_its_fit(fake, groups):
    assert fit(fake, *groups, none_of=("Running",)) <= fit(fake, ("Coffee",)) + 1e-9


def test_naming_every_category_fits_no_better_than_everyone(fake):
    assert fit(fake, ("Food", "Sport", "Music")) == pytest.approx(fit(fake))


def test_guessing_at_everyone_does_not_beat_a_stated_like(fake):
    fake.add_campaign("Guess", Audience((("Chess",),)), sponsor="Another", threshold=Threshold(0))
    assert share_won(fake, fake.add_campaign("Stated", COFFEE)) == 1


@pytest.mark.parametrize("under_many_names", [False, True])
def test_no_owner_fills_the_list(fake, phone, under_many_names):
    for number in range(5):
        names = {"sponsor": f"Brand {number}", "owner": 7} if under_many_names else {}
        fake.add_campaign(f"Dear {number}", COFFEE, price_minor=500 - 50 * number, **names)
    fake.add_campaign("Cheap", COFFEE, sponsor="Another", price_minor=1)
    phone.sync()
    assert [offer.title for offer in phone.offers(3)] == ["Dear 0", "Cheap", "Dear 1"]


def test_copies_buy_no_further_chances_in_the_draw(fake):
    for _ in range(10):
        fake.add_campaign("Copy", COFFEE)
    assert share_won(fake, fake.add_campaign("Alone", COFFEE, sponsor="Another")) == pytest.approx(
        0.5, abs=0.09
    )


@pytest.mark.parametrize(
    ("arm", "history"),
    [(0, OfferHistory()), (1, OfferHistory(views=1)), (1, OfferHistory(views=1, dismissed=True))],
    ids=["held out", "at its cap", "dismissed"],
)
def test_an_experiment_uses_its_owners_turn_in_every_arm(fake, arm, history):
    goal = Goal("visit", event="visit")
    experiment = fake.add_experiment(["Tested"], COFFEE, goal, holdout_percent=50, price_minor=500)
    fake.add_campaign("Same owner", COFFEE, price_minor=400)
    fake.add_campaign("Rival", COFFEE, sponsor="Another", price_minor=1)
    choice = take_offers(ranked(fake, SECRETS[0], {experiment: history}), 3, {experiment: arm}, SECRETS[0], 0)
    assert [offer.listing.creative.title for offer in choice.shown] == ["Rival", "Same owner"]


def test_an_experiment_that_ties_for_one_place_is_entered_alike_in_each_arm(fake):
    fake.add_experiment(["Tested"], COFFEE, Goal("visit", event="visit"), holdout_percent=50)
    fake.add_campaign("Rival", COFFEE, sponsor="Another")
    person = viewer(fake)
    choices = [take_offers(ranked(fake, secret, person=person), 1, {}, secret, 0) for secret in SECRETS]
    arms = [entry.arm for choice in choices for entry in choice.entries]
    assert [arms.count(0), arms.count(1)] == pytest.approx([75, 75], abs=22)


def test_a_bid_and_an_owner_survive_the_wire_and_a_bid_must_be_a_number(fake, refused):
    fake.add_campaign("Offer", COFFEE, bid=2.5, owner=2**32 - 1)
    assert list(decode_catalog(encode_catalog(fake.listings))) == fake.listings
    for bid in -1, float("nan"), float("inf"):
        with refused("BAD_BID"):
            replace(fake.listings[0], bid=bid)
