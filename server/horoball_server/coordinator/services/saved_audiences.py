"""Saved audiences and lists of categories, from a request to its response."""

from dataclasses import replace

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.audience import Audience, resolve
from horoball.schema import Schema
from horoball.v1 import marketer_pb2 as pb
from horoball.wire.catalog import audience_from_proto, audience_to_proto, timestamp
from horoball_server.coordinator.rules.marketers import SavedAudience
from horoball_server.coordinator.services.campaign_messages import in_words
from horoball_server.coordinator.services.categories import category_to_proto
from horoball_server.coordinator.services.resources import id_in, masked, page
from horoball_server.coordinator.store import marketers as stored_marketers
from horoball_server.coordinator.workflows import marketers
from horoball_server.coordinator.workflows.coordinator import Coordinator

MOST_HINTS = 10
"""The most faulty names of one request that get candidates, since finding those searches the whole taxonomy."""
_Resolution = pb.ResolveCategoriesResponse.Resolution


def create(
    coordinator: Coordinator, holder: str, request: pb.CreateSavedAudienceRequest
) -> pb.CreateSavedAudienceResponse:
    """Save an audience under a title."""
    stated = request.saved_audience
    schema = coordinator.model.knowledge.schema
    audience = _by_id(audience_from_proto(stated.audience), stated.size, schema)
    now = int(coordinator.clock.now())
    draft = SavedAudience(title=stated.title, audience=audience, size=stated.size, created_at=now)
    saved = marketers.save_audience(coordinator, holder, draft)
    return pb.CreateSavedAudienceResponse(saved_audience=_view(saved, schema))


def update(
    coordinator: Coordinator, holder: str, request: pb.UpdateSavedAudienceRequest
) -> pb.UpdateSavedAudienceResponse:
    """Change the masked fields of a saved audience. One that can no longer be targeted can still be renamed."""
    stated = request.saved_audience
    schema = coordinator.model.knowledge.schema
    paths = masked(request.update_mask, ("title", "audience", "size"))

    def changed(old: SavedAudience) -> SavedAudience:
        title = stated.title if "title" in paths else old.title
        size = stated.size if "size" in paths else old.size
        audience = audience_from_proto(stated.audience) if "audience" in paths else old.audience
        if (audience, size) != (old.audience, old.size):
            audience = _by_id(audience, size, schema)
        return replace(old, title=title, audience=audience, size=size)

    saved_id = id_in(stated.name, "savedAudiences")
    saved = marketers.edit_audience(coordinator, holder, saved_id, changed, etag=request.etag)
    return pb.UpdateSavedAudienceResponse(saved_audience=_view(saved, schema))


def list_all(
    coordinator: Coordinator, holder: str, request: pb.ListSavedAudiencesRequest
) -> pb.ListSavedAudiencesResponse:
    """Return a page of a marketer's saved audiences."""
    with coordinator.store.reading() as connection:
        everything = stored_marketers.audiences_of(connection, holder)
    found, token = page(everything, request, scope=f"savedAudiences/{[saved.id for saved in everything]}")
    schema = coordinator.model.knowledge.schema
    return pb.ListSavedAudiencesResponse(
        saved_audiences=[_view(saved, schema) for saved in found], next_page_token=token
    )


def resolve_categories(schema: Schema, request: pb.ResolveCategoriesRequest) -> pb.ResolveCategoriesResponse:
    """Return what each of many names stands for."""
    if len(request.names) > limits.MAX_AUDIENCE_CATEGORIES:
        message = (
            f"names has {len(request.names):,} categories; the limit is {limits.MAX_AUDIENCE_CATEGORIES:,}."
        )
        raise InvalidError("AUDIENCE_TOO_LARGE", message, field="names")
    response = pb.ResolveCategoriesResponse()
    faulty = 0
    for name in request.names:
        resolution = _resolution(
            schema, name[: limits.MAX_NAME_CHARACTERS * limits.MAX_DEPTH], faulty < MOST_HINTS
        )
        response.resolutions.append(resolution)
        if not resolution.HasField("category"):
            faulty += 1
    return response


def _resolution(schema: Schema, name: str, with_hint: bool) -> _Resolution:
    taxonomy = schema.taxonomy
    found = taxonomy.find(name)
    if len(found) != 1 and not with_hint:
        shown = name[: limits.MAX_NAME_CHARACTERS]
        if found:
            return _Resolution(
                reason="AMBIGUOUS_CATEGORY", problem=f"{shown!r} names {len(found)} categories."
            )
        return _Resolution(reason="UNKNOWN_CATEGORY", problem=f"No category is called {shown!r}.")
    try:
        index = taxonomy.resolve(name)
    except InvalidError as error:
        return _Resolution(reason=error.reason, problem=str(error))
    category = category_to_proto(schema, index)
    if taxonomy.sensitive[index]:
        problem = f"{category.path} is sensitive, so it cannot be targeted."
        return _Resolution(category=category, reason="SENSITIVE_CATEGORY", problem=problem)
    return _Resolution(category=category)


def _by_id(audience: Audience, size: int, schema: Schema) -> Audience:
    resolved = resolve(audience, schema)
    resolved.check_size(size)
    return resolved.by_id()


def _view(saved: SavedAudience, schema: Schema) -> pb.SavedAudience:
    message = pb.SavedAudience(
        name=f"savedAudiences/{saved.id}",
        etag=saved.etag,
        title=saved.title,
        audience=audience_to_proto(saved.audience),
        size=saved.size,
        audience_in_words=in_words(saved.audience, schema),
        create_time=timestamp(saved.created_at),
    )
    if not message.audience_in_words:
        message.problem = _problem(saved.audience, schema)
        return message
    taxonomy = schema.taxonomy
    named = dict.fromkeys(taxonomy.index[id_] for id_ in saved.audience.categories)
    message.dropped_categories.extend(taxonomy.path(index) for index in named if taxonomy.sensitive[index])
    return message


def _problem(audience: Audience, schema: Schema) -> str:
    """Say why a schema no longer allows an audience that is stored by id."""
    if all(id_ in schema.taxonomy.index for id_ in audience.categories):
        try:
            resolve(audience, schema)
        except InvalidError as error:
            return str(error)
    return "One of its categories no longer exists."
