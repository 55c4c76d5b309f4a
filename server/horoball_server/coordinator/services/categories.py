"""Finding and browsing categories and attributes, from request to response."""

from collections.abc import Sequence

import numpy as np

from horoball import limits
from horoball.errors import InvalidError
from horoball.schema.taxonomy import NO_PARENT, Taxonomy, fold
from horoball.v1 import match_pb2 as pb
from horoball_server.coordinator.models.names import NameReader
from horoball_server.coordinator.services import match_messages
from horoball_server.coordinator.services.resources import page
from horoball_server.matching.matcher import Matcher
from horoball_server.meaning.name_vectors import readable


def search_categories(
    matcher: Matcher, request: pb.SearchCategoriesRequest, names: NameReader | None = None
) -> pb.SearchCategoriesResponse:
    if not 0 < len(request.query.strip()) <= limits.MAX_NAME_CHARACTERS:
        message = f"query must have 1 to {limits.MAX_NAME_CHARACTERS} characters."
        raise InvalidError("BAD_QUERY", message, field="query")
    taxonomy = matcher.schema.taxonomy
    parent = _parent(taxonomy, request.parent)
    among = (
        (taxonomy.lineage[:, 1:] == parent).any(axis=1) if request.parent else np.ones(len(taxonomy), bool)
    )
    spellings = dict.fromkeys([request.query.lower(), readable(request.query)])
    by_words = [one for spelling in spellings for one in taxonomy.search(spelling) if among[one]]
    nearest = names.nearest(matcher.schema, request.query, among) if names else None
    found = list(dict.fromkeys([*by_words, *(nearest or ())]))
    shown, token = page(found, size=request.page_size, token=request.page_token, scope=repr(found))
    return pb.SearchCategoriesResponse(
        categories=_entries(matcher, shown), next_page_token=token, by_meaning=nearest is not None
    )


def get_category(matcher: Matcher, request: pb.GetCategoryRequest) -> pb.GetCategoryResponse:
    category = _targetable(matcher.schema.taxonomy, request.category, field="category")
    return pb.GetCategoryResponse(category=_entries(matcher, [category])[0])


def list_categories(matcher: Matcher, request: pb.ListCategoriesRequest) -> pb.ListCategoriesResponse:
    taxonomy = matcher.schema.taxonomy
    parent = _parent(taxonomy, request.parent)
    found = np.flatnonzero((taxonomy.parents == parent) & ~taxonomy.sensitive).tolist()
    shown, token = page(found, size=request.page_size, token=request.page_token, scope=repr(found))
    return pb.ListCategoriesResponse(categories=_entries(matcher, shown), next_page_token=token)


def list_attributes(matcher: Matcher, request: pb.ListAttributesRequest) -> pb.ListAttributesResponse:
    query = fold(request.query)
    found = [
        match_messages.attribute(one, matcher.unknown_share(index))
        for index, one in enumerate(matcher.schema.attributes)
        if not one.sensitive and any(query in fold(text) for text in (one.name, *one.values))
    ]
    scope = repr([one.name for one in found])
    shown, token = page(found, size=request.page_size, token=request.page_token, scope=scope)
    return pb.ListAttributesResponse(attributes=shown, next_page_token=token)


def _parent(taxonomy: Taxonomy, text: str) -> int:
    return _targetable(taxonomy, text, field="parent") if text else NO_PARENT


def _targetable(taxonomy: Taxonomy, text: str, *, field: str) -> int:
    if taxonomy.sensitive[category := taxonomy.resolve(text, field=field)]:
        message = f"{taxonomy.path(category)} is sensitive, so nothing in it can be targeted."
        raise InvalidError("SENSITIVE_CATEGORY", message, field=field)
    return category


def _entries(matcher: Matcher, categories: Sequence[int]) -> list[pb.CategoryEntry]:
    taxonomy = matcher.schema.taxonomy
    children = np.bincount(taxonomy.parents[~taxonomy.sensitive] + 1, minlength=len(taxonomy) + 1)[1:]
    withheld = pb.REACH_STATE_TOO_SMALL if matcher.synthetic else pb.REACH_STATE_MODEL_NOT_READY
    return [
        pb.CategoryEntry(
            category=match_messages.category(matcher.schema, one),
            child_count=children[one],
            reach=match_messages.reach(reach),
            state=pb.REACH_STATE_ESTIMATED if reach else withheld,
        )
        for one, reach in zip(categories, map(matcher.category_reach, categories), strict=True)
    ]
