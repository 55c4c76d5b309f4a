"""MarketerService."""

from itertools import pairwise

import sqlalchemy as sa

from horoball import limits
from horoball.text import check_text
from horoball.v1 import campaign_pb2
from horoball.v1 import marketer_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball.wire.public import digest_of
from horoball_server.coordinator.campaigns import history, releases, store
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState
from horoball_server.coordinator.campaigns.catalog import able_phones
from horoball_server.coordinator.campaigns.manager import CampaignManager
from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.marketers import creatives
from horoball_server.coordinator.models.versions import ModelCache
from horoball_server.coordinator.services import account_messages
from horoball_server.coordinator.services import campaign_messages as messages
from horoball_server.coordinator.services.campaign_views import views
from horoball_server.coordinator.services.resources import id_in, page
from horoball_server.coordinator.services.saved_audiences import SavedAudienceCalls
from horoball_server.runtime.gate import Caller


class MarketerService(SavedAudienceCalls):
    def __init__(self, environment: Environment, model_cache: ModelCache) -> None:
        super().__init__(environment, model_cache)
        self._campaigns = CampaignManager(environment, model_cache)

    def GetIdentity(
        self, request: pb.MarketerServiceGetIdentityRequest, caller: Caller
    ) -> pb.MarketerServiceGetIdentityResponse:
        with self._database.snapshot() as connection:
            identity = account_messages.identity(connection, caller, self._config.currency)
        return pb.MarketerServiceGetIdentityResponse(identity=identity)

    def CreateCampaign(self, request: pb.CreateCampaignRequest, caller: Caller) -> pb.CreateCampaignResponse:
        check_text(request.request_id, field="request_id", limit=limits.MAX_TITLE_CHARACTERS, required=False)
        digest = digest_of(request.campaign.SerializeToString(deterministic=True))
        if earlier := self._campaigns.earlier(caller.holder, request.request_id, digest):
            return pb.CreateCampaignResponse(campaign=self._shown(earlier))
        draft = messages.campaign_from_proto(request.campaign, caller.holder, self._clock.certain())
        creatives.check_new(draft.listing)
        forecast = messages.forecast_to_proto(self._campaigns.forecast(draft, request.base_rates))
        campaign = self._campaigns.create(
            draft, request_id=request.request_id, request_digest=digest, validate_only=request.validate_only
        )
        return pb.CreateCampaignResponse(campaign=self._shown(campaign), forecast=forecast)

    def GetCampaign(self, request: pb.GetCampaignRequest, caller: Caller) -> pb.GetCampaignResponse:
        with self._database.reading() as connection:
            campaign = store.get(connection, caller.holder, id_in(request.name, "campaigns"))
            return pb.GetCampaignResponse(campaign=self._message(connection, campaign))

    def ListCampaigns(self, request: pb.ListCampaignsRequest, caller: Caller) -> pb.ListCampaignsResponse:
        with self._database.reading() as connection:
            everything = store.ids(connection, marketer=caller.holder)
            ids, token = page(
                everything, size=request.page_size, token=request.page_token, scope=caller.holder
            )
            found = views(connection, store.read(connection, ids), self._models, self._clock.now())
        return pb.ListCampaignsResponse(campaigns=found, next_page_token=token)

    def UpdateCampaign(self, request: pb.UpdateCampaignRequest, caller: Caller) -> pb.UpdateCampaignResponse:
        campaign = self._campaigns.update(
            caller.holder,
            id_in(request.campaign.name, "campaigns"),
            lambda old: messages.edited(old, request.campaign, request.update_mask),
        )
        return pb.UpdateCampaignResponse(campaign=self._shown(campaign))

    def PauseCampaign(self, request: pb.PauseCampaignRequest, caller: Caller) -> pb.PauseCampaignResponse:
        campaign = self._campaigns.pause(caller.holder, id_in(request.name, "campaigns"))
        return pb.PauseCampaignResponse(campaign=self._shown(campaign))

    def ResumeCampaign(self, request: pb.ResumeCampaignRequest, caller: Caller) -> pb.ResumeCampaignResponse:
        campaign = self._campaigns.resume(caller.holder, id_in(request.name, "campaigns"))
        return pb.ResumeCampaignResponse(campaign=self._shown(campaign))

    def EndCampaign(self, request: pb.EndCampaignRequest, caller: Caller) -> pb.EndCampaignResponse:
        campaign = self._campaigns.end(caller.holder, id_in(request.name, "campaigns"))
        return pb.EndCampaignResponse(campaign=self._shown(campaign))

    def GetResults(self, request: pb.GetResultsRequest, caller: Caller) -> pb.GetResultsResponse:
        with self._database.snapshot() as connection:
            campaign = store.get(connection, caller.holder, id_in(request.name, "campaigns"))
            response = pb.GetResultsResponse(
                campaign=self._message(connection, campaign), currency=self._config.currency
            )
            found, phones = store.releases(connection, campaign.id), self._models.population()
            _, coverage = history.so_far(campaign, found, able_phones(connection, campaign, phones))
        times = [campaign.listing.starts_at, *(release.until for release in found)]
        for release, (start, end) in zip(found, pairwise(times), strict=True):
            response.periods.append(messages.results_to_proto(campaign, release.tally, start, end))
        if found:
            response.total.CopyFrom(response.campaign.total)
            response.phones_ran_out = coverage.ran_out > 0
        if coverage.heard:
            response.share_heard = coverage.share_heard
        if campaign.listing.experiment:
            response.experiment.CopyFrom(messages.experiment_results_to_proto(campaign, found))
        usual = releases.usual_seconds(self._config, phones.phones)
        due = releases.next_round_at(campaign, found[-1].until if found else None, usual)
        if due is not None and campaign.was_approved and campaign.state is not CampaignState.SETTLED:
            response.next_results_time.CopyFrom(timestamp(due))
        return response

    def ListInvoices(
        self, request: pb.MarketerServiceListInvoicesRequest, caller: Caller
    ) -> pb.MarketerServiceListInvoicesResponse:
        with self._database.reading() as connection:
            found, token = account_messages.invoice_page(
                connection,
                caller.holder,
                self._config.currency,
                size=request.page_size,
                token=request.page_token,
            )
        return pb.MarketerServiceListInvoicesResponse(invoices=found, next_page_token=token)

    def _shown(self, campaign: Campaign) -> campaign_pb2.Campaign:
        with self._database.reading() as connection:
            return self._message(connection, campaign)

    def _message(self, connection: sa.Connection, campaign: Campaign) -> campaign_pb2.Campaign:
        return views(connection, [campaign], self._models, self._clock.now())[0]
