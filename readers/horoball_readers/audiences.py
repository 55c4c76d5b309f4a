"""Reading audiences from JSON, and OR-groups of categories from tables.

Only the form is checked here. `horoball.offers.audience.resolve` checks the names against a schema.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from horoball import limits
from horoball.offers.audience import Audience, Bought
from horoball_readers import words
from horoball_readers.documents import LOG, Place, Warn, bad_file, checked_name
from horoball_readers.json_documents import checked_object, read_documents
from horoball_readers.lists import read_list
from horoball_readers.unused_columns import CHOICE_OF_ROWS

_AUDIENCE_KEYS = ["all_of", "none_of", "attributes", "bought", "not_bought", "likely_to_buy"]
_CONDITION_KEYS = ["any_of", "within_days", "times", "spend_minor"]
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
    parts = _Parts(path, place)
    stated = checked_object(path, place, "an audience", document, _AUDIENCE_KEYS)
    groups = stated.get("all_of", [])
    if not isinstance(groups, list):
        raise bad_file(path, place, 'all_of must be a list of groups, such as [{"any_of": ["a", "b"]}].')
    attributes = stated.get("attributes", {})
    if not isinstance(attributes, dict):
        raise bad_file(path, place, 'attributes must be an object, such as {"age": {"any_of": ["25-34"]}}.')
    return Audience(
        all_of=tuple(parts.any_of(group, f"all_of[{number}]") for number, group in enumerate(groups)),
        none_of=parts.names(stated.get("none_of", []), "none_of"),
        attributes={
            checked_name(path, place, "attribute", name): parts.any_of(values, f"attributes.{name}")
            for name, values in attributes.items()
        },
        bought=parts.conditions(stated.get("bought", []), "bought"),
        not_bought=parts.conditions(stated.get("not_bought", []), "not_bought"),
        likely_to_buy=parts.any_of(stated["likely_to_buy"], "likely_to_buy")
        if "likely_to_buy" in stated
        else None,
    )


@dataclass(frozen=True)
class _Parts:
    """Reads the parts of one audience's JSON, and names the file, the place and the part in each refusal."""

    path: Path
    place: Place

    def names(self, value: object, where: str) -> tuple[str, ...]:
        # Many ids are numbers, and people write those without quotes.
        if not isinstance(value, list) or any(type(name) not in (str, int) for name in value):
            raise bad_file(self.path, self.place, f'{where} must be a list of text, such as ["a", "b"].')
        return tuple(
            checked_name(self.path, self.place, f"name in {where}", str(name).strip()) for name in value
        )

    def any_of(self, value: object, where: str) -> tuple[str, ...]:
        group = checked_object(self.path, self.place, where, value, ["any_of"])
        return self.names(group.get("any_of"), f"{where}.any_of")

    def conditions(self, value: object, where: str) -> tuple[Bought, ...]:
        if not isinstance(value, list):
            example = '[{"any_of": ["a"], "within_days": 30}]'
            raise bad_file(self.path, self.place, f"{where} must be a list, such as {example}.")
        return tuple(self._condition(entry, f"{where}[{number}]") for number, entry in enumerate(value))

    def _condition(self, value: object, where: str) -> Bought:
        entry = checked_object(self.path, self.place, where, value, _CONDITION_KEYS)
        spend = entry.get("spend_minor", 0)
        if isinstance(spend, str) and re.fullmatch("[0-9]{1,19}", spend):
            spend = int(spend)  # Protobuf's JSON, which the commands print, puts a 64-bit number in quotes.
        return Bought(
            self.names(entry.get("any_of"), f"{where}.any_of"),
            self._whole(entry.get("within_days"), f"{where}.within_days", limits.MAX_PURCHASE_DAYS),
            self._whole(entry.get("times", 1), f"{where}.times", limits.MAX_PURCHASE_DAYS),
            self._whole(spend, f"{where}.spend_minor", limits.MAX_MONEY_MINOR),
        )

    def _whole(self, value: object, where: str, most: int) -> int:
        if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value <= most:
            raise bad_file(self.path, self.place, f"{where} must be a whole number, at most {most:,}.")
        return value


def read_group(path: Path, warn: Warn = LOG) -> tuple[str, ...]:
    """Read an OR-group: category ids, paths or names, one to a row, with or without a header.

    A category that is repeated counts once.
    """
    return tuple(placed_group(path, warn))


def placed_group(path: Path, warn: Warn) -> dict[str, Place]:
    """Read an OR-group as `read_group` does, with the row in which each category is first named."""
    members: dict[str, Place] = {}
    for line, (text,) in read_list(path, _GROUP_COLUMN, warn).select(_GROUP_COLUMN, guards=[CHOICE_OF_ROWS]):
        members.setdefault(checked_name(path, line, "category", text), line)
        if len(members) > limits.MAX_GROUP_CATEGORIES:
            raise bad_file(path, line, f"a group has at most {limits.MAX_GROUP_CATEGORIES:,} categories.")
    if not members:
        raise bad_file(path, None, "it lists no categories.")
    return members
