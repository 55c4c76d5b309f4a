"""Running a shop's customers through the real protocol, and comparing what Horoball learned with the truth."""

from dataclasses import dataclass
from typing import Any

from horoball.arrays import Ints
from horoball.model.buyers import LikelyBuyers
from horoball.private_sum.policy import Policy
from horoball.schema.purchases import PurchaseHistories
from horoball_readers.documents import bad_file
from horoball_simulator.backtest.audiences import usual_audiences
from horoball_simulator.backtest.buyers import (
    LEAST_BUYERS,
    Quality,
    counting_scores,
    quality_of,
    scored_categories,
)
from horoball_simulator.backtest.shop import Shop
from horoball_simulator.evaluation.reach import ComparedReach, ReachCheck
from horoball_simulator.progress import Progress
from horoball_simulator.simulation import Simulation


@dataclass(frozen=True, eq=False)
class Findings:
    """What a trial on a shop's file found."""

    shop: Shop
    categories: Ints
    """The categories in which the rankings were scored."""
    horoball: Quality
    counting: Quality
    audiences: list[ComparedReach]
    segments: list[ComparedReach]
    policy: Policy
    summary: dict[str, Any]


class Trial:
    """A trial on a shop's customers. Making one refuses a shop whose held-back days could score nothing."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self._taxonomy = shop.population.schema.taxonomy
        self._categories, self._bought = scored_categories(self._taxonomy, shop.future)
        if not len(self._categories):
            raise bad_file(
                shop.path,
                None,
                f"too few customers came back from {shop.held_from} to {shop.last_date}, the days that are held back. "
                f"A trial needs a category that at least {LEAST_BUYERS} earlier customers bought then, but no more "
                "than half of them. Give more customers, or other categories with --column category=NAME.",
            )

    def assess(self, run: Simulation, policy: Policy, progress: Progress) -> Findings:
        """Compare a trained simulation of the shop with the truth, and add the figures to the run's summary."""
        people = self.shop.population.people
        past = PurchaseHistories.of([person.purchases for person in people])
        with progress("Finding next month's buyers", None):
            chances = LikelyBuyers(run.item_model()).scores_of(people, self._categories)
            horoball = quality_of(chances, self._bought)
            counting = quality_of(counting_scores(self._taxonomy, past, self._categories), self._bought)
        with progress("Asking Match about the usual audiences", None):
            check = ReachCheck(run)
            audiences = [check.audience(*titled) for titled in usual_audiences(self._taxonomy, past)]
            segments = check.segments()
        run.summary["customers"] = self.shop.customers
        run.summary["backtest"] = {
            "horoball": {"auc": horoball.auc, "lift": horoball.lift},
            "counting": {"auc": counting.auc, "lift": counting.lift},
        }
        return Findings(
            self.shop, self._categories, horoball, counting, audiences, segments, policy, run.summary
        )
