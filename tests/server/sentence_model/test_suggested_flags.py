"""How names' meanings become flags, and that each name is embedded once."""

import pytest

from horoball_sdk.testing import schema_of
from horoball_server.sentence_model.name_vectors import VECTORS_FILE, NameVectors, readable
from horoball_server.sentence_model.suggested_flags import with_suggested_flags

MEDICAL = ("cancer", "diabetes", "first aid", "vaccines", "dentures", "physiotherapy")
SHOP = schema_of(["Essen > Kaffee", "Arzneien > Salben"], {"glaubensrichtung": ["a", "b"], "alter": ["jung"]})


def usable(*paths):
    taxonomy = with_suggested_flags(schema_of(paths), "any")[0].taxonomy
    return {name for name, sensitive in zip(taxonomy.names, taxonomy.sensitive, strict=True) if not sensitive}


def test_a_name_or_an_attribute_that_means_something_sensitive_is_flagged(stand_in_model):
    schema, _ = with_suggested_flags(SHOP, "any")
    assert schema.taxonomy.sensitive.tolist() == [False, False, True, True]
    assert [attribute.sensitive for attribute in schema.attributes] == [True, False]


def test_a_branch_with_an_unknown_name_is_flagged_by_what_is_in_it(stand_in_model):
    assert usable("Tea", "Regal 7 > Salben", *(f"Regal 7 > {name}" for name in MEDICAL)) == {"Tea"}


def test_one_sensitive_category_does_not_flag_its_neighbours(stand_in_model):
    assert usable("Themen > Krebs", "Themen > Tea") == {"Themen", "Tea"}


def test_names_are_embedded_once_for_each_model(stand_in_model, tmp_path):
    NameVectors("first").covering(SHOP, stand_in_model.encode).save(tmp_path)
    stand_in_model.read.clear()
    NameVectors.load(tmp_path, "first").covering(schema_of(["Essen > TEA"]), stand_in_model.encode)
    assert stand_in_model.read == ["tea"]
    assert not NameVectors.load(tmp_path, "second").by_text


@pytest.mark.parametrize("kept", [0, 10, 5_000])
def test_a_damaged_file_of_vectors_holds_none(stand_in_model, tmp_path, kept):
    NameVectors("any").covering(SHOP, stand_in_model.encode).save(tmp_path)
    (tmp_path / VECTORS_FILE).write_bytes((tmp_path / VECTORS_FILE).read_bytes()[:kept])
    assert not NameVectors.load(tmp_path, "any").by_text


def test_only_whole_british_words_are_replaced():
    assert readable("Cloth  NAPPIES,\nsnappy Tyres & hobbies") == "cloth diapers, snappy tires & hobbies"
