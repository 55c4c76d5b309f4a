"""What to expect of a campaign before it runs."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import ResolvedAudience, resolve
from horoball.private_sum.policy import BudgetShare
from horoball.tasks.results import EventKind
from horoball_server.coordinator.campaigns import power, releases
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.campaigns.catalog import with_target
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.figures import DEVIATIONS_95
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence
from horoball_server.matching.reach import Reach


@dataclass(frozen=True)
class Forecast:
    audience: ResolvedAudience
    reach: Reach | None
    delivery: Reach | None
    """The people whom it would be shown to, if its budget held nobody back."""
    release_times: list[int]
    margin: float
    view_margin: float
    experiment: power.ExperimentForecast | None


def forecast(
    draft: Campaign,
    base_rates: Sequence[float],
    matcher: Matcher,
    able: Presence,
    config: CoordinatorConfig,
    unsettled: Sequence[Campaign],
) -> Forecast:
    """`able` are the phones that could show it."""
    listing, experiment, phones = draft.listing, draft.listing.experiment, matcher.population
    power.check_base_rates(experiment, base_rates)
    audience = resolve(listing.audience, matcher.schema)
    target = matcher.target(audience, draft.size)
    planned = replace(with_target(draft, target, phones), shown_until=listing.ends_at)
    times = list(releases.planned_times(planned, releases.usual_seconds(config, phones.phones)))
    online = able.seen_within(listing.ends_at - listing.starts_at) / max(phones.phones, 1)
    shown = online * (1 - experiment.holdout_percent / 100 if experiment else 1)
    delivery = target.reach and Reach(*(round(people * shown) for people in astuple(target.reach)))
    margin, view_margin = (
        DEVIATIONS_95 * releases.count_noise(config, kind) * math.sqrt(len(times))
        for kind in (EventKind.ACCEPTED, EventKind.FIRST_VIEW)
    )
    outlook = None
    if experiment:
        outlook = power.forecast(
            experiment,
            base_rates,
            people=target.reach.estimate * online if target.reach else None,
            releases=sum(releases.has_outcomes(planned, arrives_at - DAY_SECONDS) for arrives_at in times),
            noise=config.policy.sum_noise(BudgetShare.RESULTS, 1),
            is_paced=planned.is_paced,
            others=[
                other
                for one in unsettled
                if (other := one.listing.experiment)
                and one.listing.starts_at < listing.ends_at
                and one.shown_until + other.window_seconds > listing.starts_at
            ],
        )
    return Forecast(audience, target.reach, delivery, times, margin, view_margin, outlook)
