"""The script of a simulated life: who is there on which days, what they like and buy, and which campaigns run.

It is read from a population's folder, and from optional files of campaigns and of audiences to watch.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from horoball import limits
from horoball.errors import HoroballError, InvalidError
from horoball.offers.audience import Audience, resolve
from horoball.offers.creative import Creative
from horoball.schema import Schema
from horoball_readers.audiences import parse_audience, placed_audiences
from horoball_readers.cells import parse_chance
from horoball_readers.columns import coded_columns
from horoball_readers.documents import LOG, Place, Warn, bad_file, locate, quote, quote_all
from horoball_readers.json_documents import checked_object, read_documents
from horoball_readers.tables import read_table
from horoball_simulator.populations.ids import KnownIds
from horoball_simulator.populations.population import (
    Population,
    published_schema,
    read_population,
    table_file,
)
from horoball_simulator.populations.purchases import MAX_DAY, parse_day

NEVER = 2**31 - 2
"""A day that no simulated life reaches."""
_PRESENCE_COLUMNS = ("person_id", "first_day", "last_day", "online")
_KEYS = ("title", "audience", "size", "start_day", "days", "price_minor", "budget_minor", "accept_rate")
"""The keys of a planned campaign's JSON object."""
_WHOLE_RANGES = {
    "size": (0, limits.MAX_AUDIENCE_SIZE),
    "start_day": (0, MAX_DAY),
    "days": (1, limits.MAX_CAMPAIGN_DAYS),
    "price_minor": (0, limits.MAX_MONEY_MINOR),
    "budget_minor": (0, limits.MAX_MONEY_MINOR),
}
"""The least and the greatest value of each whole number in a planned campaign."""


@dataclass(frozen=True, slots=True)
class Stay:
    """The days on which one simulated person is in the deployment. By default they are there every day."""

    first_day: int = 0
    last_day: int = NEVER
    online: float = 1.0
    """The chance that a simulated person opens the app, on each day after their first."""


@dataclass(frozen=True, kw_only=True)
class PlannedCampaign:
    """A campaign that a simulated marketer launches on a given day."""

    title: str
    audience: Audience
    start_day: int
    days: int
    price_minor: int
    budget_minor: int
    accept_rate: float
    """The chance that a person who sees the offer accepts it."""
    size: int = 0
    """The number of people that a planned campaign should reach, or zero for its audience as stated."""
    source: str = "a planned campaign"
    """The file and line that state a planned campaign, for messages."""

    @property
    def end_day(self) -> int:
        """The first day on which a planned campaign is no longer shown."""
        return self.start_day + self.days


@dataclass(frozen=True, eq=False)
class Script:
    """Everything that is settled before a simulated life begins: its people, their stays and its campaigns."""

    population: Population
    stays: tuple[Stay, ...] = field(repr=False)
    """The days on which each simulated person is in the deployment, in the order of the population's records."""
    interest_days: Mapping[str, Mapping[str, int]] = field(default_factory=dict, repr=False)
    """The first day of each interest, by person id and category id.

    An interest that is absent is held from the start.
    """
    watched: tuple[Audience, ...] = ()
    """The audiences whose reach is followed from day to day."""
    campaigns: tuple[PlannedCampaign, ...] = ()
    seed: int = 0
    """The seed that fixes who is online and who accepts an offer. It never fixes the noise."""

    @cached_property
    def schema(self) -> Schema:
        """The schema that the simulated deployment publishes, which leaves out rare attribute values."""
        return published_schema(self.population)


def read_script(
    folder: Path,
    *,
    watch: Path | None = None,
    campaigns: Path | None = None,
    seed: int = 0,
    warn: Warn = LOG,
) -> Script:
    """Read the files of a simulated life. Every audience is checked now, so that none stops the run on a later day."""
    population = read_population(folder, warn, with_days=True)
    schema = published_schema(population)
    planned = _read_campaigns(campaigns, warn) if campaigns else ()
    for campaign in planned:
        _check_audience(campaign.audience, campaign.size, schema, campaign.source)
    ids = KnownIds(schema.taxonomy, population.person_ids)
    stays = _read_presence(table_file(folder, "presence"), population.person_ids, ids, warn)
    interest_days = _read_interest_days(table_file(folder, "interests"), ids)
    watched = []
    if watch:
        for place, audience in placed_audiences(watch, warn):
            _check_audience(audience, 0, schema, locate(watch, place))
            watched.append(audience)
    return Script(population, stays, interest_days, tuple(watched), planned, seed)


def _check_audience(audience: Audience, size: int, schema: Schema, source: str) -> None:
    """Refuse an audience that the schema cannot resolve or that lacks a size, and name its file and line."""
    try:
        resolve(audience, schema).check_size(size)
    except HoroballError as error:
        raise InvalidError(error.reason, f"{source}: {error}") from None


def _read_presence(path: Path, person_ids: Sequence[str], ids: KnownIds, warn: Warn) -> tuple[Stay, ...]:
    """Return each person's stay from presence.csv, in the order of `person_ids`.

    The file must list everyone exactly once. Without the file, everyone is there every day.
    """
    if not path.exists():
        return (Stay(),) * len(person_ids)
    known = frozenset(person_ids)
    lines: dict[str, int] = {}
    stays = {}
    table = read_table(path, *_PRESENCE_COLUMNS, warn=warn)
    for line, (cell, first, last, online) in table.select(*_PRESENCE_COLUMNS):
        person_id = ids.person(path, line, cell)
        if person_id not in known:
            cause = f"no other file of the population has a person {quote(person_id)}."
            raise bad_file(path, line, cause)
        if person_id in lines:
            raise bad_file(path, line, f"{quote(person_id)} is already listed on line {lines[person_id]}.")
        lines[person_id] = line
        first_day = parse_day(path, line, "first_day", first)
        last_day = parse_day(path, line, "last_day", last) if last else NEVER
        chance = parse_chance(online)
        if chance is None:
            cause = f"online must be a chance from 0 to 1, such as 0.25, not {quote(online)}."
            raise bad_file(path, line, cause)
        if last_day < first_day:
            raise bad_file(path, line, f"last_day ({last_day}) is before first_day ({first_day}).")
        stays[person_id] = Stay(first_day, last_day, chance)
    if missing := [person_id for person_id in person_ids if person_id not in stays]:
        raise bad_file(path, None, f"it leaves out {quote_all(missing, 1)}. Everyone needs a row.")
    return tuple(stays[person_id] for person_id in person_ids)


def _read_interest_days(path: Path, ids: KnownIds) -> dict[str, dict[str, int]]:
    """Return the first day of each interest, by person and category, from the column `day` of interests.csv.

    An empty cell means that the interest is held from the start.
    """
    if not path.exists():
        return {}
    # Reading the population has already warned of what is skipped.
    table = read_table(path, "person_id", "category_id", warn=lambda _: None)
    if not table.has("day"):
        return {}
    people, categories, days = coded_columns(table.select("person_id", "category_id", "day"), 3)
    first_days = defaultdict[str, dict[str, int]](dict)
    for person_id, category, day in zip(
        people.parsed(partial(ids.person, path), object),
        categories.parsed(partial(ids.category, path), int).tolist(),
        days.parsed(lambda line, cell: parse_day(path, line, "day", cell or "0"), int).tolist(),
        strict=True,
    ):
        own = first_days[person_id]
        category_id = ids.taxonomy.ids[category]
        own[category_id] = min(day, own.get(category_id, day))
    return dict(first_days)


def _read_campaigns(path: Path, warn: Warn) -> tuple[PlannedCampaign, ...]:
    campaigns = tuple(_campaign(path, place, document) for place, document in read_documents(path, warn))
    if not campaigns:
        raise bad_file(path, None, "it holds no campaign.")
    return campaigns


def _campaign(path: Path, place: Place, document: object) -> PlannedCampaign:
    stated = {"size": 0} | checked_object(path, place, "a campaign", document, _KEYS)
    if missing := [key for key in _KEYS if key not in stated]:
        raise bad_file(path, place, f"the campaign lacks {', '.join(missing)}.")

    def refusal(key: str, wanted: str) -> InvalidError:
        return bad_file(path, place, f"{key} must be {wanted}, not {quote(json.dumps(stated[key]))}.")

    for key, (least, most) in _WHOLE_RANGES.items():
        if not _is_between(stated[key], least, most) or stated[key] % 1:
            raise refusal(key, f"a whole number from {least} to {most:,}")
    if not _is_between(stated["accept_rate"], 0, 1):
        raise refusal("accept_rate", "a number from 0 to 1")
    title = stated["title"]
    if not isinstance(title, str):
        raise refusal("title", "text")
    try:
        Creative(title).check_as_new()
    except InvalidError as error:
        raise bad_file(path, place, str(error).removeprefix("creative.")) from None
    return PlannedCampaign(
        title=title,
        audience=parse_audience(path, place, stated["audience"]),
        accept_rate=stated["accept_rate"],
        source=locate(path, place),
        **{key: int(stated[key]) for key in _WHOLE_RANGES},
    )


def _is_between(value: object, least: int, most: int) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and least <= value <= most
