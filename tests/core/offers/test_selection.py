from types import SimpleNamespace

import numpy as np
import pytest

from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import Threshold, Viewer
from tests.town import SCHEMA

ANYONE = Threshold(0.0)
MUSIC = Audience((("music",),))
JAZZ = Audience((("jazz",),))


def viewer(likes=(), dislikes=(), chance=0.1, draw=0.5, **attributes):
    model = SimpleNamespace(scores=lambda _: np.full(len(SCHEMA.taxonomy), chance))
    return Viewer(SCHEMA, model, SCHEMA.person(likes, dislikes, attributes), draw=draw)


def select(someone, audience, threshold=None):
    return someone.select(resolve(audience, SCHEMA), threshold)


def test_a_like_counts_for_its_ancestors_and_not_for_its_descendants():
    assert select(viewer(["jazz"]), MUSIC)
    assert select(viewer(["music"]), JAZZ) is None


def test_a_sensitive_like_does_not_count_toward_its_parent():
    assert select(viewer(["insulin"]), Audience((("food",),))) is None


def test_a_dislike_overrules_likes_below_it_and_no_others():
    assert select(viewer(["jazz"], ["music"]), JAZZ, ANYONE) is None
    assert select(viewer(["jazz"], ["opera"]), MUSIC)


@pytest.mark.parametrize(
    ("someone", "audience"),
    [
        (viewer(dislikes=["jazz"]), JAZZ),
        (viewer(dislikes=["music"]), JAZZ),
        (viewer(dislikes=["opera"]), MUSIC),
        (viewer(["jazz", "espresso"]), Audience((("jazz",),), ("coffee",))),
        (viewer(["jazz"], age="young"), Audience((("jazz",),), attributes={"age": ("old",)})),
        (viewer(["jazz"]), Audience((("jazz",),), attributes={"age": ("young", "old")})),
    ],
)
def test_no_threshold_overrides_a_dislike_an_exclusion_or_an_attribute(someone, audience):
    assert select(someone, audience, ANYONE) is None


def test_the_least_keen_who_stated_an_interest_outranks_the_likeliest_guess():
    guessed = select(viewer(chance=1.0), JAZZ, ANYONE)
    assert 0 < guessed < select(viewer(["jazz"], chance=0.0), JAZZ)


def test_a_threshold_keeps_the_keener():
    keen = viewer(["jazz", "opera"])
    casual = viewer(["jazz"])
    between = Threshold((select(keen, MUSIC) + select(casual, MUSIC)) / 2)
    assert select(keen, MUSIC, between)
    assert select(casual, MUSIC, between) is None


def test_lots_split_identical_people_differently_for_each_audience():
    twins = [viewer(["jazz"], draw=draw) for draw in np.arange(100) / 100]
    ranks = [np.argsort([select(twin, audience) for twin in twins]) for audience in (JAZZ, MUSIC)]
    assert len({select(twin, JAZZ) for twin in twins}) == 100
    assert set(ranks[0][50:]) != set(ranks[1][50:])


def test_reasons_name_the_person_s_own_likes_and_admit_to_guesses():
    audience = resolve(Audience((("music",), ("tea",)), ("sport",), {"age": ("old",)}), SCHEMA)
    someone = viewer(["jazz", "beer"], age="old")
    assert someone.reasons(audience) == ()
    assert someone.reasons(audience, ANYONE) == (
        "You like Jazz.",
        "You have not said so, but your phone guesses that you may like Tea.",
        "Your age is old.",
        "You have not said that you like Sport.",
    )


@pytest.mark.parametrize("score", [float("nan"), float("inf"), -1.0])
def test_a_threshold_that_is_no_score_is_refused(score, refused):
    with refused("BAD_THRESHOLD"):
        Threshold(score)
