"""Explanations of a wrong report in the conformance check: from its wrong values to the rule that they point to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Bools, Floats, Ints
from horoball.model.item_matrix import WEIGHTS
from horoball.tasks.critic import CriticTask
from horoball.tasks.outcomes import ENTERED, WIDTH, OutcomeLayout
from horoball.tasks.results import EventKind
from horoball_simulator.conformance.campaigns import CampaignCase
from horoball_simulator.conformance.inputs import DIMENSIONS, EMPHASIS, ERASED_LIKE, LIKES, SCHEMA, VALUES

TOLERANCE = 1.25
"""How far a report's integer may lie from the right value.

Rounding moves it by less than 1, and float32 by far less than the rest.
"""
VALUES_SHOWN = 4

UNREACHABLE = "The critic's vector is zeros without consent to offers (tasks.md, critic)."
NOT_ADULT = "A phone sends zeros until the person is declared an adult (sync.md, Consent)."
SENT_ONCE = (
    "All should have gone to the first round of results, and nothing is sent twice (tasks.md, results)."
)

_ROWS = [
    *SCHEMA.taxonomy.ids,
    *(f"{attribute.name} = {value}" for attribute in SCHEMA.attributes for value in attribute.values),
]
_PROBES = LIKES | {f"{name} = {value}": probe for (name, value), probe in VALUES.items()}
_EVENTS = "acceptance", "first view", "dismissal", "repeat view"
_OUTCOME = "entered", "viewed", "accepted", *(f"goal {g}'s {x}" for g in range(3) for x in ("mark", "amount"))


@dataclass(frozen=True, eq=False)
class SentVector:
    """The integers that a phone sent in a report, beside the right values, which are not rounded."""

    sent: Ints
    expected: Floats
    unit: float

    @property
    def wrong(self) -> Bools:
        """Which of the sent values are further from the right ones than rounding explains."""
        return np.asarray(np.abs(self.sent - self.expected) > TOLERANCE)

    def worst(self, labels: Sequence[str]) -> str:
        """Return a sentence that counts the wrong values, and names those that are furthest off."""
        count = int(self.wrong.sum())
        places = np.argsort(-np.abs(self.sent - self.expected))[: min(count, VALUES_SHOWN)]
        named = (f"[{at}] ({labels[at]}) is {self.sent[at]}, not {self.expected[at]:z.0f}" for at in places)
        return f"{count} of {len(self.sent)} values are wrong: {'; '.join(named)}."


def census(found: SentVector) -> list[str]:
    """Explain a wrong census report.

    It has a value for each statement, so it shows just what the phone lets tasks see.
    """
    problems = [
        f"'{row}' {'was left out, and is not sensitive' if probe.is_seen else 'is sensitive, and was sent'}. "
        f"{probe.rule}"
        for row, probe in _PROBES.items()
        if bool(found.sent[_ROWS.index(row)]) != probe.is_seen
    ]
    if found.sent[_ROWS.index(ERASED_LIKE)]:
        problems.append(f"'{ERASED_LIKE}' was liked before an erasure, and was sent. See sync.md, States.")
    return problems or [f"{found.worst([*_ROWS, 'the last'])} See tasks.md, census."]


def training(found: SentVector) -> list[str]:
    """Explain a wrong training report, by the features and rows of its worst values."""
    rows = [_ROWS[row] for row in np.flatnonzero(EMPHASIS)]
    labels = [f"feature {feature} of '{row}'" for feature in range(WEIGHTS + DIMENSIONS) for row in rows]
    labels += ["the triangle"] * (len(found.sent) - len(labels))
    return [f"{found.worst(labels)} If the census is right, see tasks.md, training, and model.md."]


def critic(inputs: Arrays, found: SentVector) -> list[str]:
    """Explain a wrong report to the critic, by the parts of the vector that hold its worst values."""
    task = CriticTask(SCHEMA, inputs)
    labels = [f"part 1, fact {fact}" for fact in task.measured]
    labels += [f"part {n}" for n, part in enumerate(task.parts(found.expected)[1:], 2) for _ in part]
    return [f"{found.worst(labels)} If the census is right, see tasks.md, critic."]


def results(cases: Sequence[CampaignCase], inputs: Arrays, found: SentVector) -> list[str]:
    """Explain a wrong report of results, campaign by campaign."""
    problems = [*_events(cases, inputs["weights"], found), *_outcomes(cases, inputs, found)]
    if found.wrong[-1]:
        problems.append(
            "The last value says that the phone ran out, but everything fits. See tasks.md, results."
        )
    return problems


def not_zero(rule: str, found: SentVector) -> list[str]:
    """Explain a report that should have been all zeros under `rule`."""
    return [f"{found.wrong.sum()} of {len(found.sent)} values are not zero. {rule}"]


def _counted(count: float, noun: str) -> str:
    shown = f"{round(count, 1):zg}"
    return f"{shown} {noun}" if shown == "1" else f"{shown} {noun}s"


def _events(cases: Sequence[CampaignCase], weights: Floats, found: SentVector) -> Iterator[str]:
    sent, wrong = (values[: weights.size].reshape(weights.shape) for values in (found.sent, found.wrong))
    for case, counts, marks in zip(cases, sent / weights / found.unit, wrong, strict=True):
        if marks.any():
            named = (
                f"{_counted(counts[kind], _EVENTS[kind])}, not {case.events.count(kind)}"
                for kind in EventKind
                if marks[kind]
            )
            yield f"Campaign {case.listing.campaign_id} ('{case.title}') has {' and '.join(named)}. {case.rule}"


def _outcomes(cases: Sequence[CampaignCase], inputs: Arrays, found: SentVector) -> Iterator[str]:
    layout = OutcomeLayout(inputs)
    part = slice(inputs["weights"].size, -1)
    for case in cases:
        number = case.listing.campaign_id
        rows = layout.rows.get(number, range(0))
        sent, expected, wrong = (
            values[part].reshape(-1, WIDTH)[rows] for values in (found.sent, found.expected, found.wrong)
        )
        if not wrong.any():
            continue
        entered = np.flatnonzero(sent[:, ENTERED]).tolist()
        if case.outcome is None:
            yield f"Experiment {number} ('{case.title}') was entered, and should not be. {case.rule}"
        elif not entered:
            yield f"Experiment {number} has no outcome, although its window has closed. See offers.md, Entry."
        elif entered != [case.outcome.arm]:
            yield f"Experiment {number} is in arm {entered[0]}, not {case.outcome.arm}. See offers.md, The arm."
        else:
            units = found.unit * np.where(layout.weights[number], layout.weights[number], 1)
            sent, expected = (np.round(values / units, 2) for values in (sent, expected))
            named = (
                f"{_OUTCOME[place]} in arm {arm} is {sent[arm, place]:zg}, not {expected[arm, place]:zg}"
                for arm, place in np.argwhere(wrong)
            )
            yield (
                f"In experiment {number}, {'; '.join(named)}. Nothing counts from before the entry or after the "
                "window, nor does a purchase outside the goal or with a sensitive category. See offers.md, The outcome."
            )
