"""Every message of the app and the SDK is translated, and the compiled catalogs are current."""

import re

import pytest

from horoball.money import MoneyFormat
from horoball.phrases import Phrases
from horoball_web.app.catalogs import read_catalogs
from tests.messages import DOMAINS, ROOT, compiled, read

CATALOGS = [
    pytest.param(domain, path, id=f"{domain.name}-{path.parents[1].name}")
    for domain in DOMAINS
    for path in domain.paths
]


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def values_in(text):
    return sorted(re.findall(r"{.*?}", text))


def test_the_app_and_the_sdk_have_the_same_languages():
    sdk, app = ({path.parents[1].name for path in domain.paths} for domain in DOMAINS)
    assert sdk == app >= {"de", "es"}


@pytest.mark.parametrize(("domain", "path"), CATALOGS)
def test_every_message_is_translated_with_its_values(domain, path):
    catalog = read(path)
    template = domain.template()
    assert len(catalog) == len(template) > 20, "Run `make messages`."
    for message in list(template)[1:]:
        translated = catalog.get(message.id, message.context)
        assert translated, f"Run `make messages`, and translate {message.id!r}."
        assert not translated.fuzzy
        for text in forms(translated.string):
            assert text, f"Translate {message.id!r}."
            assert values_in(text) == values_in(forms(message.id)[-1])
    assert path.with_suffix(".mo").read_bytes() == compiled(catalog), "Run `make messages`."


def test_none_of_the_apps_words_bypasses_the_catalog():
    source = (ROOT / "web/horoball_web/app/words.ts").read_text()
    texts = set(re.findall(r'"([^"\n]*)"', source))
    messages = " ".join(text for message in DOMAINS[1].template() for text in forms(message.id))
    assert {text for text in texts if re.match("[A-Z{]", text) and text not in messages} == set()


def test_the_build_lists_each_form_of_a_count():
    german = read_catalogs()["de"]
    assert german["messages"]["{count} entry not recognised"][1] == "{count} Einträge nicht erkannt"
    assert german["plurals"][:3] == [1, 0, 1]


@pytest.mark.parametrize(
    ("languages", "amount", "names"),
    [
        ([], "1,234.50 EUR", "a, b, c, d, e, f or 3 more"),
        (["ar", "en-GB", "de"], "1,234.50 EUR", "a, b, c, d, e, f or 3 more"),
        (["fr", "de_AT.UTF-8"], "1.234,50 EUR", "a, b, c, d, e, f oder 3 weitere"),
    ],
)
def test_amounts_and_lists_are_written_in_the_first_language_that_has_a_catalog(languages, amount, names):
    phrases = Phrases.for_person(languages, MoneyFormat("EUR", 2))
    assert phrases.amount(123_450) == amount
    assert phrases.any_of(list("abcdefghi")) == names


def test_a_name_from_right_to_left_cannot_reorder_a_list():
    assert Phrases().all_of(["كوب", "Thé"]) == "\u2068كوب\u2069 and Thé"
