"""Both servers on loopback, in one process that holds their simulated clock."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, ExitStack, closing
from pathlib import Path
from typing import Any

from horoball.deployment import Deployment
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.main import serve_helper
from horoball_server.runtime.gate import Gate
from horoball_server.runtime.grpc_server import listening
from horoball_simulator.life.backend import Backend, run_here
from horoball_simulator.life.clock import SimulatedClock


class ServerHost:
    """The resident of that process."""

    _backend: Backend

    def __init__(self, _: Path) -> None:
        self._stack, self._loop = ExitStack(), asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def start(self, deployment: Deployment, now: float) -> None:
        clock, enter = SimulatedClock(now), self._stack.enter_context
        self._serve(serve_helper(deployment.helper, clock))
        environment = enter(CoordinatorFolder(deployment.coordinator, clock))
        coordinator = Coordinator(
            environment, enter(closing(HelperClient(environment.config.helper))), run_here
        )
        self._backend = Backend(coordinator, clock)
        gate = Gate(coordinator.identify)
        self._serve(
            listening(deployment.coordinator, environment.config.listen, gate, self._backend.services)
        )

    def ask(self, method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return method(self._backend, *arguments)

    def stop(self) -> None:
        self._stack.close()

    def _serve(self, server: AbstractAsyncContextManager[int]) -> None:
        asyncio.run_coroutine_threadsafe(server.__aenter__(), self._loop).result()
        self._stack.callback(
            lambda: asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), self._loop).result()
        )
