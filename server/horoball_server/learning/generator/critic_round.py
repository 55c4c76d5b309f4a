"""The critic's round, which gives Match its synthetic people.

The critic's features are fitted to a draft of the synthetic people. The draft is the last round's people or, in the
first round, people made from the item model alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator import features, uncertainty
from horoball_server.learning.generator.carried import Carried
from horoball_server.learning.generator.draft import first_draft
from horoball_server.learning.generator.measurement import Measurement, noise_per_person
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.relations import pairs, tables
from horoball_server.learning.relations.calibration import calibrated
from horoball_server.learning.relations.evidence import NO_PAIRS
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.step import Knowledge, RoundForecast, Step

# Chosen, not tuned.
PHONES_PER_STEP = 8
"""The number of phones that earn the generator one training step, since a noisier mean has less to fit."""
PEOPLE_PER_PHONE = 8
"""The synthetic people drawn for each phone.

Even independent draws then add only an eighth of the real cohort's sampling variance.
"""

# Bounds on work. Where there are two numbers, they are the least and the most.
DRAFT_PEOPLE = 8_192
STEPS = (80, 250)
PEOPLE = (4_096, 65_536)
MEMBERSHIP_BITS = 2**28
"""The most people times categories.

Match keeps a bit for each, so this is 32 MiB, and a very large taxonomy gets fewer synthetic people.
"""


def critic_steps(fraction: float, *, population: int) -> list[Step]:
    """Return the rounds that spend a given fraction of the learning budget on synthetic people."""
    training_steps = int(np.clip(population // PHONES_PER_STEP, *STEPS))
    return [CriticStep(fraction, training_steps, int(np.clip(population * PEOPLE_PER_PHONE, *PEOPLE)))]


@dataclass(frozen=True)
class CriticStep:
    """The step that runs a critic round, and trains the generator of synthetic people on its sum."""

    fraction: float
    training_steps: int
    people: int
    """The greatest number of synthetic people that the step draws."""
    task: str = CriticTask.name

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        """Return the critic's features, fitted to a draft of the people and to the forecast noise."""
        facts = Facts(knowledge.schema)
        noise = noise_per_person(forecast.noise, forecast.cohort)
        if earlier := Synthetic.from_knowledge(knowledge):
            draft = earlier.people.first(DRAFT_PEOPLE)
            return features.choose(facts, draft, noise, earlier.evidence, earlier.tables).to_arrays()
        draft = first_draft(facts, Prior.of(facts, knowledge), DRAFT_PEOPLE)
        return features.choose(facts, draft, noise).to_arrays()

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Train a generator on the released sum, and store its people, their errors and what else was measured."""
        # Deferred to keep torch out of the coordinator's process, which imports this module only to plan.
        from horoball_server.learning.generator.train import Training  # noqa: PLC0415

        schema = knowledge.schema
        earlier = Synthetic.from_knowledge(knowledge)
        facts = Facts(schema)
        task = CriticTask(schema, inputs)
        measurement = Measurement.of(task, total)
        days = abs(total.released_at - earlier.counted_at) / DAY_SECONDS if earlier else 0
        known = tables.updated(schema, earlier.tables if earlier else (), days, measurement.table)
        prior = replace(Prior.of(facts, knowledge, measurement), tables=known)
        count = min(self.people, MEMBERSHIP_BITS // len(schema.taxonomy))
        carried = Carried.of(facts, earlier, total.released_at)
        training = Training(facts, prior, measurement, carried, steps=self.training_steps, people=count)
        people = training.people()
        memberships = Memberships(schema.taxonomy, people)
        cohort = max(measurement.reachable * total.cohort, 1)
        pair_means = task.parts(measurement.mean)[2]
        evidence = pairs.measured(task, pair_means, measurement.noise, cohort, people, memberships)
        measured = measurement.shares(people)
        trend = carried.next_trend(measured) if carried else 0.0
        if carried:
            people = training.people(training.shift_for(carried, carried.forecast(measured)))
            measured = carried.joined(measured)
        noises = (1 + measured.precisions) ** -0.5
        evidence = (earlier.evidence if earlier else NO_PAIRS).updated(days, evidence)
        correlation_error = uncertainty.correlation_error(measurement.noise, len(people))
        synthetic = Synthetic(
            people=calibrated(schema, people, evidence, correlation_error),
            reachable=measurement.reachable * total.population,
            counted_at=total.released_at,
            errors=uncertainty.standard_errors(facts, people, measured, measurement),
            measured=measured.means,
            noises=noises,
            floors=uncertainty.floors(knowledge, memberships.shares, noises),
            phones=total.population,
            cohort=total.cohort,
            correlation_error=correlation_error,
            evidence=evidence,
            tables=known,
            trend=trend,
        )
        return knowledge.updated(**{SYNTHETIC_PEOPLE: synthetic.to_arrays()})
