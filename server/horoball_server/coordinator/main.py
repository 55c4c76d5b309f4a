"""Running a coordinator."""

import logging
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from horoball.clock import Clock
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.v1 import device_pb2, marketer_pb2, operator_pb2
from horoball_server.coordinator import feasibility, round_metrics
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.coordinator import Coordinator
from horoball_server.coordinator.environment import Environment, opened
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.rounds.helper_client import HelperClient
from horoball_server.coordinator.services.device import DeviceService
from horoball_server.coordinator.services.marketer import MarketerService
from horoball_server.coordinator.services.operator import OperatorService
from horoball_server.helper.config import HelperConfig
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.runtime import folder_lock, metrics
from horoball_server.runtime.gate import Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_server.runtime.jobs import JobRunner, Periodic
from horoball_server.runtime.process_pool import WorkerProcess
from horoball_server.runtime.settings import CONFIG_FILE, bad_setting

log = logging.getLogger(__name__)


def services(coordinator: Coordinator, problems: Mapping[str, str]) -> list[Service]:
    environment = coordinator.environment
    return [
        Service(
            device_pb2.DESCRIPTOR.services_by_name["DeviceService"],
            DeviceService(environment, coordinator.intake, coordinator.presence),
            Role.DEVICE,
            other_roles={"Enrol": Role.ENROLMENT},
            revoking=frozenset({"DeleteDevice"}),
        ),
        Service(
            marketer_pb2.DESCRIPTOR.services_by_name["MarketerService"],
            MarketerService(environment, coordinator.model_cache),
            Role.MARKETER,
        ),
        Service(
            operator_pb2.DESCRIPTOR.services_by_name["OperatorService"],
            OperatorService(coordinator, problems),
            Role.OPERATOR,
            revoking=frozenset({"RevokeDevices", "RevokeApiKey"}),
        ),
    ]


@asynccontextmanager
async def serve_coordinator(
    folder: Path, clock: Clock, *, listen: str | None = None, idle: bool = False
) -> AsyncIterator[int]:
    """Serve the coordinator of this folder until the block ends. Yields its port.

    An `idle` one answers calls and runs no rounds.
    """
    # This error says more of a missing folder than the lock's would.
    CoordinatorConfig.read(folder / CONFIG_FILE)
    with (
        folder_lock.serving(folder),
        opened(folder, clock) as environment,
        _running(environment, idle=idle) as (coordinator, jobs),
    ):
        metrics.watch_disk(folder)
        offered = services(coordinator, jobs.problems)
        async with listening(
            folder, listen or environment.config.listen, Gate(coordinator.identify), offered
        ) as port:
            jobs.start()
            yield port


@contextmanager
def _running(environment: Environment, *, idle: bool) -> Iterator[tuple[Coordinator, JobRunner]]:
    if not idle:
        _check_settings(environment)
    worker, helper = WorkerProcess(), HelperClient(environment.config.helper)
    coordinator = Coordinator(environment, helper, worker.run)
    measure = Periodic(
        lambda: round_metrics.measure(environment),
        clock=environment.clock,
        seconds=round_metrics.MEASURE_SECONDS,
    )
    jobs = JobRunner({} if idle else coordinator.jobs | {"metrics": measure})
    try:
        coordinator.start()
        yield coordinator, jobs
    finally:
        jobs.stop()
        # Closing these two breaks any job's wait on them.
        worker.close()
        helper.close()
        jobs.join()


def _check_settings(environment: Environment) -> None:
    """Hold config.toml to the model, and to the app's file and the helper's where they lie beside it."""
    config, deployment = environment.config, Deployment(environment.folder.parent)
    with environment.database.reading() as connection:
        knowledge = versions.load(connection, versions.latest_version(connection))
    dimensions = knowledge.artefacts[ITEM_MODEL]["points"].shape[1]
    feasibility.check_config(config, length=feasibility.training_length(knowledge.schema, dimensions))
    if deployment.app_file.is_file():
        feasibility.check_against_app(config, deployment.app())
    if os.access(path := deployment.helper / CONFIG_FILE, os.R_OK):
        helper = HelperConfig.read(path)
        if helper.accepts(config.helper.token):
            feasibility.check_against_helper(config, helper.least_cohort)
    if not _can_write(path := environment.revocations.path):
        problem = f"must name a file that the coordinator can write, and {path} is not one"
        if config.revocation_log:
            raise bad_setting("revocation_log", problem)
        log.error("Erasures and revocations will fail: revocation_log %s.", problem)


def _can_write(path: Path) -> bool:
    """Without making it: a restore warns of a log that is missing."""
    nearest = next(place for place in (path, *path.parents) if os.access(place, os.F_OK))
    return nearest.is_dir() != (nearest == path) and os.access(nearest, os.W_OK)
