"""A coordinator on a simulated clock, with its operator and one marketer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role
from horoball.errors import HoroballError, UnavailableError
from horoball.offers.audience import Audience
from horoball.v1 import campaign_pb2, catalog_pb2, marketer_pb2, match_pb2, operator_pb2
from horoball.wire.catalog import audience_to_proto, timestamp
from horoball_server.coordinator.main import services
from horoball_server.coordinator.rules.rounds import Round, RoundState
from horoball_server.coordinator.services.resources import id_in
from horoball_server.coordinator.store import rounds
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.figures import DEVIATIONS_95
from horoball_server.runtime.gate import Caller
from horoball_simulator.life.clock import SimulatedClock
from horoball_simulator.life.script import PlannedCampaign
from horoball_simulator.life.timeline import Figure

SPONSOR = "Simulated sponsor"
MOST_PASSES = 1_000
"""Over the jobs, at one moment. Rounds need reports, so a coordinator that is well rests after a few."""


class Standing(NamedTuple):
    """A campaign as its marketer sees it."""

    settled: bool
    billed_minor: int
    reached: Figure | None
    accepted: Figure | None


class Backend:
    """The operator and the marketer call their services directly, since the gate's rates are in real time."""

    def __init__(self, coordinator: Coordinator, clock: SimulatedClock) -> None:
        self.coordinator, self._clock = coordinator, clock
        coordinator.start()
        self.services = services(coordinator, {})
        self.handlers: dict[Role, Any] = {service.role: service.handlers for service in self.services}
        self._operator, self._marketer = (
            Caller(role, holder=role) for role in (Role.OPERATOR, Role.MARKETER)
        )
        self._questions: list[match_pb2.MatchRequest] = []
        self._rounds: dict[int, Round] = {}

    def set_time(self, now: float) -> None:
        self._clock.time = now

    def settle(self, now: float) -> None:
        """Move the clock, and do all that is due. A job may feed an earlier one without saying so, hence two rests."""
        self.set_time(now)
        rests = 0
        for _ in range(MOST_PASSES):
            changes = [job() for job in self.coordinator.jobs.values()]
            rests = 0 if any(changes) else rests + 1
            if rests == 2:
                self._note_rounds()
                return
        raise UnavailableError("STALLED", "The coordinator's jobs never came to rest.")

    def codes(self, payees: Sequence[str]) -> list[str]:
        step, create = limits.MAX_CODES_PER_CALL, self.handlers[Role.OPERATOR].CreateEnrolmentCodes
        parts = (payees[start : start + step] for start in range(0, len(payees), step))
        requests = (operator_pb2.CreateEnrolmentCodesRequest(payees=part) for part in parts)
        return [code for request in requests for code in create(request, self._operator).codes]

    def launch(self, planned: PlannedCampaign) -> int:
        """Start a campaign now, and return its id."""
        draft = campaign_pb2.Campaign(
            sponsor=SPONSOR,
            creative=catalog_pb2.Creative(title=planned.title),
            audience=audience_to_proto(planned.audience),
            size=planned.size,
            end_time=timestamp(int(self._clock.now()) + planned.days * DAY_SECONDS),
            price_minor=planned.price_minor,
            budget_minor=planned.budget_minor,
        )
        request = marketer_pb2.CreateCampaignRequest(campaign=draft)
        try:
            created = self.handlers[Role.MARKETER].CreateCampaign(request, self._marketer)
        except HoroballError as error:
            message = f"{planned.source}: the coordinator refused it on day {planned.start_day}. {error}"
            raise type(error)(error.reason, message) from None
        return id_in(created.campaign.name, "campaigns")

    def standings(self, campaign_ids: Sequence[int]) -> list[Standing]:
        requests = (marketer_pb2.GetResultsRequest(name=f"campaigns/{one}") for one in campaign_ids)
        return [
            Standing(
                results.campaign.state == campaign_pb2.Campaign.STATE_SETTLED,
                results.campaign.billed_minor,
                _figure(results.total, "reached"),
                _figure(results.total, "accepted"),
            )
            for results in (self.handlers[Role.MARKETER].GetResults(one, self._marketer) for one in requests)
        ]

    def watch(self, audiences: Sequence[Audience]) -> None:
        self._questions = [
            match_pb2.MatchRequest(audience=audience_to_proto(audience), page_size=1)
            for audience in audiences
        ]

    def reaches(self) -> list[Figure | None]:
        """Ask Match about each watched audience."""
        match = self.handlers[Role.MARKETER].Match
        return [_figure(match(question, self._marketer), "reach") for question in self._questions]

    def phones_present(self) -> Figure:
        population = self.coordinator.presence.population
        margin = DEVIATIONS_95 * population.relative_error * population.phones
        return Figure(population.phones, max(population.phones - margin, 0), population.phones + margin)

    def rounds(self) -> list[Round]:
        """Return every round so far, even those that the coordinator has since pruned."""
        return list(self._rounds.values())

    def _note_rounds(self) -> None:
        ended = RoundState.DONE, RoundState.ABANDONED
        unfinished = [one.id for one in self._rounds.values() if one.state not in ended]
        with self.coordinator.environment.database.reading() as connection:
            new = range(max(self._rounds, default=0) + 1, rounds.next_id(connection))
            self._rounds |= {one: rounds.get(connection, id=one) for one in (*unfinished, *new)}


def run_here(function: Any, *arguments: Any) -> Any:
    """Learn in the coordinator's own process. No call waits meanwhile."""
    return function(*arguments)


def _figure(message: Any, name: str) -> Figure | None:
    stated = getattr(message, name)
    return Figure(stated.estimate, stated.low, stated.high) if message.HasField(name) else None
