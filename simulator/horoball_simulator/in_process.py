"""A deployment's servers inside this process, for tests and simulated days.

This is apart from `rig.py` so that a program whose servers are child processes does not import them too.
"""

from contextlib import ExitStack, closing

from horoball.clock import Clock
from horoball.deployment import Deployment
from horoball_server.coordinator.main import CoordinatorServer
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.main import serve_helper
from horoball_server.runtime.server_clock import ServerClock
from horoball_simulator.rig import in_background


class InProcessServers(ExitStack):
    """A deployment's two servers inside this process, on loopback TLS and on a clock that the caller drives.

    Nothing happens in the background: `settle` does the coordinator's work that is due.
    """

    def __init__(self, deployment: Deployment, clock: Clock) -> None:
        super().__init__()
        self.deployment = deployment
        self.clock = clock
        self._helper_parts = self.enter_context(ExitStack())
        self._coordinator_parts = self.enter_context(ExitStack())
        self.start_helper()
        self.start_coordinator()

    def server_clock(self, role: str) -> ServerClock:
        """Return the clock for the "coordinator" or the "helper". Both take the caller's clock on trust."""
        return ServerClock(self.clock)

    def start_helper(self) -> None:
        helper = serve_helper(self.deployment.helper, self.server_clock("helper"))
        self._helper_parts.enter_context(in_background(helper))

    def stop_helper(self) -> None:
        self._helper_parts.close()

    def start_coordinator(self) -> None:
        enter = self._coordinator_parts.enter_context
        folder = enter(CoordinatorFolder(self.deployment.coordinator, self.server_clock("coordinator")))
        self.coordinator = Coordinator(folder, enter(closing(HelperClient(folder.config.helper))))
        enter(closing(self.coordinator.names))
        self.server = CoordinatorServer(self.coordinator)
        enter(in_background(self.server.listening()))

    def stop_coordinator(self) -> None:
        self._coordinator_parts.close()

    def settle(self) -> None:
        """Do all of the coordinator's background work that is due by the clock."""
        self.server.jobs.settle()
