"""The true size of an audience that Match has brought to a size."""

from types import SimpleNamespace

from horoball.model.buyers import LikelyBuyers
from horoball.model.item_model import ItemModel
from horoball.offers.audience import Audience
from horoball.v1.audience_pb2 import Threshold
from horoball.v1.match_pb2 import MatchResponse, Reach
from horoball_sdk.testing import FakeCoordinator, schema_of
from horoball_simulator.evaluation.reach import ReachCheck
from horoball_simulator.populations.population import Population, Record
from horoball_simulator.populations.purchases import PurchaseLog

TEA = "Food > Tea"


def test_the_likeliest_buyers_are_counted_by_matchs_threshold_and_not_without_one():
    schema = schema_of([TEA, "Home > Soap"])
    model = ItemModel.from_arrays(schema, FakeCoordinator(schema).model)
    weekly = PurchaseLog((TEA,) * 5, (0, 7, 14, 21, 28), (100,) * 5)
    population = Population(
        schema, (Record("a", purchases=weekly), Record("b", purchases=weekly), Record("c"))
    )
    _, keen, other = LikelyBuyers(model).scores_of(population.people)[:, schema.taxonomy.index[TEA]]

    def compared(answer):
        rig = SimpleNamespace(marketer=SimpleNamespace(Match=lambda _: answer))
        run = SimpleNamespace(population=population, item_model=lambda: model, rig=rig)
        return ReachCheck(run).audience("Tea", Audience(likely_to_buy=(TEA,)), size=2).as_json()

    threshold = Threshold(score=1 + (keen + other) / 2)
    answer = MatchResponse(threshold=threshold, reach=Reach(estimate=2, low=1, high=3))
    assert compared(answer) == {"estimate": 2, "low": 1, "high": 3, "truth": 2}
    assert compared(MatchResponse()) == {"truth": None}
