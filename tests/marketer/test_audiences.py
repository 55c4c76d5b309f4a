"""Audiences from plain values, with no server."""

from dataclasses import FrozenInstanceError, replace

import pytest

from horoball_marketer import Audience, Bought, starts


def test_a_name_alone_is_one_category_wherever_a_list_could_be():
    short = Audience("tea", all_of="jazz", none_of="soup", attributes={"age": "old"}, likely_to_buy="beer")
    assert (short.all_of, short.none_of) == ((("tea",), ("jazz",)), ("soup",))
    assert (short.attributes, short.likely_to_buy) == ({"age": ("old",)}, ("beer",))
    assert Audience(all_of=["tea", ["jazz", "opera"]]).all_of == (("tea",), ("jazz", "opera"))
    assert Audience(bought=Bought("tea", within_days=7)).bought == (Bought(["tea"], within_days=7),)


def test_an_empty_list_never_becomes_everyone():
    assert Audience([]) != Audience()
    assert Audience(likely_to_buy=[]) != Audience()


def test_an_audience_is_frozen_and_can_be_copied_with_changes():
    audience = starts.win_back(iter(["tea"]))
    with pytest.raises(FrozenInstanceError):
        audience.none_of = ()
    assert replace(audience, none_of="soup") == audience & Audience(none_of="soup")
    assert audience.not_bought[0].any_of == ("tea",)


def test_the_people_in_two_audiences_meet_the_conditions_of_both():
    first = Audience("tea", none_of="jazz", attributes={"age": ["young", "old"]}) & starts.likely_buyers(
        "tea"
    )
    second = Audience("soup", none_of="opera", attributes={"age": "old"}) & starts.cross_sell("beer", "tea")
    assert first & second == Audience(
        all_of=["tea", "soup"],
        none_of=["jazz", "opera"],
        attributes={"age": "old"},
        bought=Bought("beer", within_days=90),
        not_bought=Bought("tea", within_days=90),
        likely_to_buy="tea",
    )
    assert second & second == second


def test_what_cannot_be_one_audience_is_refused(refused):
    with refused("CONTRADICTORY_AUDIENCE"):
        Audience(attributes={"age": "young"}) & Audience(attributes={"age": "old"})
    with refused("TWO_RANKINGS"):
        starts.likely_buyers("tea") & starts.likely_buyers("soup")
    with refused("BAD_VALUE"):
        Audience(bought="tea")
