"""A person's own table: no dislike becomes a like, and no row vanishes."""

from datetime import UTC, date, datetime

import pytest
from openpyxl import Workbook

from horoball.errors import InvalidError
from horoball_sdk.imports import ImportedInterest, read_export

DAY = datetime(2024, 11, 23, tzinfo=UTC).timestamp()


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        return read_export(tmp_path / "mine.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "name,opinion\nJazz,like\nGolf,dislike\n",
        "name,category,value\nJazz,Music,1\nGolf,Sport,-1\n",
        "Thema;Meinung\nJazz;mag ich\nGolf;mag ich nicht\n",
        "Interests\nInterest,Interested?,Notes\nJazz,Y,live\nGolf,N,\n",
        "name,reaction\nJazz,\N{THUMBS UP SIGN}\nGolf,\N{THUMBS DOWN SIGN}\n",
    ],
)
def test_an_opinion_is_understood_in_other_words(read, text):
    assert [(interest.name, interest.liked) for interest in read(text)] == [("Jazz", True), ("Golf", False)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,rating\nJazz,5\nGolf,1\n", "'rating' may say what you dislike"),
        ("name,mielipide\nGolf,en pidä\n", "'mielipide' may say"),
        ("name,disliked\nGolf,yes\n", "'disliked' may say"),
        ("name,type\nGolf,dislike\n", "'type' may say"),
        ("name,\nGolf,meh\n", "'#2' may say"),
        ("name,opinion\nGolf,meh\n", "line 2: the value must be"),
        ("Jazz,1\nGolf,-1\n", "several columns"),
        ("What I dislike\n\nname\nGolf\n", "'What I dislike' speaks of a dislike"),
        ("+Jazz\n-Golf\n", "a minus sign before a name speaks of a dislike"),
        ("Golf, dislike\n", "line 1: .* speaks of a dislike"),
        ("Likes\nJazz\nDislikes:\nGolf\n", "line 3: .* speaks of a dislike"),
        ("Jazz,like\nname,value\nGolf,dislike\n", "line 1: .* above the header"),
    ],
)
def test_what_may_be_a_dislike_is_never_a_like(read, text, message):
    with pytest.raises(InvalidError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text", ["Jazz\nSoup\nInterest\nGolf", "Free jazz\nTopic\nGolf", "Jazz\nSoup\n\nName\nGolf"]
)
def test_rows_above_a_word_like_a_header_are_read(read, text):
    assert [interest.name for interest in read(text)] == list(filter(None, text.split("\n")))


@pytest.mark.parametrize(
    "time",
    [
        *("23.11.2024", "23.11.24", "23/11/2024", "11/23/24", "23-11-2024", "2024.11.23", "2024年11月23日"),
        *("23 Nov 2024", "November 23, 2024 12:00 AM", "2024/11/23 00:00:00 UTC", "23.11.2024 01:00 +01:00"),
        "1732320000000",
    ],
)
def test_a_time_is_read_in_any_spelling_that_has_one_meaning(read, time):
    assert read(f"name;date\nJazz;{time}\n")[0].time == DAY


@pytest.mark.parametrize(
    "time", ["23/11/24", "Nov 2024", "45619", "23 Nov 2024 10:00 IST", "31.02.2024", "soon"]
)
def test_a_time_that_is_partial_or_could_be_two_is_refused(read, time):
    with pytest.raises(InvalidError, match="year first"):
        read(f"name;date\nJazz;{time}\n")


def test_one_day_past_twelve_settles_the_order_of_a_column(read):
    assert [interest.time for interest in read("name,date\nJazz,03/11/2024\nGolf,23/11/2024\n")] == [
        DAY - 20 * 86_400,
        DAY,
    ]


def test_a_workbook_is_not_taken_for_a_download(tmp_path):
    book = Workbook()
    book.active.append(["name", "value", "date"])
    book.active.append(["Golf", -1, date(2024, 11, 23)])
    book.save(tmp_path / "mine.xlsx")
    assert read_export(tmp_path / "mine.xlsx") == (ImportedInterest("Golf", False, DAY, "csv"),)


def test_a_date_and_a_time_of_day_may_have_a_column_each(read):
    assert read("name,time,date\nJazz,10:00,23.11.2024\n")[0].time == DAY + 36_000


def test_a_history_of_titles_is_no_table_of_interests(read):
    with pytest.raises(InvalidError, match="it lists titles"):
        read("Title,Date\nSuits,2024-11-23\n")


def test_a_name_is_preferred_to_its_topic(read):
    assert read("topic,name\nMusic,Jazz\n")[0].name == "Jazz"
