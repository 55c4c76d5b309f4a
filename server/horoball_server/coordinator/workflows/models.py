"""Model versions: publishing the latest with a catalog that fits it, going back to an earlier one, and a new schema."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from horoball.errors import InvalidError, RefusedError
from horoball.schema import Schema
from horoball.schema.sensitive_flags import sensitive_names
from horoball.sdk_levels import listing_level
from horoball_server.coordinator import config_checks
from horoball_server.coordinator.rules import campaign_checks, campaign_states, pacing, results
from horoball_server.coordinator.rules.campaign import Campaign, PauseReason
from horoball_server.coordinator.rules.rounds import Lane, RoundState, abandoned, given_up
from horoball_server.coordinator.rules.schema_changes import SchemaChange, in_schema, sensitive_paths
from horoball_server.coordinator.store import campaigns, models, publication, rounds
from horoball_server.coordinator.store.decisions import decision_of
from horoball_server.coordinator.store.transactions import Connection, ExclusiveTransaction
from horoball_server.coordinator.workflows import catalog
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.revising import BulkChange
from horoball_server.coordinator.workflows.rounds import close_if_open
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher

REFIT_CHANGE = 0.04
"""The change in the number of phones at which campaigns are fitted again. Each time costs phones a download."""


@dataclass(frozen=True)
class CampaignEffects:
    """What a new schema does to running campaigns, each under its name."""

    paused: dict[str, str]
    """The reason for each campaign that pauses."""
    narrowed: dict[str, list[str]]
    """For each campaign that goes on without some of its categories, their paths."""


@dataclass(frozen=True)
class SchemaUpdate:
    """What a new schema did to a deployment, or would do if it was only tried."""

    change: SchemaChange
    version: int
    """The latest model version after a change of schema, or zero if the change was only tried."""
    match_ready: bool
    effects: CampaignEffects


def publish_latest(coordinator: Coordinator) -> bool:
    """Publish the latest model with campaigns' thresholds for it, or fit them again if the number of phones changed.

    Return True if this replica published something.
    """
    phones = coordinator.phones
    with coordinator.store.reading() as connection:
        version = models.latest_version(connection)
        published_version = publication.read(connection).model_version
        knowledge, matcher = coordinator.model.load(connection, version)
        fitted_for = coordinator.phones_fitted_for
        if published_version == version and abs(phones.phones - fitted_for) <= REFIT_CHANGE * fitted_for:
            return False
        bulk = BulkChange(connection)
        change = SchemaChange(models.schema(connection, published_version or version), knowledge.schema)
    if published_version == version and not bulk.campaigns:
        coordinator.phones_fitted_for = phones.phones
        return False
    matcher = matcher.today(phones)

    def fitted(campaign: Campaign, batches: Sequence[results.ResultsBatch]) -> Campaign:
        refitted = _refitted(coordinator, campaign, change, matcher)
        return pacing.paced(refitted, results.add_up(batches), coordinator.fleet, coordinator.clock.now())

    store_fitted = bulk.prepare(fitted)
    with coordinator.store.exclusive("publish model") as transaction:
        if publication.read(transaction).model_version != published_version:
            return False
        store_fitted(transaction, coordinator.clock.now())
        catalog.publish(coordinator, transaction)
        publication.change(
            transaction,
            model_version=version,
            schema_digest=models.schema_digest(transaction, version),
            model_digest=models.artefact_digests(transaction, version)[ITEM_MODEL],
        )
    coordinator.phones_fitted_for = phones.phones
    return True


def roll_back(coordinator: Coordinator, version: int, expected_latest: int = 0) -> int:
    """Publish an earlier model as a new version, in today's schema, so that no flag is undone. Return its number.

    An `expected_latest` that is set refuses the rollback unless it is still the latest version.
    """
    with coordinator.store.exclusive("roll back model") as transaction:
        now = coordinator.clock.now()
        latest = models.latest_version(transaction)
        if expected_latest and expected_latest != latest:
            message = f"Nothing was rolled back, because the latest version is now {latest}."
            raise RefusedError("MODEL_CHANGED", message, field="expected_latest_version")
        knowledge = models.load(transaction, version)
        if version != latest:
            for round_ in rounds.lock_unfinished(transaction, [Lane.LEARNING]):
                # Its phones worked on the model that is being dropped, so learning from it would bring that back.
                rounds.save(transaction, round_, given_up(round_, "The model was rolled back.", now))
            decision_of(transaction).rollback = version
            knowledge = in_schema(knowledge, models.schema(transaction, latest))
            latest = models.add(transaction, knowledge, note=f"rollback to version {version}", now=now)
    _publish_now(coordinator, latest)
    return latest


def schema_etag(connection: Connection, version: int) -> str:
    """Return the token by which an update of the schema shows that it was made from this version's."""
    return models.schema_digest(connection, version).hex()[:32]


def update_schema(
    coordinator: Coordinator, schema: Schema, *, allow_renaming: bool, validate_only: bool, etag: str = ""
) -> SchemaUpdate:
    """Carry the latest model over to a new schema, and publish it. The schema that it already has changes nothing."""
    while True:
        with coordinator.store.reading() as connection:
            version = models.latest_version(connection)
            knowledge = models.load(connection, version)
            is_outdated = etag not in ("", schema_etag(connection, version))
        schema.check_new_text(knowledge.schema)
        config_checks.check_schema(schema, config_checks.dimensions_of(knowledge))
        change = SchemaChange(knowledge.schema, schema)
        if not allow_renaming:
            change.check_same_taxonomy()
        carried = in_schema(knowledge, schema)
        if is_outdated and carried is not knowledge:
            message = (
                "Somebody changed the taxonomy or its flags meanwhile, so this was not saved. Try again."
            )
            raise RefusedError("SCHEMA_CHANGED", message, field="etag")
        match_ready = SYNTHETIC_PEOPLE in carried.artefacts
        with coordinator.store.reading() as connection:
            effects = _effects(connection, schema, coordinator.clock.now(), match_ready=match_ready)
        if validate_only:
            return SchemaUpdate(change, 0, match_ready, effects)
        if carried is not knowledge:
            with coordinator.store.exclusive("update schema") as transaction:
                if models.latest_version(transaction) != version:
                    continue  # The newer model is carried over in its place.
                now = coordinator.clock.now()
                decision_of(transaction).flags = sorted(sensitive_names(schema))
                _end_open_rounds(coordinator, transaction, now)
                version = models.add(transaction, carried, note="new schema", now=now)
        _publish_now(coordinator, version)
        return SchemaUpdate(change, version, match_ready, effects)


def _publish_now(coordinator: Coordinator, version: int) -> None:
    """Return once this version or a later one is published, so that an operator's decision holds when it is confirmed.

    A job may be publishing an earlier version at the same time, and then the first try comes to nothing.
    """
    while True:
        publish_latest(coordinator)
        with coordinator.store.reading() as connection:
            if publication.read(connection).model_version >= version:
                return


def _refitted(
    coordinator: Coordinator, campaign: Campaign, change: SchemaChange, matcher: Matcher
) -> Campaign:
    """Return a campaign with its threshold under a new model, or paused if that model cannot serve it."""
    now = coordinator.clock.now()
    if campaign.has_ended(now):
        return campaign
    if lost := change.lost_categories(campaign.listing.audience):
        campaign = replace(campaign, lost_categories=tuple(sorted({*campaign.lost_categories, *lost})))
    if campaign.pause_reason not in (None, PauseReason.MODEL_NOT_READY):
        return campaign  # Resuming it fits it afresh.
    try:
        change.check_audience(campaign.listing)
        target = matcher.target(campaign.listing.audience_in(matcher.schema), campaign.size)
        least = coordinator.least_reach(listing_level(campaign.listing))
        campaign_checks.check_link_reach(campaign, matcher, target, least=least)
        return campaign_states.resumed(pacing.with_target(campaign, target, matcher.population), now)
    except (InvalidError, RefusedError) as error:
        lacks_reach = error.reason in ("MODEL_NOT_READY", "AUDIENCE_TOO_NARROW")
        reason = PauseReason.MODEL_NOT_READY if lacks_reach else PauseReason.AUDIENCE_CHANGED
        return campaign_states.paused(campaign, reason, now, note=str(error))


def _effects(connection: Connection, schema: Schema, now: float, *, match_ready: bool) -> CampaignEffects:
    """Return what publishing a new schema would do to the campaigns that are running."""
    change = SchemaChange(publication.schema(connection), schema)
    effects = CampaignEffects({}, {})
    for campaign in campaigns.unsettled(connection, pause_reason=None):
        if campaign.has_ended(now):
            continue
        try:
            change.check_audience(campaign.listing)
        except (InvalidError, RefusedError) as error:
            effects.paused[campaign.name] = str(error)
            continue
        if campaign.size and not match_ready:
            effects.paused[campaign.name] = "It has a size, which needs synthetic people."
        elif lost := change.lost_categories(campaign.listing.audience):
            effects.narrowed[campaign.name] = sensitive_paths(schema.taxonomy, lost)
    return effects


def _end_open_rounds(coordinator: Coordinator, transaction: ExclusiveTransaction, now: float) -> None:
    """End the open rounds, which phones cannot join under a new schema. What they have paid for is still used."""
    for round_ in rounds.lock_unfinished(transaction):
        if round_.state is RoundState.OPEN and round_.lane is Lane.LEARNING and not round_.is_mostly_paid_for:
            note = "The schema changed before most phones had reported."
            rounds.save(transaction, round_, abandoned(round_, note, now))
        else:
            close_if_open(coordinator, transaction, round_.id)
