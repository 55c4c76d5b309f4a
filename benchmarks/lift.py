"""Replay a real randomised experiment through SDK phones and both servers, at the default budget.

Usage: python benchmarks/lift.py CUSTOMERS.csv [--json] [--people N] [--seed N]

The file has the columns arm, visit, purchase and spend_minor, and its holdout is the arm "none". There is a phone for
each row. It draws its own arm, and then does what a customer of that arm did, each customer once as far as they go.
Windows are a second long, so one release holds everyone. Revenue is capped at the file's largest amount.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import HoroballError
from horoball.offers.experiment import HOLDOUT_NAME
from horoball.private_sum.policy import Policy
from horoball.v1 import campaign_pb2, marketer_pb2, operator_pb2
from horoball.wire.catalog import timestamp
from horoball_cli.render.terminal import progress, say, table
from horoball_readers.documents import bad_file
from horoball_readers.tables import read_table
from horoball_sdk import Profile
from horoball_sdk.testing import schema_of
from horoball_simulator.phones.behaviour import Conduct, act, enrol, synced
from horoball_simulator.populations.population import Population, Record
from horoball_simulator.simulation import Simulation, simulation
from horoball_wording.figures import INTERVAL, gain_in_words

CONTROL = "none"
BOUGHT = "Shop > Clothes"
WINDOW_SECONDS = 1
FORMS = {"visit": ("+.2f", 100), "purchase": ("+.2f", 100), "spend_minor": ("+.0f", 1)}


class Customer(NamedTuple):
    """What one customer of the real experiment did: 1 or 0 for a visit and for a purchase, and the amount spent."""

    visit: int
    purchase: int
    spend_minor: int

    @property
    def conduct(self) -> Conduct:
        purchases = [(BOUGHT, self.spend_minor)] if self.purchase else []
        return Conduct(purchases, ["visit"] if self.visit else [])


def read_arms(path: Path) -> dict[str, list[Customer]]:
    """Read the real experiment's file, and return each arm's customers, with the holdout first."""
    rows = read_table(path, "arm", *Customer._fields)
    arms = defaultdict(list, {CONTROL: []})
    for line, (arm, *values) in rows.select("arm", *Customer._fields):
        if not all(map(str.isdecimal, values)):
            raise bad_file(
                path, line, "visit, purchase and spend_minor must be whole numbers, and not negative."
            )
        customer = Customer(*map(int, values))
        if max(customer.visit, customer.purchase) > 1 or (customer.spend_minor and not customer.purchase):
            raise bad_file(
                path, line, "visit and purchase must be 0 or 1, and only a purchase can have spend."
            )
        arms[arm].append(customer)
    if not (arms[CONTROL] and 1 < len(arms) <= 1 + limits.MAX_VARIANTS):
        raise bad_file(path, None, f"it needs the arm {CONTROL!r}, and 1 to {limits.MAX_VARIANTS} others.")
    return dict(arms)


def percents_of(sizes: list[int]) -> list[int]:
    """Return whole percentages in proportion to some sizes, which sum to 100."""
    percents = [max(round(100 * size / sum(sizes)), 1) for size in sizes]
    percents[percents.index(max(percents))] += 100 - sum(percents)
    return percents


def launch(run: Simulation, arms: dict[str, list[Customer]]) -> campaign_pb2.Campaign:
    """Launch an experiment whose arms have the same proportions as the real experiment's."""
    holdout, *percents = percents_of(list(map(len, arms.values())))
    cap = max(1, *(customer.spend_minor for customers in arms.values() for customer in customers))
    draft = campaign_pb2.Campaign(
        sponsor="Shop",
        end_time=timestamp(time.time() + 14 * DAY_SECONDS),
        price_minor=1,
        budget_minor=limits.MAX_MONEY_MINOR,
        experiment={
            "variants": [{"creative": {"title": "An offer"}, "percent": percent} for percent in percents],
            "holdout_percent": holdout,
            "goals": [{"event": "visit"}, {"categories": [BOUGHT], "revenue_cap_minor": cap}],
            "window": {"seconds": WINDOW_SECONDS},
        },
    )
    return run.rig.marketer.CreateCampaign(marketer_pb2.CreateCampaignRequest(campaign=draft)).campaign


def enter(profile: Profile, newcomer: tuple[Record, str]) -> int:
    """Enrol a phone, show it its offers, and return the arm that it drew."""
    enrol(profile, newcomer)
    for offer in profile.offers():
        profile.mark_shown(offer)
    return profile.experiments()[0].arm


def live(profile: Profile, customer: Customer) -> None:
    """Make a phone do what a real customer did within the experiment's window, and then sync."""
    act(profile, customer.conduct, at=profile.experiments()[0].entered_at)
    synced(profile)


def replay(
    arms: dict[str, list[Customer]], people: int, seed: int
) -> dict[str, dict[str, campaign_pb2.Figure]]:
    """Replay the real experiment on simulated phones, and return each arm's estimated gains over the holdout."""
    records = tuple(Record(str(number)) for number in range(people))
    shuffle = random.Random(seed).sample
    queues = [cycle(shuffle(customers, len(customers))) for customers in arms.values()]
    with (
        tempfile.TemporaryDirectory() as scratch,
        simulation(  # An audience of everyone needs no model, so no learning round opens.
            Population(schema_of([BOUGHT]), records),
            Path(scratch) / "run",
            Policy(),
            progress,
            start_cohort=people + 1,
        ) as run,
    ):
        campaign = launch(run, arms)
        operator = run.rig.operator
        codes = operator.codes([f"person-{record.id}" for record in records])
        drawn = run.visit("Phones enter", enter, list(zip(records, codes, strict=True)))
        time.sleep(WINDOW_SECONDS)
        round_ = operator.stub.OpenRound(operator_pb2.OpenRoundRequest(results={})).round
        run.visit("Phones buy, and report", live, [next(queues[arm]) for arm in drawn])
        operator.finish(round_.name)
        results = run.rig.marketer.GetResults(marketer_pb2.GetResultsRequest(name=campaign.name))
    found = {
        (comparison.arm, comparison.baseline, comparison.goal): comparison
        for comparison in results.experiment.comparisons
    }
    return {
        name: {
            "visit": found[variant.name, HOLDOUT_NAME, "visit"].rate_gain,
            "purchase": found[variant.name, HOLDOUT_NAME, "purchase"].rate_gain,
            "spend_minor": found[variant.name, HOLDOUT_NAME, "purchase"].revenue_gain_minor,
        }
        for name, variant in zip(list(arms)[1:], campaign.experiment.variants, strict=True)
    }


def true_gain(arms: dict[str, list[Customer]], arm: str, measure: str) -> float:
    """Return the difference in one measure's mean between an arm of the real experiment and its holdout."""
    treated, control = (
        fmean(getattr(customer, measure) for customer in arms[name]) for name in (arm, CONTROL)
    )
    return treated - control


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("customers", type=Path)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--people", type=int, help="fewer phones than the file has rows")
    parser.add_argument(
        "--seed", type=int, default=0, help="orders the customers; arms and noise have no seed"
    )
    options = parser.parse_args()
    started = time.monotonic()
    arms = read_arms(options.customers)
    people = options.people or sum(map(len, arms.values()))
    gains = replay(arms, people, options.seed)
    rows = [
        [
            arm,
            measure,
            gain_in_words(gains[arm][measure], form, scale),
            format(scale * true_gain(arms, arm, measure), form),
        ]
        for arm in gains
        for measure, (form, scale) in FORMS.items()
    ]
    table(["Arm", "Gain in", ">Private estimate", ">In the file"], rows)
    say(f"Rates are in points. {people:,} phones took {time.monotonic() - started:,.0f} s.")
    if options.json:
        intervals = {
            arm: {
                measure: {part: getattr(figure, part) for part in INTERVAL}
                for measure, figure in found.items()
            }
            for arm, found in gains.items()
        }
        print(json.dumps(intervals))


if __name__ == "__main__":
    try:
        main()
    except HoroballError as error:
        sys.exit(str(error))
