"""What to expect of a campaign before it runs: its reach, when results come, and what its experiment could show."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from horoball.errors import InvalidError
from horoball.offers.audience import ResolvedAudience, resolve
from horoball.offers.experiment import HOLDOUT, OWNER_RESERVE, Experiment
from horoball.private_sum.accounting import greatest
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.outcomes import (
    CONVERTED,
    ENTERED,
    KEPT_FROM_EXPERIMENTS,
    LEAST_RESERVE,
    WIDTH,
    outcome_costs,
    reserve_for,
)
from horoball.tasks.results import EventKind
from horoball_server.coordinator.rules import experiments, pacing
from horoball_server.coordinator.rules.campaign import Campaign
from horoball_server.coordinator.rules.marketers import Marketer
from horoball_server.coordinator.rules.results_rounds import ResultsSchedule, has_outcomes, view_discount
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence

POWER = 0.8
"""The chance with which an experiment must detect a gain for the forecast to call that gain detectable."""
MOST_RIVALS = 50
"""The most dearer campaigns whose audiences a forecast compares with a draft's."""
MOST_EXPERIMENTS = math.ceil(1 / LEAST_RESERVE)
"""As many experiments as would fill a phone's whole budget, so that a forecast need look at no more."""
RIVAL_SHARE = 0.1
"""The part of a draft's audience that a dearer campaign must also reach to count as competing with it."""


@dataclass(frozen=True)
class GoalForecast:
    """The smallest gain over a base rate that an experiment could detect on one goal, or None if it could not."""

    name: str
    base_rate: float
    smallest_gain: float | None


@dataclass(frozen=True)
class ExperimentForecast:
    """What an experiment could show on each goal, with warnings for its marketer."""

    goals: list[GoalForecast]
    warnings: list[str]


@dataclass(frozen=True)
class Forecast:
    """What a marketer is told to expect when they create a campaign."""

    audience: ResolvedAudience
    reach: Figure | None
    delivery: Figure | None
    """The people whom a campaign would be shown to, if its budget held nobody back."""
    arrival_times: list[int]
    margin: float
    """The half-width of the 95% interval that noise alone will put on a campaign's total of acceptances."""
    view_margin: float
    experiment: ExperimentForecast | None
    warnings: list[str]


@dataclass(frozen=True)
class Market:
    """What a draft campaign would meet: its marketer's terms, the phones that could show it, and other campaigns."""

    marketer: Marketer
    own_listed: int
    """How many campaigns the marketer has had in the catalog in this budget period."""
    able_phones: Presence
    dearer: Sequence[Campaign]
    """The dearest campaigns that pay more than a draft, and run at some time while it does."""
    experiments: Sequence[Campaign]
    """Experiments for which phones may have budget set aside while a draft runs, its own marketer's among them."""


def forecast(
    draft: Campaign, base_rates: Sequence[float], matcher: Matcher, schedule: ResultsSchedule, market: Market
) -> Forecast:
    """Return the forecast for a draft campaign, in the market that it would meet."""
    listing = draft.listing
    experiment = listing.experiment
    _check_base_rates(experiment, base_rates)
    audience = resolve(listing.audience, matcher.schema)
    target = matcher.target(audience, draft.size)
    planned = replace(pacing.with_target(draft, target, matcher.population), shown_until=listing.ends_at)
    times = list(schedule.arrival_times(planned))
    online = market.able_phones.seen_within(listing.ends_at - listing.starts_at) / max(
        matcher.population.phones, 1
    )
    shown = online * draft.shown_share
    reach = target.reach
    delivery = None
    if reach:
        delivery = Figure(round(reach.estimate * shown), round(reach.low * shown), round(reach.high * shown))
    deviations = DEVIATIONS_95 * math.sqrt(len(times))
    margin = deviations * schedule.count_noise(EventKind.ACCEPTED)
    view_noise = schedule.count_noise(EventKind.FIRST_VIEW) / math.sqrt(view_discount(market.own_listed + 1))
    view_margin = deviations * view_noise
    outlook = None
    if experiment:
        own_campaigns = [other for other in market.experiments if other.marketer == draft.marketer]
        outlook = experiment_forecast(
            experiment,
            base_rates,
            people=reach.estimate * online if reach else None,
            batches=sum(has_outcomes(planned, arrives_at - schedule.delay_seconds) for arrives_at in times),
            noise=schedule.policy.sum_noise(BudgetShare.RESULTS, 1),
            is_paced=planned.is_paced,
            own=_experiments_of(own_campaigns),
            others=_experiments_of(market.experiments),
        )
    return Forecast(
        audience,
        reach,
        delivery,
        times,
        margin,
        view_margin,
        outlook,
        _warnings(draft, audience, matcher, market),
    )


def experiment_forecast(
    experiment: Experiment,
    base_rates: Sequence[float],
    *,
    people: float | None,
    batches: int,
    noise: float,
    is_paced: bool,
    own: Sequence[Experiment] = (),
    others: Sequence[Experiment] = (),
) -> ExperimentForecast:
    """Return what an experiment could show if `people` enter it, and `batches` of results hold their outcomes.

    Each batch has this `noise`, in clip norms. `others` are all the experiments that run at the same time, and
    `own` those of them that are the same marketer's.
    """
    if people is None:
        return ExperimentForecast(
            [], ["The audience's size is not known, so there is no saying what it can show."]
        )
    power = _PowerAnalysis(experiment, people, batches, noise)
    goals = [
        GoalForecast(goal.name, rate, power.smallest_gain(index, rate))
        for index, (goal, rate) in enumerate(zip(experiment.goals, base_rates, strict=False))
    ]
    if power.smallest_gain(0, 0.0) is None:
        warnings = [
            "It cannot succeed: an arm would have too few people. Widen the audience, or even the shares."
        ]
    else:
        warnings = list(filter(None, map(_warning, goals)))
    if is_paced:
        warnings.append("The budget may hold people back, and then only a larger gain would show.")
    is_past_own_room = sum(map(reserve_for, (experiment, *own))) > OWNER_RESERVE
    is_past_all_room = sum(map(reserve_for, (experiment, *others))) > 1 - KEPT_FROM_EXPERIMENTS
    if is_past_own_room or is_past_all_room:
        warnings.append(
            "Other experiments run at the same time. People who are already in those may be shown "
            "this one, and not counted in it."
        )
    return ExperimentForecast(goals, warnings)


@dataclass(frozen=True)
class _PowerAnalysis:
    """Finds the smallest gain that an experiment of a given size and noise could detect."""

    experiment: Experiment
    people: float
    batches: int
    noise: float

    def smallest_gain(self, goal: int, base_rate: float) -> float | None:
        """Return the least detectable gain of the smallest variant over the holdout, or over the next smallest."""
        column = CONVERTED[goal]
        variants = sorted(self.experiment.percents[HOLDOUT + 1 :])
        percents = self.experiment.holdout_percent or variants[1], variants[0]
        costs = outcome_costs(self.experiment)
        variances = np.divide(self.batches * self.noise**2, costs, out=np.zeros(WIDTH), where=costs > 0)
        needed = experiments.deviations(self.experiment, self.batches) + NormalDist().inv_cdf(POWER)

        def is_missed(gain: float) -> bool:
            sums = np.zeros((2, WIDTH))
            sums[:, ENTERED] = np.array(percents) * self.people / 100
            sums[:, column] = sums[:, ENTERED] * (base_rate, base_rate + gain)
            tally = experiments.ArmTally(sums, variances)
            baseline = tally.mean(0, column, beside=1)
            variant = tally.mean(1, column, beside=0)
            if baseline is None or variant is None:
                return True
            return gain < needed * math.sqrt(baseline.variance + variant.variance)

        return None if is_missed(1 - base_rate) else greatest(is_missed, 0, 1 - base_rate)


def _warnings(draft: Campaign, audience: ResolvedAudience, matcher: Matcher, market: Market) -> list[str]:
    """Say what may keep a draft campaign from people, or from the top of their lists. Rivals are never named."""
    price_limit = market.marketer.ranking_price_limit_minor
    warnings = matcher.warnings_about(audience)
    if draft.price_minor > price_limit:
        warnings.append(
            "Your terms let only a part of this price count when phones rank offers. "
            "The operator can raise that part by raising your carry limit."
        )
    rivals = 0
    for other in market.dearer:
        with suppress(InvalidError):  # Its audience is in a schema that is being replaced.
            share = matcher.share_also_in(audience, other.listing.audience_in(matcher.schema))
            if share is None or share >= RIVAL_SHARE:
                rivals += 1
    if rivals:
        count = f"{rivals} or more" if len(market.dearer) == MOST_RIVALS else str(rivals)
        subject = "A dearer campaign" if count == "1" else f"{count} dearer campaigns"
        warnings.append(
            f"{subject} may compete for the same people. Phones show dearer offers first, so fewer may see this one."
        )
    return warnings


def _experiments_of(campaigns: Sequence[Campaign]) -> list[Experiment]:
    return [campaign.listing.experiment for campaign in campaigns if campaign.listing.experiment]


def _check_base_rates(experiment: Experiment | None, base_rates: Sequence[float]) -> None:
    goals = len(experiment.goals) if experiment else 0
    if base_rates and not (len(base_rates) == goals and all(0 <= rate < 1 for rate in base_rates)):
        message = f"base_rates needs one rate for each goal, which is {goals}, each at least 0 and below 1."
        raise InvalidError("BAD_BASE_RATE", message, field="base_rates")


def _warning(goal: GoalForecast) -> str:
    if goal.smallest_gain is None:
        return f"It cannot succeed on {goal.name}: even if everyone converted, the gain might not show."
    if goal.smallest_gain > goal.base_rate:
        return f"It is unlikely to succeed on {goal.name}: the offer would have to more than double the rate."
    return ""
