"""Measure the time of a search by meaning, as a marketer's client sees it.

python benchmarks/search.py DEPLOYMENT
"""

import argparse
import time
from pathlib import Path

import numpy as np

from horoball_cli import connection

BRIEF = "We are launching an organic oat milk, and want to reach people who already buy dairy alternatives."
QUERIES = ("premium coffee", "nappies", "a", "cof", "Katzenfutter", "красное вино", "ビール", "xqzvw", BRIEF)
REPEATS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", type=Path)
    with connection.marketer(parser.parse_args().deployment) as client:

        def search(query: str) -> tuple[float, list[str]]:
            start = time.perf_counter()
            found = client.categories.search(query)
            if not found.by_meaning:
                raise SystemExit("The coordinator has no sentence model to search with.")
            return time.perf_counter() - start, [listed.category.path for listed in found.items]

        print(f"The first search, which loads the model: {search('tea')[0]:.1f} s")
        for query in (*QUERIES, " ".join([BRIEF] * 5)):
            seconds, paths = zip(*(search(query) for _ in range(REPEATS)), strict=True)
            median = 1000 * np.median(seconds)
            most = 1000 * max(seconds)
            print(
                f"{query[:20]!r} ({len(query)}): median {median:.0f} ms, most {most:.0f} ms; {paths[0][:2]}"
            )


if __name__ == "__main__":
    main()
