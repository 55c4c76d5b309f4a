"""OperatorService."""

from collections.abc import Mapping

from horoball import limits
from horoball.errors import InvalidError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball.wire.public import decode_schema, encode_schema
from horoball_server.coordinator.access import api_keys, devices, phone_counts
from horoball_server.coordinator.coordinator import HELPER_JOB, Coordinator
from horoball_server.coordinator.lanes import schedule
from horoball_server.coordinator.models import revisions, versions
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.lifecycle import released_sum
from horoball_server.coordinator.rounds.round import RoundState
from horoball_server.coordinator.services import account_messages
from horoball_server.coordinator.services import operator_messages as messages
from horoball_server.coordinator.services.billing import BillingCalls
from horoball_server.coordinator.services.resources import id_in, page
from horoball_server.coordinator.services.reviews import ReviewCalls
from horoball_server.runtime.gate import Caller

PHONE_COUNT_DAYS = 90


class OperatorService(ReviewCalls, BillingCalls):
    def __init__(self, coordinator: Coordinator, problems: Mapping[str, str]) -> None:
        super().__init__(coordinator)
        self._coordinator = coordinator
        self._problems = problems

    def GetIdentity(
        self, request: pb.OperatorServiceGetIdentityRequest, caller: Caller
    ) -> pb.OperatorServiceGetIdentityResponse:
        with self._database.reading() as connection:
            identity = account_messages.identity(connection, caller, self._config.currency)
        return pb.OperatorServiceGetIdentityResponse(identity=identity)

    def CreateEnrolmentCodes(
        self, request: pb.CreateEnrolmentCodesRequest, _: Caller
    ) -> pb.CreateEnrolmentCodesResponse:
        expires_at = int(self._clock.certain()) + limits.ENROLMENT_CODE_SECONDS
        with self._database.writing() as connection:
            codes = devices.issue_codes(connection, request.payees, load=request.load, expires_at=expires_at)
        return pb.CreateEnrolmentCodesResponse(codes=codes, expire_time=timestamp(expires_at))

    def RevokeDevices(self, request: pb.RevokeDevicesRequest, _: Caller) -> pb.RevokeDevicesResponse:
        with self._database.writing() as connection:
            revoked, unknown = devices.revoke(connection, request.payees, self._environment.revocations)
        return pb.RevokeDevicesResponse(revoked=revoked, unknown_payees=unknown)

    def CreateApiKey(self, request: pb.CreateApiKeyRequest, _: Caller) -> pb.CreateApiKeyResponse:
        with self._database.writing() as connection:
            key, secret = api_keys.issue(connection, request.role, request.holder, self._clock.now())
        return pb.CreateApiKeyResponse(api_key=messages.api_key(key), secret=secret)

    def ListApiKeys(self, request: pb.ListApiKeysRequest, _: Caller) -> pb.ListApiKeysResponse:
        with self._database.reading() as connection:
            everything = api_keys.in_force(connection)
        keys, token = page(everything, size=request.page_size, token=request.page_token, scope="apiKeys")
        return pb.ListApiKeysResponse(api_keys=map(messages.api_key, keys), next_page_token=token)

    def RevokeApiKey(self, request: pb.RevokeApiKeyRequest, _: Caller) -> pb.RevokeApiKeyResponse:
        with self._database.writing() as connection:
            api_keys.revoke(connection, id_in(request.name, "apiKeys"), self._environment.revocations)
        return pb.RevokeApiKeyResponse()

    def GetStatus(self, request: pb.GetStatusRequest, _: Caller) -> pb.GetStatusResponse:
        problems = dict(self._problems)
        with self._database.reading() as connection:
            done, planned = schedule.progress(connection)
            open_ids = {one.id for one in rounds.latest(connection, state=RoundState.OPEN)}
            failing = [why for id_, why in list(self._coordinator.intake.trouble.values()) if id_ in open_ids]
            return pb.GetStatusResponse(
                deployment=self._config.deployment,
                phones=devices.count(connection),
                protocol_version=PROTOCOL_VERSION,
                phones_present=round(self._coordinator.presence.population.phones),
                warnings=[*self._coordinator.model_cache.matcher.warnings, *messages.low_turnout(connection)],
                phones_by_version=devices.count_by_version(connection),
                model_version=min(
                    publication.read(connection).model_version, self._coordinator.model_cache.version
                ),
                latest_model_version=versions.latest_version(connection),
                steps_planned=planned,
                steps_done=done,
                start_cohort=max(self._config.start_cohort, self._config.policy.least_cohort),
                budget=messages.budget(connection, self._config, self._clock.now()),
                problems=dict.fromkeys([*problems.values(), *failing]),
                helper_healthy=HELPER_JOB not in problems,
                rounds=[messages.round_(connection, one) for one in rounds.recent(connection)],
            )

    def ListPhoneCounts(self, request: pb.ListPhoneCountsRequest, _: Caller) -> pb.ListPhoneCountsResponse:
        if not 0 <= request.days <= limits.MAX_PHONE_COUNT_DAYS:
            raise InvalidError(
                "BAD_DAYS", f"days must be between 0 and {limits.MAX_PHONE_COUNT_DAYS:,}.", field="days"
            )
        with self._database.reading() as connection:
            counts = phone_counts.latest(connection, request.days or PHONE_COUNT_DAYS, self._clock.now())
        return pb.ListPhoneCountsResponse(phone_counts=map(messages.phone_count, counts))

    def GetRound(self, request: pb.GetRoundRequest, _: Caller) -> pb.GetRoundResponse:
        with self._database.reading() as connection:
            round_ = rounds.get(connection, id=id_in(request.name, "rounds"))
            response = pb.GetRoundResponse(round=messages.round_(connection, round_))
            if round_.total_digest:
                total = released_sum(connection, round_)
                response.MergeFrom(pb.GetRoundResponse(noisy_sum=total.values.tolist(), noise=total.noise))
        return response

    def OpenRound(self, request: pb.OpenRoundRequest, _: Caller) -> pb.OpenRoundResponse:
        if not request.WhichOneof("kind"):
            raise InvalidError("BAD_ROUND_KIND", "Set results or load.", field="kind")
        if request.HasField("load"):
            opened = self._coordinator.load.open(request.load.length, request.load.target_cohort)
        else:
            opened = self._coordinator.results.open_now()
        return pb.OpenRoundResponse(round=self._read_round(opened.id))

    def CloseRound(self, request: pb.CloseRoundRequest, _: Caller) -> pb.CloseRoundResponse:
        round_id = id_in(request.name, "rounds")
        self._coordinator.lifecycle.close(round_id)
        return pb.CloseRoundResponse(round=self._read_round(round_id))

    def ListModels(self, request: pb.ListModelsRequest, _: Caller) -> pb.ListModelsResponse:
        with self._database.reading() as connection:
            everything = versions.versions(connection)
        scope = f"models/{everything[0].number}"
        shown, token = page(everything, size=request.page_size, token=request.page_token, scope=scope)
        return pb.ListModelsResponse(models=map(messages.model, shown), next_page_token=token)

    def RollBackModel(self, request: pb.RollBackModelRequest, _: Caller) -> pb.RollBackModelResponse:
        with self._database.writing() as connection:
            version = revisions.roll_back(connection, request.version, self._clock.now())
        return pb.RollBackModelResponse(model_version=version)

    def GetSchema(self, request: pb.GetSchemaRequest, _: Caller) -> pb.GetSchemaResponse:
        with self._database.reading() as connection:
            schema = versions.schema(connection, versions.latest_version(connection))
        return pb.GetSchemaResponse(schema=encode_schema(schema))

    def SuggestFlags(self, request: pb.SuggestFlagsRequest, _: Caller) -> pb.SuggestFlagsResponse:
        schema, names = decode_schema(request.schema), self._environment.names
        flags = names.suggested_flags(schema) if names.model else frozenset()
        return pb.SuggestFlagsResponse(flags=sorted(flags), sentence_model=names.model)

    def UpdateSchema(self, request: pb.UpdateSchemaRequest, _: Caller) -> pb.UpdateSchemaResponse:
        schema = decode_schema(request.schema)
        options = {"allow_renaming": request.allow_renaming, "validate_only": request.validate_only}
        with self._database.writing() as connection:
            schema.check_new_text(versions.schema(connection, versions.latest_version(connection)))
            return messages.revision(
                revisions.change_schema(connection, schema, self._clock.now(), **options)
            )

    def _read_round(self, round_id: int) -> pb.Round:
        with self._database.reading() as connection:
            return messages.round_(connection, rounds.get(connection, id=round_id))
