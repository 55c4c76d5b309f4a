"""A round from its terms to its released sum."""

import logging
import math
from collections.abc import Callable
from itertools import takewhile

import numpy as np
import sqlalchemy as sa

from horoball import limits
from horoball.arrays import Arrays
from horoball.errors import RefusedError
from horoball.private_sum import protocol
from horoball.private_sum.protocol import NoisySum
from horoball.private_sum.terms import Terms, bound_for, noise_scale_for
from horoball.schema import Schema
from horoball.tasks.registry import TASKS
from horoball.wire.public import decode_arrays, digest_of, encode_arrays, encode_schema
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.published import blobs, publication
from horoball_server.coordinator.rounds import reports, store, transitions
from horoball_server.coordinator.rounds.helper_client import HelperClient
from horoball_server.coordinator.rounds.round import Lane, Round, RoundState
from horoball_server.noise import discrete_gaussian

log = logging.getLogger(__name__)

MOST_RESTS = 3
"""The longest wait between two rounds that fail, in rounds."""


class Lifecycle(Component):
    def __init__(self, environment: Environment, helper: HelperClient) -> None:
        super().__init__(environment)
        self._helper = helper

    def open(
        self,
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
        """Open a round in which a report at the bound costs `rho`.

        `after` is `store.last_id` of the lane when the caller decided on this round. If another replica has
        opened one since, the decision is stale and this refuses. So it does if the schema, or the
        `model_version` that the inputs came from, is no longer the latest.
        """
        self._clock.check()
        policy, now, encoded = self._config.policy, math.ceil(self._clock.now()), encode_arrays(inputs)
        with self._database.reading() as connection:
            self._check_free(connection, lane, after)
            round_id, last_device_id = store.next_id(connection), devices.last_id(connection)
            expected = math.ceil(devices.reporters(connection, now).phones)
            seen = devices.population(connection, now).last_seen if lane.counts_events else {}
        length = TASKS[task].build(schema, decode_arrays(encoded)).length
        bound = bound_for(policy, length)
        terms = Terms(
            deployment=self._config.deployment,
            round_id=round_id,
            opens_at=now,
            closes_at=now + (seconds or self._config.round_seconds),
            task=task,
            length=length,
            bound=bound,
            noise_scale=noise_scale_for(rho, bound=bound),
            least_cohort=policy.least_cohort,
            greatest_cohort=limits.MAX_COHORT,
            schema_digest=digest_of(encode_schema(schema)),
            inputs_digest=digest_of(encoded),
        )
        terms.check(policy, deployment=terms.deployment, now=now)
        round_ = Round(
            terms=terms,
            lane=lane,
            step=step,
            rho=terms.charge(bound**2),
            closed_at=terms.closes_at,
            expected=expected,
            last_device_id=last_device_id,
            last_seen={str(day): count for day, count in seen.items()},
            helper_nonce=self._helper.begin(terms),
            target_cohort=min(max(target_cohort, policy.least_cohort), limits.MAX_COHORT),
        )
        with self._environment.changing_keys() as (connection, keyring):
            publication.lock(connection)
            self._check_free(connection, lane, after)
            _check_latest(connection, terms, model_version)
            blobs.put(connection, encoded, now)
            store.add(connection, round_)
            keyring.add_round(terms.digest)
        log.info("Opened round %d (%s)", round_id, task)
        return round_

    def close(self, round_id: int) -> None:
        with self._database.writing() as connection:
            transitions.close(connection, store.get(connection, id=round_id, lock=True), self._clock.now())

    def abandon_lost_rounds(self) -> None:
        """Give up open rounds that a restored helper has forgotten, which it shows by drawing a new nonce."""
        with self._database.reading() as connection:
            found = store.latest(connection, state=RoundState.OPEN)
        for round_ in found:
            now = self._clock.now()
            is_under_way = round_.terms.opens_at - 1 <= now < round_.terms.closes_at
            if is_under_way and self._helper.begin(round_.terms) != round_.helper_nonce:
                with self._database.writing() as connection:
                    transitions.give_up(
                        connection, round_, "The helper has lost its record of the round.", now
                    )

    def destroy_keys(self) -> bool:
        """Destroy the keys to the partial sums of rounds that were abandoned."""
        with self._database.reading() as connection:
            if self._environment.vault.read(connection).rounds.keys() <= _unreleased(connection):
                return False
        with self._environment.changing_keys() as (connection, keyring):
            needed = _unreleased(connection)
            keyring.rounds = {digest: key for digest, key in keyring.rounds.items() if digest in needed}
        return False

    def is_resting(self, lane: Lane) -> bool:
        """Whether to wait before the next round. Phones pay for one that too few join, so each retry waits longer."""
        with self._database.reading() as connection:
            recent = store.latest(connection, lane=lane, limit=MOST_RESTS + 1)
        failed = list(takewhile(_found_too_few, recent))
        rest = (len(failed) - 1) * self._config.round_seconds
        return bool(failed) and self._clock.now() < failed[0].closed_at + rest

    def check_helper(self) -> None:
        self._helper.signed_key()

    def advance(self, round_: Round, consume: Callable[[Round], None]) -> bool:
        """Take an unfinished round one step on: close it when due, release it, then have it consumed."""
        if round_.state is RoundState.RELEASED:
            consume(round_)
        elif round_.state is RoundState.CLOSED:
            self._release(round_)
        elif round_.is_due(self._clock.now()):
            self.close(round_.id)
        else:
            return False
        return True

    def _release(self, round_: Round) -> None:
        terms = round_.terms
        with self._database.reading() as connection:
            cipher = self._environment.vault.read(connection).round_cipher(terms.digest)
            total = protocol.aggregate(reports.sums(connection, round_.id, cipher), terms)
        try:
            answer = self._helper.release(
                terms, reports.accepted(self._database, round_.id), cohort=round_.cohort
            )
        except RefusedError as refusal:
            with self._database.writing() as connection:
                transitions.abandon(
                    connection, round_, f"The helper refused the release: {refusal}", self._clock.now()
                )
            return
        # Whoever stores a total first wins, and no other draw of this noise is ever stored or used.
        content = protocol.unshard(protocol.release(total, terms, discrete_gaussian), answer).tobytes()
        now = self._clock.now()
        with self._environment.changing_keys() as (connection, keyring):
            keyring.drop_round(terms.digest)
            if store.move(
                connection, round_, RoundState.RELEASED, total_digest=digest_of(content), released_at=int(now)
            ):
                blobs.put(connection, content, now)
                log.info("Released round %d with %d reports", round_.id, round_.cohort)

    def _check_free(self, connection: sa.Connection, lane: Lane, after: int) -> None:
        if store.active(connection, lane) is not None or store.last_id(connection, lane) != after:
            raise RefusedError("ROUND_UNDER_WAY", f"A {lane} round is already under way.")


def _found_too_few(round_: Round) -> bool:
    return round_.state is RoundState.ABANDONED and round_.closed_at >= round_.terms.closes_at


def _unreleased(connection: sa.Connection) -> set[str]:
    found = (store.active(connection, lane) for lane in Lane)
    return {
        round_.terms.digest.hex() for round_ in found if round_ and round_.state is not RoundState.RELEASED
    }


def _check_latest(connection: sa.Connection, terms: Terms, model_version: int | None) -> None:
    latest = versions.latest_version(connection)
    if (
        model_version not in (None, latest)
        or versions.schema_digest(connection, latest) != terms.schema_digest
    ):
        raise RefusedError("CONCURRENT_CHANGE", "The model is being replaced. Try again.", retry_seconds=1)


def inputs_of(connection: sa.Connection, round_: Round) -> Arrays:
    return decode_arrays(blobs.get(connection, round_.terms.inputs_digest))


def released_sum(connection: sa.Connection, round_: Round) -> NoisySum:
    if round_.total_digest is None or round_.population is None or round_.released_at is None:
        raise RefusedError("NOT_RELEASED", f"Round {round_.id} has no released sum.")
    terms = round_.terms
    content = blobs.get(connection, round_.total_digest)
    width = len(content) // terms.length  # Version 1 had 32 bits.
    values = np.frombuffer(content, f"<i{width}") / terms.unit
    noise = math.sqrt(2) * terms.noise_scale / terms.unit
    return NoisySum(values, noise, round_.cohort, round_.population, round_.released_at)
