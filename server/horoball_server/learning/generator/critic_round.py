"""The critic's round, which gives Match its synthetic people.

Its features are fitted to a draft of those people: the last round's, or at first a draft made from the item
model alone.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays
from horoball.clock import DAY_SECONDS
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import Facts
from horoball_server.learning.generator import features, standard_errors
from horoball_server.learning.generator.carried import Carried
from horoball_server.learning.generator.floors import floors
from horoball_server.learning.generator.measurement import Measurement, noise_per_person
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.synthetic import SYNTHETIC_PEOPLE, Synthetic
from horoball_server.learning.relations import pairs, tables
from horoball_server.learning.relations.evidence import NO_EVIDENCE
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast, Step

# Chosen, not tuned.
PILING_KEPT = 3
"""The median of so many rates passes over one jump."""
PHONES_PER_STEP = 8
"""Training takes a step for this many phones, since a noisier mean has less to fit."""
PEOPLE_PER_PHONE = 8
"""Even independent draws would then add only an eighth of the real cohort's sampling variance."""

# Bounds on work. Pairs are the least and the most.
DRAFT_PEOPLE = 8_192
DRAFT_STEPS = 30
STEPS = (80, 250)
PEOPLE = (4_096, 65_536)
MEMBERSHIP_BITS = 2**28
"""32 MiB. Match keeps a bit for each person and category, so a very large taxonomy gets fewer people."""


def critic_steps(fraction: float, *, population: int) -> list[Step]:
    """Return the rounds that spend this fraction of the learning share on synthetic people."""
    training_steps = int(np.clip(population // PHONES_PER_STEP, *STEPS))
    return [CriticStep(fraction, training_steps, int(np.clip(population * PEOPLE_PER_PHONE, *PEOPLE)))]


@dataclass(frozen=True)
class CriticStep:
    fraction: float
    training_steps: int
    people: int
    """How many synthetic people to draw, at most."""
    task: str = CriticTask.name

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        """Return the critic's features, fitted to the draft and to the forecast noise."""
        facts, noise = Facts(knowledge.schema), noise_per_person(forecast.noise, forecast.cohort)
        if earlier := Synthetic.from_knowledge(knowledge):
            draft = earlier.people.first(DRAFT_PEOPLE)
            return features.choose(facts, draft, noise, earlier.evidence, earlier.tables).to_arrays()
        prior = Prior.of(facts, _model(knowledge), noise)
        draft = _generate(facts, prior, None, None, steps=DRAFT_STEPS, people=DRAFT_PEOPLE)
        return features.choose(facts, draft, noise).to_arrays()

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Train a generator on the released sum, and store its people, their errors and what else was measured."""
        schema, earlier = knowledge.schema, Synthetic.from_knowledge(knowledge)
        facts = Facts(schema)
        task = CriticTask(schema, features.completed(facts, inputs))
        measurement = Measurement.of(task, total)
        days = abs(total.released_at - earlier.counted_at) / DAY_SECONDS if earlier else 0
        known = tables.updated(schema, earlier.tables if earlier else (), days, measurement.table)
        prior = replace(Prior.of(facts, _model(knowledge), measurement.noise, measurement), tables=known)
        count = min(self.people, MEMBERSHIP_BITS // len(schema.taxonomy))
        carried = Carried.of(facts, earlier, total.released_at)
        people = _generate(facts, prior, measurement, carried, steps=self.training_steps, people=count)
        memberships = Memberships(schema.taxonomy, people)
        evidence = pairs.measured(
            task,
            task.parts(measurement.mean)[2],
            measurement.noise,
            max(measurement.reachable * total.cohort, 1),
            people,
            memberships,
        )
        measured = carried.joined(measurement.shares(people)) if carried else measurement.shares(people)
        noises = (1 + measured.precisions) ** -0.5
        synthetic = Synthetic(
            people=people,
            reachable=measurement.reachable * total.population,
            counted_at=total.released_at,
            errors=standard_errors.standard_errors(facts, people, measured, measurement),
            measured=measured.means,
            noises=noises,
            floors=floors(knowledge, memberships.shares, noises),
            phones=total.population,
            cohort=total.cohort,
            correlation_error=standard_errors.correlation_error(measurement.noise, len(people)),
            evidence=(earlier.evidence if earlier else NO_EVIDENCE).updated(days, evidence),
            tables=known,
            piling=_piling(earlier, people, days),
        )
        return knowledge.updated(**{SYNTHETIC_PEOPLE: synthetic.to_arrays()})


def _piling(earlier: Synthetic | None, people: People, days: float) -> tuple[float, ...]:
    if earlier is None or days < 1:
        return earlier.piling if earlier else ()
    before, now = ((len(one.likes.items) + 1) / len(one) for one in (earlier.people, people))
    return (*earlier.piling, math.log(now / before) / days)[-PILING_KEPT:]


def _generate(
    facts: Facts,
    prior: Prior,
    measurement: Measurement | None,
    carried: Carried | None,
    *,
    steps: int,
    people: int,
) -> People:
    # Deferred to keep torch out of the coordinator's process, which imports this module only to plan.
    from horoball_server.learning.generator.train import train  # noqa: PLC0415

    return train(facts, prior, measurement, carried, steps=steps, people=people)


def _model(knowledge: Knowledge) -> ItemModel:
    return ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
