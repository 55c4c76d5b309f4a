"""An offer with a picture and translations, from a marketer's launch to the app of a person who reads each."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from horoball.credentials import Role
from horoball_console.config import ConsoleConfig
from horoball_console.server import serving
from horoball_marketer import Audience, Creative, Draft, FrequencyCap, Translation, connect
from tests.console.browsing import DESKTOP, button, expect_saved, field, fill, fill_in, reshape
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
SETTABLE_LANGUAGES = """Object.defineProperty(navigator, "languages", {
    get: () => (sessionStorage.languages ?? "en-GB").split(",") })"""
CARD_PARTS = {
    ".screen-title": "h1",
    ".offer .banner": ".offer .banner",
    ".monogram": ".offer .monogram",
    ".from small": ".offer header small",
    ".offer-title": ".offer h2",
    ".offer-body": ".offer .body",
    ".choices span:first-child": ".offer footer button:first-child",
    ".choices span:last-child": ".offer footer button:last-child",
}
"""Each part of the console's preview, with the part of the app that it copies."""
LOOK = """(part) => {
    const { color, backgroundColor } = getComputedStyle(part);
    return [part.textContent, color, backgroundColor];
}"""


def look_of(part):
    """Return the words and the colours of a part of a page. A date is left out, since each phone has its own form."""
    text, *colours = part.evaluate(LOOK)
    return re.sub(r"\s|\d+ [A-Z][a-z]{2}t?( \d{4})?|[\u2068\u2069]", "", text), *colours


def reopen_in(user, *languages):
    user.page.evaluate("(languages) => sessionStorage.languages = languages", ",".join(languages))
    user.page.reload()


def has_loaded(image):
    expect(image).to_have_js_property("naturalWidth", 800)


def test_an_offer_appears_with_its_picture_in_the_persons_language(playwright, tmp_path):
    with User(playwright, tmp_path) as user, connect(user.world.deployment.folder) as client:
        page = user.page
        page.add_init_script(SETTABLE_LANGUAGES)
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


def test_an_offer_from_the_console_appears_in_the_app_as_its_preview_showed(playwright, launch, tmp_path):
    with User(playwright, tmp_path) as user, serving(user.world.deployment, ConsoleConfig(port=0)) as console:
        desk = launch("desk", viewport=DESKTOP, base_url=console.url).open("/sign-in")
        desk.get_by_label("API key").fill(user.world.deployment.key(Role.MARKETER))
        button(desk, "Sign in").click()
        button(desk, "Sign out").wait_for()
        desk.goto("/campaigns/new")
        fill_in(desk, From="Sample Roastery", Headline="A free coffee with breakfast", Text="Until eleven.")
        desk.get_by_label("Choose a picture").set_input_files(
            {"name": "cup.jpg", "mimeType": "image/jpeg", "buffer": cup()}
        )
        fill(desk, **{"What the picture shows": "A red cup"})
        reshape(desk, "Add a translation")
        spanish = TRANSLATIONS[0]
        group = desk.get_by_role("group", name="Translation")
        field(group, "Language").select_option("Spanish")
        fill(group, Headline=spanish.title, Text=spanish.body, **{"What the picture shows": spanish.alt_text})
        expect_saved(desk)
        button(desk, "Review").click()
        button(desk, "Launch campaign").wait_for()
        previewed = {part: look_of(desk.locator(part).first) for part in CARD_PARTS}
        button(desk, "Launch campaign").click()
        button(desk, "Pause").wait_for()
        user.world.settle()

        page = user.page
        page.add_init_script(SETTABLE_LANGUAGES)
        user.join("Coffee")
        has_loaded(page.get_by_role("img", name="A red cup"))
        assert {part: look_of(page.locator(copied)) for part, copied in CARD_PARTS.items()} == previewed

        reopen_in(user, "es-MX")
        has_loaded(page.get_by_role("img", name=spanish.alt_text))
        user.sees(spanish.body)
        user.check("offer-from-the-console", spanish.title)
