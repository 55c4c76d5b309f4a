"""Experiments without phones: drawn counts, the real noise scale, and the coordinator's own statistics."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from horoball.arrays import Floats
from horoball.offers.creative import Creative
from horoball.offers.experiment import HOLDOUT, Experiment, Variant, even_percents
from horoball.offers.goals import Goal
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.tasks.outcomes import ACCEPTED, AMOUNT, CONVERTED, ENTERED, REACHED, WIDTH, outcome_costs
from horoball_server.coordinator.campaigns.arms import arm_tally
from horoball_server.coordinator.campaigns.lift import Lift, Verdict, lift

NOISE = Policy().sum_noise(BudgetShare.RESULTS, 1)
CAP_MINOR, PRICE_MINOR = 10_000, 50
ACCEPTANCE = 0.2
VISIT, PURCHASE = Goal("visit", event="visit"), Goal("purchase", ("any",), revenue_cap_minor=CAP_MINOR)


def even_experiment(arms: int, goals: Sequence[Goal]) -> Experiment:
    """A holdout, and variants for the other arms."""
    holdout, *percents = even_percents(arms, 100)
    variants = (Variant(str(arm), Creative("An offer"), one) for arm, one in enumerate(percents, 1))
    return Experiment(variants=tuple(variants), holdout_percent=holdout, goals=tuple(goals))


def looks(
    experiment: Experiment,
    rates: Floats,
    batches: Sequence[int],
    random: np.random.Generator,
    *,
    full_spenders: float = 0.25,
    noise: float = NOISE,
) -> Iterator[Lift]:
    """Yield what the marketer sees after each release, which holds one batch of people.

    `rates` has a row for each arm and a column for each goal. `full_spenders` of the buyers spend the cap, and the
    others nothing, which is the most varied that revenue can be.
    """
    weights, tallies = np.sqrt(outcome_costs(experiment)), []
    for people in batches:
        sums = np.zeros((len(rates), WIDTH))
        sums[:, ENTERED] = sums[:, REACHED] = entered = random.multinomial(
            people, np.array(experiment.percents) / 100
        )
        sums[:, ACCEPTED] = random.binomial(entered, ACCEPTANCE)
        sums[HOLDOUT, [REACHED, ACCEPTED]] = 0
        for place in range(len(experiment.goals)):
            sums[:, CONVERTED[place]] = converted = random.binomial(entered, rates[:, place])
            sums[:, AMOUNT[place]] = 2 * random.binomial(converted, full_spenders) - converted
        tallies.append(arm_tally(random.normal(sums * weights, noise), weights, noise=noise, cohort=people))
        yield lift(experiment, tallies, price_minor=PRICE_MINOR, is_final=False)


def is_called(seen: Lift) -> bool:
    """Whether any arm is called better or worse than any other, on anything."""
    verdicts = {verdict for one in seen.comparisons for verdict in (one.verdict, one.revenue_verdict)}
    return not verdicts.isdisjoint({Verdict.BETTER, Verdict.WORSE})


def holds(seen: Lift, experiment: Experiment, rates: Floats, *, full_spenders: float = 0.25) -> bool:
    """Whether every gain and every ratio that is given holds its truth."""
    goals = [goal.name for goal in experiment.goals]
    for one in seen.comparisons:
        arm, baseline = map(experiment.names.index, (one.arm, one.baseline))
        gain = float(rates[arm, goals.index(one.goal)] - rates[baseline, goals.index(one.goal)])
        revenue, spend = gain * full_spenders * CAP_MINOR, PRICE_MINOR * ACCEPTANCE * (baseline == HOLDOUT)
        for figure, truth in (
            (one.rate_gain, gain),
            (one.revenue_gain_minor, revenue),
            (one.cost_per_extra_conversion_minor, spend / gain if gain else math.inf),
            (one.return_on_spend, revenue / spend if spend else math.inf),
        ):
            if figure and not figure.low <= truth <= figure.high:
                return False
    return True
