"""Finding and browsing categories and attributes, from a request to its response."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema import Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.text import fold
from horoball.v1 import match_pb2 as pb
from horoball_server.coordinator.services.resources import page
from horoball_server.coordinator.workflows.names import NameReader, Nearest
from horoball_server.figures import Figure
from horoball_server.matching.matcher import Matcher
from horoball_server.sentence_model.name_vectors import readable

SHORTEST_WORD = 3
"""The fewest letters in a word that is looked for by itself. Shorter ones are inside too many names."""
MOST_WORDS = 6
"""The most words of a query that are looked for by themselves. Each takes a pass through the taxonomy."""


def search_categories(
    matcher: Matcher, request: pb.SearchCategoriesRequest, names: NameReader | None = None
) -> pb.SearchCategoriesResponse:
    """Return the categories whose names hold a query's words, and then those nearest to it in meaning."""
    if not 0 < len(request.query.strip()) <= limits.MAX_NAME_CHARACTERS:
        message = f"query must have 1 to {limits.MAX_NAME_CHARACTERS} characters."
        raise InvalidError("BAD_QUERY", message, field="query")
    taxonomy = matcher.schema.taxonomy
    parent = _parent(taxonomy, request.parent)
    among = (
        (taxonomy.lineage[:, 1:] == parent).any(axis=1) if request.parent else np.ones(len(taxonomy), bool)
    )
    spellings = dict.fromkeys([request.query.lower(), readable(request.query)])
    by_words = [
        category for spelling in spellings for category in taxonomy.search(spelling) if among[category]
    ]
    nearest = Nearest()
    if names:
        nearest = names.nearest(matcher.schema, request.query, among, wait=not request.skip_wait)
    found = list(dict.fromkeys([*by_words, *(nearest.categories or ())]))
    if not found and nearest.categories is None:
        found = [category for category in _by_any_word(taxonomy, request.query) if among[category]]
    shown, token = page(found, request, scope=repr(found))
    return pb.SearchCategoriesResponse(
        categories=_entries(matcher, shown),
        next_page_token=token,
        by_meaning=nearest.categories is not None,
        meaning_pending=nearest.is_pending,
    )


def get_category(matcher: Matcher, request: pb.GetCategoryRequest) -> pb.GetCategoryResponse:
    """Return one category that can be targeted, with its reach."""
    category = _targetable(matcher.schema.taxonomy, request.category, field="category")
    return pb.GetCategoryResponse(category=_entries(matcher, [category])[0])


def list_categories(matcher: Matcher, request: pb.ListCategoriesRequest) -> pb.ListCategoriesResponse:
    """Return a page of the categories that can be targeted just below one parent, or at the top of the tree."""
    taxonomy = matcher.schema.taxonomy
    parent = _parent(taxonomy, request.parent)
    found = np.flatnonzero((taxonomy.parents == parent) & ~taxonomy.sensitive).tolist()
    shown, token = page(found, request, scope=repr(found))
    return pb.ListCategoriesResponse(categories=_entries(matcher, shown), next_page_token=token)


def list_attributes(matcher: Matcher, request: pb.ListAttributesRequest) -> pb.ListAttributesResponse:
    """Return a page of the attributes that can be targeted and whose name or values hold a query."""
    query = fold(request.query)
    found = []
    for index, attribute in enumerate(matcher.schema.attributes):
        if not attribute.sensitive and any(
            query in fold(text) for text in (attribute.name, *attribute.values)
        ):
            entry = pb.AttributeEntry(name=attribute.name, values=attribute.values)
            if unknown := matcher.unknown_share(index):
                entry.unknown_share = unknown.estimate
                entry.unknown_share_bounds.CopyFrom(bounds_to_proto(unknown))
            found.append(entry)
    shown, token = page(found, request, scope=repr([entry.name for entry in found]))
    return pb.ListAttributesResponse(attributes=shown, next_page_token=token)


def category_to_proto(schema: Schema, index: int) -> pb.NamedCategory:
    """Return a category's id, name and path as a message."""
    taxonomy = schema.taxonomy
    return pb.NamedCategory(id=taxonomy.ids[index], name=taxonomy.names[index], path=taxonomy.path(index))


def reach_to_proto(reach: Figure | None) -> pb.Reach | None:
    """Return a number of people and its interval as a message, or None if the number is withheld."""
    if reach is None:
        return None
    return pb.Reach(estimate=round(reach.estimate), low=round(reach.low), high=round(reach.high))


def bounds_to_proto(figure: Figure) -> pb.Bounds:
    """Return the two ends of a figure's interval as a message."""
    return pb.Bounds(low=figure.low, high=figure.high)


def _by_any_word(taxonomy: Taxonomy, query: str) -> list[int]:
    """Return the categories that hold some of a query's words, those with most first.

    In English the last word usually names the thing, as in "premium coffee", so its matches come before the others'.
    """
    words = [word for word in dict.fromkeys(readable(query).split()) if len(word) >= SHORTEST_WORD]
    held = Counter(category for word in reversed(words[-MOST_WORDS:]) for category in taxonomy.search(word))
    return [category for category, _ in held.most_common()]


def _parent(taxonomy: Taxonomy, text: str) -> int:
    return _targetable(taxonomy, text, field="parent") if text else NO_PARENT


def _targetable(taxonomy: Taxonomy, text: str, *, field: str) -> int:
    category = taxonomy.resolve(text, field=field)
    if taxonomy.sensitive[category]:
        message = f"{taxonomy.path(category)} is sensitive, so nothing in it can be targeted."
        raise InvalidError("SENSITIVE_CATEGORY", message, field=field)
    return category


def _entries(matcher: Matcher, categories: Sequence[int]) -> list[pb.CategoryEntry]:
    taxonomy = matcher.schema.taxonomy
    children = np.bincount(taxonomy.parents[~taxonomy.sensitive] + 1, minlength=len(taxonomy) + 1)[1:]
    withheld = pb.REACH_STATE_TOO_SMALL if matcher.synthetic else pb.REACH_STATE_MODEL_NOT_READY
    return [
        pb.CategoryEntry(
            category=category_to_proto(matcher.schema, category),
            child_count=children[category],
            reach=reach_to_proto(reach),
            state=pb.REACH_STATE_ESTIMATED if reach else withheld,
        )
        for category, reach in zip(categories, map(matcher.category_reach, categories), strict=True)
    ]
