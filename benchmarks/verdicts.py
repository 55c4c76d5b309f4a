"""Measure how often an experiment with no effect is called, and how often its intervals hold a true effect.

Usage: python benchmarks/verdicts.py [--experiments N] [--seed N]

Counts are drawn, and get noise at the default policy's scale. Each experiment is looked at after every release, and
counts as wrong if any verdict or interval ever is.
"""

import argparse

import numpy as np

from horoball_cli.render.terminal import table
from horoball_simulator.evaluation.verdicts import (
    NOISE,
    PURCHASE,
    VISIT,
    even_experiment,
    holds,
    is_called,
    looks,
)

CASES = (
    # Arms, goals, base rates, people in each release, releases, and noise.
    (2, [PURCHASE], [0.3], 1_500, 1, NOISE),
    (2, [VISIT], [0.6], 400, 5, NOISE),
    (2, [PURCHASE], [0.02], 10_000, 5, NOISE),
    (3, [VISIT, PURCHASE], [0.1, 0.006], 16_000, 4, NOISE),
    (5, [VISIT, PURCHASE], [0.1, 0.02], 20_000, 5, NOISE),
    (2, [VISIT], [0.1], 10_000, 30, NOISE),
    (2, [VISIT], [0.1], 70, 10, 1e-9),
)
EFFECT = 0.5
"""The relative rise in each goal's rate that an experiment's last variant causes. Earlier variants cause less."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    runs = range(options.experiments)
    rows = []
    for arms, goals, base_rates, people, releases, noise in CASES:
        experiment = even_experiment(arms, goals)
        batches = [people] * releases
        level, raised = (np.outer(np.linspace(1, 1 + effect, arms), base_rates) for effect in (0, EFFECT))
        called = [any(map(is_called, looks(experiment, level, batches, random, noise=noise))) for _ in runs]
        real = [list(looks(experiment, raised, batches, random, noise=noise)) for _ in runs]
        held = [all(holds(seen, experiment, raised) for seen in run) for run in real]
        found = [is_called(run[-1]) for run in real]
        design = arms, len(goals), f"{people * releases:,}", releases, "yes" if noise == NOISE else "no"
        rows.append([*design, *(f"{np.mean(share):.1%}" for share in (called, held, found))])
    headings = "Arms", "Goals", "People", "Releases", "Noise", "Called, no effect", "All held", "Effect found"
    table([f">{heading}" for heading in headings], rows)


if __name__ == "__main__":
    main()
