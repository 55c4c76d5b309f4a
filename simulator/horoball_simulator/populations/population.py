"""Reading and writing a population: a folder with a taxonomy, interests or purchases, and perhaps attributes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import repeat
from pathlib import Path

import numpy as np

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
from horoball_readers.columns import coded_columns
from horoball_readers.documents import LOG, Warn, bad_file, quote, quote_all, warn_skipped
from horoball_readers.tables import read_table, write_table
from horoball_readers.taxonomies import read_taxonomy
from horoball_readers.unused_columns import ColumnGuard
from horoball_simulator.populations.ids import KnownIds
from horoball_simulator.populations.purchases import PURCHASE_COLUMNS, PurchaseLog, read_purchases

LEAST_HOLDERS = 10
"""The fewest people who must have an attribute value for a simulation to publish that value."""
_TAXONOMY_COLUMNS = ("id", "name", "parent_id", "sensitive")
_INTEREST_COLUMNS = ("person_id", "category_id", "value")
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_OPINIONS = ColumnGuard(
    lambda name, cells: (
        bool(re.search("rating|score|stars|like", name)) or False in map(parse_opinion, cells)
    ),
    "may say who dislikes what. If it does, make it the column 'value', of 1 and -1. If not, remove it.",
)


@dataclass(frozen=True, slots=True)
class Record:
    """A simulated person's data as a host app would give it to the SDK, sensitive data included.

    Its `repr` shows only the id.
    """

    id: str
    likes: tuple[str, ...] = field(default=(), repr=False)
    dislikes: tuple[str, ...] = field(default=(), repr=False)
    attributes: Mapping[str, str] = field(default_factory=dict, repr=False)
    purchases: PurchaseLog = field(default=PurchaseLog(), repr=False)

    def person(self, schema: Schema, today: int, enrolled_day: int | None = None) -> Person:
        """Return the person as their phone's tasks and audiences see them on a day.

        What they have bought is a like too, unless they say that they dislike it.
        """
        bought = set(self.purchases.kept_on(today).category_ids).difference(self.dislikes)
        purchases = self.purchases.seen_on(today, schema, enrolled_day)
        return schema.person((*self.likes, *bought), self.dislikes, self.attributes, purchases=purchases)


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
    def today(self) -> int:
        """The last day on which anyone bought anything, which is today in a run without days."""
        return max((record.purchases.days[-1] for record in self.records if record.purchases), default=0)

    @cached_property
    def people(self) -> tuple[Person, ...]:
        """One `Person` for each record, as tasks and audiences see it today, with nothing sensitive."""
        return tuple(record.person(self.schema, self.today) for record in self.records)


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
    """Read a population's folder: everyone in people.csv, and then anyone else whom its other files name.

    The schema gets the default sensitive flags. `with_days` says that the caller reads presence.csv and the column
    `day`, so no warning calls those skipped.
    """
    if not folder.is_dir():
        advice = "A population is a folder with taxonomy.csv, and interests.csv or purchases.csv."
        raise NotFoundError("NO_SUCH_FOLDER", f"There is no folder {folder}. {advice}")
    taxonomy_file = table_file(folder, "taxonomy")
    people_file = table_file(folder, "people")
    interests_file = table_file(folder, "interests")
    purchases_file = table_file(folder, "purchases")
    used = {taxonomy_file, people_file, interests_file, purchases_file}
    if with_days:
        used.add(table_file(folder, "presence"))
    tables = {file for file in folder.iterdir() if file.suffix.lower() in (*_SUFFIXES, ".xls", ".ods")}
    warn_skipped(warn, folder, "files", (file.name for file in sorted(tables - used)))
    read = read_taxonomy(taxonomy_file)
    for note in read.notes:
        warn(note)
    taxonomy = read.taxonomy
    ids = KnownIds(taxonomy)
    attributes, people = _read_people(people_file, ids, warn) if people_file.exists() else ((), {})
    purchases = read_purchases(purchases_file, ids, warn) if purchases_file.exists() else {}
    has_interests = interests_file.exists() or not purchases_file.exists()
    interests = _read_interests(interests_file, ids, warn, with_days) if has_interests else {}
    active = dict.fromkeys([*interests, *purchases])
    strangers = [person_id for person_id in active if person_id not in people]
    if strangers and people.keys() - active.keys():
        named = quote_all(strangers, limits.MAX_CANDIDATES)  # Often a spreadsheet has made 007 into 7.
        warn(f"{people_file}: it has people without interests, and lacks some who have them: {named}.")
    records = []
    for person_id in dict.fromkeys([*people, *active]):
        stated = interests.pop(person_id, {})
        likes = tuple(category for category, sign in stated.items() if sign > 0)
        dislikes = tuple(category for category, sign in stated.items() if sign < 0)
        bought = purchases.get(person_id, PurchaseLog())
        records.append(Record(person_id, likes, dislikes, people.get(person_id, {}), bought))
    if not records:
        raise bad_file(interests_file if has_interests else purchases_file, None, "it lists nobody.")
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
        if any(record.purchases for record in records):
            write_table(draft / "purchases.csv", PURCHASE_COLUMNS, _purchase_rows(records))


def _category_rows(taxonomy: Taxonomy) -> Iterator[tuple[str, ...]]:
    for category, parent in enumerate(taxonomy.parents):
        parent_id = "" if parent == NO_PARENT else taxonomy.ids[parent]
        marked = "yes" if taxonomy.flagged[category] else ""
        yield taxonomy.ids[category], taxonomy.names[category], parent_id, marked


def _interest_rows(records: tuple[Record, ...]) -> Iterator[tuple[str, str, int]]:
    for record in records:
        yield from ((record.id, category, 1) for category in record.likes)
        yield from ((record.id, category, -1) for category in record.dislikes)


def _purchase_rows(records: tuple[Record, ...]) -> Iterator[tuple[str, str, int, int]]:
    for record in records:
        log = record.purchases
        yield from zip(repeat(record.id), log.category_ids, log.days, log.amounts_minor)


def _read_interests(path: Path, ids: KnownIds, warn: Warn, with_days: bool) -> dict[str, dict[str, int]]:
    """Read interests.csv, and return 1 for each like and -1 for each dislike, by person id and category id."""
    table = read_table(path, "person_id", "category_id", warn=warn)
    guards = [] if table.has("value") else [_OPINIONS]
    rows = table.select(*_INTEREST_COLUMNS, guards=guards, used_elsewhere=["day"] if with_days else [])
    people, categories, values = coded_columns(rows, len(_INTEREST_COLUMNS))

    def sign_of(line: int, value: str) -> int:
        liked = parse_opinion(value) if value else True
        if liked is None:
            raise bad_file(path, line, f"value must be 1 (a like) or -1 (a dislike), not {quote(value)}.")
        return 1 if liked else -1

    statements = zip(
        people.lines.tolist(),
        people.parsed(partial(ids.person, path), object),
        categories.parsed(lambda line, cell: ids.taxonomy.ids[ids.category(path, line, cell)], object),
        values.parsed(sign_of, np.int8).tolist(),
        strict=True,
    )
    interests: dict[str, dict[str, int]] = defaultdict(dict)
    for line, person_id, category_id, sign in statements:
        if interests[person_id].setdefault(category_id, sign) != sign:
            raise bad_file(path, line, f"{quote(person_id)} both likes and dislikes {quote(category_id)}.")
    if unvalued := np.count_nonzero(values.where(lambda value: not value)):
        warn(f"{path}: rows without a value are read as likes ({unvalued:,} of them).")
    return interests


def _read_people(
    path: Path, ids: KnownIds, warn: Warn
) -> tuple[tuple[Attribute, ...], dict[str, dict[str, str]]]:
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
        if people.setdefault(ids.person(path, line, person_id), stated) != stated:
            raise bad_file(path, line, f"{quote(person_id)} is listed twice, with different attributes.")
    for column in columns:
        warn_near_twins(warn, path, column.values)
    attributes = (Attribute(column.name, tuple(sorted(column.values))) for column in columns if column.values)
    return tuple(attributes), people
