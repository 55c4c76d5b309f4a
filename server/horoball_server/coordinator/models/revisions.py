"""The operator's changes to what has been learned: going back to an earlier model, and a new schema.

Each saves a new version, which is then published like any other.
"""

from dataclasses import dataclass, replace

import numpy as np
import sqlalchemy as sa

from horoball.errors import InvalidError, RefusedError
from horoball.schema import UNKNOWN, Schema
from horoball.schema.people import Pairs, People
from horoball.tasks.facts import Facts
from horoball.wire.public import digest_of, encode_schema
from horoball_server.coordinator import feasibility
from horoball_server.coordinator.campaigns import store as campaigns
from horoball_server.coordinator.campaigns.campaign import CampaignState
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.models.schema_change import SchemaChange
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds import transitions
from horoball_server.coordinator.rounds.round import Lane, RoundState
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.item_model.carry_over import carry_over
from horoball_server.learning.relations.tables import groups
from horoball_server.learning.step import ITEM_MODEL, Knowledge


@dataclass(frozen=True)
class Revision:
    change: SchemaChange
    version: int
    """The latest model afterwards, or zero if the change was only tried."""
    match_ready: bool
    paused: dict[str, str]
    """Why each of these running campaigns will pause."""


def roll_back(connection: sa.Connection, version: int, now: float) -> int:
    """Save an earlier version's knowledge as the latest, in today's schema: a flag is never rolled back."""
    publication.lock(connection)
    knowledge = versions.load(connection, version)
    if version == (latest := versions.latest_version(connection)):
        return latest
    if round_ := rounds.active(connection, Lane.LEARNING, lock=True):
        # Its phones worked on the model that is being dropped, so learning from it would bring that back.
        transitions.give_up(connection, round_, "The model was rolled back.", now)
    knowledge = in_schema(knowledge, versions.schema(connection, latest))
    return versions.save(connection, knowledge, note=f"rollback to version {version}", now=now)


def change_schema(
    connection: sa.Connection, schema: Schema, now: float, *, allow_renaming: bool, validate_only: bool
) -> Revision:
    """Carry the latest model over to a schema. The schema that it has already changes nothing."""
    published, version = publication.lock(connection), versions.latest_version(connection)
    knowledge = versions.load(connection, version)
    change = SchemaChange(knowledge.schema, schema)
    _check(change, knowledge.artefacts[ITEM_MODEL]["points"].shape[1], allow_renaming=allow_renaming)
    carried = in_schema(knowledge, schema)
    match_ready = SYNTHETIC_PEOPLE in carried.artefacts
    shown = SchemaChange(versions.schema(connection, published.model_version), schema)
    paused = _pausing(connection, shown, now, match_ready=match_ready)
    if validate_only:
        return Revision(change, 0, match_ready, paused)
    if carried is not knowledge:
        _end_open_rounds(connection, now)
        version = versions.save(connection, carried, note="new schema", now=now)
    return Revision(change, version, match_ready, paused)


def in_schema(knowledge: Knowledge, schema: Schema) -> Knowledge:
    """Return knowledge in another schema. Synthetic people survive only a change that adds nothing to ask."""
    if digest_of(encode_schema(knowledge.schema)) == digest_of(encode_schema(schema)):
        return knowledge
    carried, synthetic = carry_over(knowledge, schema), Synthetic.from_knowledge(knowledge)
    if synthetic is None or not SchemaChange(knowledge.schema, schema).only_narrows:
        return carried
    narrowed = replace(
        synthetic,
        people=_without_sensitive(synthetic.people, schema),
        measured=None if synthetic.measured is None else synthetic.measured * ~Facts(schema).sensitive,
        evidence=synthetic.evidence.only(
            ~np.logical_or(*schema.taxonomy.sensitive[synthetic.evidence.pairs.T])
        ),
        tables=tuple(table for table in synthetic.tables if table.attributes in groups(schema)),
    )
    return carried.updated(**{SYNTHETIC_PEOPLE: narrowed.to_arrays()})


def _without_sensitive(people: People, schema: Schema) -> People:
    def usable(pairs: Pairs) -> Pairs:
        kept = ~schema.taxonomy.sensitive[pairs.items]
        return Pairs(pairs.owners[kept], pairs.items[kept])

    hidden = np.array([one.sensitive for one in schema.attributes], bool)
    return People(usable(people.likes), usable(people.dislikes), np.where(hidden, UNKNOWN, people.attributes))


def _check(change: SchemaChange, dimensions: int, *, allow_renaming: bool) -> None:
    feasibility.check_schema(change.new, dimensions)
    if 2 * len(change.renamed) > len(change.kept) and not allow_renaming:
        message = (
            f"{len(change.renamed):,} of the {len(change.kept):,} kept ids have other names, so this looks like "
            "another taxonomy, under which people's stored interests would change their meaning. "
            "If it is a translation, allow renaming."
        )
        raise RefusedError("IDS_REUSED", message, field="schema")


def _pausing(
    connection: sa.Connection, change: SchemaChange, now: float, *, match_ready: bool
) -> dict[str, str]:
    """Foretell what publishing will do."""
    paused = {}
    for campaign in campaigns.unsettled(connection):
        if campaign.state_at(now) is CampaignState.ACTIVE:
            try:
                change.check_audience(campaign.listing)
                if campaign.size and not match_ready:
                    paused[campaign.name] = "It has a size, which needs synthetic people."
            except (InvalidError, RefusedError) as error:
                paused[campaign.name] = str(error)
    return paused


def _end_open_rounds(connection: sa.Connection, now: float) -> None:
    """Phones join no round of an earlier schema. What they have paid for is still released and used."""
    for lane in Lane:
        round_ = rounds.active(connection, lane, lock=True)
        if round_ is None or round_.state is not RoundState.OPEN:
            continue
        if lane is Lane.LEARNING and not transitions.is_mostly_paid_for(round_):
            transitions.abandon(
                connection, round_, "The schema changed before most phones had reported.", now
            )
        else:
            transitions.close(connection, round_, now)
