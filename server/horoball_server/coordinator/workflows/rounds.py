"""A round from its terms to its released sum. Nothing here knows one task from another."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from horoball import limits
from horoball.arrays import Arrays
from horoball.errors import RefusedError
from horoball.private_sum import protocol
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.protocol import NoisySum
from horoball.private_sum.terms import Terms, bound_for, noise_scale_for
from horoball.schema import Schema
from horoball.sdk_levels import SdkLevel, round_level
from horoball.tasks.registry import TASKS
from horoball.wire.public import decode_arrays, digest_of, encode_arrays, encode_schema
from horoball_server.coordinator.rules.rounds import Lane, Round, RoundState, abandoned, closed, given_up
from horoball_server.coordinator.store import campaigns, devices, models, publication, reports, rounds
from horoball_server.coordinator.store.transactions import Connection, Transaction
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.noise import discrete_gaussian

log = logging.getLogger(__name__)

LOAD_NOISE_FRACTION = 0.2
"""A load test's round gets the noise of a round that spends this part of the learning budget, as training does."""


def open_round(
    coordinator: Coordinator,
    lane: Lane,
    task: str,
    schema: Schema,
    inputs: Arrays,
    *,
    rho: float,
    after: int,
    target_cohort: int = limits.MAX_COHORT,
    seconds: int | None = None,
    step: int | None = None,
    model_version: int | None = None,
) -> Round:
    """Open a round in which a report at the bound costs a phone `rho`.

    `after` is the id of the lane's last round when the caller decided on this one. If another replica has opened one
    since, the decision is stale and this refuses. So it does if the schema, or the `model_version` that the inputs
    came from, is no longer the latest.
    """
    config = coordinator.config
    now = math.ceil(coordinator.clock.checked_now())
    with coordinator.store.reading() as connection:
        _check_lane_is_free(connection, lane, after)
        round_id = max(rounds.last_id(connection), campaigns.last_counted_round_id(connection)) + 1
        last_device_id = devices.last_id(connection)
        fleet = devices.fleet(connection, now)
    last_seen = fleet.everyone.last_seen if lane.counts_events else {}
    encoded_inputs = encode_arrays(inputs)
    length = TASKS[task].build(schema, decode_arrays(encoded_inputs)).length
    bound = bound_for(config.policy, length)
    terms = Terms(
        deployment=config.deployment,
        round_id=round_id,
        opens_at=now,
        closes_at=now + (seconds or config.round_seconds),
        task=task,
        length=length,
        bound=bound,
        noise_scale=noise_scale_for(rho, bound=bound),
        least_cohort=config.policy.least_cohort,
        greatest_cohort=limits.MAX_COHORT,
        schema_digest=digest_of(encode_schema(schema)),
        inputs_digest=digest_of(encoded_inputs),
    )
    terms.check(config.policy, deployment=terms.deployment, now=now)
    round_ = Round(
        terms=terms,
        lane=lane,
        step=step,
        rho=terms.charge(bound**2),
        closed_at=terms.closes_at,
        expected=math.ceil(fleet.knowing(round_level(task, inputs)).phones),
        last_device_id=last_device_id,
        last_seen={str(day): count for day, count in last_seen.items()},
        helper_nonce=coordinator.helper.begin(terms),
        target_cohort=min(max(target_cohort, terms.least_cohort), limits.MAX_COHORT),
    )
    with coordinator.store.changing_keys("open round") as (transaction, keyring):
        _check_lane_is_free(transaction, lane, after)
        latest = models.latest_version(transaction)
        if (
            model_version not in (None, latest)
            or models.schema_digest(transaction, latest) != terms.schema_digest
        ):
            raise RefusedError(
                "CONCURRENT_CHANGE", "The model is being replaced. Try again.", retry_seconds=1
            )
        publication.put_blob(transaction, encoded_inputs, now)
        rounds.add(transaction, round_)
        keyring.add_round(terms.digest)
    log.info("Opened round %d (%s)", round_id, task)
    return round_


def open_load_round(coordinator: Coordinator, *, length: int, target_cohort: int) -> Round:
    """Open a round for a load test, in which nothing is learned and nobody is paid."""
    with coordinator.store.reading() as connection:
        after = rounds.last_id(connection, lane=Lane.LOAD)
        schema = publication.schema(connection)
    inputs = {"length": np.array(length, np.int64)}
    rho = coordinator.config.policy.budget(BudgetShare.LEARNING) * LOAD_NOISE_FRACTION
    return open_round(
        coordinator, Lane.LOAD, "load", schema, inputs, rho=rho, target_cohort=target_cohort, after=after
    )


def close_round(coordinator: Coordinator, round_id: int) -> None:
    """Freeze the list of a round's reports, if it is still open. From then on, no batch of uploads can commit."""
    with coordinator.store.transaction("close round") as transaction:
        close_if_open(coordinator, transaction, round_id)


def close_if_open(coordinator: Coordinator, transaction: Transaction, round_id: int) -> None:
    """Lock a round and close it, as one step of a transaction."""
    round_ = rounds.lock(transaction, round_id)
    if round_.state is RoundState.OPEN:
        now = coordinator.clock.now()
        fleet = devices.fleet(transaction, now)
        level = round_level(round_.terms.task, inputs_of(transaction, round_))
        # A round that all reporters know stands for the phones that can join no round too.
        phones = (fleet.knowing(level) if level > SdkLevel.PROOFS else fleet.everyone).phones
        surely_passed = coordinator.clock.deletion_mark()
        rounds.save(transaction, round_, closed(round_, now, phones=phones, surely_passed=surely_passed))


def release_round(coordinator: Coordinator, round_: Round) -> None:
    """Open the noisy sum of a closed round together with the helper, store it, and destroy the round's key."""
    terms = round_.terms
    with coordinator.store.reading() as connection:
        cipher = coordinator.store.keyring(connection).round_cipher(terms.digest)
        own_share = protocol.aggregate(reports.partial_sums_of(connection, round_.id, cipher), terms)
    try:
        helpers_share = coordinator.helper.release(
            terms, _accepted_ids(coordinator, round_), cohort=round_.cohort
        )
    except RefusedError as refusal:
        abandon_round(coordinator, round_, f"The helper refused the release: {refusal}")
        return
    # Whichever replica stores a total first wins, and no other draw of this noise is ever stored or used.
    total = protocol.unshard(protocol.release(own_share, terms, discrete_gaussian), helpers_share).tobytes()
    now = coordinator.clock.now()
    released = replace(round_, state=RoundState.RELEASED, total_digest=digest_of(total), released_at=int(now))
    with coordinator.store.changing_keys("release round") as (transaction, keyring):
        keyring.drop_round(terms.digest)
        if rounds.save(transaction, round_, released):
            publication.put_blob(transaction, total, now)
            log.info("Released round %d with %d reports", round_.id, round_.cohort)


def finish_round(coordinator: Coordinator, round_: Round) -> None:
    """Mark a released round as done without using its sum, as for a load test."""
    with coordinator.store.transaction("finish round") as transaction:
        rounds.save(transaction, round_, replace(round_, state=RoundState.DONE))


def abandon_round(coordinator: Coordinator, round_: Round, note: str) -> None:
    """End a round with nothing, unless it has moved on since it was read."""
    with coordinator.store.transaction("abandon round") as transaction:
        rounds.save(transaction, round_, abandoned(round_, note, coordinator.clock.now()))


def abandon_lost_rounds(coordinator: Coordinator) -> None:
    """Give up the open rounds that a restored helper has forgotten, which it shows by drawing a new nonce."""
    with coordinator.store.reading() as connection:
        open_rounds = rounds.latest(connection, state=RoundState.OPEN)
    for round_ in open_rounds:
        now = coordinator.clock.now()
        is_under_way = round_.terms.opens_at - 1 <= now < round_.terms.closes_at
        if is_under_way and coordinator.helper.begin(round_.terms) != round_.helper_nonce:
            with coordinator.store.transaction("abandon round") as transaction:
                rounds.save(
                    transaction, round_, given_up(round_, "The helper has lost its record of the round.", now)
                )


def destroy_spare_keys(coordinator: Coordinator) -> None:
    """Destroy the keys to the partial sums of rounds that were abandoned."""
    with coordinator.store.reading() as connection:
        if coordinator.store.keyring(connection).rounds.keys() <= _unreleased_digests(connection):
            return
    with coordinator.store.changing_keys("destroy keys") as (transaction, keyring):
        needed = _unreleased_digests(transaction)
        keyring.rounds = {digest: key for digest, key in keyring.rounds.items() if digest in needed}


def inputs_of(connection: Connection, round_: Round) -> Arrays:
    """Return the public inputs that a round gave its phones."""
    return decode_arrays(publication.get_blob(connection, round_.terms.inputs_digest))


def released_sum(connection: Connection, round_: Round) -> NoisySum:
    """Return the noisy sum of a round that has been released, in units of the clip norm."""
    if round_.total_digest is None or round_.population is None or round_.released_at is None:
        raise RefusedError("NOT_RELEASED", f"Round {round_.id} has no released sum.")
    terms = round_.terms
    values = np.frombuffer(publication.get_blob(connection, round_.total_digest), "<i8") / terms.unit
    noise = math.sqrt(2) * terms.noise_scale / terms.unit
    return NoisySum(values, noise, round_.cohort, round_.population, round_.released_at)


def _accepted_ids(coordinator: Coordinator, round_: Round) -> Iterator[Sequence[bytes]]:
    """Yield the ids of a closed round's reports in parts, with no connection held in between."""
    last_id = b""
    while True:
        with coordinator.store.reading() as connection:
            part = reports.accepted_after(connection, round_.id, last_id)
        if not part:
            return
        yield part
        last_id = part[-1]


def _check_lane_is_free(connection: Connection, lane: Lane, after: int) -> None:
    if rounds.unfinished(connection, lane) or rounds.last_id(connection, lane=lane) != after:
        raise RefusedError("ROUND_UNDER_WAY", f"A {lane} round is already under way.")


def _unreleased_digests(connection: Connection) -> set[str]:
    unfinished = filter(None, (rounds.unfinished(connection, lane) for lane in Lane))
    return {round_.terms.digest.hex() for round_ in unfinished if round_.state is not RoundState.RELEASED}
