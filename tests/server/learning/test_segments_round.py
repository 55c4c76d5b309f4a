"""Finding and confirming segments, with invented people standing in for the synthetic ones."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from horoball.model import geometry
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.segments import SegmentsTask, distances
from horoball_sdk.testing import schema_of
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.segments.k_means import frechet_mean, k_means
from horoball_server.learning.segments.proposal import propose
from horoball_server.learning.segments.segments_round import fitted_inputs
from horoball_server.learning.segments.shuffling import shuffled
from horoball_server.learning.segments.verdicts import Expected, judged
from horoball_server.learning.step import ITEM_MODEL

AISLES = "Baking", "Garden", "Pets"
LEAVES = np.array([f"{aisle} > {aisle} {shelf}" for aisle in AISLES for shelf in range(8)])
SCHEMA = schema_of(LEAVES.tolist())
TAXONOMY = SCHEMA.taxonomy
KINDS = 0.5, 0.3, 0.2
NOISE = 13.6
"""The noise on a round that spends 2% of the default learning budget."""


def shoppers(seed, kinds=KINDS, keenness=4):
    """Return people of three kinds, each keen on one aisle, and some much busier than others."""
    random = np.random.default_rng(seed)
    aisles = np.repeat(np.arange(3), 8)
    rates = np.where(random.choice(3, (1_500, 1), p=kinds) == aisles, keenness, 1) * 0.5 / (keenness + 2)
    bought = random.poisson(rates * random.gamma(4, 0.4, (1_500, 1))) > 0
    return People.of(TAXONOMY, [SCHEMA.person(LEAVES[row].tolist()) for row in bought])


@cache
def model():
    return ItemModel.from_arrays(SCHEMA, first_knowledge(SCHEMA).artefacts[ITEM_MODEL])


def proposed(people, earlier=None):
    segmentation = propose(model(), people, np.ones(len(TAXONOMY), bool), 3, earlier)
    task = SegmentsTask(SCHEMA, fitted_inputs(SCHEMA, segmentation, people))
    return task, Expected.of(TAXONOMY, task, people)


@cache
def first_proposal():
    return proposed(shoppers(0, kinds=(0.4, 0.3, 0.3)))


def checks(proposal, people, *, draws=1, noise=NOISE, earlier=None):
    task, expected = proposal
    total = sum(task.vector(person) for person in people)
    noisy = np.random.default_rng(0).normal(total, noise, (draws, len(total)))
    sums = (NoisySum(values, noise, len(people), len(people)) for values in noisy)
    return [judged(task.segmentation, expected, total, earlier) for total in sums]


@cache
def first_check():
    return checks(first_proposal(), shoppers(1))[0]


def aisles_by_number(checked, taxonomy=TAXONOMY):
    def aisles(place):
        return {taxonomy.path_names(category)[0] for category in checked.segmentation.categories(place)}

    return {checked.numbers[place]: aisles(place) for place in checked.confirmed}


def cloud(centre, count, random):
    return geometry.mobius_add(np.array(centre), random.normal(scale=0.05, size=(count, 2)))


def test_the_frechet_mean_has_the_least_summed_squared_distance():
    random = np.random.default_rng(0)
    points = np.vstack([cloud([0.98, 0], 5, random), cloud([-0.2, 0.6], 20, random)])
    mean = frechet_mean(points)
    rivals = [geometry.centroid(points), points.mean(axis=0), *random.normal(mean, 1e-3, (50, 2))]
    costs = [(geometry.distance(points, centre) ** 2).sum() for centre in (mean, *rivals)]
    assert np.argmin(costs) == 0


def test_k_means_parts_clouds_by_hyperbolic_distance():
    random = np.random.default_rng(0)
    # The first two clouds are far closer on the page than the last is wide.
    clouds = [cloud([0.99, 0], 30, random), cloud([0.985, 0.1], 30, random), 4 * cloud([0, 0], 30, random)]
    centres = k_means(np.vstack(clouds), 3, random)
    assert sorted(tuple(set(distances(points, centres).argmin(axis=1))) for points in clouds) == [
        (0,),
        (1,),
        (2,),
    ]


def test_shuffling_keeps_every_count_and_breaks_the_ties():
    people = shoppers(0)
    mixed = shuffled(people, np.random.default_rng(0))
    assert mixed.counts(mixed.likes).tolist() == people.counts(people.likes).tolist()
    assert np.bincount(mixed.likes.items).tolist() == np.bincount(people.likes.items).tolist()

    def pairs_in_an_aisle(some):
        cells = some.likes.owners * len(TAXONOMY) + TAXONOMY.parents[some.likes.items]
        return (np.bincount(cells) ** 2).sum()

    assert pairs_in_an_aisle(mixed) < 0.9 * pairs_in_an_aisle(people)


def test_phones_confirm_the_kinds_of_people_that_there_are_largest_first():
    assert aisles_by_number(first_check()) == {1: {"Baking"}, 2: {"Garden"}, 3: {"Pets"}}


def test_shares_are_the_phones_count_and_not_the_synthetic_peoples():
    task, expected = first_proposal()
    people = shoppers(1)
    truth = Expected.of(TAXONOMY, task, people)
    assert np.abs(expected.shares - truth.shares).max() > 0.05
    found = checks(first_proposal(), people, draws=100)
    held = [
        np.abs(checked.shares - truth.shares * truth.placed) < 1.96 * checked.share_errors
        for checked in found
    ]
    assert np.mean(held) > 0.9


@pytest.mark.parametrize("noise", [0, NOISE, 3 * NOISE])
def test_no_draw_of_noise_confirms_a_segment_among_unrelated_people(noise):
    for people in shoppers(1, keenness=1), shuffled(shoppers(1), np.random.default_rng(1)):
        assert not any(
            checked.confirmed for checked in checks(first_proposal(), people, draws=50, noise=noise)
        )


def test_a_segment_whose_audience_misses_its_people_is_not_confirmed():
    task, expected = first_proposal()
    as_common_outside = replace(expected, audiences=np.full(3, 0.97))
    assert not checks((task, as_common_outside), shoppers(1))[0].confirmed


def test_segments_keep_their_numbers_through_new_people_new_sizes_and_noisy_rounds():
    earlier = first_check()
    proposal = proposed(shoppers(2), earlier)
    later = checks(proposal, shoppers(3, kinds=(0.25, 0.3, 0.45)), draws=50, noise=4 * NOISE, earlier=earlier)
    assert all(aisles_by_number(checked) == aisles_by_number(earlier) for checked in later)


def test_segments_go_once_people_stop_having_them_and_their_numbers_are_not_given_again():
    (gone,) = checks(first_proposal(), shoppers(1, keenness=1), noise=1, earlier=first_check())
    assert not gone.confirmed
    (back,) = checks(first_proposal(), shoppers(1), noise=0.5, earlier=gone)
    assert list(aisles_by_number(back)) == [4, 5, 6]


def test_a_new_flag_withdraws_only_the_segment_that_it_marks_and_erases_the_point():
    checked = first_check()
    category = checked.segmentation.categories(checked.confirmed[1])[-1]
    flagged = replace(TAXONOMY, flagged=np.arange(len(TAXONOMY)) == category)
    carried = checked.carried_over(TAXONOMY, flagged)
    assert aisles_by_number(carried) == {1: {"Baking"}, 3: {"Pets"}}
    assert not carried.segmentation.space.points[category].any()


def test_segments_survive_a_taxonomy_with_new_categories_in_another_order():
    checked = first_check()
    new = schema_of(["Toys > Kites", "Pets > Fish", *LEAVES[::-1].tolist()]).taxonomy
    carried = checked.carried_over(TAXONOMY, new)
    assert aisles_by_number(carried, new) == aisles_by_number(checked)
    points = carried.segmentation.space.points
    assert (
        points[new.resolve("Fish")].tolist()
        == checked.segmentation.space.points[TAXONOMY.resolve("Pets")].tolist()
    )
