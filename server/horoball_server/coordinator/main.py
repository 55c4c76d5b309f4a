"""Running a coordinator: its folder, its services and its background jobs, put together."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

from horoball.clock import Clock
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.v1 import device_pb2, marketer_pb2, operator_pb2
from horoball_server.coordinator import config_checks
from horoball_server.coordinator.jobs.timetable import idle_job_runner, job_runner
from horoball_server.coordinator.services.device import DeviceService
from horoball_server.coordinator.services.marketer import MarketerService
from horoball_server.coordinator.services.operator import OperatorService
from horoball_server.coordinator.workflows import access, upkeep
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.config import HelperConfig
from horoball_server.runtime import folder_lock, metrics
from horoball_server.runtime.connect import answering
from horoball_server.runtime.gate import Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_server.runtime.server_clock import ServerClock
from horoball_server.runtime.settings import CONFIG_FILE, bad_setting
from horoball_server.runtime.workers import WorkerProcess

log = logging.getLogger(__name__)
SERVICE_THREADS = 4
"""The threads of each service. Together they leave half of the database's connections to syncs and background jobs."""


class CoordinatorServer:
    """A coordinator that has started, with its three services and its background jobs. None of them runs yet."""

    def __init__(self, coordinator: Coordinator, *, idle: bool = False) -> None:
        upkeep.start(coordinator)
        self.coordinator = coordinator
        self.jobs = idle_job_runner(coordinator) if idle else job_runner(coordinator)
        self.device = DeviceService(coordinator)
        self.marketer = MarketerService(coordinator)
        self.operator = OperatorService(coordinator, self.jobs, is_idle=idle)

    @property
    def services(self) -> list[Service]:
        """The coordinator's services, each with the role whose credentials it takes."""
        return [
            Service(
                device_pb2.DESCRIPTOR.services_by_name["DeviceService"],
                self.device,
                Role.DEVICE,
                other_roles={"Enrol": Role.ENROLMENT},
                revoking=frozenset({"DeleteDevice"}),
                threads=SERVICE_THREADS,
            ),
            Service(
                marketer_pb2.DESCRIPTOR.services_by_name["MarketerService"],
                self.marketer,
                Role.MARKETER,
                threads=SERVICE_THREADS,
                takes_turns=True,
                # The first search loads the sentence model, and a picture is decoded in another process.
                queued_apart=frozenset({"SearchCategories", "CreatePicture"}),
            ),
            Service(
                operator_pb2.DESCRIPTOR.services_by_name["OperatorService"],
                self.operator,
                Role.OPERATOR,
                revoking=frozenset({"RevokeDevices", "RevokeApiKey"}),
                threads=SERVICE_THREADS,
            ),
        ]

    @asynccontextmanager
    async def listening(self, listen: str | None = None, http: str | None = None) -> AsyncIterator[int]:
        """Answer gRPC at `listen` and HTTP at `http`, through one gate, until the block ends. Yields gRPC's port.

        Both addresses default to the configured ones. A replica that is given its own `listen` takes neither, since
        the first replica on its machine holds both.
        """
        folder = self.coordinator.folder
        if listen is None:
            listen = folder.config.listen
            http = http or folder.config.http.listen
        http_settings = folder.config.http.model_copy(update={"listen": http})
        gate = Gate(partial(access.identify, self.coordinator))
        async with AsyncExitStack() as stack:
            if http:
                await stack.enter_async_context(answering(folder.path, http_settings, gate, self.services))
            yield await stack.enter_async_context(listening(folder.path, listen, gate, self.services))


@asynccontextmanager
async def serve_coordinator(
    path: Path,
    clock: Clock | ServerClock,
    *,
    listen: str | None = None,
    http: str | None = None,
    idle: bool = False,
) -> AsyncIterator[int]:
    """Serve the coordinator whose folder is at `path` until the block ends. Yields its port.

    An `idle` coordinator is for one command or console. It runs only the jobs that finish what calls begin.
    """
    if not idle:
        Deployment(path.parent).check_not_trial()
    folder = CoordinatorFolder(path, clock)
    with folder_lock.serving(path), folder, ExitStack() as stack:
        slow_parts = stack.enter_context(ExitStack())
        worker = slow_parts.enter_context(closing(WorkerProcess()))
        helper = slow_parts.enter_context(closing(HelperClient(folder.config.helper)))
        coordinator = Coordinator(folder, helper, worker.run)
        slow_parts.callback(coordinator.names.close)
        if not idle:
            _check_settings(coordinator)
        server = CoordinatorServer(coordinator, idle=idle)
        metrics.watch_disk(path)
        async with server.listening(listen, http) as port:
            stack.enter_context(server.jobs.running(interrupt=slow_parts.close))
            yield port


def _check_settings(coordinator: Coordinator) -> None:
    """Hold config.toml to the model, and to the app's file and the helper's settings where they lie beside it."""
    config = coordinator.config
    config.http.check()
    version = coordinator.folder.latest_version()
    with coordinator.store.reading() as connection:
        knowledge, _ = coordinator.model.load(connection, version)
    length = config_checks.training_length(knowledge.schema, config_checks.dimensions_of(knowledge))
    config_checks.check_config(config, length=length)
    deployment = Deployment(coordinator.folder.path.parent)
    if deployment.app_file.is_file():
        config_checks.check_against_app(config, deployment.app())
    if os.access(deployment.helper / CONFIG_FILE, os.R_OK):
        helper = HelperConfig.read(deployment.helper / CONFIG_FILE)
        if helper.accepts(config.helper.token):
            config_checks.check_against_helper(config, helper.least_cohort)
    log_path = coordinator.folder.log_path
    if not _can_write(log_path):
        problem = f"must name a file that the coordinator can write, and {log_path} is not one"
        if config.revocation_log:
            raise bad_setting("revocation_log", problem)
        log.error("Erasures, revocations, campaigns and bills will fail: revocation_log %s.", problem)


def _can_write(path: Path) -> bool:
    """Return True if a file could be written at a path. The file is not created, since a restore warns of its lack."""
    nearest = next(place for place in (path, *path.parents) if os.access(place, os.F_OK))
    is_right_kind = not nearest.is_dir() if nearest == path else nearest.is_dir()
    return is_right_kind and os.access(nearest, os.W_OK)
