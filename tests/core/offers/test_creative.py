"""Which words a person is shown, and what a translation or a picture may not do."""

from dataclasses import replace

import pytest

from horoball.languages import best_match, canonical, direction_of
from horoball.offers.creative import Creative, Translation

DIGEST = "ab" * 32


def translated(title="Hola", **fields):
    return Creative("Hello", language="en", translations=(Translation("es", title, **fields),))


@pytest.mark.parametrize(
    ("preferred", "chosen"),
    [
        (["es-MX", "en"], "es"),
        (["es-AR"], "es-AR"),
        (["fr", "en-US", "es"], "en"),
        (["pt-PT"], "pt-BR"),
        (["zh-TW"], "zh-Hant"),
        (["zh-Hans-CN", "ES_es.UTF-8"], "es"),
        (["iw-IL"], "he"),
        (["C", "", "POSIX", "fr"], None),
    ],
)
def test_the_persons_first_readable_language_wins(preferred, chosen):
    assert best_match(preferred, ["en", "es-AR", "es", "pt-BR", "zh-Hant", "he"]) == chosen


def test_a_tag_is_stored_in_its_usual_spelling():
    assert list(map(canonical, ["PT_br", "zh-hant-tw", "es-419", "Spanish"])) == [
        "pt-BR",
        "zh-Hant-TW",
        "es-419",
        "Spanish",
    ]


@pytest.mark.parametrize(
    ("language", "text", "direction"),
    [
        ("ar", "iPhone 17 Pro جديد", "rtl"),
        ("", "שתי כוסות, 2 for 1", "rtl"),
        ("az-Arab", "", "rtl"),
        ("es", "Sí", "ltr"),
    ],
)
def test_the_direction_follows_the_language_or_else_the_letters(language, text, direction):
    assert direction_of(language, text) == direction


def test_words_of_two_languages_are_never_mixed():
    creative = replace(translated(), body="Today only", coupon_code="CUP")
    assert creative.translated(["es"]) == Creative("Hola", coupon_code="CUP", language="es")
    assert (
        creative.translated(["en", "es"]) == creative.translated(["fr"]) == replace(creative, translations=())
    )


@pytest.mark.parametrize(
    ("make", "reason", "field"),
    [
        (lambda: translated(""), "BAD_TEXT", "translations[0].title"),
        (lambda: translated("\u200b"), "BAD_TEXT", "translations[0].title"),
        (lambda: translated(body="a\u2067b"), "BAD_TEXT", "translations[0].body"),
        (lambda: translated(alt_text="Una taza"), "BAD_TEXT", "translations[0].alt_text"),
        (
            lambda: replace(translated(), picture=DIGEST, alt_text="A cup"),
            "BAD_TEXT",
            "translations[0].alt_text",
        ),
        (lambda: Creative("Hello", picture=DIGEST), "BAD_TEXT", "alt_text"),
        (lambda: Creative("Hello", picture="cup.jpg"), "UNKNOWN_PICTURE", "picture"),
        (lambda: Creative("Hello", language="English"), "BAD_LANGUAGE", "language"),
        (lambda: replace(translated(), language=""), "BAD_LANGUAGE", "language"),
        (lambda: replace(translated(), language="ES"), "BAD_LANGUAGE", "translations[0].language"),
        (
            lambda: replace(translated(), translations=translated().translations * 31),
            "TOO_MANY_TRANSLATIONS",
            "translations",
        ),
    ],
)
def test_a_slip_is_refused_at_its_field(make, reason, field, refused):
    with refused(reason, field=f"creative.{field}"):
        make().check_as_new()


@pytest.mark.parametrize(
    "text",
    [
        "Usa SAVE21",
        "En shop.example/es",
        "en es.shop.example",
        "SAVE\u200b21",
        "\uff33AVE21",
        "на магазин.рф",
        "café.es",
    ],
)
def test_a_translation_has_no_link_or_code_of_its_own(text, refused):
    with refused("LINK_IN_TRANSLATION", field="creative.translations[0].body"):
        replace(translated(body=text), body="Use SAVE20 at shop.example.").check_as_new()


@pytest.mark.parametrize("text", ["", "Usa SAVE20", "En shop.example"])
def test_a_translation_lacks_no_link_or_code_that_the_offers_own_words_have(text, refused):
    with refused("LINK_IN_TRANSLATION", field="creative.translations[0].body"):
        replace(translated(body=text), body="Use SAVE20 at shop.example.").check_as_new()


@pytest.mark.parametrize(
    "text",
    ["¡Usa SAVE20 en shop.example!", "在shop.example使用SAVE20", "shop.example: SAVE20, CUP10, z. B. 1.50 €"],
)
def test_a_translation_repeats_the_offers_own_and_may_repeat_its_coupon_code(text):
    replace(translated(body=text), body="Use SAVE20 at shop.example.", coupon_code="CUP10").check_as_new()


@pytest.mark.parametrize("path", ["creative", "creative.translations[0]"])
def test_no_code_is_only_for_those_who_have_pictures_read_aloud(path, refused):
    own, other = ("A cup: SAVE20", "Una taza") if path == "creative" else ("A cup", "Una taza: SAVE20")
    creative = replace(translated(alt_text=other), picture=DIGEST, alt_text=own)
    with refused("LINK_IN_ALT_TEXT", field=f"{path}.alt_text"):
        creative.check_as_new()
    replace(creative, coupon_code="SAVE20").check_as_new()


def test_a_picture_or_a_code_in_any_language_is_traceable():
    assert not translated().is_traceable
    assert translated("Usa SAVE20").is_traceable
    assert Creative("Hello", picture=DIGEST, alt_text="A cup").is_traceable
