"""A trial on a shop's own file: what is held back, how rankings are scored, and the page."""

import json
import random
from datetime import date, timedelta

import numpy as np
import pytest

from horoball.errors import InvalidError
from horoball.private_sum.policy import Policy
from horoball.schema import Purchases
from horoball.schema.purchases import PurchaseHistories
from horoball.v1.match_pb2 import Reach
from horoball_readers.tills import read_till
from horoball_sdk.testing import schema_of
from horoball_simulator.backtest.audiences import usual_audiences
from horoball_simulator.backtest.buyers import Quality, buying_days, quality_of
from horoball_simulator.backtest.report import render
from horoball_simulator.backtest.run import run_backtest
from horoball_simulator.backtest.shop import split_shop
from horoball_simulator.backtest.trial import Findings, Trial
from horoball_simulator.evaluation.reach import ComparedReach
from horoball_simulator.progress import silent

CATEGORIES = ["Food > <b>Tea</b>", "Food > Rice", "Home > Soap", "Home > Foil", "Pharmacy > Drops"]


@pytest.fixture
def shop_of(tmp_path):
    def shop_of(customers=120, days=84, more="", **settings):
        """Each customer buys their one category on the first day, on the last, and about once a week."""
        draw = random.Random(0)
        lines = [
            f"card-{customer},{date(2024, 1, 1) + timedelta(day)},2.50,{CATEGORIES[customer % 5]}\n"
            for customer in range(customers)
            for day in range(days)
            if day in (0, days - 1) or draw.random() < 0.15
        ]
        path = tmp_path / "sales.csv"
        path.write_text("customer,date,amount,category\n" + "".join(lines) + more)
        return split_shop(path, read_till(path, lambda _: None), **settings)

    return shop_of


def test_no_phone_is_given_anything_from_the_last_28_days(shop_of):
    shop = shop_of(more="newcomer,2024-02-26,1,Food > Rice\nregular,2024-02-25,1,Food > Rice\n")
    assert (shop.held_from, shop.last_date) == (date(2024, 2, 26), date(2024, 3, 24))
    assert (shop.customers, len(shop.population), shop.population.today) == (122, 121, 55)
    assert (shop.future.days_ago.min(), shop.future.days_ago.max()) == (0, 27)
    assert not shop.population.schema.taxonomy.sensitive[shop.future.categories].any()


def test_a_large_shop_is_sampled(shop_of):
    shop = shop_of(most_phones=100)
    assert (shop.customers, len(shop.population), shop.is_sampled) == (120, 100, True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"days": 55}, "too few days: 55.* at least 56 days"),
        ({"customers": 99}, "too few customers: 99 .* at least 100 customers"),
        ({"more": "card-1,2024-09-01,1,Food > Rice\n"}, "from 2024-08-05 to 2024-09-01.* at least 15"),
    ],
)
def test_too_little_is_refused_with_the_least_that_would_do(shop_of, settings, message):
    with pytest.raises(InvalidError, match=message):
        Trial(shop_of(**settings))


def test_a_day_counts_once_in_each_category_above_its_purchases():
    taxonomy = schema_of(["Food > Tea", "Food > Rice"]).taxonomy
    food, tea, rice = map(taxonomy.resolve, ["Food", "Tea", "Rice"])
    purchases = Purchases(np.array([tea, rice, tea]), np.array([0, 0, 10]), np.ones(3, int), 11)
    counts = buying_days(taxonomy, PurchaseHistories.of([purchases]), half_life_days=10).toarray()
    assert counts[0, [food, tea, rice]].tolist() == [1.5, 1.5, 1]


def test_lift_is_of_the_top_twentieth_and_auc_is_of_all_pairs():
    bought = np.isin(np.arange(40), [39, 0, 1, 2])[:, None]
    quality = quality_of(np.arange(40.0)[:, None], bought)
    assert (quality.auc, quality.lift) == (0.25, 5)


def test_the_page_escapes_the_shops_text_and_shows_a_withheld_size(shop_of):
    shop = shop_of()
    taxonomy = shop.population.schema.taxonomy
    past = PurchaseHistories.of([person.purchases for person in shop.population.people])
    titles = [title for title, _ in usual_audiences(taxonomy, past)]
    assert not any("Drops" in title or "Pharmacy" in title for title in titles)
    audiences = [
        ComparedReach("Recent <i>", "", Reach(estimate=1_200, low=900, high=1_500), 1_000),
        ComparedReach("Lapsed", "", None, 7),
    ]
    ours, counting = (Quality(np.array([0.8]), np.array([rate]), np.array([0.1])) for rate in (0.4, 0.5))
    summary = {"epsilon_spent": 3.5, "reports_accepted": 600}
    categories = np.array([taxonomy.resolve(CATEGORIES[0])])
    findings = Findings(shop, categories, ours, counting, audiences, [], Policy(), summary)
    page = " ".join(render(findings, ["skipped columns: '<script>'."]).split())
    assert "With so few customers, that may be chance." in page
    for text in "less well than", "20.0% less often", "raw figures", "900 to 1,500", "1 of 2 were withheld":
        assert text in page
    assert "&lt;b&gt;Tea" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<script>", "http"))


@pytest.mark.slow
def test_a_trial_finds_the_buyers_through_the_real_protocol_and_keeps_no_customers_id(shop_of, tmp_path):
    out = tmp_path / "trial"
    stages = []

    def progress(name, steps):
        stages.append(name)
        return silent(name, steps)

    # With fewer customers, the census's noise now and then hides that phones hold purchases.
    findings = run_backtest(shop_of(customers=200), [], out, progress)
    rounds = [stage.split(":")[0] for stage in stages if stage.startswith("Round")]
    assert rounds == ["Round 1", "Round 2 of 5", "Round 3 of 5", "Round 4 of 5", "Round 5 of 5"]
    summary = json.loads((out / "summary.json").read_text())
    assert summary["customers"] == 200
    assert summary["backtest"]["counting"]["auc"] > 0.95
    assert summary["backtest"]["horoball"]["auc"] > 0.8
    assert {round_["reports"] for round_ in summary["rounds"]} == {200}
    assert max(audience.truth for audience in findings.audiences) > 40
    assert "raw figures" in (out / "report.html").read_text()
    assert not any(b"card-1" in file.read_bytes() for file in out.rglob("*") if file.is_file())
