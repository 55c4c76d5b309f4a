"""A population taken through the real protocol: two server processes, and one SDK phone for each person."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

from horoball.errors import UnavailableError
from horoball.files import new_folder
from horoball.limits import MAX_COHORT
from horoball.model.item_model import ItemModel
from horoball.private_sum.policy import Policy
from horoball.schema.sensitive_flags import Flags, flag, flagged_names
from horoball.v1 import operator_pb2 as pb
from horoball_sdk import Profile
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL
from horoball_server.sentence_model import DEFAULT_MODEL
from horoball_server.sentence_model.name_vectors import NameVectors
from horoball_server.sentence_model.suggested_flags import with_suggested_flags
from horoball_simulator.phones.behaviour import enrol_with_purchases, report
from horoball_simulator.phones.fleet import Fleet, cluster_at, running_fleet
from horoball_simulator.populations.population import Population, published_schema
from horoball_simulator.progress import Progress, silent
from horoball_simulator.rig import Rig, in_processes, new_deployment, open_rounds

SUMMARY_FILE = "summary.json"
_WAITING = "The coordinator is learning"
Argument = TypeVar("Argument")
Result = TypeVar("Result")


class Simulation:
    """A running deployment with one phone for each person of a population.

    The servers learn only what the phones send them. Only the simulation also knows the truth about the people.
    """

    def __init__(self, rig: Rig, population: Population, fleet: Fleet, progress: Progress) -> None:
        self.rig = rig
        self.population = population
        self.summary: dict[str, Any] = {
            "phones": len(population),
            "reports_accepted": 0,
            "epsilon_spent": 0.0,
            "rounds": [],
        }
        self._fleet = fleet
        self._progress = progress

    def train(self) -> None:
        """Enrol every phone, and take them all through each learning round of the period's plan."""
        operator = self.rig.operator
        codes = operator.codes([f"person-{number}" for number in range(len(self.population))])
        newcomers = zip(self.population.records, codes, repeat(self.population.today))
        self.visit("Phones enrol", enrol_with_purchases, list(newcomers))
        while True:
            with self._progress(_WAITING, None):
                status = operator.wait_until(lambda status: open_rounds(status) or _is_trained(status))
            if _is_trained(status):
                return
            [round_] = open_rounds(status)
            self._take_part(round_, _stage_name(status, round_))

    def measure(self) -> None:
        """Open a round of campaign results now, have every phone report to it, and wait for its release."""
        request = pb.OpenRoundRequest(results=pb.OpenRoundRequest.Results())
        self._take_part(self.rig.operator.stub.OpenRound(request).round, "Round of results")

    def item_model(self) -> ItemModel:
        """Return the item model that the coordinator publishes now."""
        knowledge = latest_knowledge(self.rig.deployment.folder)
        return ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])

    def visit(
        self, name: str, action: Callable[[Profile, Argument], Result], arguments: Sequence[Argument]
    ) -> list[Result]:
        """Call a module-level function on every phone with that phone's argument, as a named stage of progress."""
        with self._progress(name, len(arguments)) as advance:
            return self._fleet.visit(action, arguments, advance)

    def _take_part(self, round_: pb.Round, name: str) -> None:
        spent = self.visit(name, report, [None] * len(self.population))
        with self._progress(_WAITING, None):
            finished = self.rig.operator.finish(round_.name)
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
    """Make a deployment for a population, and run its servers and phones until the block ends.

    The deployment appears at `out`, with its summary, only if the block succeeds. The `settings` go to
    `create_deployment`.
    """
    size = len(population)
    # The privacy guarantee does not rest on the least cohort, so a small population may lower it.
    policy = replace(policy, least_cohort=min(policy.least_cohort, size))
    defaults = {"start_cohort": size, "target_cohort": min(size, MAX_COHORT), "plans_per_period": 1}
    with ExitStack() as stack:
        draft = stack.enter_context(new_folder(out))
        cluster = stack.enter_context(cluster_at(ray_address))
        settings = {"hosts": cluster.server_hosts, **defaults, **settings}
        with progress("Embedding the taxonomy", None):
            deployment = new_deployment(draft, published_schema(population), policy, **settings)
        with progress("Starting the helper and the coordinator", None):
            rig = stack.enter_context(in_processes(deployment))
        fleet = stack.enter_context(running_fleet(rig.app, size, cluster))
        run = Simulation(rig, population, fleet, progress)
        yield run
        (draft / SUMMARY_FILE).write_text(json.dumps(run.summary, indent=2) + "\n")


def flagged_by_meaning(
    population: Population, progress: Progress = silent
) -> tuple[Population, NameVectors | None]:
    """Return the population with the sentence model's sensitive flags added, and the vectors of its names.

    If the sentence model is unavailable, return the population unchanged and None.
    """
    try:
        with progress("The sentence model is reading the names", None):
            published, vectors = with_suggested_flags(published_schema(population), DEFAULT_MODEL)
    except UnavailableError:
        return population, None
    return replace(population, schema=flag(population.schema, Flags(add=flagged_names(published)))), vectors


def _stage_name(status: pb.GetStatusResponse, round_: pb.Round) -> str:
    """Return the progress label of a learning round. The census has no total, since its sum can change the plan."""
    total = "" if round_.task == "census" else f" of {status.steps_planned}"
    return f"Round {status.steps_done + 1}{total}: {round_.task}"


def _is_trained(status: pb.GetStatusResponse) -> bool:
    return (
        0 < status.steps_planned == status.steps_done and status.model_version == status.latest_model_version
    )
