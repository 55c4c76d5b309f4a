"""A population: a folder of taxonomy.csv, interests.csv and, optionally, people.csv."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from horoball import limits
from horoball.errors import NotFoundError
from horoball.files import new_folder
from horoball.schema import Attribute, Person, Schema
from horoball.schema.sensitive_flags import flag
from horoball.schema.taxonomy import NO_PARENT, Taxonomy, fold
from horoball_readers import words
from horoball_readers.attributes import Vocabulary, report_near_twins
from horoball_readers.cells import parse_opinion
from horoball_readers.documents import LOG, Report, bad_file, checked_name, quote, quote_all, report_skipped
from horoball_readers.tables import read_table, write_table
from horoball_readers.taxonomies import read_taxonomy

LEAST_HOLDERS = 10
_INTEREST_COLUMNS = ("person_id", "category_id", "value")
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True, slots=True)
class Record:
    """One person as a host app would give them to the SDK, sensitive data included. Prints only its id."""

    id: str
    likes: tuple[str, ...] = field(default=(), repr=False)
    dislikes: tuple[str, ...] = field(default=(), repr=False)
    attributes: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class Population:
    schema: Schema = field(repr=False)
    records: tuple[Record, ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def person_ids(self) -> tuple[str, ...]:
        return tuple(record.id for record in self.records)

    @cached_property
    def people(self) -> tuple[Person, ...]:
        """The records as tasks and audiences see them, with nothing sensitive."""
        return tuple(self.schema.person(one.likes, one.dislikes, one.attributes) for one in self.records)


def published_schema(population: Population) -> Schema:
    """Return the schema without the attribute values that few people have: a name alone could point at one."""
    holders = Counter(pair for record in population.records for pair in record.attributes.items())
    common = (
        (
            attribute,
            tuple(value for value in attribute.values if holders[attribute.name, value] >= LEAST_HOLDERS),
        )
        for attribute in population.schema.attributes
    )
    attributes = tuple(replace(attribute, values=values) for attribute, values in common if values)
    return replace(population.schema, attributes=attributes)


def read_population(folder: Path, report: Report = LOG, *, with_days: bool = False) -> Population:
    """Read everyone whom people.csv or interests.csv names, in that order, with the default flags.

    `with_days` says that the caller reads presence.csv and the column `day`, so those are not reported as skipped.
    """
    if not folder.is_dir():
        message = (
            f"There is no folder {folder}. A population is a folder with taxonomy.csv and interests.csv."
        )
        raise NotFoundError("NO_SUCH_FOLDER", message)
    used = [
        table_file(folder, name) for name in ("taxonomy", "people", "interests", *["presence"] * with_days)
    ]
    taxonomy_file, people_file, interests_file = used[:3]
    tables = (
        file for file in sorted(folder.iterdir()) if file.suffix.lower() in (*_SUFFIXES, ".xls", ".ods")
    )
    report_skipped(report, folder, "files", (file.name for file in tables if file not in used))
    read = read_taxonomy(taxonomy_file)
    for note in read.notes:
        report(note)
    taxonomy = read.taxonomy
    attributes, people = _read_people(people_file, report) if people_file.exists() else ((), {})
    interests = _read_interests(interests_file, taxonomy, report, with_days)
    if people.keys() - interests.keys() and (strangers := [one for one in interests if one not in people]):
        named = quote_all(strangers, limits.MAX_CANDIDATES)  # Often a spreadsheet has made 007 into 7.
        report(f"{people_file}: it has people without interests, and lacks some who have them: {named}.")
    records = []
    for person_id in dict.fromkeys([*people, *interests]):
        stated = interests.pop(person_id, {})
        likes = tuple(category for category, sign in stated.items() if sign > 0)
        dislikes = tuple(category for category, sign in stated.items() if sign < 0)
        records.append(Record(person_id, likes, dislikes, people.get(person_id, {})))
    if not records:
        raise bad_file(interests_file, None, "it lists nobody.")
    return Population(flag(Schema(taxonomy, attributes)), tuple(records))


def table_file(folder: Path, name: str) -> Path:
    """Return a table's file, which is NAME.csv unless only another form or case of it is there."""
    files = {file.name.lower(): file for file in sorted(folder.iterdir())}
    return next(filter(None, (files.get(name + suffix) for suffix in _SUFFIXES)), folder / f"{name}.csv")


def write_population(population: Population, folder: Path) -> None:
    """Write a new folder, whole or not at all, from which `read_population` gives the same records."""
    taxonomy, records = population.schema.taxonomy, population.records
    names = [attribute.name for attribute in population.schema.attributes]
    people = ([one.id, *(one.attributes.get(name, "") for name in names)] for one in records)
    with new_folder(folder) as draft:
        write_table(
            draft / "taxonomy.csv", ("id", "name", "parent_id", "sensitive"), _category_rows(taxonomy)
        )
        write_table(draft / "interests.csv", _INTEREST_COLUMNS, _interest_rows(records))
        write_table(draft / "people.csv", ("person_id", *names), people)


def _category_rows(taxonomy: Taxonomy) -> Iterator[tuple[str, ...]]:
    for category, parent in enumerate(taxonomy.parents):
        parent_id = "" if parent == NO_PARENT else taxonomy.ids[parent]
        marked = "yes" if taxonomy.flagged[category] else ""
        yield taxonomy.ids[category], taxonomy.names[category], parent_id, marked


def _interest_rows(records: tuple[Record, ...]) -> Iterator[tuple[str, str, int]]:
    for record in records:
        yield from ((record.id, category, 1) for category in record.likes)
        yield from ((record.id, category, -1) for category in record.dislikes)


def _read_interests(
    path: Path, taxonomy: Taxonomy, report: Report, with_days: bool
) -> dict[str, dict[str, int]]:
    ids = {one: one for one in taxonomy.ids}  # Records share the taxonomy's strings.
    signs: dict[str, int] = {}
    interests: dict[str, dict[str, int]] = defaultdict(dict)
    table = read_table(path, *_INTEREST_COLUMNS, report=report)
    for line, (person_id, category_id, value) in table.select(
        *_INTEREST_COLUMNS, used_elsewhere=["day"] * with_days
    ):
        if person_id not in interests:
            checked_name(path, line, "person_id", person_id)
        if category_id not in ids:
            raise bad_file(path, line, f"taxonomy.csv has no category with the id {quote(category_id)}.")
        if value not in signs:
            if (liked := parse_opinion(value)) is None:
                raise bad_file(path, line, f"value must be 1 (a like) or -1 (a dislike), not {quote(value)}.")
            signs[value] = 1 if liked else -1
        sign = signs[value]
        if interests[person_id].setdefault(ids[category_id], sign) != sign:
            raise bad_file(path, line, f"{quote(person_id)} both likes and dislikes {quote(category_id)}.")
    return interests


def _read_people(path: Path, report: Report) -> tuple[tuple[Attribute, ...], dict[str, dict[str, str]]]:
    table = read_table(path, "person_id", report=report)
    id_column = table.find("person_id")
    names = {at: name for at, name in enumerate(table.header) if name and at != id_column}
    for name, count in Counter(map(fold, names.values())).items():
        if count > 1:
            raise bad_file(path, table.header_line, f"two columns are called {quote(name)}.")
    if len(names) > limits.MAX_ATTRIBUTES:
        raise bad_file(path, table.header_line, f"it has more than {limits.MAX_ATTRIBUTES} attributes.")
    columns = [Vocabulary(path, table.header_line, name) for name in names.values()]
    people: dict[str, dict[str, str]] = {}
    for line, (person_id, *cells) in table.select("person_id", *names):
        if person_id.casefold() in words.TOTAL:
            raise bad_file(path, line, "this row is a total, not a person. Remove it.")
        stated = {one.name: one.add(line, cell) for one, cell in zip(columns, cells, strict=True) if cell}
        if people.setdefault(checked_name(path, line, "person_id", person_id), stated) != stated:
            raise bad_file(path, line, f"{quote(person_id)} is listed twice, with different attributes.")
    for one in columns:
        report_near_twins(report, path, one.values)
    return tuple(Attribute(one.name, tuple(sorted(one.values))) for one in columns if one.values), people
