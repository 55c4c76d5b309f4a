import json

from tests.harness import COFFEE, DAY, sign_up


def listed(phone):
    return {(one.path, one.liked, one.source) for one in phone.interests()}


def test_interests_can_be_seen_changed_and_removed(phone):
    phone.like("tea", "Music > Jazz")
    phone.dislike("Espresso")
    phone.remove("Tea")
    assert listed(phone) == {("Music > Jazz", True, "stated"), ("Food > Coffee > Espresso", False, "stated")}


def test_one_unknown_name_refuses_the_whole_call_and_suggests_a_category(phone, refused):
    with refused("UNKNOWN_CATEGORY") as caught:
        phone.like("Tea", "Cofee")
    assert "Food > Coffee" in str(caught.value)
    assert len(phone.interests()) == 1


def test_names_given_before_the_first_sync_are_resolved_by_it_and_none_is_lost(fake, tmp_path):
    with fake.profile(tmp_path / "new.db") as profile:
        sign_up(profile, fake.code(), "tea", "Kites").sync()
        assert {one.category_id: one.path for one in profile.interests()} == {
            "Food > Tea": "Food > Tea",
            "Kites": None,
        }
        profile.remove("Kites")
        assert len(profile.interests()) == 1


def test_an_interest_expires(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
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
    matches = phone.import_interests(tmp_path / "export", expires_at=fake.clock.now() + DAY)
    assert [one.name for one in matches.unmatched] == ["Kites"]
    assert ("Music > Jazz", True, "facebook") in listed(phone)


def test_guesses_are_bottom_categories_that_are_unsaid_and_not_sensitive(phone):
    phone.dislike("Music")
    guessed = {guess.path.split(" > ")[-1] for guess in phone.guesses(100)}
    assert guessed == {"Filter", "Tea", "Bread", "Cycling", "Running", "Chess"}


def test_a_batch_is_whole_or_nothing(phone, refused):
    with refused("UNKNOWN_ATTRIBUTE_VALUE"), phone.batch():
        phone.like("Tea")
        phone.set_attribute("age", "middling")
    assert len(phone.interests()) == 1


def test_personal_data_stays_out_of_reprs(phone):
    assert "Espresso" not in repr(phone.interests())
