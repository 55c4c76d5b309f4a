"""Running a helper."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from horoball.clock import Clock
from horoball.credentials import Role
from horoball.v1 import helper_pb2 as pb
from horoball_server.helper.aggregator import Aggregator
from horoball_server.helper.config import HelperConfig
from horoball_server.helper.environment import HelperEnvironment
from horoball_server.helper.service import HelperService
from horoball_server.runtime import folder_lock, metrics
from horoball_server.runtime.gate import Caller, Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_server.runtime.jobs import JobRunner
from horoball_server.runtime.settings import CONFIG_FILE


@asynccontextmanager
async def serve_helper(folder: Path, clock: Clock) -> AsyncIterator[int]:
    """Serve the helper of this folder until the block ends. Yields its port."""

    def identify(token: str) -> Caller | None:
        # Read afresh, so that a token is issued or retired without a restart.
        return Caller(Role.COORDINATOR) if HelperConfig.read(folder / CONFIG_FILE).accepts(token) else None

    HelperConfig.read(folder / CONFIG_FILE).check()
    with folder_lock.serving(folder), HelperEnvironment(folder, clock) as environment:
        metrics.watch_disk(folder)
        environment.recover()
        descriptor = pb.DESCRIPTOR.services_by_name["HelperService"]
        service = Service(descriptor, HelperService(Aggregator(environment)), Role.COORDINATOR)
        async with listening(folder, environment.config.listen, Gate(identify), [service]) as port:
            with JobRunner(environment.jobs()).running():
                yield port
