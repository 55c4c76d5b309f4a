import inspect
import json
from datetime import UTC, date, datetime

import pytest

from horoball_sdk import HoroballError
from horoball_sdk.testing import Audience, schema_of
from tests.harness import COFFEE, DAY, sign_up


def listed(phone):
    return {(interest.path, interest.liked, interest.source) for interest in phone.interests()}


def test_interests_can_be_seen_changed_and_removed(phone):
    phone.like("tea", "Music > Jazz")
    phone.dislike("Espresso")
    phone.remove("Tea")
    assert listed(phone) == {("Music > Jazz", True, "stated"), ("Food > Coffee > Espresso", False, "stated")}


@pytest.mark.parametrize("synced_first", [False, True])
def test_a_name_that_the_schema_lacks_is_kept_until_it_has_it_whenever_it_is_given(
    fake, tmp_path, synced_first
):
    with fake.profile(tmp_path / "new.db") as profile:
        sign_up(profile, fake.code())
        if synced_first:
            profile.sync()
        assert profile.like("tea", "Kites") == (["Kites"] if synced_first else ["tea", "Kites"])
        assert profile.record_purchase("SKU-456", amount_minor=1, id="a")
        assert not profile.set_attribute("age", "middling")
        profile.sync()
        paths = {interest.category_id: interest.path for interest in profile.interests()}
        assert paths == {"Food > Tea": "Food > Tea", "Kites": None, "SKU-456": None}
        fake.schema = schema_of(["Toys > Kites"], {"age": ["middling"]})
        fake.add_campaign("Kite", Audience(all_of=(("Kites",),), attributes={"age": ("middling",)}))
        profile.sync()
        assert len(profile.offers()) == 1
        profile.remove("Kites", "SKU-456", "Food > Tea", "Never said")
        assert profile.interests() == []


@pytest.mark.parametrize(
    ("first", "second", "kept"), [(9, 1, 9), (1, 9, 9), (None, 1, None), (1, None, None)]
)
def test_of_two_expiries_the_later_stands(fake, phone, first, second, kept):
    def after(days):
        return days and fake.clock.now() + days * DAY

    for days in first, second:
        phone.like("Tea", source="app", expires_at=after(days))
    assert [interest.expires_at for interest in phone.interests() if interest.source == "app"] == [
        after(kept)
    ]


def test_a_list_and_a_datetime_do_what_they_seem_to(fake, phone):
    phone.like(["Tea", "Jazz"], expires_at=datetime.fromtimestamp(fake.clock.now() + 60, UTC))
    assert len(phone.interests()) == 3
    fake.clock.advance(seconds=60)
    assert len(phone.interests()) == 1


@pytest.mark.parametrize(
    "bad",
    [object(), b"Tea", -1, float("nan"), 10**30, "\ud800", "\0", [None], {}, date(2030, 1, 1)],
    ids=lambda value: type(value).__name__,
)
def test_no_argument_of_any_method_raises_anything_but_a_horoball_error(fake, phone, bad):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    good = {"offer": phone.offers()[0], "code": fake.code(), "path": "missing.csv", "amount_minor": 1}
    refused = 0
    for name, method in inspect.getmembers(phone, inspect.ismethod):
        parameters = [] if name.startswith("_") else inspect.signature(method).parameters.values()
        for spoilt in parameters:
            listed = []
            named = {}
            for parameter in parameters:
                value = bad if parameter is spoilt else good.get(parameter.name, "tea")
                if parameter.kind is parameter.VAR_POSITIONAL:
                    listed.append(value)
                elif parameter is spoilt or parameter.default is parameter.empty:
                    named[parameter.name] = value
            try:
                method(*listed, **named)
            except HoroballError:
                refused += 1
    assert refused > 30
    assert json.loads(phone.export())["consents"]


def test_an_interest_expires(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
    phone.remove("Espresso")
    phone.like("Espresso", expires_at=fake.clock.now() + 60)
    phone.sync()
    assert len(phone.offers()) == 1
    fake.clock.advance(seconds=60)
    assert (phone.offers(), phone.interests()) == ([], [])


def test_what_is_stated_outranks_any_import_and_otherwise_the_latest_wins(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
    fake.clock.advance(days=1)
    phone.sync()
    phone.dislike("Espresso", "Food", source="csv")
    assert len(phone.offers()) == 1
    phone.remove("Espresso", "Food", source="stated")
    phone.remove("Food")
    assert phone.offers() == []
    fake.clock.advance(seconds=1)
    phone.like("Espresso", source="facebook")
    assert len(phone.offers()) == 1


def test_an_import_stores_what_matches_and_lists_what_does_not(fake, phone, tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/ads_interests.json").write_text(json.dumps({"topics_v2": ["Jazz", "Kites"]}))
    (tmp_path / "export/your_topics.json").write_text("{}")
    matches = phone.import_interests(tmp_path / "export", expires_at=fake.clock.now() + DAY)
    _, unmatched = matches
    assert [entry.name for entry in unmatched] == ["Kites"]
    assert matches.notes == (
        f"{tmp_path / 'export'}: skipped files of an unknown shape: 'your_topics.json'.",
    )
    assert ("Music > Jazz", True, "facebook") in listed(phone)


def test_guesses_are_bottom_categories_that_are_unsaid_and_not_sensitive(phone):
    phone.dislike("Music")
    guessed = {guess.path.split(" > ")[-1] for guess in phone.guesses(100)}
    assert guessed == {"Filter", "Tea", "Bread", "Cycling", "Running", "Chess"}


def test_a_batch_is_whole_or_nothing(phone, refused):
    with refused("BAD_TEXT"), phone.batch():
        phone.like("Tea")
        phone.set_attribute("age", "")
    assert len(phone.interests()) == 1


def test_personal_data_stays_out_of_reprs(phone):
    assert "Espresso" not in repr(phone.interests())
