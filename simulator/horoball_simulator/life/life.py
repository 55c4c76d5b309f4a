"""A simulated life, lived one day after another."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Ints
from horoball.clock import DAY_SECONDS
from horoball.offers.audience import Audience
from horoball_server.coordinator.rules.rounds import Round
from horoball_simulator.life.backend import Backend, Hosting, Standing
from horoball_simulator.life.people import Behaviour, Truth
from horoball_simulator.life.script import Script
from horoball_simulator.life.timeline import CampaignDay, Day, FigureAndTruth

NOON_SECONDS = DAY_SECONDS // 2
VISIT_SECONDS = 60
"""How long after noon the servers do their work, so that a round which opens then takes in its last day's noon."""
TRAFFIC_DAYS = 90
"""The length of the window over which each phone's bytes are added up."""
_UNMEASURED = Standing(settled=False, billed_minor=0, reached=None, accepted=None)


@dataclass
class _Launched:
    """A launched campaign: its index in the script, who would accept it, who has seen it, and its last standing."""

    index: int
    accepting: Bools
    reached: Bools
    standing: Standing = _UNMEASURED


class Traffic:
    """Adds up the bytes that each phone sends and receives, over a moving window of days."""

    def __init__(self, phones: int) -> None:
        self._days = np.zeros((TRAFFIC_DAYS, phones), np.int64)
        self.most_bytes = 0
        """The most bytes that one phone has moved in any window."""

    def add(self, day: int, moved: Ints) -> None:
        """Add the bytes that each phone moved on a day."""
        self._days[day % TRAFFIC_DAYS] = moved
        self.most_bytes = max(self.most_bytes, int(self._days.sum(axis=0).max()))


class Life:
    """Lives a script day by day, and keeps the truth beside what the servers learn from the phones' calls."""

    def __init__(self, script: Script, hosting: Hosting, *, starts_at: int) -> None:
        self.script = script
        self.hosting = hosting
        self.starts_at = starts_at
        self.days: list[Day] = []
        self.traffic = Traffic(len(script.population))
        self.epsilon_spent = 0.0
        """The highest epsilon that any phone's ledger has shown."""
        audiences = Audience(), *script.watched
        self._behaviour = Behaviour(script)
        self._truth = Truth(script, audiences)
        self._launched: dict[int, _Launched] = {}
        hosting.ask(Backend.watch, audiences)

    def live_day(self) -> Day:
        """Live the next day, and return what was estimated and what was true at its end."""
        day = len(self.days)
        midnight = self.starts_at + day * DAY_SECONDS
        self._launch(day)
        self.hosting.ask(Backend.settle, midnight)
        self._visit(day, midnight + NOON_SECONDS)
        self.hosting.ask(Backend.settle, midnight + NOON_SECONDS + VISIT_SECONDS)
        self.hosting.ask(Backend.settle, midnight + DAY_SECONDS)
        everyone, *answers = map(FigureAndTruth, self.hosting.ask(Backend.reaches), self._truth.sizes(day))
        phones = FigureAndTruth(self.hosting.ask(Backend.phones_present), everyone.truth)
        billed_minor = self.hosting.ask(Backend.billed_minor)
        self.days.append(Day(day, phones, everyone, answers, self._campaigns(), billed_minor))
        return self.days[-1]

    def rounds(self) -> list[Round]:
        """Return every round of the life so far."""
        return self.hosting.ask(Backend.rounds)

    def _launch(self, day: int) -> None:
        for index, planned in enumerate(self.script.campaigns):
            if planned.start_day == day:
                accepting = self._behaviour.accepting(index)
                launched = _Launched(index, accepting, np.zeros_like(accepting))
                self._launched[self.hosting.ask(Backend.launch, planned)] = launched

    def _visit(self, day: int, now: int) -> None:
        self.hosting.ask(Backend.set_time, now)
        newcomers = self._behaviour.newcomers(day)
        codes = self.hosting.ask(Backend.codes, [f"person-{person}" for person in newcomers])
        running = {
            campaign_id: launched.accepting
            for campaign_id, launched in self._launched.items()
            if day < self.script.campaigns[launched.index].end_day
        }
        visits = self._behaviour.visits(day, dict(zip(newcomers, codes, strict=True)), running)
        moved = np.zeros(len(self.script.population), np.int64)
        for result in self.hosting.visit(now, visits):
            moved[result.person] = result.moved_bytes
            self.epsilon_spent = max(self.epsilon_spent, result.epsilon_spent)
            for campaign_id in result.seen:
                self._launched[campaign_id].reached[result.person] = True
        self.traffic.add(day, moved)

    def _campaigns(self) -> dict[int, CampaignDay]:
        for campaign_id, launched in self._launched.items():
            if not launched.standing.settled:
                launched.standing = self.hosting.ask(Backend.standing, campaign_id)
        return {
            launched.index: CampaignDay(
                self.script.campaigns[launched.index].title,
                launched.standing.settled,
                launched.standing.billed_minor,
                FigureAndTruth(launched.standing.reached, int(launched.reached.sum())),
                FigureAndTruth(
                    launched.standing.accepted, int((launched.reached & launched.accepting).sum())
                ),
            )
            for launched in sorted(self._launched.values(), key=lambda launched: launched.index)
        }
