"""Measure how true the synthetic people are, and the shares and lifts that Match gives beside a reach.

    python benchmarks/insights.py POPULATION --trainings 6

Each training plays the default plan in one process, with fresh noise. Match is then asked about each of up to 200
categories that hold 4 to 50% of the people. With --shuffled, there should be no segment and hardly any related
category.
"""

import argparse
from pathlib import Path

import numpy as np

from horoball.offers.audience import Audience
from horoball.private_sum.policy import Policy
from horoball.schema.people import Pairs, People
from horoball.tasks.segments import distances
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.relations.memberships import Memberships, packed
from horoball_server.learning.segments.checked import CheckedSegments
from horoball_server.learning.segments.shuffling import shuffled
from horoball_server.learning.segments.tastes import tastes_of
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.overlaps import LEAST_LIFT
from horoball_simulator.evaluation.offline import run_period
from horoball_simulator.populations.population import read_population

ASKED = 200
IMPOSSIBLE_BY_CHANCE = 5
"""Two values that chance would give to this many people, and that nobody has together, count as impossible."""


def busiest(people):
    """Return the mean number of likes among the hundredth of the people who have the most."""
    return np.sort(people.counts(people.likes))[-max(len(people) // 100, 1) :].mean()


def unseen(real, made, *, least_by_chance):
    """Return the share of synthetic people with attributes who have two values that no real person has together.

    Only pairs that chance would give to `least_by_chance` real people count, since others may be merely rare.
    """
    never = np.zeros(len(made), bool)
    for first, second in zip(*np.triu_indices(real.attributes.shape[1], 1), strict=True):
        met, drawn = (
            people.attributes[:, first] * 1_000 + people.attributes[:, second] for people in (real, made)
        )
        known = real.attributes[(real.attributes[:, [first, second]] >= 0).all(axis=1)]
        counts = [
            np.bincount(known[:, column], minlength=1_000)[made.attributes[:, column]]
            for column in (first, second)
        ]
        is_expected = counts[0] * counts[1] >= least_by_chance * len(known)
        never |= ~np.isin(drawn, met) & is_expected & (made.attributes[:, [first, second]] >= 0).all(axis=1)
    return never.sum() / max((made.attributes >= 0).any(axis=1).sum(), 1)


def holds(lift, inside, target, truth):
    """Return whether Match's intervals for a target's share and lift within an audience each hold the truth."""
    share = truth.share(inside & target) / truth.share(inside)
    ratio = share / max(truth.share(target), 1e-9)
    return lift.share.low <= share <= lift.share.high, lift.lift.low <= ratio <= lift.lift.high


def real_members(matcher, checked, real):
    """Return the real people of each of Match's segments, as their phones place them."""
    segmentation = checked.segmentation
    places = distances(tastes_of(segmentation.space, real), segmentation.centres).argmin(axis=1)
    active = np.flatnonzero(real.counts(real.likes))
    words = packed(Pairs(active, places[active]), len(segmentation.centres), len(real))
    return [words[checked.numbers == segment.number][0] for segment in matcher.segments]


def score(knowledge, real, random):
    """Ask Match about many categories, and return one training's row of the benchmark's figures."""
    matcher = Matcher(knowledge)
    taxonomy = matcher.schema.taxonomy
    truth = Memberships(taxonomy, real)
    members = real_members(matcher, CheckedSegments.from_knowledge(knowledge), real)
    asked = np.flatnonzero((truth.shares >= 0.04) & (truth.shares <= 0.5) & ~taxonomy.sensitive)
    asked = random.permutation(asked)[:ASKED]
    related = []
    segments = []
    for category in asked:
        answer = matcher.match(Audience(((taxonomy.ids[category],),)))
        inside = truth.words[category]
        segments += [holds(segment, inside, members[segment.index], truth) for segment in answer.segments]
        for shown in answer.related:
            target = truth.words[shown.index]
            is_real = truth.share(inside & target) >= LEAST_LIFT * truth.by_chance(inside, shown.index)
            related.append((is_real, *holds(shown, inside, target, truth)))
    made = matcher.synthetic.people
    odd = [unseen(real, made, least_by_chance=least) for least in (0, IMPOSSIBLE_BY_CHANCE)]
    figures = busiest(made) / busiest(real), *odd, len(members), len(related) / len(asked)
    return [*figures, *column_means(related, 3), *column_means(segments, 2)]


def column_means(rows, columns):
    """Return the mean of each column, which is NaN if there are no rows."""
    return np.mean(rows, axis=0) if rows else np.full(columns, np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("population", type=Path)
    parser.add_argument("--trainings", type=int, default=6)
    parser.add_argument("--shuffled", action="store_true", help="break the ties between likes first")
    arguments = parser.parse_args()
    population = read_population(arguments.population)
    policy = Policy()
    random = np.random.default_rng()
    first = first_knowledge(population.schema)
    real = People.of(population.schema.taxonomy, population.people)
    if arguments.shuffled:
        real = shuffled(real, random)
    print(
        "busiest unseen impossible segments | related: shown real share-held lift-held | segments: share-held lift-held"
    )
    for _ in range(arguments.trainings):
        knowledge = run_period(first, list(real), policy=policy, random=random)
        print(*(f"{figure:.3f}" for figure in score(knowledge, real, random)), flush=True)


if __name__ == "__main__":
    main()
