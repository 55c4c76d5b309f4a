"""All that is settled before a life begins."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from horoball.errors import HoroballError, InvalidError
from horoball.offers.audience import Audience, resolve
from horoball.schema import Schema
from horoball_readers.audiences import parse_audience
from horoball_readers.documents import LOG, Report, bad_file, locate
from horoball_readers.json_documents import read_documents
from horoball_simulator.life.inputs.campaigns import PlannedCampaign, read_campaigns
from horoball_simulator.life.inputs.interest_days import read_interest_days
from horoball_simulator.life.inputs.presence import Stay, read_presence
from horoball_simulator.populations.population import (
    Population,
    published_schema,
    read_population,
    table_file,
)


@dataclass(frozen=True, eq=False)
class Script:
    population: Population
    stays: tuple[Stay, ...] = field(repr=False)
    """In the order of the population's records."""
    interest_days: Mapping[str, Mapping[str, int]] = field(default_factory=dict, repr=False)
    """By person and category. An interest that is not here is held from the start."""
    watched: tuple[Audience, ...] = ()
    campaigns: tuple[PlannedCampaign, ...] = ()
    seed: int = 0
    """Fixes who is online and who accepts, and never the noise."""

    @cached_property
    def schema(self) -> Schema:
        return published_schema(self.population)


def read_script(
    folder: Path,
    *,
    watch: Path | None = None,
    campaigns: Path | None = None,
    seed: int = 0,
    report: Report = LOG,
) -> Script:
    """Read a life's files. Every audience is checked now, so that none stops the run on a later day."""
    population, presence = read_population(folder, report, with_days=True), table_file(folder, "presence")
    schema = published_schema(population)
    planned = read_campaigns(campaigns, report) if campaigns else ()
    for campaign in planned:
        _checked(campaign.audience, schema, campaign.source)
    return Script(
        population,
        read_presence(presence, population.person_ids, report)
        if presence.exists()
        else (Stay(),) * len(population),
        read_interest_days(table_file(folder, "interests")),
        _read_watched(watch, schema, report) if watch else (),
        planned,
        seed,
    )


def _read_watched(path: Path, schema: Schema, report: Report) -> tuple[Audience, ...]:
    watched = tuple(
        _checked(parse_audience(path, place, document), schema, locate(path, place))
        for place, document in read_documents(path, report)
    )
    if not watched:
        raise bad_file(path, None, "it holds no audience.")
    return watched


def _checked(audience: Audience, schema: Schema, source: str) -> Audience:
    try:
        resolve(audience, schema)
    except HoroballError as error:
        raise InvalidError(error.reason, f"{source}: {error}") from None
    return audience
