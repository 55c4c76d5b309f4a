"""Launching and editing the campaign that a marketer's message states, whether it is in a request or in a draft."""

from collections.abc import Sequence

from google.protobuf.field_mask_pb2 import FieldMask

from horoball.v1.campaign_pb2 import Campaign, Forecast
from horoball_server.coordinator.services import campaign_messages as messages
from horoball_server.coordinator.services.resources import masked
from horoball_server.coordinator.services.violations import REFUSALS, with_the_rest
from horoball_server.coordinator.store import campaigns as stored_campaigns
from horoball_server.coordinator.workflows import campaigns
from horoball_server.coordinator.workflows.coordinator import Coordinator


def create(
    coordinator: Coordinator,
    holder: str,
    message: Campaign,
    base_rates: Sequence[float],
    *,
    request_id: str,
    request_digest: bytes,
    validate_only: bool,
) -> tuple[Campaign, Forecast | None]:
    """Launch a campaign, and return it with its forecast. A repeated request returns its campaign alone."""
    with coordinator.store.reading() as connection:
        earlier = campaigns.made_earlier(connection, holder, request_id, request_digest)
    if earlier:
        return messages.view(coordinator, earlier), None
    now = coordinator.clock.checked_now()
    try:
        draft = messages.campaign_from_proto(message, holder, now)
        draft.check_new_text()
        forecast = messages.forecast_to_proto(campaigns.forecast(coordinator, draft, base_rates))
        campaign = campaigns.launch(
            coordinator,
            draft,
            request_id=request_id,
            request_digest=request_digest,
            validate_only=validate_only,
        )
    except REFUSALS as error:
        raise with_the_rest(error, coordinator, holder, message) from None
    return messages.view(coordinator, campaign), forecast


def update(
    coordinator: Coordinator,
    holder: str,
    campaign_id: int,
    message: Campaign,
    mask: FieldMask,
    *,
    etag: str,
    validate_only: bool,
) -> Campaign:
    """Change the masked fields of a campaign, and return it."""
    try:
        campaign = campaigns.edit(
            coordinator,
            holder,
            campaign_id,
            lambda old: messages.edited(old, message, mask, etag),
            validate_only=validate_only,
        )
    except REFUSALS as error:
        if error.field in ("", "etag", "update_mask"):  # No field of the campaign is at fault.
            raise
        paths = masked(mask, messages.UPDATABLE)
        changed = with_changes(coordinator, holder, campaign_id, message, paths)
        raise with_the_rest(error, coordinator, holder, changed, paths) from None
    return messages.view(coordinator, campaign)


def with_changes(
    coordinator: Coordinator, holder: str, campaign_id: int, message: Campaign, paths: Sequence[str]
) -> Campaign:
    """Return a campaign as it stands, with these of its fields taken from a message. Nothing is checked."""
    with coordinator.store.reading() as connection:
        campaign = stored_campaigns.get(connection, holder, campaign_id)
    changed = messages.campaign_to_proto(campaign, coordinator.clock.now())
    FieldMask(paths=paths).MergeMessage(
        message, changed, replace_message_field=True, replace_repeated_field=True
    )
    if (
        changed.experiment.variants and "experiment" not in paths
    ):  # The creative stands for the first of them.
        changed.experiment.variants[0].creative.CopyFrom(changed.creative)
    return changed
