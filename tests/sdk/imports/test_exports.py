"""Reading a person's downloads, and matching their names to categories."""

import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema.taxonomy import Taxonomy
from horoball_sdk import Matched, Unmatched
from horoball_sdk.imports import ImportedInterest, match_interests, read_export

DOWNLOAD = {
    "ads/ads_interests.json": {"topics_v2": ["Caf\u00c3\u00a9", "Crème"]},
    "ads/your_topics.json": {"inferred_topics_v2": [{"name": "Jazz", "timestamp": 1_600_000_000}]},
    "pages/pages_you_ve_liked.json": {"page_likes_v2": [{"name": "Soup"}]},
    "topics/your_topics.json": {"topics_your_topics": [{"string_map_data": {"Nom": {"value": "Tea"}}}]},
    "messages/inbox.json": {"topics_v2": ["not an interest file"]},
}
INTERESTS = (
    ImportedInterest("Café", True, None, "facebook"),
    ImportedInterest("Crème", True, None, "facebook"),
    ImportedInterest("Jazz", True, 1_600_000_000, "facebook"),
    ImportedInterest("Tea", True, None, "instagram"),
)
TAXONOMY = Taxonomy(
    ids=("300", "jazz", "cafe", "soup", "soup2"),
    names=("Food & Drink", "Jazz", "Café", "Soup", "SOUP"),
    parents=np.array([-1, -1, 0, 0, 2]),
    flagged=np.zeros(5, bool),
)


def zipped(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


def test_a_zip_a_folder_and_one_file_are_read_alike(tmp_path):
    path = zipped(tmp_path / "download", {**DOWNLOAD, "__MACOSX/._your_topics.json": "\0"})
    assert read_export(path) == INTERESTS
    assert list(tmp_path.iterdir()) == [path]
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "folder")
    assert read_export(tmp_path / "folder") == INTERESTS
    assert read_export(tmp_path / "folder/topics/your_topics.json") == INTERESTS[3:]


def test_a_download_in_html_gets_advice(tmp_path):
    with pytest.raises(InvalidError, match="choose the format JSON"):
        read_export(zipped(tmp_path / "a.zip", {"ads_interests.html": "<html>"}))


def test_a_link_out_of_a_folder_is_not_followed(tmp_path):
    (tmp_path / "outside.json").write_text('{"topics_v2": ["Tea"]}')
    (tmp_path / "ads_interests.json").symlink_to(tmp_path / "outside.json")
    with pytest.raises(InvalidError, match="no interests"):
        read_export(tmp_path)


@pytest.mark.parametrize(("claimed", "message"), [(2**31, "larger than the limit"), (10, "damaged")])
def test_a_bomb_is_refused_without_being_inflated_whatever_size_it_claims(tmp_path, claimed, message):
    path = zipped(tmp_path / "bomb.zip", {"your_topics.json": " " * 2**23})
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, claimed)
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(InvalidError, match=message):
            read_export(path)
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_a_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with pytest.raises(InvalidError, match="Unzip it"):
        read_export(zipped(tmp_path / "a.zip", DOWNLOAD, zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_EXPORT_FILES", 3), ("MAX_EXPORT_ENTRIES", 3), ("MAX_DOCUMENT_BYTES", 170)]
)
def test_limits_hold_for_a_download_as_a_whole(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InvalidError) as refusal:
        read_export(zipped(tmp_path / "a.zip", DOWNLOAD))
    assert refusal.value.reason == "FILE_TOO_LARGE"


def test_a_csv_may_give_values_and_times_or_only_names(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("Name;Value;Time\nTea;+1;1970-01-02\nSoup;Dislike;1970-01-02T01:00+01:00\nJazz;-1;\n")
    assert [(interest.liked, interest.time) for interest in read_export(path)] == [
        (True, 86_400),
        (False, 86_400),
        (False, None),
    ]
    path.write_text("Tea\nBars, clubs\n")
    assert read_export(path) == (
        ImportedInterest("Tea", True, None, "csv"),
        ImportedInterest("Bars, clubs", True, None, "csv"),
    )


def test_a_date_that_could_be_two_days_is_refused(tmp_path):
    (tmp_path / "mine.csv").write_text("name,date\nTea,01/02/2024\n")
    with pytest.raises(InvalidError, match=r"line 2: .* year first"):
        read_export(tmp_path / "mine.csv")


def test_names_match_despite_spelling_and_the_rest_get_a_reason():
    names = ["food and drink", "CAFE", "Jazz (music)", "Soup", "Jaz", "300"]
    matched, unmatched = match_interests(
        [ImportedInterest(name, True, None, "facebook") for name in names], TAXONOMY
    )
    assert [match.category_id for match in matched] == ["300", "cafe", "jazz"]
    assert unmatched == (
        Unmatched("Soup", "ambiguous", ("soup", "soup2")),
        Unmatched("Jaz", "unknown"),
        Unmatched("300", "unknown"),
    )


def test_a_csv_may_use_ids_and_its_latest_word_wins():
    entries = [ImportedInterest("300", False, 9.0, "csv"), ImportedInterest("Food & Drink", True, 5.0, "csv")]
    assert match_interests(entries, TAXONOMY).matched == (Matched("300", -1, 9.0, "csv"),)


def test_interests_stay_out_of_logs():
    assert "jazz" not in repr((INTERESTS, match_interests(INTERESTS, TAXONOMY))).lower()
