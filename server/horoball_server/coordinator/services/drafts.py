"""Saving, reading and launching drafts, from a request to its response."""

from google.protobuf import json_format
from google.protobuf.field_mask_pb2 import FieldMask

from horoball import limits
from horoball.errors import InvalidError
from horoball.offers.creative import is_digest
from horoball.text import check_text
from horoball.v1 import marketer_pb2 as pb
from horoball.v1.campaign_pb2 import Campaign
from horoball.wire.catalog import timestamp
from horoball_server.coordinator.rules.drafts import Draft, check_unchanged, name_of
from horoball_server.coordinator.services import launching
from horoball_server.coordinator.services.campaign_messages import UPDATABLE, view
from horoball_server.coordinator.services.resources import id_in, masked, page
from horoball_server.coordinator.store import campaigns as stored_campaigns
from horoball_server.coordinator.workflows import drafts
from horoball_server.coordinator.workflows.coordinator import Coordinator

_CAMPAIGN_INPUTS = (*UPDATABLE, "start_time", "frequency_cap", "price_minor")
_INPUTS = FieldMask(
    paths=["base_rates", "time_zone", "campaign", "changes"]
    + [f"draft.{name}" for name in _CAMPAIGN_INPUTS if "." not in name]
)
"""The fields of a draft that its marketer writes."""


def save_draft(coordinator: Coordinator, holder: str, request: pb.SaveDraftRequest) -> pb.SaveDraftResponse:
    """Keep a draft. Nothing is checked but that it can be read back."""
    stated = pb.SavedDraft()
    _INPUTS.MergeMessage(request.saved_draft, stated)
    stated.DiscardUnknownFields()
    check_text(stated.time_zone, field="time_zone", limit=limits.MAX_TITLE_CHARACTERS, required=False)
    if stated.campaign:
        with coordinator.store.reading() as connection:
            stored_campaigns.get(connection, holder, id_in(stated.campaign, "campaigns"))
    if stated.changes:
        stated.changes[:] = masked(FieldMask(paths=stated.changes), UPDATABLE)
    draft = Draft(
        marketer=holder,
        id=id_in(request.saved_draft.name, "drafts"),
        content=stated.SerializeToString(deterministic=True),
        pictures=_pictures_in(stated.draft),
        updated_at=int(coordinator.clock.now()),
    )
    try:
        json_format.MessageToDict(stated)
    except (ValueError, json_format.Error):
        raise InvalidError("BAD_DRAFT", "A time in the draft is out of range.", field="saved_draft") from None
    return pb.SaveDraftResponse(
        saved_draft=_view(coordinator, drafts.save(coordinator, draft, etag=request.etag))
    )


def get_draft(coordinator: Coordinator, holder: str, request: pb.GetDraftRequest) -> pb.GetDraftResponse:
    """Return a draft, or the name of the campaign that it became."""
    draft_id = id_in(request.name, "drafts")
    with coordinator.store.reading() as connection:
        if campaign := drafts.launched_as(connection, holder, draft_id):
            launched = pb.SavedDraft(name=name_of(draft_id), campaign=campaign.name, launched=True)
            return pb.GetDraftResponse(saved_draft=launched)
        draft = drafts.get(connection, holder, draft_id)
    return pb.GetDraftResponse(saved_draft=_view(coordinator, draft))


def list_drafts(
    coordinator: Coordinator, holder: str, request: pb.ListDraftsRequest
) -> pb.ListDraftsResponse:
    """Return a page of a marketer's drafts."""
    with coordinator.store.snapshot() as connection:
        waiting = drafts.waiting_ids(connection, holder)
        shown, token = page(waiting, request, scope=f"drafts/{waiting}")
        found = [drafts.get(connection, holder, id_) for id_ in shown]
    return pb.ListDraftsResponse(
        saved_drafts=[_view(coordinator, draft) for draft in found], next_page_token=token
    )


def launch_draft(
    coordinator: Coordinator, holder: str, request: pb.LaunchDraftRequest
) -> pb.LaunchDraftResponse:
    """Launch a draft as its marketer last read it, or make its changes to its campaign."""
    draft_id = id_in(request.name, "drafts")
    with coordinator.store.snapshot() as connection:
        launched = drafts.launched_as(connection, holder, draft_id, etag=request.etag)
        draft = None if launched else drafts.get(connection, holder, draft_id)
    if launched:
        return pb.LaunchDraftResponse(campaign=view(coordinator, launched))
    assert draft is not None
    check_unchanged(draft, request.etag)
    stated = pb.SavedDraft.FromString(draft.content)
    forecast = None
    if stated.campaign:
        campaign = launching.update(
            coordinator,
            holder,
            id_in(stated.campaign, "campaigns"),
            stated.draft,
            FieldMask(paths=stated.changes),
            etag=request.campaign_etag,
            validate_only=request.validate_only,
        )
    else:
        campaign, forecast = launching.create(
            coordinator,
            holder,
            stated.draft,
            stated.base_rates,
            request_id=name_of(draft_id),
            request_digest=draft.etag.encode(),
            validate_only=request.validate_only,
        )
    if not request.validate_only:
        drafts.retire(coordinator, draft)
    return pb.LaunchDraftResponse(campaign=campaign, forecast=forecast)


def _pictures_in(unchecked: Campaign) -> tuple[str, ...]:
    """Return the digests of the pictures that a draft names, in no more creatives than a campaign can have."""
    variants = unchecked.experiment.variants[: limits.MAX_VARIANTS]
    creatives = [unchecked.creative, *(variant.creative for variant in variants)]
    return tuple(creative.picture for creative in creatives if is_digest(creative.picture))


def _view(coordinator: Coordinator, draft: Draft) -> pb.SavedDraft:
    message = pb.SavedDraft.FromString(draft.content)
    message.MergeFrom(
        pb.SavedDraft(name=name_of(draft.id), etag=draft.etag, update_time=timestamp(draft.updated_at))
    )
    if message.campaign:
        campaign_id = id_in(message.campaign, "campaigns")
        changed = launching.with_changes(
            coordinator, draft.marketer, campaign_id, message.draft, message.changes
        )
        message.draft.CopyFrom(changed)
    return message
