"""Running a helper: its folder, its gRPC service and its background jobs, put together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from horoball.clock import HOUR_SECONDS, Clock
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.v1 import helper_pb2 as pb
from horoball_server.helper.aggregator import Aggregator
from horoball_server.helper.config import HelperConfig
from horoball_server.helper.folder import HelperFolder
from horoball_server.helper.service import HelperService
from horoball_server.runtime import folder_lock, metrics
from horoball_server.runtime.gate import Caller, Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_server.runtime.jobs import Job
from horoball_server.runtime.server_clock import ServerClock
from horoball_server.runtime.settings import CONFIG_FILE


@asynccontextmanager
async def serve_helper(path: Path, clock: Clock | ServerClock) -> AsyncIterator[int]:
    """Serve the helper whose folder is at `path` until the block ends. Yields its port."""

    def identify(tokens: Sequence[str]) -> list[Caller | None]:
        # Read afresh, so that a token is issued or retired without a restart.
        config = HelperConfig.read(path / CONFIG_FILE)
        return [Caller(Role.COORDINATOR) if config.accepts(token) else None for token in tokens]

    Deployment(path.parent).check_not_trial()
    folder = HelperFolder(path, clock)
    folder.config.check()
    with folder_lock.serving(path), folder:
        metrics.watch_disk(path)
        folder.recover()
        jobs = folder.job_runner({"pruning": Job(folder.prune, HOUR_SECONDS)})
        descriptor = pb.DESCRIPTOR.services_by_name["HelperService"]
        service = Service(descriptor, HelperService(Aggregator(folder)), Role.COORDINATOR)
        async with listening(path, folder.config.listen, Gate(identify), [service]) as port:
            with jobs.running():
                yield port
