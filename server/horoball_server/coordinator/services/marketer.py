"""MarketerService: the calls that marketers make."""

from horoball import limits
from horoball.text import check_text
from horoball.v1 import marketer_pb2 as pb
from horoball.v1 import match_pb2
from horoball.wire.public import digest_of
from horoball_server.coordinator.services import (
    account_messages,
    categories,
    launching,
    match,
    picture_messages,
    saved_audiences,
)
from horoball_server.coordinator.services import campaign_messages as messages
from horoball_server.coordinator.services import drafts as draft_calls
from horoball_server.coordinator.services.resources import Cursor, id_in
from horoball_server.coordinator.store import campaigns as stored_campaigns
from horoball_server.coordinator.workflows import campaigns, drafts, marketers, pictures
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.runtime.gate import Caller


class MarketerService:
    """Answers marketers. Questions about audiences have the same answer for all, and all else is the caller's own."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store

    # Audiences

    def Match(self, request: match_pb2.MatchRequest, _: Caller) -> match_pb2.MatchResponse:
        return match.match(self._coordinator.matcher, request)

    def ListSegments(
        self, request: match_pb2.ListSegmentsRequest, _: Caller
    ) -> match_pb2.ListSegmentsResponse:
        return match.list_segments(self._coordinator.matcher, request)

    def SearchCategories(
        self, request: match_pb2.SearchCategoriesRequest, _: Caller
    ) -> match_pb2.SearchCategoriesResponse:
        return categories.search_categories(self._coordinator.matcher, request, self._coordinator.names)

    def GetCategory(self, request: match_pb2.GetCategoryRequest, _: Caller) -> match_pb2.GetCategoryResponse:
        return categories.get_category(self._coordinator.matcher, request)

    def ListCategories(
        self, request: match_pb2.ListCategoriesRequest, _: Caller
    ) -> match_pb2.ListCategoriesResponse:
        return categories.list_categories(self._coordinator.matcher, request)

    def ListAttributes(
        self, request: match_pb2.ListAttributesRequest, _: Caller
    ) -> match_pb2.ListAttributesResponse:
        return categories.list_attributes(self._coordinator.matcher, request)

    def ResolveCategories(
        self, request: pb.ResolveCategoriesRequest, _: Caller
    ) -> pb.ResolveCategoriesResponse:
        return saved_audiences.resolve_categories(self._coordinator.matcher.schema, request)

    def CreateSavedAudience(
        self, request: pb.CreateSavedAudienceRequest, caller: Caller
    ) -> pb.CreateSavedAudienceResponse:
        return saved_audiences.create(self._coordinator, caller.holder, request)

    def ListSavedAudiences(
        self, request: pb.ListSavedAudiencesRequest, caller: Caller
    ) -> pb.ListSavedAudiencesResponse:
        return saved_audiences.list_all(self._coordinator, caller.holder, request)

    def UpdateSavedAudience(
        self, request: pb.UpdateSavedAudienceRequest, caller: Caller
    ) -> pb.UpdateSavedAudienceResponse:
        return saved_audiences.update(self._coordinator, caller.holder, request)

    def DeleteSavedAudience(
        self, request: pb.DeleteSavedAudienceRequest, caller: Caller
    ) -> pb.DeleteSavedAudienceResponse:
        marketers.delete_audience(self._coordinator, caller.holder, id_in(request.name, "savedAudiences"))
        return pb.DeleteSavedAudienceResponse()

    # Drafts

    def SaveDraft(self, request: pb.SaveDraftRequest, caller: Caller) -> pb.SaveDraftResponse:
        return draft_calls.save_draft(self._coordinator, caller.holder, request)

    def GetDraft(self, request: pb.GetDraftRequest, caller: Caller) -> pb.GetDraftResponse:
        return draft_calls.get_draft(self._coordinator, caller.holder, request)

    def ListDrafts(self, request: pb.ListDraftsRequest, caller: Caller) -> pb.ListDraftsResponse:
        return draft_calls.list_drafts(self._coordinator, caller.holder, request)

    def DeleteDraft(self, request: pb.DeleteDraftRequest, caller: Caller) -> pb.DeleteDraftResponse:
        drafts.delete(self._coordinator, caller.holder, id_in(request.name, "drafts"))
        return pb.DeleteDraftResponse()

    def LaunchDraft(self, request: pb.LaunchDraftRequest, caller: Caller) -> pb.LaunchDraftResponse:
        return draft_calls.launch_draft(self._coordinator, caller.holder, request)

    # Campaigns

    def CreateCampaign(self, request: pb.CreateCampaignRequest, caller: Caller) -> pb.CreateCampaignResponse:
        check_text(request.request_id, field="request_id", limit=limits.MAX_TITLE_CHARACTERS, required=False)
        campaign, forecast = launching.create(
            self._coordinator,
            caller.holder,
            request.campaign,
            request.base_rates,
            request_id=request.request_id,
            request_digest=digest_of(request.campaign.SerializeToString(deterministic=True)),
            validate_only=request.validate_only,
        )
        return pb.CreateCampaignResponse(campaign=campaign, forecast=forecast)

    def GetCampaign(self, request: pb.GetCampaignRequest, caller: Caller) -> pb.GetCampaignResponse:
        with self._store.reading() as connection:
            campaign = stored_campaigns.get(connection, caller.holder, id_in(request.name, "campaigns"))
        return pb.GetCampaignResponse(campaign=messages.view(self._coordinator, campaign))

    def ListCampaigns(self, request: pb.ListCampaignsRequest, caller: Caller) -> pb.ListCampaignsResponse:
        cursor = Cursor.of(request, scope=f"{caller.holder}/{request.newest_first}")
        found, token = messages.page(
            self._coordinator, cursor, marketer=caller.holder, newest_first=request.newest_first
        )
        return pb.ListCampaignsResponse(campaigns=found, next_page_token=token)

    def UpdateCampaign(self, request: pb.UpdateCampaignRequest, caller: Caller) -> pb.UpdateCampaignResponse:
        campaign = launching.update(
            self._coordinator,
            caller.holder,
            id_in(request.campaign.name, "campaigns"),
            request.campaign,
            request.update_mask,
            etag=request.etag,
            validate_only=request.validate_only,
        )
        return pb.UpdateCampaignResponse(campaign=campaign)

    def PauseCampaign(self, request: pb.PauseCampaignRequest, caller: Caller) -> pb.PauseCampaignResponse:
        campaign = campaigns.pause(self._coordinator, caller.holder, id_in(request.name, "campaigns"))
        return pb.PauseCampaignResponse(campaign=messages.view(self._coordinator, campaign))

    def ResumeCampaign(self, request: pb.ResumeCampaignRequest, caller: Caller) -> pb.ResumeCampaignResponse:
        campaign = campaigns.resume(self._coordinator, caller.holder, id_in(request.name, "campaigns"))
        return pb.ResumeCampaignResponse(campaign=messages.view(self._coordinator, campaign))

    def EndCampaign(self, request: pb.EndCampaignRequest, caller: Caller) -> pb.EndCampaignResponse:
        campaign = campaigns.end(self._coordinator, caller.holder, id_in(request.name, "campaigns"))
        return pb.EndCampaignResponse(campaign=messages.view(self._coordinator, campaign))

    def GetResults(self, request: pb.GetResultsRequest, caller: Caller) -> pb.GetResultsResponse:
        with self._store.snapshot() as connection:
            campaign = stored_campaigns.get(connection, caller.holder, id_in(request.name, "campaigns"))
            return messages.full_results(self._coordinator, connection, campaign)

    # Pictures

    async def CreatePicture(
        self, request: pb.CreatePictureRequest, caller: Caller
    ) -> pb.CreatePictureResponse:
        picture = await pictures.upload(self._coordinator, caller.holder, request.content)
        return pb.CreatePictureResponse(picture=picture_messages.picture_to_proto(picture))

    def GetPicture(
        self, request: pb.MarketerServiceGetPictureRequest, caller: Caller
    ) -> pb.MarketerServiceGetPictureResponse:
        picture = picture_messages.stored(self._coordinator, caller.holder, request.digest)
        return pb.MarketerServiceGetPictureResponse(picture=picture)

    # The account

    def GetIdentity(
        self, request: pb.MarketerServiceGetIdentityRequest, caller: Caller
    ) -> pb.MarketerServiceGetIdentityResponse:
        return pb.MarketerServiceGetIdentityResponse(
            identity=account_messages.identity(self._coordinator, caller)
        )

    def ListInvoices(
        self, request: pb.MarketerServiceListInvoicesRequest, caller: Caller
    ) -> pb.MarketerServiceListInvoicesResponse:
        found, token = account_messages.invoice_page(self._coordinator, request, caller.holder)
        return pb.MarketerServiceListInvoicesResponse(invoices=found, next_page_token=token)
