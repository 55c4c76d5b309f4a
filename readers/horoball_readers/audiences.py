"""Reading audiences from JSON, and OR-groups of categories from tables.

Only the form is checked here. `horoball.offers.audience.resolve` checks the names against a schema.
"""

from collections.abc import Iterator
from pathlib import Path

from horoball import limits
from horoball.offers.audience import Audience
from horoball_readers import words
from horoball_readers.documents import LOG, Place, Warn, bad_file, checked_name
from horoball_readers.json_documents import checked_object, read_documents
from horoball_readers.lists import read_list
from horoball_readers.unused_columns import CHOICE_OF_ROWS

_PREFERRED = words.synonyms("category_id, id, unique id, path, category, category name, name, criterion id")
_GROUP_COLUMN = (*_PREFERRED, *words.PATH, *words.CATEGORY, *words.NAME)


def read_audiences(path: Path, warn: Warn = LOG) -> list[Audience]:
    """Read the audiences in a file of JSON Lines, of one JSON object, or of a list of objects."""
    return [audience for _, audience in placed_audiences(path, warn)]


def placed_audiences(path: Path, warn: Warn) -> Iterator[tuple[Place, Audience]]:
    """Yield each audience in a JSON file after its place, and refuse a file that holds none."""
    place = None
    for place, document in read_documents(path, warn):
        yield place, parse_audience(path, place, document)
    if place is None:
        raise bad_file(path, None, "it holds no audience.")


def parse_audience(path: Path, place: Place, document: object) -> Audience:
    """Return the audience that a JSON value states.

    An unknown key is refused, because a lost exclusion would silently widen the audience.
    """

    def names(value: object, where: str) -> tuple[str, ...]:
        # Many ids are numbers, and people write those without quotes.
        if not isinstance(value, list) or any(type(name) not in (str, int) for name in value):
            raise bad_file(path, place, f'{where} must be a list of text, such as ["a", "b"].')
        return tuple(checked_name(path, place, f"name in {where}", str(name).strip()) for name in value)

    def any_of(value: object, where: str) -> tuple[str, ...]:
        group = checked_object(path, place, where, value, ["any_of"])
        return names(group.get("any_of"), f"{where}.any_of")

    stated = checked_object(path, place, "an audience", document, ["all_of", "none_of", "attributes"])
    groups = stated.get("all_of", [])
    if not isinstance(groups, list):
        raise bad_file(path, place, 'all_of must be a list of groups, such as [{"any_of": ["a", "b"]}].')
    attributes = stated.get("attributes", {})
    if not isinstance(attributes, dict):
        raise bad_file(path, place, 'attributes must be an object, such as {"age": {"any_of": ["25-34"]}}.')
    return Audience(
        all_of=tuple(any_of(group, f"all_of[{number}]") for number, group in enumerate(groups)),
        none_of=names(stated.get("none_of", []), "none_of"),
        attributes={
            checked_name(path, place, "attribute", name): any_of(values, f"attributes.{name}")
            for name, values in attributes.items()
        },
    )


def read_group(path: Path, warn: Warn = LOG) -> tuple[str, ...]:
    """Read an OR-group: category ids, paths or names, one to a row, with or without a header.

    A category that is repeated counts once.
    """
    members: dict[str, None] = {}
    for line, (text,) in read_list(path, _GROUP_COLUMN, warn).select(_GROUP_COLUMN, guards=[CHOICE_OF_ROWS]):
        members[checked_name(path, line, "category", text)] = None
        if len(members) > limits.MAX_GROUP_CATEGORIES:
            raise bad_file(path, line, f"a group has at most {limits.MAX_GROUP_CATEGORIES:,} categories.")
    if not members:
        raise bad_file(path, None, "it lists no categories.")
    return tuple(members)
