"""What needs the operator, and which parts of a deployment are running, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from horoball.v1 import operator_pb2 as pb
from horoball_wording.money import Currency
from horoball_wording.operating import counted

HELPER_DOWN = (
    "Phones' reports cannot be counted without this second server. It starts when Horoball is served, unless another "
    "organisation runs it."
)


class Task(NamedTuple):
    """Something for the operator to do or know, with the page on which to do it, if there is one."""

    text: str
    tone: str = ""
    """The task's colour: "bad" if something has stopped, "wait" if it should be looked at, or none."""
    action: str = ""
    link: str = ""
    note: str = ""
    """A remark in smaller print under the text."""


class Part(NamedTuple):
    """One part of a deployment, with its state in a word or two and what that means."""

    name: str
    state: str
    tone: str
    meaning: str


def urgent(status: pb.GetStatusResponse, *, waiting: int, payouts: Sequence[pb.Payout]) -> Iterator[Task]:
    """Yield what needs the operator now, the gravest first."""
    yield from _problems(status)
    if not (status.helper_healthy or status.problems):
        yield Task("The helper has not answered yet. Reload this page in a moment.", "bad")
    if waiting:
        text = (
            f"{counted(waiting, 'campaign')} cannot run until you approve {'it' if waiting == 1 else 'them'}."
        )
        yield Task(text, "wait", "Review", "/operator/campaigns")
    for payout in payouts:
        if not payout.HasField("pay_time"):
            text = f"The payout {payout.payout_id} is not marked as paid, so people may be waiting for their money."
            yield Task(text, "wait", "See payouts", "/operator/money#people")
    for warning in status.warnings:
        yield Task(warning, "wait", note="Nothing has stopped because of this.")
    if not status.phones:
        text = (
            "No phone has joined yet, so nobody can see an offer. Your app needs a code for each person, which "
            "`horoball device codes PAYEE` issues."
        )
        yield Task(text, "wait")


def routine(totals: pb.GetAccountsResponse, currency: Currency) -> Iterator[Task]:
    """Yield what the operator will do at the next round of bookkeeping."""
    if totals.uninvoiced_minor:
        text = f"{currency.write(totals.uninvoiced_minor)} of marketers' bills is on no invoice yet."
        yield Task(text, "", "Issue invoices", "/operator/money#marketers")
    if totals.due_minor:
        text = f"Marketers have yet to pay {currency.write(totals.due_minor)} on their invoices."
        yield Task(text, "", "See invoices", "/operator/money#marketers")
    if totals.owed_minor:
        text = f"People have earned {currency.write(totals.owed_minor)} that is in no payout yet."
        yield Task(text, "", "Make a payout", "/operator/money#people")


def parts(status: pb.GetStatusResponse) -> list[Part]:
    """Return the parts of a deployment. None is called well while something that it depends on has stopped."""
    return [_offers(status), _helper(status), _results(status), _learning(status)]


def _problems(status: pb.GetStatusResponse) -> list[Task]:
    """Return what has stopped. While Horoball is not served that is one task, since the rest mostly follows from it."""
    if status.idle:
        return [Task(" ".join(status.problems), "bad")]
    return [Task(problem, "bad") for problem in status.problems]


def _offers(status: pb.GetStatusResponse) -> Part:
    if status.idle:
        return Part(
            "Offers", "Not running", "bad", "Phones cannot reach Horoball. Your changes are saved for them."
        )
    helpers_problems = 0 if status.helper_healthy else 1  # Offers need no helper.
    if len(status.problems) > helpers_problems:
        return Part("Offers", "May be held up", "wait", "See the problem above.")
    if not status.phones_present:
        return Part("Offers", "No phones", "wait", "Horoball is being served, and no phone is using it.")
    return Part("Offers", "Running", "good", "Phones can fetch the campaigns that are approved.")


def _helper(status: pb.GetStatusResponse) -> Part:
    if not status.helper_healthy:
        return Part("Helper", "Not answering", "bad", HELPER_DOWN)
    return Part("Helper", "Answering", "good", "The second server, which keeps people's reports private.")


def _results(status: pb.GetStatusResponse) -> Part:
    name = "Results and bills"
    if stopped := _stopped(name, status):
        return stopped
    least = status.least_cohort
    if status.phones_present < least:
        return Part(name, "Too few phones", "wait", f"Nothing can be counted until {least:,} phones report.")
    return Part(name, "Running", "good", "A campaign's first figures come a day or two after its start.")


def _learning(status: pb.GetStatusResponse) -> Part:
    name = "Learning"
    if stopped := _stopped(name, status):
        return stopped
    if not status.steps_planned:
        meaning = f"Audience sizes are learned once {status.start_cohort:,} phones have joined."
        return Part(name, "Not started", "wait", meaning)
    if status.steps_done < status.steps_planned:
        return Part(
            name, "Under way", "good", f"{status.steps_done} of {status.steps_planned} rounds are done."
        )
    return Part(name, "Resting", "good", "It goes on by itself when the privacy budget allows.")


def _stopped(name: str, status: pb.GetStatusResponse) -> Part | None:
    """Return a part that is made of rounds as stopped or in doubt, if rounds may not be getting through."""
    if status.idle:
        return Part(name, "Not running", "bad", "This waits until Horoball is served.")
    if not status.helper_healthy:
        return Part(name, "Stopped", "bad", "This waits for the helper.")
    if status.problems:
        return Part(name, "May be held up", "wait", "See the problem above.")
    return None
