"""The coordinator of a simulated life, with its operator and its one marketer, and the interface of what hosts it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from horoball.clock import DAY_SECONDS
from horoball.credentials import Role
from horoball.errors import HoroballError
from horoball.offers.audience import Audience
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2, match_pb2, operator_pb2
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.v1.operator_pb2_grpc import OperatorServiceStub
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_server.coordinator.main import CoordinatorServer
from horoball_server.coordinator.rules.rounds import Round
from horoball_server.coordinator.services.resources import id_in
from horoball_server.coordinator.store import rounds
from horoball_server.figures import DEVIATIONS_95, Figure
from horoball_server.runtime.gate import Caller
from horoball_simulator.life.script import PlannedCampaign
from horoball_simulator.life.visits import SimulatedClock, Visit, VisitResult
from horoball_simulator.rig import Operator

SPONSOR = "Simulated sponsor"

Result = TypeVar("Result")


class Hosting(Protocol):
    """The servers and the phones of a simulated life, on either the real protocol or the fast path."""

    def ask(self, method: Callable[..., Result], /, *arguments: Any) -> Result:
        """Call a method of the life's Backend, in whichever process holds it."""

    def visit(self, now: float, visits: Sequence[Visit]) -> Sequence[VisitResult]:
        """Have these people open the app. The results may come in any order."""


class Standing(NamedTuple):
    """A campaign's state, bill and totals, as its marketer sees them."""

    settled: bool
    billed_minor: int
    reached: Figure | None
    accepted: Figure | None


class Backend:
    """A coordinator on a simulated clock, with the calls that a life's operator and marketer make.

    Both call their services directly, because the gate's limits on calls are in real seconds.
    """

    def __init__(self, server: CoordinatorServer, clock: SimulatedClock) -> None:
        self.coordinator = server.coordinator
        self._jobs = server.jobs
        self._clock = clock
        self._operator = Operator(cast(OperatorServiceStub, _DirectStub(server.operator, Role.OPERATOR)))
        self._marketer = cast(MarketerServiceStub, _DirectStub(server.marketer, Role.MARKETER))
        self._questions: list[match_pb2.MatchRequest] = []
        self._rounds: dict[int, Round] = {}

    def set_time(self, now: float) -> None:
        self._clock.time = now

    def settle(self, now: float) -> None:
        """Move the clock to `now`, and do all of the coordinator's work that is then due."""
        self.set_time(now)
        self._jobs.settle()
        unfinished = [round_.id for round_ in self._rounds.values() if not round_.is_over]
        with self.coordinator.store.reading() as connection:
            new = range(max(self._rounds, default=0) + 1, rounds.last_id(connection) + 1)
            self._rounds |= {
                round_id: rounds.get(connection, id=round_id) for round_id in (*unfinished, *new)
            }

    def rounds(self) -> list[Round]:
        """Return every round so far, even those that the coordinator has since pruned."""
        return list(self._rounds.values())

    def codes(self, payees: Sequence[str]) -> list[str]:
        """Return a new enrolment code for each payee."""
        return self._operator.codes(payees)

    def billed_minor(self) -> int:
        """Return all that the marketer has been billed so far, by the operator's accounts."""
        accounts = self._operator.stub.GetAccounts(operator_pb2.GetAccountsRequest())
        return sum(accounts.billed_minor.values())

    def launch(self, planned: PlannedCampaign) -> int:
        """Start a planned campaign now, and return its id."""
        draft = campaign_pb2.Campaign(
            sponsor=SPONSOR,
            creative=catalog_pb2.Creative(title=planned.title),
            audience=audience_to_proto(planned.audience),
            size=planned.size,
            end_time=timestamp(int(self._clock.now()) + planned.days * DAY_SECONDS),
            price_minor=planned.price_minor,
            budget_minor=planned.budget_minor,
        )
        try:
            created = self._marketer.CreateCampaign(marketer_pb2.CreateCampaignRequest(campaign=draft))
        except HoroballError as error:
            message = f"{planned.source}: the coordinator refused it on day {planned.start_day}. {error}"
            raise type(error)(error.reason, message) from None
        return id_in(created.campaign.name, "campaigns")

    def standing(self, campaign_id: int) -> Standing:
        """Return a campaign's state, bill and totals, as its marketer sees them now."""
        results = self._marketer.GetResults(marketer_pb2.GetResultsRequest(name=f"campaigns/{campaign_id}"))
        return Standing(
            results.campaign.state == campaign_pb2.Campaign.STATE_SETTLED,
            results.campaign.billed_minor,
            _figure(results.total, "reached"),
            _figure(results.total, "accepted"),
        )

    def watch(self, audiences: Sequence[Audience]) -> None:
        """Set the audiences that `reaches` asks Match about."""
        self._questions = [
            match_pb2.MatchRequest(audience=audience_to_proto(audience), page_size=1)
            for audience in audiences
        ]

    def reaches(self) -> list[Figure | None]:
        """Return Match's reach for each watched audience, or None where it gives no figure."""
        return [_figure(self._marketer.Match(question), "reach") for question in self._questions]

    def phones_present(self) -> Figure:
        """Return the coordinator's estimate of the phones that have not left."""
        presence = self.coordinator.phones
        margin = DEVIATIONS_95 * presence.relative_error * presence.phones
        return Figure(presence.phones, max(presence.phones - margin, 0), presence.phones + margin)


class _DirectStub:
    """A stand-in for a gRPC stub that calls a service's methods in this process, as the holder of one role."""

    def __init__(self, service: object, role: Role) -> None:
        self._service = service
        self._caller = Caller(role, holder=role)

    def __getattr__(self, rpc: str) -> Callable[[Any], Any]:
        return lambda request: getattr(self._service, rpc)(request, self._caller)


def _figure(message: Any, name: str) -> Figure | None:
    stated = getattr(message, name)
    return Figure(stated.estimate, stated.low, stated.high) if message.HasField(name) else None
