"""The audiences of a shop's usual campaigns, for its most bought categories."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from horoball.offers.audience import Audience, Bought
from horoball.schema.purchases import PurchaseHistories
from horoball.schema.taxonomy import Taxonomy
from horoball_simulator.backtest.buyers import buying_days

CATEGORIES = 3
WIDEST_SHARE = 0.8
"""The greatest share of customers in a category that is preferred. One that everyone buys makes a dull audience."""
RECENT_DAYS = 30
QUARTER_DAYS = 90
YEAR_DAYS = 365
HEAVY_TIMES = 3


def usual_audiences(taxonomy: Taxonomy, past: PurchaseHistories) -> Iterator[tuple[str, Audience]]:
    """Yield a title and an audience for recent, lapsed, frequent and cross-sell buyers of a few categories.

    No window is longer than the history.
    """
    history_days = int(past.recorded_days.max())
    year = min(YEAR_DAYS, history_days)
    quarter = min(QUARTER_DAYS, history_days)
    recent = min(RECENT_DAYS, history_days // 2)
    categories = list(islice(_most_bought(taxonomy, past), CATEGORIES))
    for category, other in zip(categories, np.roll(categories, -1).tolist(), strict=True):
        name = taxonomy.names[category]
        own = (taxonomy.ids[category],)
        yield f"Recent buyers of {name}", Audience(bought=(Bought(own, recent),))
        yield (
            f"Lapsed buyers of {name}",
            Audience(bought=(Bought(own, year),), not_bought=(Bought(own, recent),)),
        )
        yield f"Frequent buyers of {name}", Audience(bought=(Bought(own, quarter, HEAVY_TIMES),))
        if other != category:
            unbought = Bought((taxonomy.ids[other],), year)
            title = f"Buyers of {name} but not {taxonomy.names[other]}"
            yield title, Audience(bought=(Bought(own, quarter),), not_bought=(unbought,))


def _most_bought(taxonomy: Taxonomy, past: PurchaseHistories) -> Iterator[int]:
    """Yield the categories with the most buyers, none of which lies under another."""
    shares = (buying_days(taxonomy, past) > 0).mean(axis=0)
    taken: list[int] = []
    for category in np.lexsort((-shares, shares > WIDEST_SHARE)).tolist():
        is_related = category in taxonomy.lineage[taken] or np.isin(taxonomy.lineage[category], taken).any()
        if shares[category] and not is_related:
            taken.append(category)
            yield category
