import json

import numpy as np
import pytest
from google.protobuf import json_format

from horoball import limits
from horoball.offers.audience import Audience, resolve
from horoball.schema import Schema
from horoball.schema.taxonomy import Taxonomy
from horoball.wire.catalog import audience_from_proto, audience_to_proto
from tests.town import SCHEMA


def test_categories_are_named_by_id_path_or_name():
    written = Audience((("espresso", "deli>SOUP", "beers/ales"),), ("Music > Opera",), {"AGE": ("Old",)})
    expected = Audience((("espresso", "beer", "deli-soup"),), ("opera",), {"age": ("old",)})
    assert resolve(written, SCHEMA).by_id() == expected


def test_an_ambiguous_name_lists_full_paths(refused):
    with refused("AMBIGUOUS_CATEGORY", field="audience.all_of[1].any_of[0]") as caught:
        resolve(Audience((("tea",), ("SOUP",))), SCHEMA)
    assert "Food > Soup" in str(caught.value)
    assert "Deli > Soup" in str(caught.value)


def test_words_tell_and_from_or():
    assert resolve(Audience(), SCHEMA).in_words == "Everyone"
    assert resolve(
        Audience((("jazz", "tea"), ("sport",)), ("deli",), {"age": ("old",)}), SCHEMA
    ).in_words == (
        'People who like "Food > Tea" or "Music > Jazz", AND like "Sport", '
        'AND have not said they like "Deli", AND have age old'
    )


def test_words_say_when_a_child_adds_nothing_to_its_parent():
    audience = resolve(Audience((("music", "jazz"),)), SCHEMA)
    assert audience.in_words == 'People who like "Music" (which already includes "Music > Jazz")'
    assert audience.by_id() == Audience((("music",),))


def test_a_group_drops_sensitive_members_and_says_which():
    audience = resolve(Audience((("tea", "asthma", "insulin"),)), SCHEMA)
    assert audience.by_id() == Audience((("tea",),))
    assert audience.dropped == ("asthma", "insulin")


@pytest.mark.parametrize(
    ("audience", "reason", "field"),
    [
        (Audience((("tea",), ())), "EMPTY_GROUP", ".all_of[1].any_of"),
        (Audience(attributes={"age": ()}), "EMPTY_GROUP", ".attributes['age']"),
        (Audience((("asthma",),)), "SENSITIVE_CATEGORY", ".all_of[0].any_of"),
        (Audience(none_of=("tea", "asthma")), "SENSITIVE_CATEGORY", ".none_of[1]"),
        (Audience(attributes={"religion": ("none",)}), "SENSITIVE_ATTRIBUTE", ".attributes['religion']"),
        (Audience((("jazz", "opera"),), ("music",)), "CONTRADICTORY_AUDIENCE", ".all_of[0].any_of"),
        (Audience((("tee",),)), "UNKNOWN_CATEGORY", ".all_of[0].any_of[0]"),
        (Audience(attributes={"height": ("tall",)}), "UNKNOWN_ATTRIBUTE", ".attributes['height']"),
        (Audience(attributes={"age": ("9",)}), "UNKNOWN_ATTRIBUTE_VALUE", ".attributes['age'].any_of"),
        (Audience(attributes={"age": ("old",), "Age": ("old",)}), "REPEATED_ATTRIBUTE", ".attributes['Age']"),
        (Audience((("tea",),) * 17), "AUDIENCE_TOO_LARGE", ".all_of"),
        (Audience((("tea",) * 2001,)), "AUDIENCE_TOO_LARGE", ".all_of[0].any_of"),
        (Audience((("tea",) * 1500,) * 3), "AUDIENCE_TOO_LARGE", ""),
    ],
)
def test_a_bad_audience_is_refused_with_its_cause_and_field(audience, reason, field, refused):
    with refused(reason, field=f"audience{field}"):
        resolve(audience, SCHEMA)


def test_the_widest_group_is_accepted_and_read_back_briefly():
    ids = tuple(map(str, range(limits.MAX_GROUP_CATEGORIES)))
    flat = Schema(Taxonomy(ids, ids, np.full(len(ids), -1), np.zeros(len(ids), bool)))
    assert resolve(Audience((ids,)), flat).in_words.endswith('"5" or 1,994 more')


def test_the_protobuf_json_is_the_documented_json():
    audience = Audience((("a", "b"),), ("c",), {"age": ("old",)})
    assert json.loads(json_format.MessageToJson(audience_to_proto(audience))) == {
        "all_of": [{"any_of": ["a", "b"]}],
        "none_of": ["c"],
        "attributes": {"age": {"any_of": ["old"]}},
    }
    assert audience_from_proto(audience_to_proto(audience)) == audience
