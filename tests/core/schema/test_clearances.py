"""What a clearance frees, and what a coordinator that changes the schema afterwards gains by it."""

from dataclasses import replace

import numpy as np
import pytest

from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import (
    Flags,
    enforced,
    flag,
    is_disguised,
    pins_for,
    revise_schema,
    sensitive_names,
    with_flags,
)
from horoball.schema.taxonomy import Taxonomy
from horoball.wire.public import decode_schema, encode_schema

ROWS = {
    "shop": ("Shop", None),
    "faith": ("Glaube", "shop"),
    "candles": ("Candles", "faith"),
    "tapers": ("Tapers", "candles"),
    "icons": ("Icons", "faith"),
    "gospel": ("Gospel Music", "shop"),
    "pills": ("Arzneien", "shop"),
    "tea": ("Tea", "shop"),
}
CORRECTIONS = Flags(
    add=frozenset({"faith", "pills", "attribute:diet"}),
    clear=frozenset({"candles", "gospel", "attribute:diet"}),
)
SENSITIVE = {"faith", "icons", "pills"}


def shop(values=("vegan", "other"), flagged=(), **changes):
    rows = ROWS | changes
    ids = tuple(rows)
    names = tuple(name for name, _ in rows.values())
    parents = np.array([ids.index(parent) if parent else -1 for _, parent in rows.values()])
    return Schema(Taxonomy(ids, names, parents, np.isin(ids, flagged)), (Attribute("diet", values),))


PUBLISHED = flag(shop(), CORRECTIONS)
PINS = pins_for(PUBLISHED, CORRECTIONS)
OLD_PUBLISHED = shop(flagged=("icons", "pills"))
"""What 0.2.0 stored after the same corrections."""
OLD_PINS = Flags(frozenset({"icons", "pills"}), CORRECTIONS.clear)


def counts(text, schema, pins=PINS):
    taxonomy = enforced(schema, pins).taxonomy
    category = taxonomy.resolve(text)
    return not (taxonomy.sensitive[category] or is_disguised(text, category, taxonomy, pins))


def test_a_cleared_category_leaves_its_branch_and_keeps_its_path_on_the_wire():
    schema = decode_schema(encode_schema(PUBLISHED))
    taxonomy = schema.taxonomy
    assert sensitive_names(schema) == sensitive_names(enforced(schema, PINS)) == SENSITIVE
    assert taxonomy.ids[taxonomy.parents[taxonomy.index["candles"]]] == "shop"
    assert counts("Shop > Glaube > Candles > Tapers", schema)
    assert counts("Gospel Music", schema)
    assert not counts("Glaube", schema)


def test_clearing_the_ancestor_too_puts_the_category_back():
    schema, _ = revise_schema(PUBLISHED, PINS, PUBLISHED, Flags(clear=frozenset({"faith"})))
    assert sensitive_names(schema) == {"pills"}
    assert schema.taxonomy.stated_parents is None


@pytest.mark.parametrize("stated", [[0] * 8, [-1], [99] * 8])
def test_stated_parents_must_be_a_tree_too(stated):
    with pytest.raises(InvalidError):
        replace(PUBLISHED.taxonomy, stated_parents=np.array(stated))


@pytest.mark.parametrize("pins", [PINS, OLD_PINS], ids=["named", "bare"])
@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("HIV treatment", {"gospel": ("HIV treatment", "shop")}),
        ("HIV treatment", {"new": ("HIV treatment", "candles")}),
        ("HIV treatment", {"HIV treatment": ("Cake", "candles")}),
        ("candles.hiv", {"candles.hiv": ("Cake", "candles")}),
        ("HIV", {"new": ("HIV", None), "candles": ("Candles", "new")}),
        ("HIV > Candles", {"new": ("HIV", None), "candles": ("Candles", "new")}),
        ("Arzneien", {"pills": ("Arzneien", "candles")}),
        ("Arzneien", {"candles": ("Candles", "pills")}),
        ("Shop > Arzneien > Candles", {"candles": ("Candles", "pills")}),
    ],
)
def test_nothing_sensitive_counts_under_over_or_in_place_of_a_cleared_category(text, changes, pins):
    assert not counts(text, shop(**changes), pins)


def test_a_clearance_lapses_with_a_new_name_or_value_on_the_phone_and_in_an_update():
    changed = shop(values=("vegan", "other", "low salt"), gospel=("Tombolas", "shop"))
    revised, pins = revise_schema(PUBLISHED, PINS, changed, Flags())
    expected = SENSITIVE | {"gospel", "attribute:diet"}
    assert sensitive_names(enforced(changed, PINS)) == sensitive_names(revised) == expected
    assert pins.clear == {"candles"}


def test_an_update_keeps_a_flag_that_was_added_after_the_clearance():
    flagged = with_flags(PUBLISHED, ["candles"])
    revised, _ = revise_schema(flagged, PINS, shop(), Flags())
    assert sensitive_names(revised) == SENSITIVE | {"candles", "tapers"}


def test_an_update_that_names_nothing_changes_nothing():
    revised, pins = revise_schema(PUBLISHED, PINS, PUBLISHED, Flags())
    assert encode_schema(revised) == encode_schema(PUBLISHED)
    assert pins == PINS


def test_a_bare_clearance_frees_no_ancestor_and_no_listed_name_that_its_id_does_not_spell():
    assert sensitive_names(enforced(OLD_PUBLISHED, OLD_PINS)) == SENSITIVE | {"gospel"}
    assert enforced(shop(values=("Muslim", "other")), OLD_PINS).attributes[0].sensitive
    spelt = shop(**{"shop.kosher": ("KOSHER", "shop")})
    assert counts("KOSHER", spelt, Flags(clear=frozenset({"shop.kosher"})))


def test_an_update_mends_what_an_older_version_stored_and_keeps_its_clearances():
    revised, pins = revise_schema(OLD_PUBLISHED, OLD_PINS, OLD_PUBLISHED, Flags())
    assert sensitive_names(revised) == SENSITIVE
    assert pins.cleared_as == PINS.cleared_as


def test_flags_are_written_in_the_older_form_unless_something_is_cleared():
    assert Flags.from_json(PINS.to_json()) == PINS
    assert Flags.from_json({"add": ["a"], "clear": ["b"]}) == Flags(frozenset("a"), frozenset("b"))
    assert pins_for(PUBLISHED, Flags()).to_json() == {"add": sorted(SENSITIVE), "clear": []}
    with pytest.raises(TypeError):
        Flags.from_json({"cleared_as": {"b": "Candles"}})


def test_flags_are_replayed_without_the_word_list():
    assert with_flags(PUBLISHED, sensitive_names(PUBLISHED) | {"gone"}) is PUBLISHED
    names = SENSITIVE | {"candles", "tapers", "attribute:diet"}
    assert sensitive_names(with_flags(shop(), names)) == names
