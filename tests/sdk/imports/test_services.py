"""Reading each service's download, as a folder, as a zip archive and as one file."""

import json
import shutil

import pytest

from horoball_sdk.imports import ImportedInterest, match_interests, read_export
from horoball_sdk.testing import schema_of

X_INTERESTS = {
    "interests": [{"name": "Jazz", "isDisabled": False}, {"name": "Golf", "isDisabled": True}],
    "partnerInterests": [{"name": "Soup"}],
}
LABELLED = [
    {"label": "Interests", "vec": [{"value": "Jazz"}, {"value": "Soup"}]},
    {"label": "Removed", "vec": [{"value": "Golf"}]},
]
RECORDS = [
    {"timestamp": 0, "label_values": [{"label": "Name", "value": name}, {"label": "URL", "value": "Golf"}]}
    for name in ("Jazz", "Soup")
]
NESTED = [{"dict": [{"dict": [{"label": "Name", "value": name}], "title": ""} for name in ("Jazz", "Soup")]}]
FILES = [
    ("facebook", "ads/ads_interests.json", {"topics": ["Jazz", "Soup"]}, ""),
    (
        "facebook",
        "topics/your_topics.json",
        {"inferred_topics": [{"name": "Jazz"}, {"name": ""}, {"name": "Soup"}]},
        "entry 2",
    ),
    ("facebook", "logged/ads_interests.json", {"label_values": LABELLED}, "'Removed'"),
    ("facebook", "topics/your_topics.json", RECORDS, "'URL'"),
    ("instagram", "topics/recommended_topics.json", {"label_values": NESTED}, ""),
    (
        "x",
        "data/personalization.js",
        "window.YTD.personalization.part0 = " + json.dumps([{"p13nData": {"interests": X_INTERESTS}}]),
        "turned off: 'Golf'",
    ),
    (
        "linkedin",
        "Ad_Targeting.csv",
        "Job Titles,Job Titles,Member Interests\nA; B,Golf,Jazz; Soup\n",
        "Job Titles",
    ),
    (
        "spotify",
        "MyData/Inferences.json",
        {"inferences": ["Interest | Music | Jazz(1P)", "3P_Soup_US [Old]"]},
        "",
    ),
]


@pytest.mark.parametrize(("source", "name", "content", "skipped"), FILES, ids=range(len(FILES)))
def test_a_download_gives_its_interests_and_names_the_rest(tmp_path, source, name, content, skipped):
    folder = tmp_path / "download"
    (folder / name).parent.mkdir(parents=True)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    (folder / "messages.json").write_text("not read")
    archive = tmp_path / shutil.make_archive(folder, "zip", folder)
    for path in folder, archive, folder / name:
        notes = []
        assert read_export(path, notes.append) == tuple(
            ImportedInterest(interest, True, None, source) for interest in ("Jazz", "Soup")
        )
        assert skipped in " ".join(notes)
        assert ("did not open 'messages.json'" in " ".join(notes)) == (path != folder / name)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Wine (software)", None),
        ("Wine (music group)", None),
        ("Wine (music)", None),
        ("Wine (alcoholic drinks)", "Drinks > Wine"),
        ("Wine (food & beverage)", "Drinks > Wine"),
        ("Wein (Essen und Trinken)", "Getränke > Wein"),
        ("Jazz (music genre)", "Jazz"),
        ("Queen (music)", None),
        ("Opera (entertainment)", "Music > Opera"),
        ("Jazz (1992 novel)", None),
        ("Apple (fruit)", "Food > Apple"),
    ],
)
def test_a_qualifier_must_fit_the_category(name, path):
    paths = ["Drinks > Wine", "Getränke > Wein", "Jazz", "Food > Apple", "Computers > Apple"]
    paths += ["Beds > Queen", "Music > Opera"]
    taxonomy = schema_of(paths).taxonomy
    matched, _ = match_interests([ImportedInterest(name, True, None, "facebook")], taxonomy)
    found = [taxonomy.path(taxonomy.index[match.category_id]) for match in matched]
    assert found == ([path] if path else [])


def from_x(path, *interests, shows=()):
    document = [{"p13nData": {"interests": {"interests": interests, "shows": shows}}}]
    path.write_text(f"window.YTD.personalization.part0 = {json.dumps(document)}")
    return path


def test_a_shows_title_is_no_interest(phone, tmp_path):
    matches = phone.import_interests(
        from_x(tmp_path / "personalization.js", {"name": "Tea"}, {"name": "Jazz"}, shows=["Chess", "Jazz"])
    )
    assert [match.category_id for match in matches.matched] == ["Food > Tea"]
    assert "shows" in matches.notes[0]


@pytest.mark.parametrize("name", ["pages_you've_liked.json", "pages.json"])
def test_a_liked_page_is_no_interest_and_replaces_none(phone, tmp_path, name):
    (tmp_path / "ads_interests.json").write_text(json.dumps({"topics_v2": ["Jazz"]}))
    (tmp_path / name).write_text(json.dumps({"page_likes_v2": [{"name": "Tea"}]}))
    phone.import_interests(tmp_path / "ads_interests.json")
    matches = phone.import_interests(tmp_path / name)
    assert matches.matched == ()
    assert "skipped the pages that you liked" in matches.notes[0]
    assert [interest.source for interest in phone.interests()].count("facebook") == 1


def test_an_import_replaces_its_services_last_and_nothing_else(phone, tmp_path):
    def liked():
        return {(interest.path.rpartition(" > ")[2], interest.source) for interest in phone.interests()}

    for name in "Jazz", "Opera":
        (tmp_path / "mine.txt").write_text(name)
        phone.import_interests(tmp_path / "mine.txt")
    others = liked()
    assert others == {("Espresso", "stated"), ("Jazz", "csv"), ("Opera", "csv")}
    file = tmp_path / "personalization.js"
    phone.import_interests(from_x(file, {"name": "Tea"}, {"name": "Espresso"}))
    phone.import_interests(from_x(file, {"name": "Bread"}))
    assert liked() == others | {("Bread", "x")}
    phone.import_interests(from_x(file, {"name": "Bread", "isDisabled": True}))
    assert liked() == others


def test_spotifys_paths_name_their_last_part(tmp_path):
    paths = ["interest_food_iced-coffee", "interest_music_jazz"]
    (tmp_path / "Inferences.json").write_text(json.dumps({"inferences": paths}))
    assert [interest.name for interest in read_export(tmp_path / "Inferences.json")] == [
        "iced coffee",
        "jazz",
    ]
