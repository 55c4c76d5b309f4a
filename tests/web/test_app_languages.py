"""An offer with a picture and translations, from a marketer's launch to the app of a person who reads each."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from horoball_marketer import Audience, Creative, Draft, FrequencyCap, Translation, connect
from tests.pictures import cup
from tests.web.app_user import User

pytestmark = [pytest.mark.slow, pytest.mark.browser]

ARABIC = "Espresso مجاني مع كل فطور!"
TRANSLATIONS = [
    Translation(
        "es", "Un café gratis con tu desayuno", "Hasta las 11:00, de lunes a viernes.", "Una taza roja"
    ),
    Translation("ar", ARABIC, "حتى الساعة 11:00، من الاثنين إلى الجمعة.", "فنجان أحمر"),
]


def reopen_in(user, *languages):
    user.page.evaluate("(languages) => sessionStorage.languages = languages", ",".join(languages))
    user.page.reload()


def has_loaded(image):
    expect(image).to_have_js_property("naturalWidth", 800)


def test_an_offer_appears_with_its_picture_in_the_persons_language(playwright, tmp_path):
    with User(playwright, tmp_path) as user, connect(user.world.deployment.folder) as client:
        page = user.page
        page.add_init_script(
            """Object.defineProperty(navigator, "languages", {
                get: () => (sessionStorage.languages ?? "en-GB").split(",") })"""
        )
        creative = Creative(
            "A free coffee with breakfast",
            coupon_code="CUP",
            picture=client.pictures.upload(cup()).digest,
            alt_text="A red cup",
            language="en",
            translations=TRANSLATIONS,
        )
        draft = Draft(
            sponsor="Roastery",
            creative=creative,
            audience=Audience("Coffee"),
            start_time=datetime.fromtimestamp(user.world.clock.now() - 60, UTC),
            frequency_cap=FrequencyCap(9),
            price_minor=10,
            budget_minor=1_000_000,
        )
        client.campaigns.create(draft)
        user.world.settle()
        user.join("Coffee")
        has_loaded(page.get_by_role("img", name="A red cup"))

        reopen_in(user, "ca", "es-MX", "en")
        has_loaded(page.get_by_role("img", name="Una taza roja"))
        user.sees("Tienes interés en Coffee.")
        user.check("spanish", "Un café gratis con tu desayuno")
        expect(page.locator("html")).to_have_attribute("lang", "es")

        reopen_in(user, "ar-EG")
        has_loaded(page.get_by_role("img", name="فنجان أحمر"))
        user.check("arabic", ARABIC)
        expect(page.get_by_role("heading", name=ARABIC)).to_have_css("direction", "rtl")
        expect(page.get_by_role("heading", name=ARABIC)).to_have_attribute("lang", "ar")

        reopen_in(user, "de-AT")
        user.check("german", "A free coffee with breakfast")
        user.tap("Angebot speichern")
        has_loaded(page.get_by_role("dialog").get_by_role("img", name="A red cup"))
        user.check("german-coupon", "und damit Folgendes: Du magst Coffee.")
        user.tap("Für später behalten")
        user.go("Privatsphäre")
        user.check("german-privacy", "Privatsphäre-Budget")
        assert user.calls("DownloadPictures") == 1
