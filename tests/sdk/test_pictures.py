"""What a phone fetches for pictures and when, and the words and pictures that it shows."""

import hashlib
import sqlite3
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from horoball import limits
from horoball.errors import UnavailableError
from horoball_sdk import Conditions, Outcome, Picture, Purpose
from horoball_sdk.testing import Audience, Creative, Goal, Translation
from tests.harness import COFFEE, sign_up
from tests.pictures import cup, plain, saved


def offer_with(fake, picture, audience=COFFEE, **listing):
    creative = Creative("A cup", picture=picture, alt_text="A red cup")
    return fake.add_campaign(creative, audience, **listing)


def many_offers(fake, count):
    for number in range(count):
        offer_with(fake, fake.add_picture(saved(Image.new("RGB", (number + 1, 1)))))


def held(profile):
    with profile._store.reading():
        return profile._store.pictures.digests()


def test_an_offer_shows_without_its_picture_until_a_sync_on_an_unmetered_network(fake, phone):
    digest = fake.add_picture(cup())
    offer_with(fake, digest)
    phone.sync(Conditions(metered=True))
    [bare] = phone.offers()
    phone.accept(bare)
    assert bare.picture is None
    assert phone.picture(bare) is None
    assert "download_pictures" not in fake.calls
    phone.sync()
    fake.calls.clear()
    [offer] = phone.wallet()
    assert offer.picture == Picture(digest, 320, 168, "A red cup")
    assert phone.picture(offer) == fake.pictures[digest]
    assert fake.calls == []
    phone.sync()
    assert fake.calls == ["check_in"]


def test_downloads_are_the_same_whatever_a_person_matches_blocks_or_keeps(fake, tmp_path, monkeypatch):
    red, blue, green = (fake.add_picture(plain(colour)) for colour in ("red", "blue", "green"))
    offer_with(fake, red)
    offer_with(fake, blue, Audience(all_of=(("Jazz",),)), sponsor="Club")
    offer_with(fake, green, delivery_probability=0)
    asked = []
    download = fake.download_pictures
    monkeypatch.setattr(
        fake, "download_pictures", lambda call, digests: asked.append(digests) or download(call, digests)
    )

    with ExitStack() as stack:
        keeper, stranger, blocker, minor = phones = [
            sign_up(stack.enter_context(fake.profile(tmp_path / f"{number}.db")), fake.code(), *likes)
            for number, likes in enumerate([["Espresso"], [], ["Espresso", "Jazz"], ["Jazz"]])
        ]
        blocker.block_sponsor("Club")
        blocker.set_languages("ar")
        minor.declare_adult(False)

        def sync_all():
            seen = []
            for profile in phones:
                fake.calls.clear()
                asked.clear()
                size = profile.sync().downloaded_bytes
                seen.append((fake.calls.copy(), asked.copy(), size))
            assert seen == [seen[0]] * len(phones)
            return [digest.hex() for digests in asked for digest in digests]

        assert sync_all() == [red, blue, green]
        assert stranger.offers() == []
        keeper.accept(keeper.offers()[0])
        blocker.block_topic("Coffee")
        stranger.withdraw(Purpose.OFFERS)
        stranger.consent(Purpose.OFFERS, notice_version="1")
        paused = fake.listings.pop(0)
        assert sync_all() == []
        assert keeper.picture(keeper.wallet()[0]) == fake.pictures[red]
        fake.listings.append(paused)
        assert sync_all() == [red]  # Even by the phone whose wallet has it.


def test_without_consent_to_offers_no_picture_is_fetched_or_kept(fake, phone):
    offer_with(fake, fake.add_picture(cup()))
    phone.sync()
    phone.withdraw(Purpose.OFFERS)
    offer_with(fake, fake.add_picture(plain("red")))
    fake.calls.clear()
    phone.sync()
    assert fake.calls == ["check_in"]
    assert held(phone) == set()


def test_every_variants_picture_is_fetched_and_each_arm_shows_its_own(fake, phone):
    digests = [fake.add_picture(plain(colour)) for colour in ("red", "blue")]
    campaign_id = fake.add_experiment(["A", "B"], COFFEE, Goal("visit", event="visit"))
    experiment = fake.listings[0].experiment
    variants = tuple(
        replace(variant, creative=replace(variant.creative, picture=digest))
        for variant, digest in zip(experiment.variants, digests, strict=True)
    )
    fake.change_campaign(campaign_id, experiment=replace(experiment, variants=variants))
    phone.sync()
    fake.put_in_arm(phone, campaign_id, 2)
    assert held(phone) == set(digests)
    assert phone.offers()[0].picture.digest == digests[1]


@pytest.mark.parametrize("ending", ["takedown", "erasure", "end"])
def test_a_picture_leaves_the_file_with_its_offer(fake, phone, tmp_path, ending):
    digest = fake.add_picture(cup())
    campaign_id = offer_with(fake, digest)
    phone.sync()
    [offer] = phone.offers()
    phone.accept(offer)
    if ending == "takedown":
        fake.take_down(campaign_id)
    elif ending == "erasure":
        phone.erase()
    else:
        fake.listings.clear()
        fake.clock.advance(days=31)
    phone.sync()
    assert phone.picture(offer) is None
    with closing(sqlite3.connect(tmp_path / "phone.db")) as file:
        assert fake.pictures[digest].hex().upper() not in "".join(file.iterdump())


def test_the_phone_bounds_the_total_whatever_the_catalog_names(fake, phone):
    many_offers(fake, limits.MAX_PICTURES + 5)
    phone.sync()
    phone.sync()
    assert held(phone) == {listing.creative.picture for listing in fake.listings[: limits.MAX_PICTURES]}
    assert fake.calls.count("download_pictures") == limits.MAX_PICTURES // limits.MAX_PICTURES_PER_CALL


NOISE = Image.fromarray(np.random.default_rng(1).integers(0, 256, (400, 400, 3), np.uint8))
WRONG = {
    "too many bytes": saved(NOISE, "WEBP", quality=100),
    "too many pixels": saved(Image.new("RGB", (2_000, 10)), "WEBP"),
    "moving": saved(Image.new("RGB", (9, 9)), "WEBP", save_all=True, append_images=[NOISE.resize((9, 9))]),
    "with a tail": plain("red", "WEBP") + b"<script>",
    "of another kind": plain("red"),
    "short": b"RIFF",
}


@pytest.mark.parametrize("kind", [*WRONG, "not the one named"])
def test_a_wrong_picture_is_refused_and_fails_nothing_else(fake, phone, kind):
    content = WRONG.get(kind, plain("red", "WEBP"))
    digest = hashlib.sha256(WRONG.get(kind, b"")).hexdigest()
    fake.pictures[digest] = content
    offer_with(fake, digest)
    result = phone.sync()
    assert result.outcome is Outcome.SYNCED
    assert [refusal.reason for refusal in result.refusals] == ["WRONG_PICTURE"]
    assert phone.offers()[0].picture is None


def test_a_missing_picture_holds_up_no_other(fake, phone):
    offer_with(fake, "0" * 64)
    offer_with(fake, digest := fake.add_picture(cup()))
    assert phone.sync().refusals == []
    assert held(phone) == {digest}


def test_reports_come_first_and_a_sync_that_is_cut_short_keeps_what_it_fetched(fake, phone, monkeypatch):
    many_offers(fake, 40)
    fake.open_round()
    download = fake.download_pictures

    def download_once(call, digests):
        if "download_pictures" in fake.calls:
            raise UnavailableError("UNREACHABLE", "The network went away.")
        return download(call, digests)

    with monkeypatch.context() as patch:
        patch.setattr(fake, "download_pictures", download_once)
        assert phone.sync().reported == ["census"]
    assert len(held(phone)) == limits.MAX_PICTURES_PER_CALL
    phone.sync(Conditions(network_returned=True))
    assert len(held(phone)) == 40


def test_an_offer_its_reasons_and_its_notice_come_in_the_persons_languages(fake, phone):
    translations = (
        Translation("es", "Una taza", "Hoy", "Taza roja"),
        Translation("ar", "كوب", alt_text="كوب أحمر"),
    )
    picture = fake.add_picture(cup())
    creative = Creative(
        "A cup", picture=picture, alt_text="A red cup", language="en", translations=translations
    )
    fake.add_campaign(creative, COFFEE)
    phone.sync()
    phone.set_languages("es-MX", "en")
    [offer] = phone.offers()
    assert (offer.title, offer.body, offer.picture.alt_text) == ("Una taza", "Hoy", "Taza roja")
    assert (offer.language, offer.direction, offer.reasons) == ("es", "ltr", ("Tienes interés en Espresso.",))
    assert phone.accept(offer).notice.endswith("y con ello lo siguiente: Tienes interés en Coffee.")
    phone.set_languages("ar", "de")
    [kept] = phone.wallet()
    assert (kept.title, kept.direction, kept.reasons) == (
        "كوب",
        "rtl",
        ("Du hast dieses Angebot angenommen.",),
    )
    phone.set_languages("fr")
    assert [(kept.title, kept.reasons) for kept in phone.wallet()] == [
        ("A cup", ("You accepted this offer.",))
    ]
