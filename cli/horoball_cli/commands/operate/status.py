"""`horoball status`."""

from horoball.clock import in_words
from horoball.deployment import Deployment
from horoball.v1 import operator_pb2 as pb
from horoball.wording.figures import state_of
from horoball_cli import connection, options
from horoball_cli.flag_review import flag_warnings
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table


def status(deployment: options.Deployment, as_json: options.Json = False) -> None:
    with connection.operator(deployment, start=False) as stub:
        found = stub.GetStatus(pb.GetStatusRequest())
        found.warnings.extend(flag_warnings(stub, Deployment(deployment).app().sensitive))
    show(found, as_json, _print_status)


def _print_status(found: pb.GetStatusResponse) -> None:
    table(["", ""], _overview(found).items())
    for problem in found.problems:
        say(f"Problem: {problem}", "red")
    for warning in found.warnings:
        say(warning, "yellow")
    say("\nLatest rounds" if found.rounds else "\nNo round has opened yet.", "bold")
    if found.rounds:
        table(["Name", "Task", "State", ">Cohort", "Deadline", "Rejections"], map(_row, found.rounds))
    for round_ in found.rounds:
        if round_.note:
            say(f"{round_.name}: {round_.note}", "yellow")


def _overview(found: pb.GetStatusResponse) -> dict[str, str]:
    budget, latest = found.budget, found.latest_model_version
    left = max(1 - budget.learning_rho_spent / budget.learning_rho, 0)
    return {
        "Deployment": found.deployment,
        "Phones": f"{found.phones:,} enrolled, of which about {found.phones_present:,} are still there",
        "Protocol": f"version {found.protocol_version}"
        + "".join(
            f"; {count:,} phones speak {version}" + ", and must upgrade" * (version < found.protocol_version)
            for version, count in sorted(found.phones_by_version.items())
            if version
        ),
        "Helper": "answering" if found.helper_healthy else "NOT answering",
        "Model": f"version {found.model_version}"
        + (f" (version {latest} is being published)" if latest != found.model_version else ""),
        "Plan": f"{found.steps_done} of {found.steps_planned} rounds done"
        if found.steps_planned
        else f"starts once {found.start_cohort:,} phones are there",
        "Learning budget": f"{left:.0%} left (epsilon {budget.epsilon_spent:.2f} spent of {budget.epsilon:g})",
        "Results budget": f"{budget.events_per_period} acceptances a person; only a phone knows what it has left",
        "Budget comes back": in_words(budget.renew_time.seconds),
    }


def _row(round_: pb.Round) -> list[str]:
    rejections = "\n".join(f"{count:,} {reason}" for reason, count in sorted(round_.rejections.items()))
    deadline = in_words(round_.deadline.seconds)
    return [round_.name, round_.task, state_of(round_), f"{round_.cohort:,}", deadline, rejections]
