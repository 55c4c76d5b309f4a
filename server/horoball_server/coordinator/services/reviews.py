"""OperatorService's calls about marketers and their campaigns."""

from dataclasses import replace
from typing import Any

from horoball.v1 import campaign_pb2
from horoball.v1 import operator_pb2 as pb
from horoball_server.coordinator.campaigns import reviews, store
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.coordinator import Coordinator
from horoball_server.coordinator.environment import Component
from horoball_server.coordinator.marketers import sponsors, terms
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.services import account_messages as messages
from horoball_server.coordinator.services.campaign_views import views
from horoball_server.coordinator.services.resources import id_in, masked, page
from horoball_server.runtime.gate import Caller


class ReviewCalls(Component):
    def __init__(self, coordinator: Coordinator) -> None:
        super().__init__(coordinator.environment)
        self._reviewer, self._models = coordinator.reviewer, coordinator.model_cache

    def ListMarketers(self, request: pb.ListMarketersRequest, _: Caller) -> pb.ListMarketersResponse:
        with self._database.snapshot() as connection:
            everyone = terms.everyone(connection)
            scope = f"marketers/{len(everyone)}"
            found, token = page(everyone, size=request.page_size, token=request.page_token, scope=scope)
            return pb.ListMarketersResponse(
                marketers=messages.marketers(connection, found), next_page_token=token
            )

    def UpdateMarketer(self, request: pb.UpdateMarketerRequest, _: Caller) -> pb.UpdateMarketerResponse:
        stated = request.marketer
        limit = stated.credit_limit_minor if stated.HasField("credit_limit_minor") else None
        values: dict[str, Any] = {"trusted": stated.trusted, "credit_limit_minor": limit}
        changes = {path: values[path] for path in masked(request.update_mask, list(values))}
        changed = self._reviewer.change_terms(stated.holder, lambda old: replace(old, **changes))
        with self._database.snapshot() as connection:
            return pb.UpdateMarketerResponse(marketer=messages.marketer(connection, changed))

    def AssignSponsor(self, request: pb.AssignSponsorRequest, _: Caller) -> pb.AssignSponsorResponse:
        with self._database.writing() as connection:
            publication.lock(connection)
            holder = request.marketer and terms.get(connection, request.marketer).holder
            sponsors.assign(connection, request.sponsor, holder)
        return pb.AssignSponsorResponse()

    def SetLeastPrice(self, request: pb.SetLeastPriceRequest, _: Caller) -> pb.SetLeastPriceResponse:
        with self._database.writing() as connection:
            publication.lock(connection)
            terms.set_least_price(connection, request.least_price_minor)
        return pb.SetLeastPriceResponse()

    def ListAllCampaigns(self, request: pb.ListAllCampaignsRequest, _: Caller) -> pb.ListAllCampaignsResponse:
        now, where = self._clock.now(), dict[str, object]()
        with self._database.reading() as connection:
            if request.marketer:
                where["marketer"] = terms.get(connection, request.marketer).holder
            if request.name:
                where["id"] = store.get(connection, None, id_in(request.name, "campaigns")).id
            if request.waiting:
                everything = [one.id for one in reviews.waiting(connection, now, **where)]
            else:
                everything = store.ids(connection, **where)
            scope = f"campaigns/{request.waiting}/{where}"
            ids, token = page(everything, size=request.page_size, token=request.page_token, scope=scope)
            found = views(connection, store.read(connection, ids), self._models, now)
        return pb.ListAllCampaignsResponse(campaigns=found, next_page_token=token)

    def ApproveCampaign(self, request: pb.ApproveCampaignRequest, _: Caller) -> pb.ApproveCampaignResponse:
        campaign = self._reviewer.approve(id_in(request.name, "campaigns"), request.etag)
        return pb.ApproveCampaignResponse(campaign=self._view(campaign))

    def RejectCampaign(self, request: pb.RejectCampaignRequest, _: Caller) -> pb.RejectCampaignResponse:
        campaign = self._reviewer.reject(id_in(request.name, "campaigns"), request.etag, request.reason)
        return pb.RejectCampaignResponse(campaign=self._view(campaign))

    def TakeDownCampaign(self, request: pb.TakeDownCampaignRequest, _: Caller) -> pb.TakeDownCampaignResponse:
        campaign = self._reviewer.take_down(id_in(request.name, "campaigns"), request.reason)
        return pb.TakeDownCampaignResponse(campaign=self._view(campaign))

    def _view(self, campaign: Campaign) -> campaign_pb2.Campaign:
        with self._database.reading() as connection:
            return views(connection, [campaign], self._models, self._clock.now())[0]
