"""A population taken through the real protocol: two server processes, and one SDK phone for each person."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from horoball.deployment import Deployment
from horoball.errors import UnavailableError
from horoball.files import new_folder
from horoball.limits import MAX_COHORT
from horoball.private_sum.policy import Policy
from horoball.schema.sensitive_flags import Flags, flag, flagged_names
from horoball.v1 import operator_pb2 as pb
from horoball_sdk import Profile
from horoball_server.coordinator.provisioning import create_deployment
from horoball_server.meaning.name_vectors import NameVectors
from horoball_server.meaning.sentence_model import DEFAULT_MODEL
from horoball_server.meaning.suggested_flags import with_suggested_flags
from horoball_simulator.local_servers import LocalServers, free_ports, local_servers, open_rounds
from horoball_simulator.phones.behaviour import enrol, report
from horoball_simulator.phones.fleet import Fleet, cluster_at
from horoball_simulator.populations.population import Population, published_schema
from horoball_simulator.progress import Progress, silent

SUMMARY_FILE = "summary.json"
_WAITING = "The coordinator is learning"
Argument = TypeVar("Argument")
Result = TypeVar("Result")


class Simulation:
    """The servers learn only what phones send them. The simulation alone also knows the truth."""

    def __init__(
        self,
        deployment: Deployment,
        population: Population,
        servers: LocalServers,
        fleet: Fleet,
        progress: Progress,
    ) -> None:
        self.deployment, self.population, self.servers = deployment, population, servers
        self.summary: dict[str, Any] = {
            "phones": len(population),
            "reports_accepted": 0,
            "epsilon_spent": 0.0,
            "rounds": [],
        }
        self._fleet = fleet
        self._progress = progress

    def train(self) -> None:
        """Enrol everyone, and sync them through each round of the period's plan."""
        operator = self.servers.operator
        codes = operator.codes([f"person-{number}" for number in range(len(self.population))])
        self.visit("Phones enrol", enrol, list(zip(self.population.records, codes, strict=True)))
        while True:
            with self._progress(_WAITING, None):
                status = operator.wait_until(lambda status: open_rounds(status) or _is_trained(status))
            if _is_trained(status):
                return
            [round_] = open_rounds(status)
            self._take_part(round_, f"Round {status.steps_done + 1} of {status.steps_planned}: {round_.task}")

    def measure(self) -> None:
        """Run a round of campaign results now."""
        request = pb.OpenRoundRequest(results=pb.OpenRoundRequest.Results())
        self._take_part(self.servers.operator.stub.OpenRound(request).round, "Round of results")

    def visit(
        self, name: str, action: Callable[[Profile, Argument], Result], arguments: Sequence[Argument]
    ) -> list[Result]:
        """Call a module-level function on every phone."""
        with self._progress(name, len(arguments)) as advance:
            return self._fleet.visit(action, arguments, advance)

    def _take_part(self, round_: pb.Round, name: str) -> None:
        spent = self.visit(name, report, [None] * len(self.population))
        with self._progress(_WAITING, None):
            finished = self.servers.operator.finish(round_.name)
        self.summary["epsilon_spent"] = max(spent)
        self.summary["reports_accepted"] += finished.cohort
        self.summary["rounds"].append({"task": finished.task, "reports": finished.cohort})


@contextmanager
def simulation(
    population: Population,
    out: Path,
    policy: Policy,
    progress: Progress = silent,
    *,
    ray_address: str | None = None,
    **settings: Any,
) -> Iterator[Simulation]:
    """Make a deployment and run it. It appears at `out`, with its summary, only if the block succeeds."""
    size = len(population)
    # The least cohort guards against mistakes, not for the guarantee, so a small population may lower it.
    policy = replace(policy, least_cohort=min(policy.least_cohort, size))
    settings = {
        "start_cohort": size,
        "target_cohort": min(size, MAX_COHORT),
        "plans_per_period": 1,
    } | settings
    with ExitStack() as stack:
        draft = stack.enter_context(new_folder(out))
        cluster = stack.enter_context(cluster_at(ray_address))
        settings = {"hosts": cluster.server_hosts} | settings
        with progress("Embedding the taxonomy", None):
            deployment = create_deployment(
                draft, published_schema(population), policy, ports=free_ports(2), **settings
            )
        with progress("Starting the helper and the coordinator", None):
            servers = stack.enter_context(local_servers(deployment))
        fleet = stack.enter_context(closing(Fleet(deployment.app(), size, cluster)))
        run = Simulation(deployment, population, servers, fleet, progress)
        yield run
        (draft / SUMMARY_FILE).write_text(json.dumps(run.summary, indent=2) + "\n")


def flagged_by_meaning(
    population: Population, progress: Progress = silent
) -> tuple[Population, NameVectors | None]:
    """Add the sentence model's flags, and return the `name_vectors` for `simulation`: None if it cannot be had."""
    try:
        with progress("The sentence model is reading the names", None):
            published, vectors = with_suggested_flags(published_schema(population), DEFAULT_MODEL)
    except UnavailableError:
        return population, None
    return replace(population, schema=flag(population.schema, Flags(add=flagged_names(published)))), vectors


def _is_trained(status: pb.GetStatusResponse) -> bool:
    return (
        0 < status.steps_planned == status.steps_done and status.model_version == status.latest_model_version
    )
