"""Reading a list or table of interests that a person made themselves."""

import re
from collections.abc import Iterator

from horoball_readers import words
from horoball_readers.cells import parse_opinion
from horoball_readers.documents import bad_file, checked_name, quote
from horoball_readers.lists import TIGHT_SEPARATOR, parse_list, several_columns
from horoball_readers.sheets import Sheet
from horoball_readers.tables import Table
from horoball_readers.unused_columns import ColumnGuard
from horoball_sdk.imports.name_matching import ImportedInterest
from horoball_sdk.imports.times import is_day_first, parse_time

_PREFERRED = words.synonyms("category_id, path, interest, name, topic, category, id")
NAME = (*_PREFERRED, *words.PATH, *words.CATEGORY, *words.NAME)
"""The names that the column of interests may have in a person's own table."""
_OPINION = words.synonyms(
    """value, liked, like, preference, opinion, sentiment, likes, interested, is liked, like/dislike, like or dislike,
    feeling, stance, attitude, reaction, vote, verdict, meinung, wert, avis, valeur, valor, preferencia, opinione,
    opinião, mening, мнение"""
)
_TIME = words.synonyms(
    """time, timestamp, date, datetime, when, created, created at, added, added at, date added, updated at, liked at,
    datum, zeit, zeitpunkt, fecha, data, дата, 日付"""
)
_CLOCK = re.compile(r"\d\d?:\d\d")
_BESIDE_THE_POINT = re.compile(
    r"note|comment|remark|descr|source|origin|url|link|id$|^(no|nr|index|row)$|type|kind|group|tag|owner|user|"
    r"shop|store|brand|time|date|notiz|kommentar|bemerkung|quelle|nota|remarque"
)
_OF_DISLIKE = re.compile("dislik|hate|disabl|remov|delet|hid|block|exclu|avoid|unwant|notinterest")
_ADVICE = "may say what you dislike. Make it the one column 'value', of like and dislike, or remove it."
_ONLY_LIKES = "speaks of a dislike, but a plain list holds only likes. Use the columns name and value."


def _holds_dislikes(name: str, cells: set[str]) -> bool:
    return bool(_OF_DISLIKE.search(name)) or False in map(parse_opinion, cells)


def _is_unknown(name: str, _: set[str]) -> bool:
    return not (_BESIDE_THE_POINT.search(name) or name in words.keys_of(NAME))


def from_own_table(sheet: Sheet) -> Iterator[ImportedInterest]:
    """Yield the interests in a person's own list or table.

    With no column of opinions every row is a like. A column of unknown meaning is then refused, and so is any other
    sign of a dislike.
    """
    table = parse_list(sheet, ("name", *NAME), phrases_are_titles=False)
    if (names_at := table.find(NAME)) is not None and table.keys[names_at] in ("title", "titel"):
        cause = "it lists titles, which are not interests. If they are, call their column 'name'."
        raise bad_file(sheet.path, table.header_line, cause)
    all_liked = not table.has(_OPINION)
    times = _time_columns(table)
    day_first = is_day_first(table.cells(times[0])) if times else None
    guards = [ColumnGuard(_holds_dislikes, _ADVICE)]
    if all_liked:
        guards.append(ColumnGuard(_is_unknown, _ADVICE))
        _check_is_no_list_of_dislikes(table)
    if not table.header_line:
        names = table.cells(0)
        if len(names) > 1 and all(map(TIGHT_SEPARATOR.search, names)):
            raise several_columns(sheet, "name")
    for line, (name, opinion, *when) in table.select(NAME, _OPINION, *times, guards=guards):
        checked_name(sheet.path, line, "name", name)
        if all_liked:
            _check_holds_no_dislike(table, line, name)
        liked = all_liked or parse_opinion(opinion)
        if liked is None:
            cause = f"the value must be 1, -1, like or dislike, not {quote(opinion)}."
            raise bad_file(sheet.path, line, cause)
        time = " ".join(when).strip()
        seconds = parse_time(time, day_first) if time else None
        if time and seconds is None:
            cause = f"the time {quote(time)} must be written year first, as 2024-01-31."
            raise bad_file(sheet.path, line, cause)
        yield ImportedInterest(name, liked, seconds, "csv")


def _time_columns(table: Table) -> list[int]:
    """Return the position of a table's time column, or those of a date and a time of day, or none."""
    time = table.find(_TIME)
    date = table.find(_TIME[1:])
    if time is None:
        return []
    if date is not None and date != time and all(map(_CLOCK.match, table.cells(time))):
        return [date, time]
    return [time]


def _check_is_no_list_of_dislikes(table: Table) -> None:
    """Refuse a plain list whose minus signs, title or file name suggest that it holds dislikes."""
    if {"+", "-"} <= {name[0] for name in table.cells(table.find(NAME) or 0)}:
        raise bad_file(table.path, None, f"a minus sign before a name {_ONLY_LIKES}")
    for text in table.path.name, *table.title.values():
        if re.search("dislik|not.interested|don.?t.like", text, re.IGNORECASE):
            raise bad_file(table.path, None, f"{quote(text)} {_ONLY_LIKES}")


def _check_holds_no_dislike(table: Table, line: int, name: str) -> None:
    """Refuse a line of a plain list that speaks of a dislike, such as the heading "Dislikes:" or "Tea, dislike"."""
    parts = re.split(r"[,;:|]| - ", name)
    if any(words.is_one_of(part, words.DISLIKE) and part.strip().casefold() != "down" for part in parts):
        raise bad_file(table.path, line, f"{quote(name)} {_ONLY_LIKES}")
