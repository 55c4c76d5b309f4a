"""`horoball status`."""

from horoball.clock import in_words
from horoball.deployment import Deployment
from horoball.v1 import operator_pb2 as pb
from horoball_cli import connection, options
from horoball_cli.flag_review import flag_warnings
from horoball_cli.render.messages import show
from horoball_cli.render.terminal import say, table
from horoball_wording.figures import state_of
from horoball_wording.operating import overview, rejections


def status(deployment: options.Deployment, as_json: options.Json = False, key: options.Key = None) -> None:
    with connection.operator(deployment, key, start=False) as stub:
        found = stub.GetStatus(pb.GetStatusRequest())
        found.warnings.extend(flag_warnings(stub, Deployment(deployment).app().sensitive))
    show(found, as_json, _print_status)


def _print_status(found: pb.GetStatusResponse) -> None:
    table(["", ""], overview(found).items())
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


def _row(round_: pb.Round) -> list[str]:
    deadline, refused = in_words(round_.deadline.seconds), "\n".join(rejections(round_))
    return [round_.name, round_.task, state_of(round_), f"{round_.cohort:,}", deadline, refused]
