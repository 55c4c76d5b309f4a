"""Living one day after another."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools
from horoball.clock import DAY_SECONDS
from horoball.offers.audience import Audience
from horoball_server.coordinator.rules.rounds import Round
from horoball_simulator.life.backend import Backend, Standing
from horoball_simulator.life.people import Behaviour
from horoball_simulator.life.script import Script
from horoball_simulator.life.timeline import CampaignDay, Day, Reading
from horoball_simulator.life.traffic import Traffic
from horoball_simulator.life.truth import Truth
from horoball_simulator.life.world import World

NOON_SECONDS = DAY_SECONDS // 2
VISIT_SECONDS = 60
"""The servers settle this long after noon, so that a round which opens then takes in the noon of its last day."""
_UNMEASURED = Standing(settled=False, billed_minor=0, reached=None, accepted=None)


@dataclass
class _Launched:
    index: int
    accepting: Bools
    reached: Bools
    standing: Standing = _UNMEASURED


class Life:
    """The servers learn only from the phones' calls. The life alone also knows the truth."""

    def __init__(self, script: Script, world: World, *, starts_at: int) -> None:
        self.script, self.world, self.starts_at = script, world, starts_at
        self.days: list[Day] = []
        self.traffic = Traffic(len(script.population))
        self.epsilon_spent = 0.0
        """The most that any ledger has shown."""
        audiences = Audience(), *script.watched
        self._behaviour, self._truth = Behaviour(script), Truth(script, audiences)
        self._launched: dict[int, _Launched] = {}
        world.ask(Backend.watch, audiences)

    def live_day(self) -> Day:
        day = len(self.days)
        midnight = self.starts_at + day * DAY_SECONDS
        self._launch(day)
        self.world.ask(Backend.settle, midnight)
        self._visit(day, midnight + NOON_SECONDS)
        self.world.ask(Backend.settle, midnight + NOON_SECONDS + VISIT_SECONDS)
        self.world.ask(Backend.settle, midnight + DAY_SECONDS)
        everyone, *answers = map(Reading, self.world.ask(Backend.reaches), self._truth.sizes(day))
        phones = Reading(self.world.ask(Backend.phones_present), everyone.truth)
        self.days.append(Day(day, phones, everyone, answers, self._campaigns()))
        return self.days[-1]

    def rounds(self) -> list[Round]:
        return self.world.ask(Backend.rounds)

    def _launch(self, day: int) -> None:
        for index, planned in enumerate(self.script.campaigns):
            if planned.start_day == day:
                accepting = self._behaviour.accepting(index)
                launched = _Launched(index, accepting, np.zeros_like(accepting))
                self._launched[self.world.ask(Backend.launch, planned)] = launched

    def _visit(self, day: int, now: int) -> None:
        self.world.ask(Backend.set_time, now)
        newcomers = self._behaviour.newcomers(day)
        codes = self.world.ask(Backend.codes, [f"person-{person}" for person in newcomers])
        running = {
            campaign_id: launched.accepting
            for campaign_id, launched in self._launched.items()
            if day < self.script.campaigns[launched.index].end_day
        }
        visits = self._behaviour.visits(day, dict(zip(newcomers, codes, strict=True)), running)
        moved = np.zeros(len(self.script.population), np.int64)
        for result in self.world.visit(now, visits):
            moved[result.person] = result.moved_bytes
            self.epsilon_spent = max(self.epsilon_spent, result.epsilon_spent)
            for campaign_id in result.seen:
                self._launched[campaign_id].reached[result.person] = True
        self.traffic.add(day, moved)

    def _campaigns(self) -> dict[int, CampaignDay]:
        unsettled = [one for one, launched in self._launched.items() if not launched.standing.settled]
        for campaign_id, standing in zip(
            unsettled, self.world.ask(Backend.standings, unsettled), strict=True
        ):
            self._launched[campaign_id].standing = standing
        return {
            one.index: CampaignDay(
                self.script.campaigns[one.index].title,
                one.standing.settled,
                one.standing.billed_minor,
                Reading(one.standing.reached, int(one.reached.sum())),
                Reading(one.standing.accepted, int((one.reached & one.accepting).sum())),
            )
            for one in sorted(self._launched.values(), key=lambda launched: launched.index)
        }
