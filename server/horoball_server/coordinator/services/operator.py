"""OperatorService: the calls that the platform's operator makes."""

from typing import Any

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball.wire.public import decode_schema, encode_schema
from horoball_server.coordinator.services import account_messages, campaign_messages, picture_messages, status
from horoball_server.coordinator.services.resources import Cursor, id_in, masked, page
from horoball_server.coordinator.store import bills, campaigns, credentials, devices, divisions, pay, payouts
from horoball_server.coordinator.store import marketers as stored_marketers
from horoball_server.coordinator.store import models as stored_models
from horoball_server.coordinator.store import rounds as stored_rounds
from horoball_server.coordinator.workflows import (
    access,
    billing,
    marketers,
    models,
    paying,
    results,
    reviews,
    rounds,
    terms,
)
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.runtime.gate import Caller
from horoball_server.runtime.jobs import JobRunner

PHONE_COUNT_DAYS = 90
"""How many days of phone counts are listed when the request names no number."""


class OperatorService:
    """Answers the operator. The status says how the coordinator's `jobs` fare, and whether it `is_idle`."""

    def __init__(self, coordinator: Coordinator, jobs: JobRunner, *, is_idle: bool) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store
        self._money = coordinator.config.money
        self._jobs = jobs
        self._is_idle = is_idle

    # Access

    def GetIdentity(
        self, request: pb.OperatorServiceGetIdentityRequest, caller: Caller
    ) -> pb.OperatorServiceGetIdentityResponse:
        return pb.OperatorServiceGetIdentityResponse(
            identity=account_messages.identity(self._coordinator, caller)
        )

    def CreateEnrolmentCodes(
        self, request: pb.CreateEnrolmentCodesRequest, _: Caller
    ) -> pb.CreateEnrolmentCodesResponse:
        codes, expires_at = access.issue_codes(self._coordinator, request.payees, load=request.load)
        return pb.CreateEnrolmentCodesResponse(codes=codes, expire_time=timestamp(expires_at))

    def RevokeDevices(self, request: pb.RevokeDevicesRequest, _: Caller) -> pb.RevokeDevicesResponse:
        revoked, unknown = access.revoke_payees(self._coordinator, request.payees)
        return pb.RevokeDevicesResponse(revoked=revoked, unknown_payees=unknown)

    def CreateApiKey(self, request: pb.CreateApiKeyRequest, _: Caller) -> pb.CreateApiKeyResponse:
        key, secret = access.issue_key(self._coordinator, request.role, request.holder)
        return pb.CreateApiKeyResponse(api_key=_api_key(key), secret=secret)

    def ListApiKeys(self, request: pb.ListApiKeysRequest, _: Caller) -> pb.ListApiKeysResponse:
        cursor = Cursor.of(request, scope="apiKeys")
        with self._store.reading() as connection:
            found = credentials.keys_in_force(connection, after=cursor.after_id, limit=cursor.limit)
        keys, token = cursor.page(found, lambda key: key.id)
        return pb.ListApiKeysResponse(api_keys=map(_api_key, keys), next_page_token=token)

    def RevokeApiKey(self, request: pb.RevokeApiKeyRequest, _: Caller) -> pb.RevokeApiKeyResponse:
        access.revoke_key(self._coordinator, id_in(request.name, "apiKeys"))
        return pb.RevokeApiKeyResponse()

    # Status and rounds

    def GetStatus(self, request: pb.GetStatusRequest, _: Caller) -> pb.GetStatusResponse:
        with self._store.reading() as connection:
            return status.status(self._coordinator, connection, self._jobs, is_idle=self._is_idle)

    def ListPhoneCounts(self, request: pb.ListPhoneCountsRequest, _: Caller) -> pb.ListPhoneCountsResponse:
        if not 0 <= request.days <= limits.MAX_PHONE_COUNT_DAYS:
            message = f"days must be between 0 and {limits.MAX_PHONE_COUNT_DAYS:,}."
            raise InvalidError("BAD_DAYS", message, field="days")
        with self._store.reading() as connection:
            today = devices.count_today(connection, self._coordinator.clock.now())
            first_day = today.day - (request.days or PHONE_COUNT_DAYS) + 1
            earlier = devices.stored_counts(connection, first_day, today.day - 1)
        return pb.ListPhoneCountsResponse(phone_counts=map(_phone_count, [*earlier, today]))

    def GetRound(self, request: pb.GetRoundRequest, _: Caller) -> pb.GetRoundResponse:
        with self._store.reading() as connection:
            round_ = stored_rounds.get(connection, id=id_in(request.name, "rounds"))
            response = pb.GetRoundResponse(round=status.round_to_proto(connection, round_))
            if round_.total_digest:
                total = rounds.released_sum(connection, round_)
                response.MergeFrom(pb.GetRoundResponse(noisy_sum=total.values.tolist(), noise=total.noise))
        return response

    def OpenRound(self, request: pb.OpenRoundRequest, _: Caller) -> pb.OpenRoundResponse:
        if request.HasField("load"):
            load = request.load
            opened = rounds.open_load_round(
                self._coordinator, length=load.length, target_cohort=load.target_cohort
            )
        elif request.HasField("results"):
            opened = results.open_round_now(self._coordinator)
        else:
            raise InvalidError("BAD_ROUND_KIND", "Set results or load.", field="kind")
        return pb.OpenRoundResponse(round=self._read_round(opened.id))

    def CloseRound(self, request: pb.CloseRoundRequest, _: Caller) -> pb.CloseRoundResponse:
        round_id = id_in(request.name, "rounds")
        rounds.close_round(self._coordinator, round_id)
        return pb.CloseRoundResponse(round=self._read_round(round_id))

    # Models and the schema

    def ListModels(self, request: pb.ListModelsRequest, _: Caller) -> pb.ListModelsResponse:
        with self._store.reading() as connection:
            everything = stored_models.all_versions(connection)
        shown, token = page(everything, request, scope=f"models/{everything[0].number}")
        return pb.ListModelsResponse(models=map(_model, shown), next_page_token=token)

    def RollBackModel(self, request: pb.RollBackModelRequest, _: Caller) -> pb.RollBackModelResponse:
        version = models.roll_back(self._coordinator, request.version, request.expected_latest_version)
        return pb.RollBackModelResponse(model_version=version)

    def GetSchema(self, request: pb.GetSchemaRequest, _: Caller) -> pb.GetSchemaResponse:
        with self._store.reading() as connection:
            version = stored_models.latest_version(connection)
            return pb.GetSchemaResponse(
                schema=encode_schema(stored_models.schema(connection, version)),
                etag=models.schema_etag(connection, version),
            )

    def SuggestFlags(self, request: pb.SuggestFlagsRequest, _: Caller) -> pb.SuggestFlagsResponse:
        schema = decode_schema(request.schema)
        names = self._coordinator.names
        flags = names.suggested_flags(schema) if names.model else frozenset()
        return pb.SuggestFlagsResponse(flags=sorted(flags), sentence_model=names.model)

    def UpdateSchema(self, request: pb.UpdateSchemaRequest, _: Caller) -> pb.UpdateSchemaResponse:
        update = models.update_schema(
            self._coordinator,
            decode_schema(request.schema),
            allow_renaming=request.allow_renaming,
            validate_only=request.validate_only,
            etag=request.etag,
        )
        change = update.change
        return pb.UpdateSchemaResponse(
            model_version=update.version,
            kept=len(change.kept),
            added=len(change.new.taxonomy) - len(change.kept),
            removed=len(change.old.taxonomy) - len(change.kept),
            renamed=len(change.renamed),
            match_ready=update.match_ready,
            paused_campaigns=[
                pb.UpdateSchemaResponse.Pause(campaign=name, reason=reason)
                for name, reason in update.effects.paused.items()
            ],
            narrowed_campaigns=[
                pb.UpdateSchemaResponse.Narrowing(campaign=name, categories=paths)
                for name, paths in update.effects.narrowed.items()
            ],
        )

    # Marketers and their campaigns

    def ListMarketers(self, request: pb.ListMarketersRequest, _: Caller) -> pb.ListMarketersResponse:
        cursor = Cursor.of(request, scope="marketers")
        with self._store.snapshot() as connection:
            following = stored_marketers.by_name(connection, after=cursor.after, limit=cursor.limit)
            found, token = cursor.page(following, lambda marketer: marketer.holder)
            accounts = account_messages.accounts(connection, found)
        return pb.ListMarketersResponse(marketers=accounts, next_page_token=token)

    def UpdateMarketer(self, request: pb.UpdateMarketerRequest, _: Caller) -> pb.UpdateMarketerResponse:
        stated = request.marketer
        values: dict[str, Any] = {
            "trusted": stated.trusted,
            "credit_limit_minor": stated.credit_limit_minor
            if stated.HasField("credit_limit_minor")
            else None,
            "carry_limit_minor": stated.carry_limit_minor if stated.HasField("carry_limit_minor") else None,
        }
        changes = {path: values[path] for path in masked(request.update_mask, list(values))}
        changed = terms.change_terms(self._coordinator, stated.holder, etag=stated.etag, **changes)
        with self._store.snapshot() as connection:
            return pb.UpdateMarketerResponse(
                marketer=account_messages.account(connection, changed.marketer),
                reviewed_campaigns=campaign_messages.views(self._coordinator, connection, changed.reviewed),
            )

    def AssignSponsor(self, request: pb.AssignSponsorRequest, _: Caller) -> pb.AssignSponsorResponse:
        marketers.assign_sponsor(self._coordinator, request.sponsor, request.marketer)
        return pb.AssignSponsorResponse()

    def SetLeastPrice(self, request: pb.SetLeastPriceRequest, _: Caller) -> pb.SetLeastPriceResponse:
        marketers.set_least_price(self._coordinator, request.least_price_minor)
        return pb.SetLeastPriceResponse()

    def ListAllCampaigns(self, request: pb.ListAllCampaignsRequest, _: Caller) -> pb.ListAllCampaignsResponse:
        where: dict[str, object] = {}
        with self._store.reading() as connection:
            if request.marketer:
                where["marketer"] = stored_marketers.get(connection, request.marketer).holder
            if request.name:
                where["id"] = campaigns.get(connection, None, id_in(request.name, "campaigns")).id
        cursor = Cursor.of(request, scope=f"campaigns/{request.waiting}/{request.newest_first}/{where}")
        waiting_at = self._coordinator.clock.now() if request.waiting else None
        found, token = campaign_messages.page(
            self._coordinator, cursor, newest_first=request.newest_first, waiting_at=waiting_at, **where
        )
        return pb.ListAllCampaignsResponse(campaigns=found, next_page_token=token)

    def GetPicture(
        self, request: pb.OperatorServiceGetPictureRequest, _: Caller
    ) -> pb.OperatorServiceGetPictureResponse:
        picture = picture_messages.stored(self._coordinator, None, request.digest)
        return pb.OperatorServiceGetPictureResponse(picture=picture)

    def ApproveCampaign(self, request: pb.ApproveCampaignRequest, _: Caller) -> pb.ApproveCampaignResponse:
        campaign = reviews.approve(self._coordinator, id_in(request.name, "campaigns"), request.etag)
        return pb.ApproveCampaignResponse(campaign=campaign_messages.view(self._coordinator, campaign))

    def RejectCampaign(self, request: pb.RejectCampaignRequest, _: Caller) -> pb.RejectCampaignResponse:
        campaign = reviews.reject(
            self._coordinator, id_in(request.name, "campaigns"), request.etag, request.reason
        )
        return pb.RejectCampaignResponse(campaign=campaign_messages.view(self._coordinator, campaign))

    def TakeDownCampaign(self, request: pb.TakeDownCampaignRequest, _: Caller) -> pb.TakeDownCampaignResponse:
        campaign = reviews.take_down(self._coordinator, id_in(request.name, "campaigns"), request.reason)
        return pb.TakeDownCampaignResponse(campaign=campaign_messages.view(self._coordinator, campaign))

    # Money

    def CreatePayout(self, request: pb.CreatePayoutRequest, _: Caller) -> pb.CreatePayoutResponse:
        cursor = Cursor.of(request, scope=request.payout_id)
        if not cursor.after:
            paying.create_payout(self._coordinator, request.payout_id)
        found = paying.payout_lines(self._coordinator, request.payout_id, cursor.after, limit=cursor.limit)
        lines, token = cursor.page(found, lambda line: line.payee)
        return pb.CreatePayoutResponse(
            currency=self._money.code,
            currency_decimals=self._money.decimals,
            lines=[pb.CreatePayoutResponse.Line(**line._asdict()) for line in lines],
            next_page_token=token,
        )

    def MarkPayoutPaid(self, request: pb.MarkPayoutPaidRequest, _: Caller) -> pb.MarkPayoutPaidResponse:
        paying.mark_payout_paid(self._coordinator, request.payout_id)
        return pb.MarkPayoutPaidResponse()

    def ListPayouts(self, request: pb.ListPayoutsRequest, _: Caller) -> pb.ListPayoutsResponse:
        with self._store.reading() as connection:
            everything = payouts.newest_first(connection)
        found, token = page(everything, request, scope=f"payouts/{len(everything)}")
        return pb.ListPayoutsResponse(payouts=map(_payout, found), next_page_token=token)

    def BillCarriedSum(self, request: pb.BillCarriedSumRequest, _: Caller) -> pb.BillCarriedSumResponse:
        billing.bill_carried_sum(self._coordinator, request.marketer, request.amount_minor)
        with self._store.snapshot() as connection:
            marketer = stored_marketers.get(connection, request.marketer)
            return pb.BillCarriedSumResponse(marketer=account_messages.account(connection, marketer))

    def CreateInvoices(self, request: pb.CreateInvoicesRequest, _: Caller) -> pb.CreateInvoicesResponse:
        ends_at = request.end_time.seconds if request.HasField("end_time") else None
        made = billing.create_invoices(self._coordinator, ends_at=ends_at)
        return pb.CreateInvoicesResponse(
            invoices=[account_messages.invoice(invoice, self._money) for invoice in made]
        )

    def ListInvoices(
        self, request: pb.OperatorServiceListInvoicesRequest, _: Caller
    ) -> pb.OperatorServiceListInvoicesResponse:
        found, token = account_messages.invoice_page(self._coordinator, request, request.marketer)
        return pb.OperatorServiceListInvoicesResponse(invoices=found, next_page_token=token)

    def MarkInvoicePaid(self, request: pb.MarkInvoicePaidRequest, _: Caller) -> pb.MarkInvoicePaidResponse:
        paid = billing.mark_invoice_paid(self._coordinator, id_in(request.name, "invoices"))
        return pb.MarkInvoicePaidResponse(invoice=account_messages.invoice(paid, self._money))

    def GetAccounts(self, request: pb.GetAccountsRequest, _: Caller) -> pb.GetAccountsResponse:
        with self._store.snapshot() as connection:
            balance = pay.everyones_balance(connection)
            billed = bills.billed(connection)
            carries = bills.carries(connection)
            held_minor = divisions.held_minor(connection)
        return pb.GetAccountsResponse(
            currency=self._money.code,
            currency_decimals=self._money.decimals,
            billed_minor={holder: totals.total_minor for holder, totals in billed.items()},
            carried_minor={holder: carry.amount_minor for holder, carry in carries.items()},
            share_minor=balance.share_minor,
            share_held_minor=held_minor,
            earned_minor=balance.earned_minor,
            owed_minor=balance.owed_minor,
            in_payout_minor=balance.in_payout_minor,
            paid_minor=balance.paid_minor,
            uninvoiced_minor=sum(totals.uninvoiced_minor for totals in billed.values()),
            due_minor=sum(totals.unpaid_minor - totals.uninvoiced_minor for totals in billed.values()),
            received_minor=sum(totals.received_minor for totals in billed.values()),
        )

    def _read_round(self, round_id: int) -> pb.Round:
        with self._store.reading() as connection:
            return status.round_to_proto(connection, stored_rounds.get(connection, id=round_id))


def _api_key(key: credentials.ApiKey) -> pb.ApiKey:
    return pb.ApiKey(
        name=f"apiKeys/{key.id}", role=key.role, holder=key.holder, create_time=timestamp(key.created_at)
    )


def _phone_count(count: devices.PhoneCount) -> pb.PhoneCount:
    start = timestamp(count.day * DAY_SECONDS)
    return pb.PhoneCount(start_time=start, enrolled=count.enrolled, present=count.present, seen=count.seen)


def _model(version: stored_models.ModelVersion) -> pb.Model:
    return pb.Model(
        version=version.number,
        note=version.note,
        create_time=timestamp(version.created_at),
        schema_digest=version.schema_digest.hex(),
    )


def _payout(stored: payouts.Payout) -> pb.Payout:
    return pb.Payout(
        payout_id=stored.id,
        create_time=timestamp(stored.created_at),
        pay_time=None if stored.paid_at is None else timestamp(stored.paid_at),
        payees=stored.payees,
        total_minor=stored.total_minor,
        share_minor=stored.share_minor,
        unfinished=not stored.is_finished,
    )
