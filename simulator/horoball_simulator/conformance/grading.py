"""The grading of a conformance check: opening the reports that the phone sent, and judging them and its calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from horoball.private_sum import protocol
from horoball.private_sum.protocol import InputShare, Report
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import by_id
from horoball.private_sum.terms import Terms
from horoball_simulator.conformance.diagnosis import SentVector
from horoball_simulator.conformance.plan import ExpectedRound, Plan
from horoball_simulator.conformance.script import ENROLMENTS

_NOBODY = (
    "No phone enrolled in time. Enrol needs the header 'authorization: Bearer ' with the join file's enrolment_code. "
    "See check.md, The driver."
)
_WRONG_BEARER = (
    "A call came, but its bearer was not the join file's enrolment_code. Enrol has the code as its bearer, and the "
    "new credential in its request. See sync.md, Calls."
)
_UNOPENED = {
    Rejection.OUTDATED_KEY: "has a key_id that is not that server's",
    Rejection.UNREADABLE_SHARE: "does not open: its length, HPKE suite or info is wrong",
}


@dataclass(frozen=True)
class Keys:
    """The private keys of both servers in a conformance check. They are made for one run, and never stored."""

    coordinator: X25519PrivateKey = field(default_factory=X25519PrivateKey.generate)
    helper: X25519PrivateKey = field(default_factory=X25519PrivateKey.generate)


@dataclass
class Transcript:
    """The record of the calls that the phone made during a conformance check."""

    enrolments: int = 0
    erasures: int = 0
    """How many of the phone's enrolments have ended in an erasure."""
    check_ins: int = 0
    had_unknown_bearer: bool = False
    stated_version: bool = False
    reports: list[Report] = field(default_factory=list)


@dataclass(frozen=True)
class Grade:
    """The outcome of one part of the conformance check. The part passed if there are no problems."""

    subject: str
    problems: Sequence[str]


def judge(plan: Plan, keys: Keys, transcript: Transcript) -> list[Grade]:
    """Grade a phone's calls, its report to each round, its refusals of unsound rounds, and the freshness of its
    seeds.
    """
    if not transcript.enrolments:
        return [Grade("calls", [_WRONG_BEARER if transcript.had_unknown_bearer else _NOBODY])]
    reports = list(dict.fromkeys(transcript.reports))  # A retry sends the same report.
    seeds: list[bytes] = []
    grades = [Grade("calls", list(_call_problems(plan, transcript)))]
    for round_ in plan.expected_rounds:
        sent = [report for report in reports if report.terms_digest == round_.terms.digest]
        grades.append(Grade(round_.name, _round_problems(round_, sent, keys, seeds)))
    joined = {report.terms_digest for report in reports}
    sprung = [why for why, terms in plan.traps.items() if terms.digest in joined]
    drawn = [*seeds, *(report.id for report in reports)]
    has_repeats = len(set(drawn)) < len(drawn)
    repeats = ["A seed or a report id was used twice. See reports.md, Sharing."] if has_repeats else []
    return [
        *grades,
        Grade("refusals", [f"The phone joined a round {why}. See reports.md, Checks." for why in sprung]),
        Grade("fresh seeds", repeats),
    ]


def _call_problems(plan: Plan, transcript: Transcript) -> Iterator[str]:
    known = {terms.digest for stage in plan.stages for terms in stage.rounds}
    if not transcript.stated_version:
        yield "No CheckIn stated protocol version 2. See sync.md, Versions."
    if any(report.terms_digest not in known for report in transcript.reports):
        yield "A report has the digest of no round. See reports.md, The terms digest."
    if transcript.erasures != ENROLMENTS:
        yield "No DeleteDevice came in time: the driver stopped, or an erasure is not sent."
    if transcript.check_ins != len(plan.stages):
        yield (
            f"{transcript.check_ins} check-ins came, not {len(plan.stages)}, so the phone may have met the wrong "
            "rounds. A sync makes one, or none without consent. See sync.md, Calls."
        )


def _round_problems(
    round_: ExpectedRound, sent: Sequence[Report], keys: Keys, seeds: list[bytes]
) -> list[str]:
    """Return what is wrong with the reports sent to one round, and add their seeds to `seeds`."""
    if not sent:
        return ["No report came. The phone should join this round, with zeros if it has nothing to say."]
    if len(sent) > 1:
        return [f"{len(sent)} different reports came. A round in the ledger is not joined again (sync.md)."]
    terms = round_.terms
    [report] = sent
    ours = protocol.open_as_coordinator(report, terms, by_id([keys.coordinator]))
    seed = protocol.open_as_helper(report.id, report.helper_share, terms, by_id([keys.helper]))
    if isinstance(ours, Rejection) or isinstance(seed, Rejection):
        return [
            f"The {server}'s share {_UNOPENED[opened]}. See reports.md, Sealing."
            for server, opened in (("coordinator", ours), ("helper", seed))
            if isinstance(opened, Rejection)
        ]
    seeds += [ours.seed, seed]
    shares = ours, protocol.helpers_share(seed, terms)
    cells = protocol.unshard(*(share.words for share in shares))
    if max(map(abs, cells.tolist())) > terms.bound:
        return ["The shares do not add up to a vector within the bound. See reports.md, Sharing."]
    found = SentVector(cells[: terms.length], round_.expected * terms.unit, terms.unit)
    return [*_proof_problems(shares, cells.tolist(), terms, keys), *_value_problems(round_, found)]


def _proof_problems(
    shares: tuple[InputShare, InputShare], cells: list[int], terms: Terms, keys: Keys
) -> list[str]:
    squared_norm = sum(cell**2 for cell in cells)
    if squared_norm != terms.bound**2:
        return [
            f"The squared norm with slack is {squared_norm}, not {terms.bound**2}. See reports.md, Slack."
        ]
    point = protocol.verification_point(keys.helper.private_bytes_raw(), terms)
    ours, helpers = (protocol.verify(share, terms, point) for share in shares)
    if protocol.decide(ours, helpers, terms):
        return []
    return [
        "The proof does not hold, although the shares and the slack are right. Check streams 2 to 4 of the seeds "
        "(reports.md, Sharing), and the coefficients and their order (reports.md, The proof). Both have vectors."
    ]


def _value_problems(round_: ExpectedRound, found: SentVector) -> list[str]:
    if not found.wrong.any():
        return []
    if not found.sent.any():
        return [
            "Every value is zero. The phone does not count the person as an adult, has lost what they stated, or hid "
            "an error in the task. See reports.md, Checks."
        ]
    return round_.diagnose(found)
