"""The formats in which each service's download keeps a person's interests, and the reading of one such file.

The formats come from public parsers and samples.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from horoball import limits
from horoball.text import REFUSED
from horoball_readers import words
from horoball_readers.documents import bad_file
from horoball_readers.json_documents import parse_json
from horoball_readers.sheets import Sheet
from horoball_readers.tables import find_table
from horoball_sdk.imports.name_matching import ImportedInterest
from horoball_sdk.imports.times import unix_seconds
from horoball_sdk.matches import Source

InterestsBySource = dict[Source, list[ImportedInterest]]
"""The interests in a file, by where they came from. A service whose lists are all empty is there too."""

_LABELLED = "label_values"
"""The key under which Meta's newer files, whatever they are about, hold values with labels in the person's language."""
_SCRIPT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")
"""Matches the JavaScript assignment that stands before the JSON in a download from X."""
_FILES_OF_PAGES = ("pages_you've_liked.json", "pages.json")
"""The files in which Facebook lists liked pages. The page of the band Queen says nothing of beds."""
_NAME_LABELS = (*words.NAME, *words.CATEGORY, "ads interests", "ad interests", "your topics")
_OF_REMOVAL = re.compile(
    r"remov|hid|less|not |disabl|block|unlik|entfern|supprim|elimin|rimos|verwijder", re.I
)


def _metas_name(name: str) -> str:
    """Undo Meta's writing of each UTF-8 byte of a name as a character. A name that was not so written is kept."""
    with suppress(UnicodeError):
        return name.encode("latin-1").decode()
    return name


def _spotifys_name(name: str) -> str:
    """Reduce Spotify's names, such as "interest_food_iced-coffee" and "3P_Iced Coffee_US [Restricted]", to words."""
    if name.startswith("interest_"):  # A path, with hyphens for spaces.
        return name.rpartition("_")[2].replace("-", " ")
    name = re.sub(r"^[123]P_(Custom_)?|^Interest \|.*\| |\([123]P\)$|\[[^\[\]]*\]$", "", name).strip()
    return re.sub(r"_[A-Z]{2}$", "", name).replace("_", " ")


@dataclass(frozen=True)
class DownloadFormat:
    """Where and how one service's download keeps a person's interests."""

    source: Source
    files: tuple[str, ...]
    """The names of the files that hold interests. Their folders move between versions, so only the names count."""
    lists: tuple[str, ...] = ()
    """The keys that lead to each list of interests in a JSON file, joined by dots."""
    titles: str = ""
    """The keys that lead to a list of titles. A series called "Suits" says nothing of clothes, in whichever list."""
    column: str = ""
    """The column of a CSV file whose cells list interests, separated by semicolons."""
    readable: Callable[[str], str] = str
    """The function that turns a name as the service writes it into ordinary words."""

    def names_file(self, name: str) -> bool:
        """Return whether a service keeps interests in a file of this name."""
        return _file_key(name) in map(_file_key, self.files)


FORMATS = (
    DownloadFormat(
        "facebook",
        ("ads_interests.json", "your_topics.json"),
        ("topics_v2", "topics", "inferred_topics_v2", "inferred_topics", _LABELLED),
        readable=_metas_name,
    ),
    DownloadFormat(
        "instagram",
        ("ads_interests.json", "your_topics.json", "recommended_topics.json"),
        ("topics_your_topics", "inferred_data_ig_interest", _LABELLED),
        readable=_metas_name,
    ),
    DownloadFormat(
        "x",
        ("personalization.js",),
        ("p13nData.interests.interests", "p13nData.interests.partnerInterests"),
        titles="p13nData.interests.shows",
    ),
    DownloadFormat("linkedin", ("Ad_Targeting.csv",), column="Member Interests"),
    DownloadFormat("spotify", ("Inferences.json",), ("inferences",), readable=_spotifys_name),
)


def _file_key(name: str) -> str:
    """Reduce a file's name to a key that ignores how an apostrophe is spelt, and the numbers of parts and copies."""
    return re.sub(r"(part)?\d+", "", words.word_key(name))


def is_download_file(name: str) -> bool:
    """Return whether a file of this name is a known part of some service's download."""
    return _lists_pages(name) or any(form.names_file(name) for form in FORMATS)


def _lists_pages(name: str) -> bool:
    return _file_key(name) in map(_file_key, _FILES_OF_PAGES)


def is_json(sheet: Sheet) -> bool:
    """Return whether a file is JSON, by its first characters or by its suffix."""
    starts_so = re.match(r'\s*(\{|\[\s*[{"])', sheet.text) or _SCRIPT.match(sheet.text)
    return bool(starts_so) or sheet.path.suffix.lower() == ".json"


def from_download_file(sheet: Sheet) -> InterestsBySource | None:
    """Return the interests in one file of a service's download, or None if it is in no known format."""
    if _lists_pages(sheet.path.name):
        sheet.note("skipped the pages that you liked, because a title does not say what a page is about.")
        return {}
    return _from_json(sheet) if is_json(sheet) else _from_csv(sheet)


def _from_csv(sheet: Sheet) -> InterestsBySource | None:
    for form in FORMATS:
        if form.column and (table := find_table(sheet, form.column)):
            wanted = [at for at, name in enumerate(table.header) if words.is_one_of(name, (form.column,))]
            rows = table.undivided().select(*wanted)
            names = (name for _, cells in rows for name in ";".join(cells).split(";") if name.strip())
            return {form.source: _interests(sheet, form, form.column, names)}
    return None


def _from_json(sheet: Sheet) -> InterestsBySource | None:
    script = _SCRIPT.match(sheet.text)
    document = parse_json(sheet.path, sheet.text[script.end() :] if script else sheet.text)
    values = document if isinstance(document, list) else [document]
    parts = [value for value in values if isinstance(value, dict)]
    lists: list[tuple[DownloadFormat, str, Iterable[Any]]] = []
    # Facebook and Instagram share file names and labelled values, so only a folder's name tells those apart.
    for form in sorted(FORMATS, key=lambda form: form.source not in str(sheet.path).casefold()):
        for keys in form.lists:
            if keys == _LABELLED and not form.names_file(sheet.path.name):
                continue
            for part in parts:
                records = _take(part, keys.split("."))
                if records is None:
                    continue
                if not isinstance(records, list):
                    raise bad_file(sheet.path, None, f"{keys} is not a list.")
                time = part.pop("timestamp", None)
                lists.append((form, keys, _labelled(sheet, records, time) if keys == _LABELLED else records))
    if not lists:
        return None
    shows = (_take(part, form.titles.split(".")) for form in FORMATS if form.titles for part in parts)
    titles = {str(title) for listed in shows if isinstance(listed, list) for title in listed}
    sheet.warn_skipped("titles of shows", sorted(titles))
    sheet.warn_skipped("keys", sorted({key for part in parts for key in _keys_left(part, depth=3)}))
    by_source: InterestsBySource = {}
    for form, keys, records in lists:
        interests = _interests(sheet, form, keys, records)
        by_source.setdefault(form.source, []).extend(found for found in interests if found.name not in titles)
    return by_source


def _take(part: Any, keys: list[str]) -> Any:
    """Remove and return the value that a chain of keys leads to in nested JSON objects, or return None."""
    for key in keys[:-1]:
        part = part.get(key) if isinstance(part, dict) else None
    return part.pop(keys[-1], None) if isinstance(part, dict) else None


def _keys_left(part: dict[str, Any], depth: int) -> Iterator[str]:
    """Yield the dotted keys of the values that remain in a JSON object, down to a given depth."""
    for key, value in part.items():
        if isinstance(value, dict) and depth > 1:
            yield from (f"{key}.{below}" for below in _keys_left(value, depth - 1))
        elif value:
            yield key


def _labelled(sheet: Sheet, items: list[Any], time: object, depth: int = 8) -> Iterator[Any]:
    """Yield a record for each name among Meta's labelled values.

    Among several labels, only those that are known to hold names count.
    """
    items = [item for item in items if isinstance(item, dict)]
    for item in items:
        label = str(item.get("label") or item.get("title") or "")
        is_wanted = len(items) == 1 or not label or words.is_one_of(label, _NAME_LABELS)
        inner = item.get("vec", item.get("dict"))
        if not is_wanted or _OF_REMOVAL.search(label) or not depth:
            sheet.warn_skipped("what has the label", [label])
        elif isinstance(inner, list):
            yield from _labelled(sheet, inner, time, depth - 1)
        else:
            yield {"name": item.get("value", ""), "timestamp": time}


def _interests(
    sheet: Sheet, form: DownloadFormat, where: str, records: Iterable[Any]
) -> list[ImportedInterest]:
    """Turn one list of a download's records into interests, and warn of those that are nameless or turned off."""
    interests = []
    disabled = []
    nameless = []
    for number, record in enumerate(islice(records, limits.MAX_EXPORT_ENTRIES + 1), 1):
        fields = _fields(record)
        stated = fields.get("name", fields.get("value"))
        if not isinstance(stated, str):
            raise bad_file(sheet.path, f"entry {number} of {where}", "it has no name.")
        name = REFUSED.sub("", " ".join(form.readable(stated).split()))[: limits.MAX_NAME_CHARACTERS]
        if not name:
            nameless.append(f"entry {number} of {where}")
        elif fields.get("isDisabled") not in (None, False, "false"):
            disabled.append(name)
        else:
            interests.append(ImportedInterest(name, True, unix_seconds(fields.get("timestamp")), form.source))
    sheet.warn_skipped("what has an empty name", nameless)
    sheet.warn_skipped("interests that you turned off", disabled)
    return interests


def _fields(record: object) -> dict[str, Any]:
    """Return a download's record as an object with a name or a value, whichever form the record has."""
    if not isinstance(record, dict):
        return {"name": record}
    labelled = record.get("string_map_data")
    if isinstance(labelled, dict):
        # The label is in the person's language, so only the value under it can be relied on.
        return next((item for item in labelled.values() if isinstance(item, dict) and "value" in item), {})
    return record
