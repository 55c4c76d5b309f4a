"""The error that conditions on purchases add to an audience's share, beyond that of the likes under them."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from horoball import limits
from horoball.arrays import Floats
from horoball.offers.audience import PurchaseCondition, ResolvedAudience
from horoball.offers.selection import admitted
from horoball_server.figures import DEVIATIONS_95
from horoball_server.learning.histories.history_model import Effect, HistoryModel
from horoball_server.matching.counting import Proportion
from horoball_server.matching.crowd import SyntheticCrowd

# Errors in the normal score of the part of a group's likers who meet a condition. Tuned for the intervals' coverage on
# Ta-Feng and Complete Journey.
MODEL_ERROR = 0.07
"""The error that is left if every effect is known, since real people do not buy as they are drawn."""
SENSITIVITIES = {Effect.RECENCY: 0.5, Effect.REPEATS: 0.6, Effect.TOGETHER: 0.3, Effect.AMOUNT: 1.3}
"""How far the normal score moves when one of the group's effects moves by 1."""
SPEND_ERROR = 0.12
"""The further error of a spend, since real prices are a few fixed ones and not lognormal."""
SHORT_WINDOW_ERROR = 0.3
"""The error for a window of one day, in which weekdays and promotions decide. It falls with the root of the days."""
DRIFT_PER_DAY = 0.006
"""The error that a condition gains for each day since purchases were measured."""
GROWTH_POWER = 0.5
"""The power of the records' length by which a category's buyers grow: 0.4 on Ta-Feng, and 0.6 on Complete Journey."""

PRICE_STEP = 2
"""The greatest ratio between two neighbouring totals at a fixed price: those of one purchase and of two."""


def with_purchase_errors(
    share: Proportion, audience: ResolvedAudience, crowd: SyntheticCrowd, model: HistoryModel, days: float
) -> Proportion:
    """Return an audience's share with the error of each of its conditions on purchases added.

    A condition can change only the people who pass all the others and like its group. The part of those who meet it has
    an error in its normal score, and the errors of the pooled histograms and of the likes that were never bought.
    `days` is the time since purchases were measured.
    """
    if not (audience.bought or audience.not_bought):
        return share
    for condition in (*audience.bought, *audience.not_bought):
        others = replace(
            audience,
            bought=tuple(other for other in audience.bought if other is not condition),
            not_bought=tuple(other for other in audience.not_bought if other is not condition),
        )
        pool = admitted(others, crowd)
        likers = pool & crowd.liking(condition.group)
        part = ((likers & crowd.buying(condition)).bit_count() + 0.5) / (likers.bit_count() + 1)
        members = condition.group.indices
        weights = crowd.shares[members] + 1e-9
        errors = np.linalg.norm(model.errors[:, members] * weights / weights.sum(), axis=1)
        margin = DEVIATIONS_95 * _score_error(condition, errors, days)
        shifts = np.abs(ndtr(ndtri(part) + np.array([-margin, margin])) - part) / DEVIATIONS_95
        histograms = 3 if condition.times > 1 or condition.spend_minor else 1
        even = math.hypot(math.sqrt(histograms) * model.pooled_error, part * errors[Effect.UNBOUGHT])
        fewer, more = crowd.share(likers) * np.hypot(shifts, even)
        down, up = (fewer, more) if condition in audience.bought else (more, fewer)
        share = Proportion(share.value, math.hypot(share.down, down), math.hypot(share.up, up))
        gained = _gained(condition, pool, crowd, model.behaviour.recorded_days, days)
        share = share.stretched(gained if condition in audience.bought else -gained)
    if any(condition.spend_minor for condition in audience.not_bought):
        # Where prices are fixed, a band of spends may hold all of its neighbours' people, or nobody.
        fewest = crowd.share(admitted(_recapped(audience, 1 / PRICE_STEP), crowd))
        most = crowd.share(admitted(_recapped(audience, PRICE_STEP), crowd))
        share = share.covering(fewest, most)
    aged = _aged(audience, model.behaviour.recorded_days, days)
    return share.stretched(crowd.share(admitted(aged, crowd)) - share.value)


def _gained(
    condition: PurchaseCondition, pool: int, crowd: SyntheticCrowd, recorded_days: float, days: float
) -> float:
    """Return the share of everyone who are in a pool, and have come to meet a condition since it was measured.

    Until records are as long as a window, each day adds buyers to it and takes none away.
    """
    lengthening = min(recorded_days + days, condition.within_days) / min(recorded_days, condition.within_days)
    unmet = (pool & ~crowd.buying(condition)).bit_count() / max(pool.bit_count(), 1)
    return float(crowd.share(pool) * (unmet - unmet ** (lengthening**GROWTH_POWER)))


def _recapped(audience: ResolvedAudience, factor: float) -> ResolvedAudience:
    """Return the audience with each spend that excludes people multiplied by a factor."""
    not_bought = (
        replace(condition, spend_minor=math.ceil(factor * condition.spend_minor))
        for condition in audience.not_bought
    )
    return replace(audience, not_bought=tuple(not_bought))


def _aged(audience: ResolvedAudience, recorded_days: float, days: float) -> ResolvedAudience:
    """Return the audience with windows that cover as much of the measured records as its own do of today's.

    While records are young they lengthen quickly, and purchases that were all in a window begin to leave it.
    """
    part = recorded_days / min(recorded_days + days, limits.MAX_PURCHASE_DAYS)

    def shortened(condition: PurchaseCondition) -> PurchaseCondition:
        window = math.ceil(part * condition.within_days)
        return replace(condition, within_days=window) if window < condition.within_days else condition

    bought = tuple(map(shortened, audience.bought))
    return replace(audience, bought=bought, not_bought=tuple(map(shortened, audience.not_bought)))


def _score_error(condition: PurchaseCondition, errors: Floats, days: float) -> float:
    """Return the error in the normal score of meeting a condition, given the error of each of its group's effects."""
    effects = [Effect.RECENCY]
    if condition.times > 1 or condition.spend_minor:
        effects += [Effect.REPEATS, Effect.TOGETHER]
    if condition.spend_minor:
        effects.append(Effect.AMOUNT)
    return math.hypot(
        MODEL_ERROR,
        SPEND_ERROR if condition.spend_minor else 0,
        SHORT_WINDOW_ERROR / math.sqrt(condition.within_days),
        DRIFT_PER_DAY * days,
        *(SENSITIVITIES[effect] * errors[effect] for effect in effects),
    )
