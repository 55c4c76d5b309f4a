"""The coordinator's parts, put together."""

from collections.abc import Callable

from horoball.credentials import Role, role_of
from horoball_server.coordinator import api_keys, devices, publication
from horoball_server.coordinator.campaigns.measuring import Measurer
from horoball_server.coordinator.campaigns.publishing import Publisher
from horoball_server.coordinator.config import Environment
from horoball_server.coordinator.load_rounds import LoadRounds
from horoball_server.coordinator.models import Served
from horoball_server.coordinator.planner import Planner, Run
from horoball_server.coordinator.rounds.helper_link import HelperLink
from horoball_server.coordinator.rounds.intake import Intake
from horoball_server.coordinator.rounds.lifecycle import Lifecycle
from horoball_server.gate import Caller

HELPER_DUTY = "helper"
HELPER_KEY_SECONDS = 10
"""How often the helper is asked for its key, which also shows whether it is up."""


class Coordinator:
    def __init__(self, environment: Environment, helper: HelperLink, run: Run) -> None:
        self.environment = environment
        self.served = Served()
        self.intake = Intake(environment, helper)
        self.lifecycle = Lifecycle(environment, helper)
        self.publisher = Publisher(environment, self.served)
        self.planner = Planner(environment, self.lifecycle, run)
        self.measurer = Measurer(environment, self.lifecycle)
        self.load_rounds = LoadRounds(environment, self.lifecycle)
        self._helper = helper
        self._helper_key_at = 0.0

    @property
    def duties(self) -> dict[str, Callable[[], bool]]:
        """The work that needs no caller. Each is safe to repeat, to interrupt, and to run on every replica."""
        return {
            HELPER_DUTY: self.relay_helper_key,
            "publishing": self.publisher.advance,
            "learning": self.planner.advance,
            "results": self.measurer.advance,
            "load": self.load_rounds.advance,
        }

    def identify(self, credential: str) -> Caller | None:
        with self.environment.database.reading() as connection:
            match role_of(credential):
                case Role.DEVICE:
                    return devices.identify(connection, credential)
                case Role.ENROLMENT:
                    return devices.identify_code(connection, credential, self.environment.clock.now())
                case _:
                    return api_keys.identify(connection, credential)

    def relay_helper_key(self) -> bool:
        now = self.environment.clock.now()
        if abs(now - self._helper_key_at) >= HELPER_KEY_SECONDS:
            signed_key = self._helper.signed_key()
            with self.environment.database.writing() as connection:
                publication.change(connection, helper_key=signed_key)
            self._helper_key_at = now
        return False
