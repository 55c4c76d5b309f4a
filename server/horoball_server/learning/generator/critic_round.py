"""The critic's round, which gives Match its synthetic people.

The critic's features are fitted to a draft of the synthetic people. The draft is the last round's people or, in the
first round, people made from the item model alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator import features, uncertainty
from horoball_server.learning.generator.carried import Carried
from horoball_server.learning.generator.measurement import Measurement, noise_per_person
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.relations import pairs, tables
from horoball_server.learning.relations.calibration import calibrated
from horoball_server.learning.relations.evidence import NO_PAIRS
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast, Step

# Chosen, not tuned.
PHONES_PER_STEP = 8
"""The number of phones that earn the generator one training step, since a noisier mean has less to fit."""
PEOPLE_PER_PHONE = 8
"""The synthetic people drawn for each phone.

Even independent draws then add only an eighth of the real cohort's sampling variance.
"""

# Bounds on work. Where there are two numbers, they are the least and the most.
DRAFT_PEOPLE = 8_192
DRAFT_STEPS = 30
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
        prior = Prior.of(facts, _model(knowledge), noise)
        draft = _generate(facts, prior, None, None, steps=DRAFT_STEPS, people=DRAFT_PEOPLE)
        return features.choose(facts, draft, noise).to_arrays()

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Train a generator on the released sum, and store its people, their errors and what else was measured."""
        schema = knowledge.schema
        earlier = Synthetic.from_knowledge(knowledge)
        facts = Facts(schema)
        task = CriticTask(schema, inputs)
        measurement = Measurement.of(task, total)
        days = abs(total.released_at - earlier.counted_at) / DAY_SECONDS if earlier else 0
        known = tables.updated(schema, earlier.tables if earlier else (), days, measurement.table)
        prior = replace(Prior.of(facts, _model(knowledge), measurement.noise, measurement), tables=known)
        count = min(self.people, MEMBERSHIP_BITS // len(schema.taxonomy))
        carried = Carried.of(facts, earlier, total.released_at)
        people = _generate(facts, prior, measurement, carried, steps=self.training_steps, people=count)
        memberships = Memberships(schema.taxonomy, people)
        cohort = max(measurement.reachable * total.cohort, 1)
        pair_means = task.parts(measurement.mean)[2]
        evidence = pairs.measured(task, pair_means, measurement.noise, cohort, people, memberships)
        measured = measurement.shares(people)
        if carried:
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
        )
        return knowledge.updated(**{SYNTHETIC_PEOPLE: synthetic.to_arrays()})


def _generate(
    facts: Facts,
    prior: Prior,
    measurement: Measurement | None,
    carried: Carried | None,
    *,
    steps: int,
    people: int,
) -> People:
    """Train a generator and return the people that it draws."""
    # Deferred to keep torch out of the coordinator's process, which imports this module only to plan.
    from horoball_server.learning.generator.train import train  # noqa: PLC0415

    return train(facts, prior, measurement, carried, steps=steps, people=people)


def _model(knowledge: Knowledge) -> ItemModel:
    return ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
