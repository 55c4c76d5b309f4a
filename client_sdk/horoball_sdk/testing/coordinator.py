"""Both servers in memory."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from horoball import limits
from horoball.app_config import AppConfig
from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, new_credential
from horoball.errors import ConflictError, HoroballError, NotFoundError, UnauthenticatedError
from horoball.offers.audience import Audience, resolve
from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative
from horoball.offers.experiment import Experiment, Variant, draw_arm, even_percents
from horoball.offers.goals import Goal
from horoball.private_sum import protocol
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SignedKey, by_id
from horoball.private_sum.terms import BOUND, PROTOCOL_VERSION, Terms, noise_scale_for
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag
from horoball.tasks.outcomes import outcome_inputs, reserve_for
from horoball.tasks.registry import TASKS
from horoball.tasks.results import results_inputs
from horoball.v1 import private_sum_pb2
from horoball.wire.catalog import encode_catalog
from horoball.wire.channel import Endpoint
from horoball.wire.private_sum import report_from_proto
from horoball.wire.public import digest_of, encode_arrays, encode_schema
from horoball_sdk.profile import Profile
from horoball_sdk.store.store import Store
from horoball_sdk.sync.transport import Call, CheckIn, LegacyRound, Statement
from horoball_sdk.testing.device import FakeClock
from horoball_sdk.testing.schemas import blank_model


class FakeCoordinator:
    """Both servers in memory. It adds no noise and holds both keys, so a test can see what a phone sent."""

    def __init__(
        self, schema: Schema, *, clock: FakeClock | None = None, policy: Policy | None = None
    ) -> None:
        self.clock, self.schema = clock or FakeClock(), flag(schema)
        self.model: Arrays = blank_model(self.schema)
        self.listings: list[Listing] = []
        self.rounds: list[Terms] = []
        self.calls: list[str] = []
        """The name of each call received."""
        self.vectors: dict[bytes, Any] = {}
        """The integers of each report received, by report id."""
        self.failure: HoroballError | None = None
        """While this is set, every call raises it."""
        self.protocol_version = PROTOCOL_VERSION
        """Raise it to see what an app is told when it must upgrade."""
        self.signing_key, self._key = Ed25519PrivateKey.generate(), X25519PrivateKey.generate()
        self.config = AppConfig(
            deployment="fake",
            coordinator=Endpoint("coordinator.invalid:443"),
            helper_key=self.signing_key.public_key().public_bytes_raw(),
            policy=policy or Policy(),
        )
        self._reports: dict[str, set[bytes]] = {}
        self._blobs: dict[bytes, bytes] = {}
        self._spent_codes: dict[str, str] = {}
        self._abandoned: list[bytes] = []

    def profile(self, path: Path | str | Store, **options: Any) -> Profile:
        """Open a real Profile that talks to this coordinator, and reads its clock unless `clock=` gives another."""
        options.setdefault("clock", self.clock)
        return Profile(path, self.config, transport=self, **options)

    def code(self) -> str:
        """Return an enrolment code, which serves one phone."""
        return new_credential(Role.ENROLMENT)

    @property
    def phones(self) -> int:
        """How many are enrolled."""
        return len(self._reports)

    def revoke_all(self) -> None:
        self._reports.clear()

    def add_campaign(
        self,
        title: str,
        audience: Audience,
        *,
        sponsor: str = "Sponsor",
        link: str = "",
        coupon_code: str = "",
        **listing: Any,
    ) -> int:
        """List a campaign for 30 days, and return its id. `listing` sets other fields of its Listing."""
        now = int(self.clock.now())
        dates = {"starts_at": now, "ends_at": now + 30 * DAY_SECONDS}
        stated: dict[str, Any] = {"creative": Creative(title, link=link, coupon_code=coupon_code), **dates}
        named, number = resolve(audience, self.schema).by_id(), len(self.listings) + 1
        self.listings.append(Listing(campaign_id=number, sponsor=sponsor, audience=named, **stated | listing))
        return number

    def change_campaign(self, campaign_id: int, **listing: Any) -> None:
        """Set fields of its Listing, such as `ends_at`."""
        self.listings[campaign_id - 1] = replace(self.listings[campaign_id - 1], **listing)

    def add_experiment(
        self,
        titles: Sequence[str],
        audience: Audience,
        *goals: Goal,
        holdout_percent: int = 0,
        window_days: int = 7,
        link: str = "",
        coupon_code: str = "",
        **listing: Any,
    ) -> int:
        """List a campaign with an even variant for each title, and return its id."""
        percents = even_percents(len(titles), 100 - holdout_percent)
        creatives = [Creative(title, link=link, coupon_code=coupon_code) for title in titles]
        experiment = Experiment(
            variants=tuple(map(Variant, titles, creatives, percents)),
            holdout_percent=holdout_percent,
            goals=goals,
            window_seconds=window_days * DAY_SECONDS,
        ).by_id(self.schema)
        stated: dict[str, Any] = {"experiment": experiment, "reserve": reserve_for(experiment)}
        return self.add_campaign(titles[0], audience, **stated | listing)

    def put_in_arm(self, profile: Profile, campaign_id: int, arm: int) -> None:
        """Make a profile that has yet to enter an experiment draw this arm: 0 for the holdout, or a variant from 1.

        It replaces the secret of all the profile's draws, so it serves for one experiment at a time.
        """
        experiment = self.listings[campaign_id - 1].experiment
        if experiment is None or not (0 <= arm < len(experiment.percents) and experiment.percents[arm]):
            raise NotFoundError("UNKNOWN_ARM", f"Campaign {campaign_id} has no arm {arm}.", field="arm")
        while draw_arm(secret := secrets.token_bytes(16), campaign_id, experiment.percents) != arm:
            pass
        with profile._store.transaction():
            profile._store.state.lot_secret = secret

    def abandon(self, terms: Terms) -> None:
        """End a round with no release. Phones send its events and outcomes again."""
        self._abandoned.append(terms.digest)

    def open_results(self) -> Terms:
        """Open a round of results over every campaign and experiment, as a real coordinator would."""
        ids = [listing.campaign_id for listing in self.listings]
        experiments = {one.campaign_id: one.experiment for one in self.listings if one.experiment}
        inputs = {**results_inputs(ids, [1] * len(ids), events=12), **outcome_inputs(experiments)}
        return self.open_round("results", inputs, fraction=1)

    def open_round(
        self, task: str = "census", inputs: Arrays | None = None, *, fraction: float = 0.1
    ) -> Terms:
        """Open a round that costs this fraction of its share of the budget."""
        policy, now, inputs = self.config.policy, int(self.clock.now()) + 1, inputs or {}
        rho = fraction * policy.budget(TASKS[task].share or BudgetShare.LEARNING)
        terms = Terms(
            deployment=self.config.deployment,
            round_id=len(self.rounds) + 1,
            opens_at=now,
            closes_at=now + DAY_SECONDS,
            task=task,
            length=TASKS[task].build(self.schema, inputs).length,
            bound=BOUND,
            noise_scale=noise_scale_for(rho),
            least_cohort=policy.least_cohort,
            greatest_cohort=limits.MAX_COHORT,
            schema_digest=self.publish(encode_schema(self.schema)),
            inputs_digest=self.publish(encode_arrays(inputs)),
        )
        self.rounds.append(terms)
        return terms

    def publish(self, content: bytes) -> bytes:
        """Offer bytes for download, and return their digest."""
        self._blobs[digest_of(content)] = content
        return digest_of(content)

    # The Transport that a Profile calls

    def enrol(self, call: Call, credential: str) -> None:
        self._receive("enrol")
        if self._spent_codes.get(call.credential, credential) != credential:
            raise UnauthenticatedError("CODE_SPENT", "Another phone has used this enrolment code.")
        if call.credential not in self._spent_codes and credential in self._reports:
            raise ConflictError("ALREADY_ENROLLED", "This credential is already enrolled.")
        self._spent_codes[call.credential] = credential
        self._reports.setdefault(credential, set())

    def check_in(self, call: Call) -> CheckIn:
        self._receive("check_in", call)
        public_key, now = self._key.public_key().public_bytes_raw(), int(self.clock.now())
        schema, model, catalog = (
            encode_schema(self.schema),
            encode_arrays(self.model),
            encode_catalog(self.listings),
        )
        return CheckIn(
            rounds=tuple(
                terms
                for terms in self.rounds
                if now < terms.closes_at and terms.digest not in self._abandoned
            ),
            coordinator_key=public_key,
            helper_key=SignedKey.sign(public_key, now + DAY_SECONDS, self.signing_key),
            schema_digest=self.publish(schema),
            model_digest=self.publish(model),
            catalog_digest=self.publish(catalog),
            catalog_lifetime_seconds=DAY_SECONDS,
            next_sync_seconds=DAY_SECONDS // 4,
            protocol_version=self.protocol_version,
            abandoned_rounds=tuple(self._abandoned),
            server_time=now,
            schema_bytes=len(schema),
            model_bytes=len(model),
            catalog_bytes=len(catalog),
        )

    def download(self, call: Call, digest: bytes) -> bytes:
        self._receive("download", call)
        return self._blobs[digest]

    def upload(self, call: Call, report: bytes) -> None:
        self._receive("upload", call)
        sent = report_from_proto(private_sum_pb2.Report.FromString(report))
        terms = next((one for one in self.rounds if one.digest == sent.terms_digest), None)
        if terms is None:
            raise NotFoundError("UNKNOWN_ROUND", "There is no such round.")
        keys = by_id([self._key])
        ours = protocol.open_as_coordinator(sent, terms, keys)
        seed = protocol.open_as_helper(sent.id, sent.helper_share, terms, keys)
        if isinstance(ours, Rejection) or isinstance(seed, Rejection):
            raise Rejection.UNREADABLE_SHARE.error()
        both, point = (
            (ours, protocol.helpers_share(seed, terms)),
            protocol.verification_point(self._key.private_bytes_raw(), terms),
        )
        if not protocol.decide(
            protocol.verify(both[0], terms, point), protocol.verify(both[1], terms, point), terms
        ):
            raise Rejection.INVALID_PROOF.error()
        self.vectors[sent.id] = protocol.unshard(
            *(protocol.aggregate([share.words], terms) for share in both)
        )
        self._reports[call.credential].add(sent.id)

    def legacy_rounds(self, call: Call) -> list[LegacyRound]:
        self._receive("legacy_rounds", call)
        return []

    def statement(self, call: Call) -> Statement:
        self._receive("statement", call)
        count = len(self._reports[call.credential])
        return Statement(
            currency="EUR",
            reports=count,
            earned_minor=count,
            owed_minor=count,
            in_payout_minor=0,
            paid_minor=0,
        )

    def export(self, call: Call) -> dict[str, Any]:
        self._receive("export", call)
        return {"participations": [{"report_id": one.hex()} for one in self._reports[call.credential]]}

    def delete(self, call: Call) -> None:
        self._receive("delete", call)
        del self._reports[call.credential]

    def _receive(self, name: str, call: Call | None = None) -> None:
        self.calls.append(name)
        if self.failure is not None:
            raise self.failure
        if call is not None and call.credential not in self._reports:
            raise UnauthenticatedError("UNKNOWN_CREDENTIAL", "The credential is unknown, expired or revoked.")
