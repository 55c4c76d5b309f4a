"""The downloads and rounds that the conformance check publishes, and the vector that each round should get."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats
from horoball.clock import DAY_SECONDS
from horoball.offers.catalog import Notice
from horoball.private_sum.clipping import clip
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import BOUND, Terms, noise_scale_for
from horoball.tasks.outcomes import outcome_inputs
from horoball.tasks.registry import TASKS
from horoball.tasks.results import Event, Selection, results_inputs
from horoball.tasks.training import some_rows
from horoball.wire.catalog import encode_catalog
from horoball.wire.public import digest_of, encode_arrays, encode_schema
from horoball_simulator.conformance import diagnosis
from horoball_simulator.conformance.campaigns import FOR_ADULTS, TAKEN_DOWN, cases
from horoball_simulator.conformance.inputs import (
    EMPHASIS,
    OTHER_SCHEMA,
    PERSON,
    SCHEMA,
    arbitrary_features,
    arbitrary_model,
)

DEPLOYMENT = "check"
POLICY = Policy()
LEARNING_FRACTION = 0.25
"""The part of the learning budget that each of the check's three learning rounds costs.

A fourth round of twice the cost fits the budget alone, but not after those three.
"""
CHEAP_FRACTION = 0.01
"""The part of a budget that each of the check's minor rounds costs, so that all fit beside the learning rounds."""

Diagnose = Callable[[diagnosis.SentVector], list[str]]


@dataclass(frozen=True, eq=False)
class ExpectedRound:
    """A round of the conformance check that the phone should join, with the vector that it should send."""

    name: str
    terms: Terms
    expected: Floats
    """The vector that a correct phone sends, clipped and not yet rounded."""
    diagnose: Diagnose


@dataclass(frozen=True, eq=False)
class Stage:
    """The catalog and the rounds that the check lists at one check-in. A phone looks at eight rounds at most."""

    catalog_digest: bytes
    expected_rounds: list[ExpectedRound]
    traps: dict[str, Terms]
    """The rounds that the phone should refuse, keyed by what is wrong with each."""

    @property
    def rounds(self) -> list[Terms]:
        return [*(round_.terms for round_ in self.expected_rounds), *self.traps.values()]


class Plan:
    """The downloads and the stages of one run of the conformance check, dated from `now`."""

    def __init__(self, now: int) -> None:
        self._now = now
        self._rounds = 0
        self.downloads: dict[bytes, bytes] = {}
        model = arbitrary_model(SCHEMA)
        self.cases = cases(model, now)
        self.schema_digest = self._publish(encode_schema(SCHEMA))
        self.model_digest = self._publish(encode_arrays(model.to_arrays()))
        whole = self._publish(encode_catalog(case.listing for case in self.cases))
        listings = {case.title: case.listing for case in self.cases}
        takedown = Notice(listings[TAKEN_DOWN].campaign_id, now, taken_down=True)
        early = self._publish(encode_catalog([listings[FOR_ADULTS]], [takedown]))
        features = arbitrary_features(SCHEMA)
        results = self._results_inputs()
        cheap = partial(self._terms, "census", {}, fraction=CHEAP_FRACTION)
        results_round = partial(self._terms, "results", results, fraction=1)
        unreachable = self._zeros("without offers", "critic", features, diagnosis.UNREACHABLE)
        unconsented = {
            "without consent to training": cheap(),
            "without consent to measurement": results_round(),
        }
        not_adult = self._zeros("not an adult", "census", {}, diagnosis.NOT_ADULT)
        learning = [
            self._expecting("census", {}, PERSON, diagnosis.census),
            self._expecting("training", some_rows(model, EMPHASIS), PERSON, diagnosis.training),
            self._expecting("critic", features, PERSON, partial(diagnosis.critic, features)),
        ]
        too_few = POLICY.least_cohort - 1
        unsound = {
            "whose least cohort is below the policy's": replace(cheap(), least_cohort=too_few),
            "of another deployment": replace(cheap(), deployment="another"),
            "of another schema": replace(cheap(), schema_digest=self._publish(encode_schema(OTHER_SCHEMA))),
            "that overdraws the learning share": cheap(fraction=2 * LEARNING_FRACTION),
        }
        tomorrow = now + DAY_SECONDS
        yesterday = now - DAY_SECONDS
        untimely = {
            "that has not opened": replace(cheap(), opens_at=tomorrow, closes_at=tomorrow + DAY_SECONDS),
            # The closed round is one of results, since a phone that joined any other would drop the report unsent.
            "that has closed": replace(
                results_round(), opens_at=yesterday - DAY_SECONDS, closes_at=yesterday
            ),
        }
        self.stages = [
            Stage(early, [unreachable], {}),
            Stage(early, [], unconsented),
            Stage(early, [not_adult], {}),
            Stage(whole, learning, unsound),
            Stage(whole, self._results(results), untimely),
        ]
        self.expected_rounds = [round_ for stage in self.stages for round_ in stage.expected_rounds]
        self.traps = {why: terms for stage in self.stages for why, terms in stage.traps.items()}

    def _results_inputs(self) -> Arrays:
        listings = [case.listing for case in self.cases]
        ids = [listing.campaign_id for listing in listings]
        experiments = {listing.campaign_id: listing.experiment for listing in listings if listing.experiment}
        return {**results_inputs(ids, [1] * len(ids), events=24), **outcome_inputs(experiments)}

    def _results(self, inputs: Arrays) -> list[ExpectedRound]:
        everything = Selection(
            [Event(0, case.listing.campaign_id, kind) for case in self.cases for kind in case.events],
            outcomes=[case.outcome for case in self.cases if case.outcome],
        )
        diagnose = partial(diagnosis.results, self.cases, inputs)
        return [
            self._expecting("results", inputs, everything, diagnose),
            self._zeros("results again", "results", inputs, diagnosis.SENT_ONCE),
        ]

    def _zeros(self, name: str, task: str, inputs: Arrays, rule: str) -> ExpectedRound:
        terms = self._terms(task, inputs, fraction=CHEAP_FRACTION)
        return ExpectedRound(name, terms, np.zeros(terms.length), partial(diagnosis.not_zero, rule))

    def _expecting(self, task: str, inputs: Arrays, data: Any, diagnose: Diagnose) -> ExpectedRound:
        terms = self._terms(task, inputs, fraction=1 if task == "results" else LEARNING_FRACTION)
        vector = TASKS[task].build(SCHEMA, inputs).vector(data)
        return ExpectedRound(task, terms, clip(vector), diagnose)

    def _terms(self, task: str, inputs: Arrays, *, fraction: float) -> Terms:
        self._rounds += 1
        return Terms(
            deployment=DEPLOYMENT,
            round_id=self._rounds,
            opens_at=self._now,
            closes_at=self._now + DAY_SECONDS,
            task=task,
            length=TASKS[task].build(SCHEMA, inputs).length,
            bound=BOUND,
            noise_scale=noise_scale_for(fraction * POLICY.budget(TASKS[task].share or BudgetShare.LEARNING)),
            least_cohort=POLICY.least_cohort,
            greatest_cohort=limits.MAX_COHORT,
            schema_digest=self.schema_digest,
            inputs_digest=self._publish(encode_arrays(inputs)),
        )

    def _publish(self, content: bytes) -> bytes:
        self.downloads[digest_of(content)] = content
        return digest_of(content)
