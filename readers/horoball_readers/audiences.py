"""Audiences in JSON, and OR-groups in CSV. Only the form is checked here; `resolve` checks the names."""

from pathlib import Path
from typing import Any

from horoball import limits
from horoball.offers.audience import Audience
from horoball_readers import words
from horoball_readers.documents import LOG, Report, bad_file, checked_name, quote
from horoball_readers.json_documents import read_documents
from horoball_readers.lists import parse_list
from horoball_readers.sheets import read_sheet
from horoball_readers.tables import find_table
from horoball_readers.unused_columns import CHOICE_OF_ROWS

_PREFERRED = words.words("category_id, id, unique id, path, category, category name, name, criterion id")
_GROUP_COLUMN = (*_PREFERRED, *words.PATH, *words.CATEGORY, *words.NAME)


class _MisshapenError(Exception):
    """A fault in one audience, before its file and line are known."""


def read_audiences(path: Path, report: Report = LOG) -> list[Audience]:
    """Read JSON Lines, one object, or a list of objects.

    An unknown or repeated key is refused: a lost exclusion would silently widen the audience.
    """
    audiences = [parse_audience(path, place, document) for place, document in read_documents(path, report)]
    if not audiences:
        raise bad_file(path, None, "it holds no audience.")
    return audiences


def parse_audience(path: Path, place: int | str, document: object) -> Audience:
    """Read the audience that stands at this place in a file."""
    try:
        return _audience(path, place, document)
    except _MisshapenError as error:
        raise bad_file(path, place, str(error)) from None


def read_group(path: Path, report: Report = LOG) -> tuple[str, ...]:
    """Read category ids, paths or names, one to a row, with or without a header. Repeats count once."""
    members: dict[str, None] = {}
    table = parse_list(
        read_sheet(path, report, lambda sheet: find_table(sheet, _GROUP_COLUMN)), _GROUP_COLUMN
    )
    for line, (text,) in table.select(_GROUP_COLUMN, doubts=[CHOICE_OF_ROWS]):
        members[checked_name(path, line, "category", text)] = None
        if len(members) > limits.MAX_GROUP_CATEGORIES:
            raise bad_file(path, line, f"a group has at most {limits.MAX_GROUP_CATEGORIES:,} categories.")
    if not members:
        raise bad_file(path, None, "it lists no categories.")
    return tuple(members)


def _audience(path: Path, place: int | str, document: object) -> Audience:
    def names(value: object, where: str) -> tuple[str, ...]:
        # Many ids are numbers, and people write those without quotes.
        if not isinstance(value, list) or any(type(one) not in (str, int) for one in value):
            raise _MisshapenError(f'{where} must be a list of text, such as ["a", "b"].')
        return tuple(checked_name(path, place, f"name in {where}", str(one).strip()) for one in value)

    def any_of(value: object, where: str) -> tuple[str, ...]:
        return names(_object(value, where, "any_of").get("any_of"), f"{where}.any_of")

    stated = _object(document, "an audience", "all_of", "none_of", "attributes")
    groups, attributes = stated.get("all_of", []), stated.get("attributes", {})
    if not isinstance(groups, list):
        raise _MisshapenError('all_of must be a list of groups, such as [{"any_of": ["a", "b"]}].')
    if not isinstance(attributes, dict):
        raise _MisshapenError('attributes must be an object, such as {"age": {"any_of": ["25-34"]}}.')
    return Audience(
        all_of=tuple(any_of(group, f"all_of[{number}]") for number, group in enumerate(groups)),
        none_of=names(stated.get("none_of", []), "none_of"),
        attributes={
            checked_name(path, place, "attribute", name): any_of(values, f"attributes.{name}")
            for name, values in attributes.items()
        },
    )


def _object(value: object, where: str, *keys: str) -> dict[str, Any]:
    """Return an object that has only these keys. As in protobuf's JSON, null means absent."""
    if not isinstance(value, dict):
        raise _MisshapenError(f"{where} must be an object with {', '.join(keys)}.")
    for key in value:
        if key not in keys:
            raise _MisshapenError(f"{where} has the unknown key {quote(key)}. Its keys: {', '.join(keys)}.")
    return {key: one for key, one in value.items() if one is not None}
