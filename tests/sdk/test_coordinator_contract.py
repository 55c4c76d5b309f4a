"""All that a phone can observe through its Transport is the same from FakeCoordinator as from the real coordinator."""

import secrets
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from horoball.credentials import Role, new_credential
from horoball.errors import (
    ConflictError,
    ForbiddenError,
    HoroballError,
    InvalidError,
    NotFoundError,
    RefusedError,
    UnauthenticatedError,
)
from horoball.private_sum import proof
from horoball.private_sum.protocol import seal_shares
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import operator_pb2
from horoball.wire.catalog import decode_catalog
from horoball.wire.private_sum import report_to_proto
from horoball.wire.public import decode_schema, digest_of
from horoball_sdk.sync.transport import Call
from tests.harness import COFFEE, SCHEMA

UNKNOWN_CREDENTIAL = UnauthenticatedError, "UNKNOWN_CREDENTIAL"
ROUND_CLOSED = RefusedError, "ROUND_CLOSED"
ALREADY_REPORTED = ConflictError, "ALREADY_REPORTED"


class FakeOperator:
    """What an operator and a marketer do to the fake coordinator."""

    def __init__(self, fake):
        self.transport = fake
        self.clock = fake.clock
        self.app = fake.config
        self.code = fake.code
        self.revoke_all = fake.revoke_all

    def open_results(self):
        self.transport.add_campaign("Free cup", COFFEE)
        self.transport.open_results()

    def abandon(self, terms):
        self.transport.abandon(terms)


class RealOperator:
    """What an operator and a marketer do to the real coordinator."""

    def __init__(self, world):
        self.transport = world.transport
        self.clock = world.clock
        self.app = world.app
        self._world = world
        self._payees = []

    def code(self):
        self._payees.append(f"payee-{len(self._payees)}")
        request = operator_pb2.CreateEnrolmentCodesRequest(payees=self._payees[-1:])
        return self._world.operator.CreateEnrolmentCodes(request).codes[0]

    def revoke_all(self):
        self._world.operator.RevokeDevices(operator_pb2.RevokeDevicesRequest(payees=self._payees))

    def open_results(self):
        self._world.raw_phones(2, load=False)  # A round opens only if there are phones enough to fill it.
        self._world.launch()
        self._world.settle()
        self._world.open_results()

    def abandon(self, terms):
        """Close a round that is short of its least cohort."""
        self._world.finish(f"rounds/{terms.round_id}")


class BarePhone:
    """An enrolled credential that makes its own calls and reports."""

    def __init__(self, operator):
        self._transport = operator.transport
        self.code = operator.code()
        self.credential = new_credential(Role.DEVICE)
        self._transport.enrol(Call(self.code, 30), self.credential)

    def call(self, name, *arguments):
        return getattr(self._transport, name)(Call(self.credential, 30), *arguments)

    def seal(self, *, past_the_bound=False, coordinator_key=None, helper_key=None):
        """Seal a report for the one open round, with the proof that a vector of zeros has."""
        check_in = self.call("check_in")
        [terms] = check_in.rounds
        seeds = secrets.token_bytes(16), secrets.token_bytes(16)
        matrix = proof.with_slack(np.zeros(terms.length, np.int64), terms.bound)
        proved = proof.prove(matrix, *seeds)
        if past_the_bound:
            matrix[0, 0] = 2 * terms.bound
        keys = coordinator_key or check_in.coordinator_key, helper_key or check_in.helper_key.public_key
        return seal_shares(matrix, proved, seeds, terms, keys)

    def upload(self, report):
        return answer(self.call, "upload", report_to_proto(report).SerializeToString())


def answer(function, *arguments):
    """Return None if a call works, and otherwise the class and reason of its error."""
    try:
        function(*arguments)
    except HoroballError as error:
        return type(error), error.reason
    return None


def enrol(operator, code, credential=None):
    return answer(operator.transport.enrol, Call(code, 30), credential or new_credential(Role.DEVICE))


@pytest.fixture(params=["fake", "world"])
def operator(request):
    kind = FakeOperator if request.param == "fake" else RealOperator
    return kind(request.getfixturevalue(request.param))


def test_a_code_enrols_one_phone_which_may_repeat_the_call(operator):
    phone = BarePhone(operator)
    assert enrol(operator, phone.code, phone.credential) is None
    assert enrol(operator, phone.code) == (UnauthenticatedError, "CODE_SPENT")
    assert enrol(operator, new_credential(Role.ENROLMENT)) == UNKNOWN_CREDENTIAL
    assert enrol(operator, "not a code") == UNKNOWN_CREDENTIAL

    code = operator.code()
    assert enrol(operator, code, phone.credential) == (ConflictError, "ALREADY_ENROLLED")
    assert enrol(operator, code, "device_short") == (InvalidError, "BAD_CREDENTIAL")
    assert answer(operator.transport.check_in, Call(code, 30)) == (ForbiddenError, "WRONG_ROLE")
    assert enrol(operator, phone.credential) == (ForbiddenError, "WRONG_ROLE")
    assert enrol(operator, code) is None  # No refusal spent it.


def test_a_check_in_names_the_round_and_all_that_a_phone_downloads(operator):
    phone = BarePhone(operator)
    assert phone.call("check_in").rounds == ()
    operator.open_results()
    check_in = phone.call("check_in")
    now = operator.clock.now()
    assert (check_in.protocol_version, check_in.server_time) == (PROTOCOL_VERSION, int(now))
    assert min(check_in.catalog_lifetime_seconds, check_in.next_sync_seconds) > 0
    assert check_in.helper_key.verified(operator.app.helper_key, now=now)
    assert (list(check_in.abandoned_rounds), phone.call("legacy_rounds")) == ([], [])

    files = {}
    for name in "schema", "model", "catalog":
        digest = getattr(check_in, f"{name}_digest")
        files[name] = phone.call("download", digest)
        assert (digest_of(files[name]), len(files[name])) == (digest, getattr(check_in, f"{name}_bytes"))
    assert decode_schema(files["schema"]).taxonomy.ids == SCHEMA.taxonomy.ids
    assert [listing.creative.title for listing in decode_catalog(files["catalog"])] == ["Free cup"]
    assert answer(phone.call, "download", bytes(32)) == (NotFoundError, "UNKNOWN_DOWNLOAD")

    [terms] = check_in.rounds
    terms.check(operator.app.policy, deployment=operator.app.deployment, now=now)
    assert (terms.task, terms.schema_digest) == ("results", check_in.schema_digest)
    assert digest_of(phone.call("download", terms.inputs_digest)) == terms.inputs_digest


def test_a_round_takes_one_report_from_a_phone_and_counts_it_once(operator):
    phone = BarePhone(operator)
    operator.open_results()
    [terms] = phone.call("check_in").rounds
    report = phone.seal()
    assert phone.call("statement").reports == 0
    assert phone.upload(report) is None
    assert phone.upload(report) is None
    assert phone.upload(phone.seal()) == ALREADY_REPORTED
    assert BarePhone(operator).upload(report) == (ConflictError, "REPORT_ID_TAKEN")

    statement = phone.call("statement")
    assert (statement.reports, statement.in_payout_minor, statement.paid_minor) == (1, 0, 0)
    assert (statement.currency, statement.owed_minor) == ("EUR", statement.earned_minor)
    assert statement.earned_minor == 0  # Only a learning round earns the flat credit.

    exported = phone.call("export")
    assert exported.keys() == {"name", "payee", "enrol_time", "last_seen_day", "participations", "statement"}
    assert exported["statement"] == {name: str(value) for name, value in vars(statement).items()}
    [participation] = exported["participations"]
    assert participation.pop("report_id")
    assert participation == {"round_id": str(terms.round_id), "task": "results", "accepted": True}


def test_a_rejected_report_uses_up_the_phones_turn_and_earns_nothing(operator):
    def garbled(report, name):
        share = getattr(report, name)
        return replace(report, **{name: replace(share, ciphertext=share.ciphertext[::-1])})

    other_key = X25519PrivateKey.generate().public_key().public_bytes_raw()
    unreadable = InvalidError, "UNREADABLE_SHARE"
    outdated = RefusedError, "OUTDATED_KEY"
    operator.open_results()
    seal = BarePhone(operator).seal
    for report, rejection in [
        (seal(past_the_bound=True), (InvalidError, "INVALID_PROOF")),
        (garbled(seal(), "coordinator_share"), unreadable),
        (garbled(seal(), "helper_share"), unreadable),
        (seal(coordinator_key=other_key), outdated),
        (seal(helper_key=other_key), outdated),
    ]:
        phone = BarePhone(operator)
        assert [phone.upload(report), phone.upload(report)] == [rejection, rejection]
        assert phone.upload(seal()) == ALREADY_REPORTED
        assert phone.call("statement").reports == 0
        assert [entry["accepted"] for entry in phone.call("export")["participations"]] == [False]


def test_a_malformed_report_or_one_for_an_unknown_round_leaves_the_phone_its_turn(operator):
    phone = BarePhone(operator)
    operator.open_results()
    report = phone.seal()
    for change in [
        {"id": b"short"},
        {"terms_digest": b""},
        {"helper_share": replace(report.helper_share, key_id=b"")},
        {"helper_share": replace(report.helper_share, ciphertext=bytes(1_000))},
    ]:
        assert phone.upload(replace(report, **change)) == (InvalidError, "MALFORMED_REPORT")
    assert phone.upload(replace(report, terms_digest=bytes(32))) == (NotFoundError, "UNKNOWN_ROUND")
    assert phone.upload(report) is None


@pytest.mark.parametrize("ending", ["its time", "abandoned"])
def test_a_closed_round_takes_no_report_and_still_confirms_one_that_it_has(operator, ending):
    early = BarePhone(operator)
    late = BarePhone(operator)
    operator.open_results()
    [terms] = early.call("check_in").rounds
    early_report = early.seal()
    late_report = late.seal()
    assert early.upload(early_report) is None
    if ending == "abandoned":
        operator.abandon(terms)
        assert list(late.call("check_in").abandoned_rounds) == [terms.digest]
    else:
        operator.clock.advance(seconds=terms.closes_at - operator.clock.now())
    assert late.upload(late_report) == ROUND_CLOSED
    assert early.upload(early_report) is None
    assert terms not in late.call("check_in").rounds
    assert late.call("export")["participations"] == []


@pytest.mark.parametrize("ending", ["deleted", "revoked"])
def test_a_forgotten_phone_and_its_code_are_unknown_to_every_call(operator, ending):
    phone = BarePhone(operator)
    operator.open_results()
    report = phone.seal()
    digest = phone.call("check_in").schema_digest
    if ending == "deleted":
        phone.call("delete")
    else:
        operator.revoke_all()
    for name in "check_in", "legacy_rounds", "statement", "export", "delete":
        assert answer(phone.call, name) == UNKNOWN_CREDENTIAL
    assert answer(phone.call, "download", digest) == UNKNOWN_CREDENTIAL
    assert phone.upload(report) == UNKNOWN_CREDENTIAL
    assert enrol(operator, phone.code, phone.credential) == UNKNOWN_CREDENTIAL
    assert BarePhone(operator).call("statement").reports == 0
