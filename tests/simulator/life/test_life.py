import json
import subprocess
import sys
from dataclasses import replace

import pytest

from horoball.errors import RefusedError
from horoball.offers.audience import Audience, Bought
from horoball.private_sum.policy import Policy
from horoball_server.coordinator.store import devices
from horoball_simulator.life.people import Behaviour
from horoball_simulator.life.run import live, living
from horoball_simulator.populations.purchases import PurchaseLog
from tests.simulator.life.lives import campaign, coordinator_of, fast_life, invented


def test_the_seed_fixes_who_is_online():
    def online(seed):
        return [visit.person for visit in Behaviour(invented(50, online=0.5, seed=seed)).visits(1, {}, {})]

    assert online(1) == online(1) != online(2)


def test_the_coordinator_learns_of_people_as_they_enrol(tmp_path):
    with fast_life(tmp_path, invented(30, joining_days=3)) as life:
        for expected in (10, 20, 30):
            assert life.live_day().everyone == (None, expected)
            with coordinator_of(life).store.reading() as connection:
                assert sum(devices.count_by_level(connection).values()) == expected


def test_a_refused_campaign_stops_the_run_and_names_its_line(tmp_path):
    script = invented(5, campaigns=[campaign(size=3, start_day=1, source="plan.jsonl, line 4")])
    with pytest.raises(RefusedError, match=r"plan.jsonl, line 4: .* day 1\. .*brought to a size"):
        live(script, tmp_path / "out", Policy(), days=2, fast=True)
    assert not (tmp_path / "out").exists()


def test_a_life_writes_its_timeline_summary_and_page(tmp_path):
    script = invented(8, campaigns=[campaign(title="<b>Cup</b>", start_day=1)])
    out = tmp_path / "out"
    live(script, out, Policy(), days=2, fast=True)
    first, second = map(json.loads, (out / "timeline.jsonl").read_text().splitlines())
    assert first == {"day": 0, "answers": [{}, {}], "campaigns": []}
    drinkers = sum("Food > Coffee" in record.likes for record in script.population.records)
    assert second["campaigns"][0]["truth"]["reached"] == drinkers
    assert json.loads((out / "summary.json").read_text())["most_bytes_in_90_days"] > 0
    assert "&lt;b&gt;Cup" in (out / "life.html").read_text()


@pytest.mark.parametrize("fast", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_win_back_offer_reaches_each_phone_as_its_last_purchase_grows_old(tmp_path, fast):
    tea = ("Food > Tea",)
    lapsed = Audience(bought=(Bought(tea, 30),), not_bought=(Bought(tea, 2),))
    script = invented(4, campaigns=[campaign(audience=lapsed, start_day=1, days=5)])
    records = tuple(
        replace(record, purchases=PurchaseLog(tea * len(days), days, (100,) * len(days)))
        for record, days in zip(script.population.records, [(), (0,), (0, 1), (0, 1, 2, 3)], strict=True)
    )
    script = replace(script, population=replace(script.population, records=records))
    with living(script, tmp_path, Policy(), days_ago=5, fast=fast) as life:
        days = [life.live_day() for _ in range(5)]
    assert [day.campaigns[0].reached.truth for day in days[1:]] == [0, 1, 2, 2]


def test_the_phones_processes_load_no_torch():
    code = "import sys, horoball_simulator.life.real_phones; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_the_real_and_the_fast_path_agree(tmp_path):
    script = invented(80, joining_days=2, online=0.9, leaving=0.1, campaigns=[campaign(start_day=1)])

    def lived(*, fast):
        folder = tmp_path / str(fast)
        folder.mkdir()
        with living(
            script, folder, Policy(epsilon=50, least_cohort=20), days_ago=12, fast=fast, start_cohort=60
        ) as life:
            for _ in range(12):
                life.live_day()
            return life, [
                (round_.terms.task, round_.terms.opens_at, round_.cohort) for round_ in life.rounds()
            ]

    real, real_rounds = lived(fast=False)
    fast, fast_rounds = lived(fast=True)
    assert real_rounds == fast_rounds
    assert real.epsilon_spent == pytest.approx(fast.epsilon_spent, rel=1e-3)
    assert real.traffic.most_bytes == pytest.approx(fast.traffic.most_bytes, rel=0.02)
    assert list(truths(real)) == list(truths(fast))
    for life in real, fast:
        last = life.days[-1]
        assert last.billed_minor == last.campaigns[0].billed_minor
        for figure, truth in (last.everyone, last.answers[0], last.campaigns[0].reached):
            assert (
                abs(figure.estimate - truth) <= figure.high - figure.low
            )  # Twice the margin, so as not to flake.


def truths(life):
    for day in life.days:
        yield from (truth for _, truth in (day.phones, *day.answers))
        yield from ((totals.reached.truth, totals.accepted.truth) for totals in day.campaigns.values())
