"""An in-memory stand-in for the coordinator and the helper, against which an app can test real profiles."""

import io
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from PIL import Image

from horoball import limits
from horoball.app_config import AppConfig
from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role, new_credential, role_of
from horoball.errors import (
    ConflictError,
    ForbiddenError,
    HoroballError,
    InvalidError,
    NotFoundError,
    UnauthenticatedError,
)
from horoball.offers.audience import Audience, resolve
from horoball.offers.catalog import Listing, Notice
from horoball.offers.creative import Creative
from horoball.offers.experiment import Experiment, Variant, draw_arm, even_percents
from horoball.offers.goals import Goal
from horoball.offers.selection import STATED, Threshold
from horoball.private_sum import protocol
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.protocol import REPORT_ID_BYTES, Report
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import KEY_ID_BYTES, OVERHEAD_BYTES, SignedKey, by_id
from horoball.private_sum.shares import SEED_BYTES
from horoball.private_sum.terms import BOUND, DIGEST_BYTES, PROTOCOL_VERSION, Terms, noise_scale_for
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag
from horoball.tasks.outcomes import outcome_inputs, reserve_for
from horoball.tasks.registry import TASKS
from horoball.tasks.results import results_inputs
from horoball.v1 import device_pb2, private_sum_pb2
from horoball.wire.catalog import encode_catalog, timestamp
from horoball.wire.endpoint import Endpoint
from horoball.wire.private_sum import report_from_proto
from horoball.wire.public import digest_of, encode_arrays, encode_schema
from horoball_sdk.profile import Profile
from horoball_sdk.store.store import Store
from horoball_sdk.sync.network import exported
from horoball_sdk.sync.transport import Call, CheckIn, LegacyRound, Statement
from horoball_sdk.testing.device import FakeClock
from horoball_sdk.testing.schemas import blank_model

FAKE_PICTURE_SIDE = 320
"""The longer side of the fake's pictures, at which even noise fits a phone's limit on bytes."""
ASSUMED_RATE = 0.1
"""The rate of acceptance that the real coordinator assumes for a campaign with no results."""


class _Answer(NamedTuple):
    """The one report that a round took from a phone, and why it was rejected if it was."""

    report_id: bytes
    rejection: Rejection | None


@dataclass
class _FakeDevice:
    """What the fake coordinator holds about one enrolled phone."""

    code: str
    enrolled_at: float
    seen_at: float
    answers: dict[Terms, _Answer] = field(default_factory=dict)

    def earnings(self) -> dict[str, Any]:
        """Return the fields of the phone's statement. A report to a learning round earns a cent, and none is paid."""
        tasks = [terms.task for terms, answer in self.answers.items() if answer.rejection is None]
        cents = sum(1 for task in tasks if TASKS[task].share is BudgetShare.LEARNING)
        return {"currency": "EUR", "reports": len(tasks), "earned_minor": cents, "owed_minor": cents}


class FakeCoordinator:
    """The coordinator and the helper in memory, as a Transport for real profiles in an app's tests.

    It answers a phone's calls as the real coordinator does. It adds no noise and holds both servers' keys, so a test
    can see what a phone sent. Nothing happens by itself: the test lists campaigns, opens rounds and moves the clock.

    Attributes:
        clock: The coordinator's clock, which its profiles share unless they are given another.
        config: The `app.json` of the fake deployment.
        schema: The schema that is published, with its sensitive categories flagged.
        model: The arrays of the item model that is published. At first the model is untrained.
        listings: The campaigns in the catalog.
        pictures: The pictures that phones can download, by digest.
        notices: The catalog's news of campaigns that it no longer lists.
        rounds: The terms of every round that has been opened.
        calls: The name of each call received, in order.
        vectors: The integers of each report accepted, by report id.
        failure: An error that every call raises, or None.
        protocol_version: The version that the coordinator speaks. Raise it to see an app told to upgrade.
        signing_key: The key with which the helper signs its encryption key.
    """

    def __init__(
        self, schema: Schema, *, clock: FakeClock | None = None, policy: Policy | None = None
    ) -> None:
        """Make a coordinator that has no phones, campaigns or rounds.

        Args:
            schema: The categories and attributes to publish, such as `schema_of` makes.
            clock: The coordinator's clock. By default it is a new FakeClock.
            policy: The deployment's privacy policy. By default it is the standard one.
        """
        self.clock = clock or FakeClock()
        self.schema = flag(schema)
        self.model: Arrays = blank_model(self.schema)
        self.listings: list[Listing] = []
        self.pictures: dict[str, bytes] = {}
        self.notices: list[Notice] = []
        self.rounds: list[Terms] = []
        self.calls: list[str] = []
        self.vectors: dict[bytes, Any] = {}
        self.failure: HoroballError | None = None
        self.protocol_version = PROTOCOL_VERSION
        self.signing_key = Ed25519PrivateKey.generate()
        self.config = AppConfig(
            deployment="fake",
            coordinator=Endpoint("coordinator.invalid:443"),
            helper_key=self.signing_key.public_key().public_bytes_raw(),
            policy=policy or Policy(),
        )
        self._key = X25519PrivateKey.generate()
        self._unspent_codes: set[str] = set()
        self._devices: dict[str, _FakeDevice] = {}
        self._blobs: dict[bytes, bytes] = {}
        self._abandoned: list[Terms] = []

    def profile(self, path: Path | str | Store, **options: Any) -> Profile:
        """Open a real Profile that talks to this coordinator.

        Args:
            path: The profile's file.
            **options: Other arguments of Profile, such as `key_store`, or `clock` for a clock of the phone's own.

        Returns:
            The open profile, which the test should close.
        """
        options.setdefault("clock", self.clock)
        return Profile(path, self.config, transport=self, **options)

    def code(self) -> str:
        """Return a new enrolment code, which serves one phone."""
        code = new_credential(Role.ENROLMENT)
        self._unspent_codes.add(code)
        return code

    @property
    def phones(self) -> int:
        """The number of phones that are enrolled."""
        return len(self._devices)

    def revoke_all(self) -> None:
        """Forget every enrolled phone and the code that it spent, as when an operator revokes them."""
        self._devices.clear()

    def add_campaign(
        self,
        title: str | Creative,
        audience: Audience,
        *,
        sponsor: str = "Sponsor",
        link: str = "",
        coupon_code: str = "",
        price_minor: int = 40,
        least_chance: float = 0.0,
        **listing: Any,
    ) -> int:
        """List a campaign in the catalog, for 30 days from now. A phone sees it after its next sync.

        Args:
            title: The offer's headline, or a whole Creative, such as one with a picture or translations.
            audience: The people who may be shown the offer.
            sponsor: The name of the business that makes the offer.
            link: The web address that accepting the offer gives.
            coupon_code: The code that accepting the offer gives.
            price_minor: What the sponsor pays for an acceptance, in minor units. Dearer offers rank higher.
            least_chance: For an audience with `likely_to_buy`, the least chance of a purchase that is let in. The
                real coordinator works this out from the campaign's size.
            **listing: Other fields of the campaign's Listing, such as `ends_at` or `frequency_cap`.

        Returns:
            The campaign's id, which is also its offer's.

        Raises:
            InvalidError: The audience names an unknown or sensitive category, or a field is not valid.
        """
        now = int(self.clock.now())
        campaign_id = max((known.campaign_id for known in self._known()), default=0) + 1
        creative = Creative(title) if isinstance(title, str) else title
        fields: dict[str, Any] = {
            "creative": replace(
                creative, link=link or creative.link, coupon_code=coupon_code or creative.coupon_code
            ),
            "audience": resolve(audience, self.schema).by_id(),
            "starts_at": now,
            "ends_at": now + 30 * DAY_SECONDS,
            "bid": float(f"{price_minor * ASSUMED_RATE:.2g}"),
        }
        if audience.likely_to_buy:
            fields["threshold"] = Threshold(STATED + least_chance)
        self.listings.append(Listing(campaign_id=campaign_id, sponsor=sponsor, **fields | listing))
        return campaign_id

    def add_picture(self, file: Path | str | bytes) -> str:
        """Make a small WebP picture from a file, for a Creative to name. The real coordinator takes more care over it.

        Args:
            file: The path or the bytes of a JPEG, PNG or WebP file.

        Returns:
            The picture's digest.
        """
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as source:
            pixels = Image.frombytes("RGB", source.size, source.convert("RGB").tobytes())
        pixels.thumbnail((FAKE_PICTURE_SIDE, FAKE_PICTURE_SIDE))
        content = io.BytesIO()
        pixels.save(content, "WEBP", quality=50)
        digest = digest_of(content.getvalue()).hex()
        self.pictures[digest] = content.getvalue()
        return digest

    def change_campaign(self, campaign_id: int, **listing: Any) -> None:
        """Change a campaign in the catalog. A phone sees the change after its next sync.

        Args:
            campaign_id: The id that `add_campaign` or `add_experiment` returned.
            **listing: The new values of fields of the campaign's Listing, such as `ends_at`.

        Raises:
            NotFoundError: UNKNOWN_CAMPAIGN if the catalog does not list the campaign.
        """
        place = self._place(campaign_id)
        self.listings[place] = replace(self.listings[place], **listing)

    def take_down(self, campaign_id: int) -> None:
        """Take a campaign down, as an operator would. A phone withdraws its offer, accepted or not, at its next sync.

        Args:
            campaign_id: The id that `add_campaign` or `add_experiment` returned.

        Raises:
            NotFoundError: UNKNOWN_CAMPAIGN if the catalog does not list the campaign.
        """
        del self.listings[self._place(campaign_id)]
        self.notices.append(Notice(campaign_id, int(self.clock.now()), taken_down=True))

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
        """List a campaign that is an experiment, whose variants are equally likely.

        Args:
            titles: The headline of each variant.
            audience: The people who may enter the experiment.
            *goals: The purchases and events to measure.
            holdout_percent: The percentage of people who are shown nothing.
            window_days: How long after a person enters their actions count toward the goals.
            link: The web address that accepting any variant gives.
            coupon_code: The code that accepting any variant gives.
            **listing: Other arguments of `add_campaign`.

        Returns:
            The campaign's id.

        Raises:
            InvalidError: The audience, a goal or the percentages are not valid.
        """
        percents = even_percents(len(titles), 100 - holdout_percent)
        creatives = [Creative(title, link=link, coupon_code=coupon_code) for title in titles]
        experiment = Experiment(
            variants=tuple(map(Variant, titles, creatives, percents)),
            holdout_percent=holdout_percent,
            goals=goals,
            window_seconds=window_days * DAY_SECONDS,
        ).by_id(self.schema)
        fields: dict[str, Any] = {"experiment": experiment, "reserve": reserve_for(experiment)}
        return self.add_campaign(titles[0], audience, **fields | listing)

    def put_in_arm(self, profile: Profile, campaign_id: int, arm: int) -> None:
        """Make a profile draw a chosen arm of an experiment that it has yet to enter.

        This replaces the secret of all the profile's draws, so it serves for one experiment at a time.

        Args:
            profile: The profile whose draw to fix.
            campaign_id: The id that `add_experiment` returned.
            arm: Zero for the holdout, or the number of a variant, from 1.

        Raises:
            NotFoundError: UNKNOWN_ARM if the campaign is no experiment, or gives the arm to nobody.
        """
        experiment = self.listings[self._place(campaign_id)].experiment
        if experiment is None or not (0 <= arm < len(experiment.percents) and experiment.percents[arm]):
            raise NotFoundError("UNKNOWN_ARM", f"Campaign {campaign_id} has no arm {arm}.", field="arm")
        secret = secrets.token_bytes(16)
        while draw_arm(secret, campaign_id, experiment.percents) != arm:
            secret = secrets.token_bytes(16)
        with profile._store.transaction():
            profile._store.state.lot_secret = secret

    def open_round(
        self, task: str = "census", inputs: Arrays | None = None, *, fraction: float = 0.1
    ) -> Terms:
        """Open a round for one day. Each phone that consents reports to it at its next sync.

        Args:
            task: The name of the round's task.
            inputs: The task's public inputs. A census needs none.
            fraction: The part of its share of a phone's privacy budget that the round may cost.

        Returns:
            The round's terms.
        """
        policy = self.config.policy
        inputs = inputs or {}
        opens_at = int(self.clock.now()) + 1
        rho = fraction * policy.budget(TASKS[task].share or BudgetShare.LEARNING)
        terms = Terms(
            deployment=self.config.deployment,
            round_id=len(self.rounds) + 1,
            opens_at=opens_at,
            closes_at=opens_at + DAY_SECONDS,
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

    def open_results(self) -> Terms:
        """Open a round of results over every campaign that the catalog lists or has a notice of. Return its terms."""
        ids = sorted({known.campaign_id for known in self._known()})
        experiments = {
            listing.campaign_id: listing.experiment for listing in self.listings if listing.experiment
        }
        inputs = {**results_inputs(ids, [1] * len(ids), events=12), **outcome_inputs(experiments)}
        return self.open_round("results", inputs, fraction=1)

    def abandon(self, terms: Terms) -> None:
        """End a round with no release. Phones send the events and outcomes that it held to a later round.

        Args:
            terms: The terms that `open_round` or `open_results` returned.
        """
        self._abandoned.append(terms)

    def publish(self, content: bytes) -> bytes:
        """Offer a public file for download.

        Args:
            content: The file's bytes.

        Returns:
            The digest by which a phone asks for the file.
        """
        digest = digest_of(content)
        self._blobs[digest] = content
        return digest

    # The Transport that a Profile calls. Each call raises `failure` if it is set, and refuses an unknown bearer.

    def enrol(self, call: Call, credential: str) -> None:
        """Answer a profile's call to enrol a device credential. Repeating an enrolment does no harm.

        Args:
            call: The call, whose bearer is an enrolment code.
            credential: The phone's new credential.

        Raises:
            UnauthenticatedError: UNKNOWN_CREDENTIAL for an unknown code, or CODE_SPENT for another phone's.
            InvalidError: BAD_CREDENTIAL if the credential is not well formed.
            ConflictError: ALREADY_ENROLLED if another code has enrolled the credential.
        """
        self._receive("enrol", call, Role.ENROLMENT)
        code = call.credential
        known = self._devices.get(credential)
        if role_of(credential) is not Role.DEVICE:
            message = "credential must be 'device_' and 32 random bytes in unpadded URL-safe base64."
            raise InvalidError("BAD_CREDENTIAL", message, field="credential")
        if known and known.code == code:
            return
        if code not in self._unspent_codes:
            raise UnauthenticatedError("CODE_SPENT", "Another phone has used this enrolment code.")
        if known:
            raise ConflictError(
                "ALREADY_ENROLLED", "This credential is already enrolled.", field="credential"
            )
        self._unspent_codes.remove(code)
        self._devices[credential] = _FakeDevice(code, enrolled_at=self.clock.now(), seen_at=self.clock.now())

    def check_in(self, call: Call | None) -> CheckIn:
        """Answer a profile's check-in with the open rounds, and the digests of the schema, model and catalog.

        Args:
            call: The profile's call, or None for a test that only wants to see what every phone is told.
        """
        self._receive("check_in", call)
        now = int(self.clock.now())
        if call is not None:
            self._devices[call.credential].seen_at = now
        public_key = self._key.public_key().public_bytes_raw()
        schema = encode_schema(self.schema)
        model = encode_arrays(self.model)
        catalog = encode_catalog(self.listings, self.notices)
        return CheckIn(
            rounds=tuple(filter(self._is_open, self.rounds)),
            coordinator_key=public_key,
            helper_key=SignedKey.sign(public_key, now + DAY_SECONDS, self.signing_key),
            schema_digest=self.publish(schema),
            model_digest=self.publish(model),
            catalog_digest=self.publish(catalog),
            catalog_lifetime_seconds=DAY_SECONDS,
            next_sync_seconds=DAY_SECONDS // 4,
            protocol_version=self.protocol_version,
            abandoned_rounds=tuple(terms.digest for terms in self._abandoned if terms.task == "results"),
            server_time=now,
            schema_bytes=len(schema),
            model_bytes=len(model),
            catalog_bytes=len(catalog),
        )

    def download(self, call: Call | None, digest: bytes) -> bytes:
        """Answer a profile's call for the public file.

        Args:
            call: The profile's call, or None for a test that only wants the file.
            digest: The file's digest.

        Returns:
            The file's bytes.

        Raises:
            NotFoundError: UNKNOWN_DOWNLOAD if nothing with this digest has been published.
        """
        self._receive("download", call)
        if digest not in self._blobs:
            raise NotFoundError(
                "UNKNOWN_DOWNLOAD", "Nothing has this digest. Check in again.", field="digest"
            )
        return self._blobs[digest]

    def download_pictures(self, call: Call, digests: Sequence[bytes]) -> list[bytes]:
        """Answer a profile's call for some of the catalog's pictures.

        Args:
            call: The profile's call.
            digests: The pictures' digests.

        Returns:
            Each picture's bytes, which are empty if no listing names it.
        """
        self._receive("download_pictures", call)
        listed = {digest for listing in self.listings for digest in listing.pictures}
        return [self.pictures.get(digest.hex(), b"") if digest.hex() in listed else b"" for digest in digests]

    def upload(self, call: Call, report: bytes) -> None:
        """Answer a profile's upload of a serialised report, and add the vector of an accepted one to `vectors`.

        A round judges one report from each phone, and gives the same answer whenever that report is sent again.

        Args:
            call: The profile's call.
            report: The bytes of a Report message.

        Raises:
            NotFoundError: UNKNOWN_ROUND if no round has the report's terms.
            RefusedError: ROUND_CLOSED, or OUTDATED_KEY if a share is sealed to another key.
            ConflictError: ALREADY_REPORTED for a phone's second report, or REPORT_ID_TAKEN.
            InvalidError: MALFORMED_REPORT, UNREADABLE_SHARE or INVALID_PROOF.
        """
        self._receive("upload", call)
        sent = report_from_proto(private_sum_pb2.Report.FromString(report))
        share = sent.helper_share
        sizes = len(sent.id), len(sent.terms_digest), len(share.key_id), len(share.ciphertext)
        if sizes != (REPORT_ID_BYTES, DIGEST_BYTES, KEY_ID_BYTES, SEED_BYTES + OVERHEAD_BYTES):
            raise Rejection.MALFORMED_REPORT.error()
        terms = next((terms for terms in self.rounds if terms.digest == sent.terms_digest), None)
        if terms is None:
            raise NotFoundError("UNKNOWN_ROUND", "There is no such round.")
        answers = self._devices[call.credential].answers
        if terms not in answers:
            if not self._is_open(terms):
                raise Rejection.ROUND_CLOSED.error()
            answers[terms] = _Answer(sent.id, self._admit(sent, terms))
        report_id, rejection = answers[terms]
        if report_id != sent.id:
            raise Rejection.ALREADY_REPORTED.error()
        if rejection:
            raise rejection.error()

    def legacy_rounds(self, call: Call) -> list[LegacyRound]:
        """Answer a profile's call for the rounds of protocol version 1, of which this coordinator has none."""
        self._receive("legacy_rounds", call)
        return []

    def statement(self, call: Call) -> Statement:
        """Answer a profile's call for its earnings. A report to a learning round earns a cent, and none is paid."""
        self._receive("statement", call)
        return Statement(**self._devices[call.credential].earnings(), in_payout_minor=0, paid_minor=0)

    def export(self, call: Call) -> dict[str, Any]:
        """Answer a profile's call for all that the coordinator holds about its phone."""
        self._receive("export", call)
        device = self._devices[call.credential]
        number = list(self._devices).index(call.credential) + 1
        reply = device_pb2.ExportDeviceResponse(
            name=f"devices/{number}",
            payee=f"payee-{number}",
            enrol_time=timestamp(device.enrolled_at),
            last_seen_day=timestamp(device.seen_at // DAY_SECONDS * DAY_SECONDS),
            statement=device_pb2.GetStatementResponse(**device.earnings()),
        )
        for terms, (report_id, rejection) in device.answers.items():
            reply.participations.add(
                round_id=terms.round_id, task=terms.task, report_id=report_id, accepted=rejection is None
            )
        return exported(reply)

    def delete(self, call: Call) -> None:
        """Answer a profile's call to forget its phone, and the code that the phone spent."""
        self._receive("delete", call)
        del self._devices[call.credential]

    def _receive(self, name: str, call: Call | None, role: Role = Role.DEVICE) -> None:
        """Note a call, and refuse it as the real coordinator's gate would."""
        self.calls.append(name)
        if self.failure is not None:
            raise self.failure
        if call is None:
            return
        bearer = call.credential
        if not (
            bearer in self._devices
            or bearer in self._unspent_codes
            or any(device.code == bearer for device in self._devices.values())
        ):
            raise UnauthenticatedError("UNKNOWN_CREDENTIAL", "The credential is unknown, expired or revoked.")
        if role_of(bearer) is not role:
            message = (
                f"This call needs a credential of role {role}, and was given one of role {role_of(bearer)}."
            )
            raise ForbiddenError("WRONG_ROLE", message)

    def _known(self) -> list[Listing | Notice]:
        return [*self.listings, *self.notices]

    def _place(self, campaign_id: int) -> int:
        """Return where a campaign stands in `listings`."""
        for place, listing in enumerate(self.listings):
            if listing.campaign_id == campaign_id:
                return place
        raise NotFoundError(
            "UNKNOWN_CAMPAIGN", f"The catalog lists no campaign {campaign_id}.", field="campaign_id"
        )

    def _is_open(self, terms: Terms) -> bool:
        return self.clock.now() < terms.closes_at and terms not in self._abandoned

    def _admit(self, report: Report, terms: Terms) -> Rejection | None:
        """Open and verify a report as both servers would. Keep its vector, or return why it is rejected."""
        keys = by_id([self._key])
        ours = protocol.open_as_coordinator(report, terms, keys)
        if isinstance(ours, Rejection):
            return ours
        seed = protocol.open_as_helper(report.id, report.helper_share, terms, keys)
        if isinstance(seed, Rejection):
            return seed
        helpers = protocol.helpers_share(seed, terms)
        point = protocol.verification_point(self._key.private_bytes_raw(), terms)
        if not protocol.decide(
            protocol.verify(ours, terms, point), protocol.verify(helpers, terms, point), terms
        ):
            return Rejection.INVALID_PROOF
        if any(device.answers.get(terms) == (report.id, None) for device in self._devices.values()):
            return Rejection.REPORT_ID_TAKEN
        sums = protocol.aggregate([ours.words], terms), protocol.aggregate([helpers.words], terms)
        self.vectors[report.id] = protocol.unshard(*sums)
        return None
