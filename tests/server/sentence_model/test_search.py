"""Finding categories by words and by meaning."""

import threading
import time

import pytest

from horoball.schema.sensitive_flags import flag
from horoball.v1 import match_pb2 as pb
from horoball_sdk.testing import schema_of
from horoball_server.coordinator.services.categories import search_categories
from horoball_server.coordinator.workflows.names import NameReader
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.matching.matcher import Matcher
from tests.stand_in_model import MISSING

PATHS = ["Steak", "Teapots", "Drinks > Iced Tea", "Drinks > Hot > Tea > Green", "Drinks > Coffee", "Kaffee"]
SCHEMA = flag(schema_of([*PATHS, "Baby > Diapers", "Health > Cancer", "Health > Coffee"]))


@pytest.fixture(scope="module")
def matcher():
    return Matcher(first_knowledge(SCHEMA, dimensions=2))


@pytest.fixture
def searcher(matcher, stand_in_model, tmp_path):
    def with_model(model):
        names = NameReader(tmp_path, model)

        def search(query, **fields):
            found = search_categories(matcher, pb.SearchCategoriesRequest(query=query, **fields), names)
            return [row.category.path.split(" > ")[-1] for row in found.categories], found.by_meaning

        return search

    return with_model


def test_the_whole_name_comes_first_and_the_inside_of_a_word_last(searcher):
    assert searcher("")("tea") == (["Tea", "Iced Tea", "Green", "Teapots", "Steak"], False)


def test_words_come_before_meaning_and_nothing_sensitive_comes_at_all(searcher):
    search = searcher("any")
    assert search("kaffee") == (["Kaffee", "Coffee"], True)
    assert search("coffee") == (["Coffee", "Kaffee"], True)
    assert search("Krebs") == ([], True)


def test_nonsense_is_not_near_the_names_that_the_model_does_not_know(searcher):
    assert searcher("any")("xqzvw") == ([], True)


def test_a_search_stays_under_its_branch_which_may_not_be_sensitive(searcher, refused):
    search = searcher("any")
    assert search("kaffee", parent="Drinks") == (["Coffee"], True)
    with refused("SENSITIVE_CATEGORY", field="parent"):
        search("coffee", parent="Health")


@pytest.mark.parametrize("model", ["", MISSING])
def test_without_a_model_it_matches_words_and_says_so(searcher, model):
    assert searcher(model)("nappies") == (["Diapers"], False)


def test_only_the_first_search_waits_for_the_model(searcher, stand_in_model, monkeypatch):
    search = searcher("any")
    loading = threading.Event()
    loaded = threading.Event()

    def slow(function, *arguments):
        loading.set()
        loaded.wait(60)
        return function(*arguments)

    monkeypatch.setattr(stand_in_model, "run", slow)
    first = threading.Thread(target=search, args=["tea"])
    first.start()
    loading.wait(60)
    meanwhile = search("kaffee")
    loaded.set()
    first.join()
    assert (meanwhile, search("kaffee")) == ((["Kaffee"], False), (["Kaffee", "Coffee"], True))


def test_a_search_that_skips_the_wait_gets_words_now_and_meaning_later(
    matcher, stand_in_model, monkeypatch, tmp_path
):
    loaded = threading.Event()
    monkeypatch.setattr(
        stand_in_model, "run", lambda function, *arguments: loaded.wait(60) and function(*arguments)
    )
    names = NameReader(tmp_path, "any")

    def search(query):
        return search_categories(matcher, pb.SearchCategoriesRequest(query=query, skip_wait=True), names)

    first = search("premium coffee")
    loaded.set()
    assert ([row.category.name for row in first.categories], first.meaning_pending) == (["Coffee"], True)
    while (later := search("kaffee")).meaning_pending:
        time.sleep(0.01)
    assert [row.category.name for row in later.categories] == ["Kaffee", "Coffee"]


def test_a_search_does_not_stay_pending_for_a_model_that_cannot_be_loaded(matcher, stand_in_model, tmp_path):
    names = NameReader(tmp_path, MISSING)
    request = pb.SearchCategoriesRequest(query="tea")
    assert [search_categories(matcher, request, names).meaning_pending for _ in range(2)] == [False, False]
