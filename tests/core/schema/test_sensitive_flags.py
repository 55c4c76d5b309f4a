"""What the word list flags, and how an operator corrects it."""

import re
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from horoball.errors import InvalidError
from horoball.schema import Attribute, Schema
from horoball.schema.sensitive_flags import Flags, enforced, flag, flagged_names, resolve_flag, revise_schema
from horoball.schema.taxonomy import Taxonomy
from horoball.schema.word_list import SECTIONS
from horoball_sdk.testing import schema_of

STORE = Schema(
    Taxonomy(
        ids=("food", "hispanic", "burritos", "frozen", "salsa", "kosher", "shampoo", "own"),
        names=("FOOD", "HISPANIC", "BURRITOS", "FROZEN", "SALSA", "KOSHER", "MEDICATED SHAMPOO", "Area"),
        parents=np.array([-1, 0, 1, 2, 1, 1, -1, -1]),
        flagged=np.arange(8) == 7,
    ),
    (Attribute("area", ("north",)), Attribute("Religion", ("none",))),
)


def usable(schema):
    return set(compress(schema.taxonomy.ids, ~schema.taxonomy.sensitive))


def is_listed(name):
    return bool(flagged_names(flag(Schema(Taxonomy(("a",), (name,), np.array([-1]), np.array([False]))))))


@pytest.mark.parametrize(
    "name",
    [
        "Men's Health",
        "FITNESS&HEALTH",
        "Mosques",
        "Politics",
        "LGBTQ+ Travel",
        "Ethnic Hair Care",
        "Trade Unions",
    ],
)
def test_each_kind_of_sensitive_name_is_flagged(name):
    assert is_listed(name)


@pytest.mark.parametrize("name", ["Health & Beauty", "Credit Union", "Race Cars", "Sussex", "Fluid Milk"])
def test_harmless_uses_and_parts_of_words_are_not(name):
    assert not is_listed(name)


MISSED_ONCE = """AIDS, Schizophrenia, IVF, Pregnancies, Jews, Latino, Gluten-Free Bakery, Feminine Pads,
Breast Pump Parts, Personal Lubricants, Contact Lenses, Special Education, Nativity Scenes, Diabétique, HIV/AIDS,
Paediatricians"""


@pytest.mark.parametrize("name", MISSED_ONCE.replace("\n", " ").split(", "))
def test_stems_plurals_and_accents_do_not_hide_a_name(name):
    assert is_listed(name)


@pytest.mark.parametrize(
    "name", ["Baking Aids", "Jewelry", "Jew's Harps", "Latin Music", "Coat Hooks", "Flügel"]
)
def test_a_stem_or_a_whole_name_goes_no_further_than_it_says(name):
    assert not is_listed(name)


def test_the_weather_and_garden_diseases_are_usable_unless_they_were_pinned():
    schema = schema_of(
        ["News & Politics > Weather", "News & Politics > Elections", "Garden > Disease Control"]
    )
    assert flagged_names(flag(schema)) == {"News & Politics > Elections"}
    earlier = Flags(frozenset({"News & Politics", "Garden > Disease Control"}))
    assert (
        usable(enforced(schema, earlier))
        == usable(revise_schema(schema, earlier, schema, Flags())[0])
        == {"Garden"}
    )


def test_every_entry_of_the_word_list_has_the_documented_form():
    entries = [entry for section in SECTIONS.values() for entry in section]
    assert [entry for entry in entries if not re.fullmatch(r"=[a-z]+|[a-zァ-ン]+(-[a-z]+)*\*?", entry)] == []


def test_a_word_in_another_script_is_found_however_it_is_encoded():
    assert is_listed("アダルトゲーム")
    assert is_listed("ｱﾀﾞﾙﾄ")


def test_a_harmless_phrase_does_not_excuse_the_rest_of_a_name():
    assert is_listed("Health & Beauty for Diabetics")


def test_flags_are_the_files_and_the_lists_and_the_added_less_the_cleared():
    assert flagged_names(flag(STORE)) == {"hispanic", "kosher", "shampoo", "own", "attribute:Religion"}
    flags = Flags(frozenset({"attribute:area", "gone"}), frozenset({"shampoo", "own", "attribute:Religion"}))
    assert flagged_names(flag(STORE, flags)) == {"hispanic", "kosher", "attribute:area"}


def test_clearing_frees_a_branch_except_what_is_flagged_in_itself():
    cleared = flag(STORE, Flags(clear=frozenset({"hispanic"})))
    assert usable(cleared) == {"food", "hispanic", "burritos", "frozen", "salsa"}


def test_clearing_under_a_flag_leaves_the_ancestor_and_its_other_branches_sensitive():
    cleared = flag(STORE, Flags(clear=frozenset({"burritos"})))
    assert usable(cleared) == {"food", "burritos", "frozen"}
    assert cleared.person(["hispanic", "burritos", "salsa"]).likes.tolist() == [2]


NAMES = st.frozensets(st.sampled_from(STORE.taxonomy.ids), max_size=3)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(NAMES, NAMES)
def test_flagging_is_idempotent_and_what_is_cleared_is_usable(add, clear):
    once = flag(STORE, Flags(add, clear))
    assert flag(once, Flags(add, clear)) is once
    assert clear <= usable(once)
    assert usable(once) - usable(flag(STORE, Flags(add))) <= set(
        compress(STORE.taxonomy.ids, STORE.taxonomy.below(STORE.taxonomy.indices_of(clear)))
    )
    assert list(map(once.taxonomy.path, range(8))) == list(map(STORE.taxonomy.path, range(8)))


def test_pinned_flags_outlast_a_coordinator_that_renames_and_unflags():
    clear = frozenset({"burritos"})
    honest = flag(STORE, Flags(clear=clear))
    disguised = Schema(replace(STORE.taxonomy, names=("Thing",) * 8, flagged=np.zeros(8, bool)))
    assert usable(flag(disguised, Flags(flagged_names(honest), clear))) == usable(honest)


def test_an_attribute_is_flagged_by_its_name_or_its_values():
    attributes = [Attribute(name, ("a",)) for name in ("race", "unionMember", "sexual_orientation", "age")]
    attributes += [Attribute("group", ("Muslim", "other")), Attribute("sex", ("female", "male"))]
    flagged = flag(Schema(STORE.taxonomy, tuple(attributes))).attributes
    assert [attribute.name for attribute in flagged if not attribute.sensitive] == ["age", "sex"]


def test_what_an_operator_types_becomes_a_flag():
    assert resolve_flag(STORE, "food > hispanic > burritos") == "burritos"
    assert resolve_flag(STORE, "religion") == "attribute:Religion"
    assert resolve_flag(STORE, "attribute:AREA") == "attribute:area"
    with pytest.raises(InvalidError, match="the id own or attribute:area"):
        resolve_flag(STORE, "area")
    with pytest.raises(InvalidError, match="No category"):
        resolve_flag(STORE, "nothing")
