"""Measure how near an audience comes to its `size`, when real people apply Match's thresholds as phones do.

python benchmarks/size_accuracy.py DEPLOYMENT POPULATION

POPULATION is the one that the deployment was trained on. The first table is of plain reach.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from horoball.model.item_model import ItemModel
from horoball.offers.selection import Viewer
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.figures import Figure
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.matching.matcher import Matcher
from horoball_simulator.evaluation.audiences import random_audiences
from horoball_simulator.populations.population import read_population

FACTORS = (0.25, 0.5, 2, 4)
"""The sizes that are asked for, as multiples of the plain audience's true size."""
HEADINGS = "Audiences | Median error | 90th percentile | Interval holds the truth | Median width"


def print_row(name: str, outcomes: Sequence[tuple[int, Figure | None]], *, over_truth: bool) -> None:
    """Print one row of errors and coverage, from pairs of a true size and Match's estimate.

    An audience that Match calls too small counts as wholly wrong, and as not covered.
    """
    truths = np.array([truth for truth, _ in outcomes])
    reaches = [(reach.estimate, reach.low, reach.high) if reach else (0, 0, 0) for _, reach in outcomes]
    estimates, lows, highs = np.array(reaches).T
    base = np.maximum(truths if over_truth else estimates, 1)
    errors = np.where(estimates, np.abs(estimates - truths) / base, 1)
    covered = (lows <= truths) & (truths <= highs)
    widths = (highs - lows) / np.maximum(truths, 1)
    figures = f"{np.median(errors):.1%} | {np.quantile(errors, 0.9):.1%} | {covered.mean():.0%}"
    print(f"| {name} | {len(outcomes)} | {figures} | {np.median(widths):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deployment", type=Path)
    parser.add_argument("population", type=Path)
    arguments = parser.parse_args()
    knowledge = latest_knowledge(arguments.deployment)
    random = np.random.default_rng(0)
    schema = knowledge.schema
    records = read_population(arguments.population).records
    people = [schema.person(record.likes, record.dislikes, record.attributes) for record in records]
    model = ItemModel.from_arrays(schema, knowledge.artefacts[ITEM_MODEL])
    matcher = Matcher(knowledge)
    asked = list(random_audiences(schema, people, 100, random))

    print(f"| Kind | {HEADINGS} |\n{'|---' * 6}|")
    for kind in dict.fromkeys(question.kind for question in asked):
        plain = [
            (question.truth, matcher.target(question.audience).reach)
            for question in asked
            if question.kind == kind
        ]
        print_row(kind, plain, over_truth=True)

    sized = []
    for question in asked[::5]:
        for factor in FACTORS:
            size = round(factor * question.truth)
            if not size:
                continue
            target = matcher.target(question.audience, size)
            # Where Match itself says that the size is out of reach, there is no promise to hold it to.
            if target.reach is None or target.reach.estimate == size:
                sized.append((factor, question.audience, target))
    selected = np.zeros(len(sized), int)
    for person in people:
        viewer = Viewer(schema, model, person, draw=random.random())
        selected += [viewer.select(audience, target.threshold) is not None for _, audience, target in sized]

    print(f"\n| Size over plain reach | {HEADINGS} |\n{'|---' * 6}|")
    for name, factors in (*((f"{factor:g}", (factor,)) for factor in FACTORS), ("all", FACTORS)):
        outcomes = [
            (count, target.reach)
            for count, (factor, _, target) in zip(selected, sized, strict=True)
            if factor in factors
        ]
        print_row(name, outcomes, over_truth=False)


if __name__ == "__main__":
    main()
