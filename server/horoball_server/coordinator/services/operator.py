"""OperatorService."""

from collections.abc import Mapping

import sqlalchemy as sa

from horoball import limits
from horoball.errors import InvalidError
from horoball.paging import page
from horoball.private_sum.policy import Share
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import timestamp
from horoball_server.coordinator import accounts, api_keys, devices, models, planner, publication
from horoball_server.coordinator.coordinator import HELPER_DUTY, Coordinator
from horoball_server.coordinator.names import id_in
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.lifecycle import released_sum
from horoball_server.coordinator.rounds.store import Lane, Round
from horoball_server.gate import Caller

RECENT_ROUNDS = 20


class OperatorService:
    def __init__(self, coordinator: Coordinator, problems: Mapping[str, str]) -> None:
        environment = coordinator.environment
        self._config, self._database, self._clock = (
            environment.config,
            environment.database,
            environment.clock,
        )
        self._coordinator = coordinator
        self._problems = problems

    def CreateEnrolmentCodes(
        self, request: pb.CreateEnrolmentCodesRequest, _: Caller
    ) -> pb.CreateEnrolmentCodesResponse:
        expires_at = int(self._clock.now()) + limits.ENROLMENT_CODE_SECONDS
        with self._database.writing() as connection:
            codes = devices.issue_codes(connection, request.payees, load=request.load, expires_at=expires_at)
        return pb.CreateEnrolmentCodesResponse(codes=codes, expire_time=timestamp(expires_at))

    def RevokeDevices(self, request: pb.RevokeDevicesRequest, _: Caller) -> pb.RevokeDevicesResponse:
        with self._database.writing() as connection:
            return pb.RevokeDevicesResponse(revoked=devices.revoke(connection, request.payees))

    def CreateApiKey(self, request: pb.CreateApiKeyRequest, _: Caller) -> pb.CreateApiKeyResponse:
        with self._database.writing() as connection:
            key, secret = api_keys.issue(connection, request.role, request.holder, self._clock.now())
        return pb.CreateApiKeyResponse(api_key=_api_key(key), secret=secret)

    def ListApiKeys(self, request: pb.ListApiKeysRequest, _: Caller) -> pb.ListApiKeysResponse:
        with self._database.reading() as connection:
            everything = api_keys.in_force(connection)
        keys, token = page(everything, size=request.page_size, token=request.page_token, scope="apiKeys")
        return pb.ListApiKeysResponse(api_keys=map(_api_key, keys), next_page_token=token)

    def RevokeApiKey(self, request: pb.RevokeApiKeyRequest, _: Caller) -> pb.RevokeApiKeyResponse:
        with self._database.writing() as connection:
            api_keys.revoke(connection, id_in(request.name, "apiKeys"))
        return pb.RevokeApiKeyResponse()

    def GetStatus(self, request: pb.GetStatusRequest, _: Caller) -> pb.GetStatusResponse:
        period, problems = self._config.policy.period_at(self._clock.now()), dict(self._problems)
        with self._database.reading() as connection:
            done, planned = planner.progress(connection, period)
            return pb.GetStatusResponse(
                deployment=self._config.deployment,
                phones=devices.count(connection),
                model_version=min(
                    publication.read(connection).model_version, self._coordinator.served.version
                ),
                latest_model_version=models.latest_version(connection),
                steps_planned=planned,
                steps_done=done,
                start_cohort=max(self._config.start_cohort, self._config.policy.least_cohort),
                budget=self._budget(connection, period),
                problems=dict.fromkeys(problems.values()),
                helper_healthy=HELPER_DUTY not in problems,
                rounds=[_round(connection, one) for one in rounds.latest(connection, limit=RECENT_ROUNDS)],
            )

    def GetRound(self, request: pb.GetRoundRequest, _: Caller) -> pb.GetRoundResponse:
        with self._database.reading() as connection:
            round_ = rounds.get(connection, id=id_in(request.name, "rounds"))
            response = pb.GetRoundResponse(round=_round(connection, round_))
            if round_.total_digest:
                total = released_sum(connection, round_)
                response.MergeFrom(pb.GetRoundResponse(noisy_sum=total.values.tolist(), noise=total.noise))
        return response

    def OpenRound(self, request: pb.OpenRoundRequest, _: Caller) -> pb.OpenRoundResponse:
        if not request.WhichOneof("kind"):
            raise InvalidError("BAD_ROUND_KIND", "Set results or load.", field="kind")
        if request.HasField("load"):
            opened = self._coordinator.load_rounds.open(request.load.length, request.load.target_cohort)
        else:
            with self._database.reading() as connection:
                after = rounds.last_id(connection, Lane.RESULTS)
            opened = self._coordinator.measurer.open(after)
        return pb.OpenRoundResponse(round=self._read_round(opened.id))

    def CloseRound(self, request: pb.CloseRoundRequest, _: Caller) -> pb.CloseRoundResponse:
        round_id = id_in(request.name, "rounds")
        self._coordinator.lifecycle.close(round_id)
        return pb.CloseRoundResponse(round=self._read_round(round_id))

    def CreatePayout(self, request: pb.CreatePayoutRequest, _: Caller) -> pb.CreatePayoutResponse:
        with self._database.writing() as connection:
            everything = accounts.create_payout(connection, request.payout_id, self._clock.now())
            lines, token = page(
                everything, size=request.page_size, token=request.page_token, scope=request.payout_id
            )
        return pb.CreatePayoutResponse(
            currency=self._config.currency,
            lines=[pb.CreatePayoutResponse.Line(payee=payee, amount_minor=amount) for payee, amount in lines],
            next_page_token=token,
        )

    def MarkPayoutPaid(self, request: pb.MarkPayoutPaidRequest, _: Caller) -> pb.MarkPayoutPaidResponse:
        with self._database.writing() as connection:
            accounts.mark_paid(connection, request.payout_id, self._clock.now())
        return pb.MarkPayoutPaidResponse()

    def GetAccounts(self, request: pb.GetAccountsRequest, _: Caller) -> pb.GetAccountsResponse:
        with self._database.reading() as connection:
            balance = accounts.balance(connection)
            return pb.GetAccountsResponse(
                currency=self._config.currency,
                billed_minor=accounts.billed_by_marketer(connection),
                earned_minor=balance.earned_minor,
                owed_minor=balance.owed_minor,
                in_payout_minor=balance.in_payout_minor,
                paid_minor=balance.paid_minor,
            )

    def _read_round(self, round_id: int) -> pb.Round:
        with self._database.reading() as connection:
            return _round(connection, rounds.get(connection, id=round_id))

    def _budget(self, connection: sa.Connection, period: int) -> pb.Budget:
        policy = self._config.policy
        # A step that was tried again counts once: a phone that paid for both tries will miss a later round.
        steps = {one.step: one.terms for one in rounds.latest(connection, lane=Lane.LEARNING, period=period)}
        spent = sum(terms.charge(terms.bound**2, policy) for terms in steps.values())
        return pb.Budget(
            epsilon=policy.epsilon,
            delta=policy.delta,
            learning_rho=policy.budget(Share.LEARNING),
            learning_rho_spent=spent,
            results_rho=policy.budget(Share.RESULTS),
            events_per_period=self._config.events_per_period,
            epsilon_spent=policy.epsilon_spent(spent),
            renew_time=timestamp(policy.period_end(period)),
        )


def _api_key(key: api_keys.ApiKey) -> pb.ApiKey:
    return pb.ApiKey(
        name=f"apiKeys/{key.id}", role=key.role, holder=key.holder, create_time=timestamp(key.created_at)
    )


def _round(connection: sa.Connection, round_: Round) -> pb.Round:
    return pb.Round(
        name=f"rounds/{round_.id}",
        task=round_.terms.task,
        state=pb.Round.State.Value(f"STATE_{round_.state.name}"),
        cohort=round_.cohort,
        least_cohort=round_.terms.least_cohort,
        target_cohort=round_.target_cohort,
        open_time=timestamp(round_.terms.opens_at),
        deadline=timestamp(round_.terms.closes_at),
        rejections=rounds.rejections(connection, round_.id),
        note=round_.note,
    )
