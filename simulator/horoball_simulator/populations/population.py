"""Reading and writing a population: a folder of taxonomy.csv, interests.csv and, optionally, people.csv."""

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
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.text import fold
from horoball_readers import words
from horoball_readers.attributes import Vocabulary, warn_near_twins
from horoball_readers.cells import parse_opinion
from horoball_readers.documents import LOG, Warn, bad_file, checked_name, quote, quote_all, warn_skipped
from horoball_readers.tables import read_table, write_table
from horoball_readers.taxonomies import read_taxonomy

LEAST_HOLDERS = 10
"""The fewest people who must have an attribute value for a simulation to publish that value."""
_TAXONOMY_COLUMNS = ("id", "name", "parent_id", "sensitive")
_INTEREST_COLUMNS = ("person_id", "category_id", "value")
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True, slots=True)
class Record:
    """A simulated person's data as a host app would give it to the SDK, sensitive data included.

    Its `repr` shows only the id.
    """

    id: str
    likes: tuple[str, ...] = field(default=(), repr=False)
    dislikes: tuple[str, ...] = field(default=(), repr=False)
    attributes: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, eq=False)
class Population:
    """The people of a simulation, with the schema of their categories and attributes."""

    schema: Schema = field(repr=False)
    records: tuple[Record, ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def person_ids(self) -> tuple[str, ...]:
        return tuple(record.id for record in self.records)

    @cached_property
    def people(self) -> tuple[Person, ...]:
        """One `Person` for each record, as tasks and audiences see it, with nothing sensitive."""
        return tuple(
            self.schema.person(record.likes, record.dislikes, record.attributes) for record in self.records
        )


def published_schema(population: Population) -> Schema:
    """Return a population's schema without the attribute values that few people have.

    Publishing the name of a rare value could point at a person.
    """
    holders = Counter(pair for record in population.records for pair in record.attributes.items())
    attributes = []
    for attribute in population.schema.attributes:
        common = tuple(value for value in attribute.values if holders[attribute.name, value] >= LEAST_HOLDERS)
        if common:
            attributes.append(replace(attribute, values=common))
    return replace(population.schema, attributes=tuple(attributes))


def read_population(folder: Path, warn: Warn = LOG, *, with_days: bool = False) -> Population:
    """Read a population's folder: everyone in people.csv, and then anyone else whom interests.csv names.

    The schema gets the default sensitive flags. `with_days` says that the caller reads presence.csv and the column
    `day`, so no warning calls those skipped.
    """
    if not folder.is_dir():
        advice = "A population is a folder with taxonomy.csv and interests.csv."
        raise NotFoundError("NO_SUCH_FOLDER", f"There is no folder {folder}. {advice}")
    taxonomy_file = table_file(folder, "taxonomy")
    people_file = table_file(folder, "people")
    interests_file = table_file(folder, "interests")
    used = {taxonomy_file, people_file, interests_file}
    if with_days:
        used.add(table_file(folder, "presence"))
    tables = {file for file in folder.iterdir() if file.suffix.lower() in (*_SUFFIXES, ".xls", ".ods")}
    warn_skipped(warn, folder, "files", (file.name for file in sorted(tables - used)))
    read = read_taxonomy(taxonomy_file)
    for note in read.notes:
        warn(note)
    taxonomy = read.taxonomy
    attributes, people = _read_people(people_file, warn) if people_file.exists() else ((), {})
    interests = _read_interests(interests_file, taxonomy, warn, with_days)
    strangers = [person_id for person_id in interests if person_id not in people]
    if strangers and people.keys() - interests.keys():
        named = quote_all(strangers, limits.MAX_CANDIDATES)  # Often a spreadsheet has made 007 into 7.
        warn(f"{people_file}: it has people without interests, and lacks some who have them: {named}.")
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
    """Return the file that holds a named table in a folder: NAME.csv, unless only another suffix or case is there."""
    files = {file.name.lower(): file for file in sorted(folder.iterdir())}
    return next(filter(None, (files.get(name + suffix) for suffix in _SUFFIXES)), folder / f"{name}.csv")


def write_population(population: Population, folder: Path) -> None:
    """Write a population to a new folder, whole or not at all, from which `read_population` gives the same records."""
    records = population.records
    names = [attribute.name for attribute in population.schema.attributes]
    people = ([record.id, *(record.attributes.get(name, "") for name in names)] for record in records)
    with new_folder(folder) as draft:
        write_table(draft / "taxonomy.csv", _TAXONOMY_COLUMNS, _category_rows(population.schema.taxonomy))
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


def _read_interests(path: Path, taxonomy: Taxonomy, warn: Warn, with_days: bool) -> dict[str, dict[str, int]]:
    """Read interests.csv, and return 1 for each like and -1 for each dislike, by person id and category id."""
    ids = {category_id: category_id for category_id in taxonomy.ids}  # Records share the taxonomy's strings.
    signs: dict[str, int] = {}  # Millions of rows share a few cells.
    interests: dict[str, dict[str, int]] = defaultdict(dict)
    table = read_table(path, *_INTEREST_COLUMNS, warn=warn)
    rows = table.select(*_INTEREST_COLUMNS, used_elsewhere=["day"] if with_days else [])
    for line, (person_id, category_id, value) in rows:
        if person_id not in interests:
            checked_name(path, line, "person_id", person_id)
        if category_id not in ids:
            raise bad_file(path, line, f"taxonomy.csv has no category with the id {quote(category_id)}.")
        if value not in signs:
            liked = parse_opinion(value)
            if liked is None:
                raise bad_file(path, line, f"value must be 1 (a like) or -1 (a dislike), not {quote(value)}.")
            signs[value] = 1 if liked else -1
        sign = signs[value]
        if interests[person_id].setdefault(ids[category_id], sign) != sign:
            raise bad_file(path, line, f"{quote(person_id)} both likes and dislikes {quote(category_id)}.")
    return interests


def _read_people(path: Path, warn: Warn) -> tuple[tuple[Attribute, ...], dict[str, dict[str, str]]]:
    """Read people.csv, and return the attributes that it uses and each person's values, by person id."""
    table = read_table(path, "person_id", warn=warn)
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
        pairs = zip(columns, cells, strict=True)
        stated = {column.name: column.add(line, cell) for column, cell in pairs if cell}
        checked_name(path, line, "person_id", person_id)
        if people.setdefault(person_id, stated) != stated:
            raise bad_file(path, line, f"{quote(person_id)} is listed twice, with different attributes.")
    for column in columns:
        warn_near_twins(warn, path, column.values)
    attributes = (Attribute(column.name, tuple(sorted(column.values))) for column in columns if column.values)
    return tuple(attributes), people
