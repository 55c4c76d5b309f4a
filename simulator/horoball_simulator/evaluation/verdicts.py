"""Simulated experiments for testing the coordinator's statistics: drawn counts with the real noise, and no phones."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from horoball.arrays import Floats
from horoball.offers.creative import Creative
from horoball.offers.experiment import HOLDOUT, Experiment, Variant, even_percents
from horoball.offers.goals import Goal
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.tasks.outcomes import ACCEPTED, AMOUNT, CONVERTED, ENTERED, REACHED, WIDTH, outcome_costs
from horoball_server.coordinator.rules.experiments import ExperimentResults, Verdict, analyse, arm_tally

NOISE = Policy().sum_noise(BudgetShare.RESULTS, 1)
CAP_MINOR = 10_000
PRICE_MINOR = 50
ACCEPTANCE = 0.2
FULL_SPENDERS = 0.25
"""The share of simulated buyers who spend the cap. The rest spend nothing, so revenue is as varied as it can be."""
VISIT = Goal("visit", event="visit")
PURCHASE = Goal("purchase", ("any",), revenue_cap_minor=CAP_MINOR)


def even_experiment(arms: int, goals: Sequence[Goal]) -> Experiment:
    """Return an experiment whose arms are of equal size: a holdout, and a variant for each other arm."""
    holdout, *percents = even_percents(arms, 100)
    variants = (Variant(str(arm), Creative("An offer"), percent) for arm, percent in enumerate(percents, 1))
    return Experiment(variants=tuple(variants), holdout_percent=holdout, goals=tuple(goals))


def looks(
    experiment: Experiment,
    rates: Floats,
    batches: Sequence[int],
    random: np.random.Generator,
    *,
    noise: float = NOISE,
) -> Iterator[ExperimentResults]:
    """Yield an experiment's results as the marketer sees them after each release, which holds one batch of people.

    `rates` has a row for each arm and a column for each goal.
    """
    weights = np.sqrt(outcome_costs(experiment))
    tallies = []
    for people in batches:
        sums = np.zeros((len(rates), WIDTH))
        entered = random.multinomial(people, np.array(experiment.percents) / 100)
        sums[:, ENTERED] = sums[:, REACHED] = entered
        sums[:, ACCEPTED] = random.binomial(entered, ACCEPTANCE)
        sums[HOLDOUT, [REACHED, ACCEPTED]] = 0
        for place in range(len(experiment.goals)):
            sums[:, CONVERTED[place]] = converted = random.binomial(entered, rates[:, place])
            sums[:, AMOUNT[place]] = 2 * random.binomial(converted, FULL_SPENDERS) - converted
        tallies.append(arm_tally(random.normal(sums * weights, noise), weights, noise=noise, cohort=people))
        yield analyse(experiment, tallies, price_minor=PRICE_MINOR, is_final=False)


def is_called(seen: ExperimentResults) -> bool:
    """Return whether an experiment's results call any arm better or worse than another, on any goal."""
    verdicts = {verdict for pair in seen.comparisons for verdict in (pair.verdict, pair.revenue_verdict)}
    return not verdicts.isdisjoint({Verdict.BETTER, Verdict.WORSE})


def holds(seen: ExperimentResults, experiment: Experiment, rates: Floats) -> bool:
    """Return whether the interval of every gain and ratio in an experiment's results holds its true value."""
    goals = [goal.name for goal in experiment.goals]
    for pair in seen.comparisons:
        arm, baseline = map(experiment.names.index, (pair.arm, pair.baseline))
        gain = float(rates[arm, goals.index(pair.goal)] - rates[baseline, goals.index(pair.goal)])
        revenue = gain * FULL_SPENDERS * CAP_MINOR
        spend = PRICE_MINOR * ACCEPTANCE if baseline == HOLDOUT else 0
        for figure, truth in (
            (pair.rate_gain, gain),
            (pair.revenue_gain_minor, revenue),
            (pair.cost_per_extra_conversion_minor, spend / gain if gain else math.inf),
            (pair.return_on_spend, revenue / spend if spend else math.inf),
        ):
            if figure and not figure.low <= truth <= figure.high:
                return False
    return True
