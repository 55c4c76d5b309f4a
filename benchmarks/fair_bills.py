"""Measure how often noise alone is billed, and what a marketer saves by splitting demand into small campaigns.

Usage: python benchmarks/fair_bills.py [--marketers N] [--seed N]

Each campaign's count gets the default noise of two or three releases, and is settled by the coordinator's own rule on
the default terms.
"""

import argparse

import numpy as np

from horoball_cli.render.terminal import table
from horoball_simulator.evaluation.bills import LEAST_BUDGET, Demand, account_after, split

EMPTY_PRICES = ((40,), (500,), (1, 40, 500, 1_000), (1_000,), (5_000,))
"""The prices that twenty empty campaigns take in turn. The last is past the price that counts in ranking."""
SPLITS = ((10_000, 2), (10_000, 1), (20_000, 1), (50_000, 2), (5_000, 2), (2_000, 2), (500, 2))
"""Each case's true acceptances in all, and how many times its own acceptances each campaign's budget pays for."""
PRICE_MINOR = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--marketers", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    marketers = range(options.marketers)

    rows = []
    for prices in EMPTY_PRICES:
        empty = [Demand(0, prices[number % len(prices)], 10 * LEAST_BUDGET) for number in range(20)]
        billed = np.array([account_after(empty, random).billed_minor for _ in marketers])
        rows.append((", ".join(map(str, prices)), f"{np.mean(billed > 0):.1%}", f"{billed.mean():,.0f}"))
    print("Twenty campaigns that nobody accepts")
    table(("Prices", ">Ever billed", ">Mean bill, minor units"), rows)

    shares = []
    for accepted, headroom in SPLITS:
        percents = []
        for parts in 1, 100:
            demands = split(accepted, parts, price_minor=PRICE_MINOR, headroom=headroom)
            billed_minor, carried_minor = np.mean([account_after(demands, random) for _ in marketers], axis=0)
            percents += [billed_minor, billed_minor + carried_minor]
        owed_minor = accepted * PRICE_MINOR
        shares.append((f"{accepted:,}", f"{headroom}x", *(f"{part / owed_minor:.1%}" for part in percents)))
    print("\nThe part of what is owed that is billed, on average")
    headings = "Acceptances", "Budgets", "As one", "With carried", "As 100", "With carried"
    table([f">{heading}" for heading in headings], shares)


if __name__ == "__main__":
    main()
