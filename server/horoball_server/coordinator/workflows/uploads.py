"""Taking a batch of uploads into a round: check their proofs with the helper, then add, record and pay at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from horoball.errors import HoroballError, UnavailableError
from horoball.private_sum import protocol
from horoball.private_sum.protocol import InputShare, Report, VerifierShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import PrivateKeys
from horoball.private_sum.shares import Words
from horoball.private_sum.terms import Terms
from horoball_server.coordinator.rules.rounds import REAL_LANES, Round, RoundState
from horoball_server.coordinator.store import pay, reports, rounds
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.store.reports import Attempt
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.rounds import close_round
from horoball_server.keys.keyring import Keyring
from horoball_server.runtime.database import keep_quiet


@dataclass(frozen=True)
class Upload:
    """A sealed report, and the phone that sent it."""

    device: Device
    report: Report


@dataclass(frozen=True)
class CheckedUpload:
    """An upload whose proof has been checked."""

    device: Device
    report_id: bytes
    outcome: Words | Rejection
    """The coordinator's share of the report if its proof passed, or else why it was rejected."""


def admit(coordinator: Coordinator, uploads: Sequence[Upload]) -> list[HoroballError | None]:
    """Take uploads for one round. Return None for each that is durably in its sum, and else the rejection."""
    device_ids = [upload.device.id for upload in uploads]
    with coordinator.store.reading() as connection:
        round_ = rounds.get(connection, digest=uploads[0].report.terms_digest)
        attempts = reports.attempts(connection, round_.id, device_ids)
        had_a_turn = set(attempts)
        if round_.lane.counts_events and round_.is_oversubscribed:
            had_a_turn |= reports.heard_in(connection, rounds.full_before(connection, round_), device_ids)
        keyring = coordinator.store.keyring(connection)
    first_of_each_phone = {
        upload.device.id: upload
        for upload in reversed(uploads)
        if upload.device.id not in had_a_turn and round_.lane in upload.device.lanes
    }
    if first_of_each_phone and round_.state is RoundState.OPEN:
        if coordinator.clock.now() < round_.terms.closes_at:
            attempts |= _check_and_add(coordinator, round_, list(first_of_each_phone.values()), keyring)
        else:
            # A phone that is refused sends its events again, so no replica may still commit its first try.
            close_round(coordinator, round_.id)
            with coordinator.store.reading() as connection:
                attempts = reports.attempts(connection, round_.id, device_ids)
    return [_answer(upload.report, attempts.get(upload.device.id)) for upload in uploads]


def add_to_round(
    coordinator: Coordinator, round_id: int, batch: Sequence[CheckedUpload], keyring: Keyring
) -> dict[int, Attempt]:
    """Add checked uploads to a round's sum, record them and credit their people, all or nothing.

    Return the attempt of each phone that has one, by its id. A phone has none if the round had no room for it.
    """
    with coordinator.store.transaction("add reports") as transaction:
        # Another replica may have closed the round, or taken the same reports, while their proofs were checked.
        round_ = rounds.lock(transaction, round_id)
        earlier = reports.attempts(transaction, round_id, [upload.device.id for upload in batch])
        taken_ids = reports.accepted_among(transaction, round_id, [upload.report_id for upload in batch])
        already_paid = pay.credited_among(transaction, round_id, [upload.device.holder for upload in batch])
        paid = set(already_paid)
        attempts = {}
        shares: list[Words] = []
        for upload in batch:
            if upload.device.id in earlier or len(shares) == round_.room:
                continue
            rejection = None
            if isinstance(upload.outcome, Rejection):
                rejection = upload.outcome
            elif upload.report_id in taken_ids:
                rejection = Rejection.REPORT_ID_TAKEN
            elif upload.device.holder in paid and round_.lane.is_once_per_payee:
                rejection = Rejection.PAYEE_REPORTED
            else:
                shares.append(upload.outcome)
                taken_ids.add(upload.report_id)
                paid.add(upload.device.holder)
            attempts[upload.device.id] = Attempt(upload.report_id, rejection)
        if attempts:
            reports.add_attempts(transaction, round_id, attempts)
            expected = [device_id for device_id in attempts if device_id <= round_.last_device_id]
            grown = replace(
                round_, cohort=round_.cohort + len(shares), answered=round_.answered + len(expected)
            )
            rounds.save(transaction, round_, grown)
            if not grown.is_due(coordinator.clock.now()):
                keep_quiet(transaction)
        if shares:
            cipher = keyring.round_cipher(round_.terms.digest)
            total = protocol.aggregate(shares, round_.terms)
            reports.add_to_sum(transaction, round_id, coordinator.replica, total, cipher)
        if round_.lane in REAL_LANES:
            # Even a credit of nothing counts towards the people's share of invoices.
            amount_minor = coordinator.config.credit_minor if round_.lane.earns_flat_credit else 0
            pay.add_credits(
                transaction, sorted(paid - already_paid), round_id=round_id, amount_minor=amount_minor
            )
        return earlier | attempts


def _check_and_add(
    coordinator: Coordinator, round_: Round, uploads: Sequence[Upload], keyring: Keyring
) -> dict[int, Attempt]:
    try:
        answers = coordinator.helper.verify(round_.terms, [upload.report for upload in uploads])
        checked = []
        for group in protocol.in_groups(list(zip(uploads, answers, strict=True)), round_.terms):
            checked += _check(group, round_.terms, keyring.private_keys)
        attempts = add_to_round(coordinator, round_.id, checked, keyring)
    except UnavailableError as error:  # The operator is told, since a full disk shows nowhere else.
        coordinator.upload_problems[round_.lane] = round_.id, f"Uploads are failing. {error}"
        raise
    coordinator.upload_problems.pop(round_.lane, None)
    return attempts


def _check(
    group: Sequence[tuple[Upload, VerifierShare | Rejection]], terms: Terms, keys: PrivateKeys
) -> list[CheckedUpload]:
    """Check the proofs of a group of uploads, each given with the helper's answer. Return them in the same order."""
    outcomes: dict[int, Words | Rejection] = {}
    readable: list[tuple[int, InputShare, VerifierShare]] = []
    for place, (upload, answer) in enumerate(group):
        if isinstance(answer, Rejection):
            outcomes[place] = answer
        elif isinstance(share := protocol.open_as_coordinator(upload.report, terms, keys), Rejection):
            outcomes[place] = share
        else:
            readable.append((place, share, answer))
    own_answers = protocol.verify_all(((share, answer.point) for _, share, answer in readable), terms)
    for (place, share, answer), own_answer in zip(readable, own_answers, strict=True):
        outcomes[place] = (
            share.words if protocol.decide(own_answer, answer, terms) else Rejection.INVALID_PROOF
        )
    return [
        CheckedUpload(upload.device, upload.report.id, outcomes[place])
        for place, (upload, _) in enumerate(group)
    ]


def _answer(report: Report, attempt: Attempt | None) -> HoroballError | None:
    if attempt is None:
        return Rejection.ROUND_CLOSED.error()
    if attempt.report_id != report.id:
        return Rejection.ALREADY_REPORTED.error()
    return attempt.rejection.error() if attempt.rejection else None
