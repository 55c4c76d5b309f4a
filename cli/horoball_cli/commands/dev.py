"""`horoball dev`: a throwaway deployment to build an app against, and the check of a port of the SDK."""

import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball.errors import InvalidError
from horoball.files import write_secret
from horoball_cli import options
from horoball_cli.render.terminal import progress, say
from horoball_console.config import ConsoleConfig
from horoball_console.server import serving
from horoball_simulator.conformance.server import check_port
from horoball_simulator.sandbox import POLICY, TICK_SECONDS, sample_schema, sandbox


def dev(
    join_file: Annotated[Path, Option("--join", help="Where to write the join file.")] = Path("join.json"),
    hosts: Annotated[
        list[str] | None, Option("--host", help="The name that an emulator reaches this machine by.")
    ] = None,
    port: options.Port = 7443,
    taxonomy: Annotated[Path | None, Option(help="Your own taxonomy, in place of a small sample.")] = None,
    attributes: options.Attributes = None,
    check: Annotated[
        bool, Option("--check", help="Test one phone of a port of the SDK, and exit with 1 if it is wrong.")
    ] = False,
    timeout: Annotated[
        int, Option(min=1, max=3_600, help="The seconds that --check waits for the phone.")
    ] = 60,
) -> None:
    if check:
        if taxonomy or attributes:
            raise InvalidError(
                "BAD_OPTIONS", "--check has its own schema: leave out --taxonomy and --attributes."
            )
        raise Exit(0 if _check(join_file, hosts or (), port, timeout) else 1)
    schema = options.read_schema(taxonomy, attributes) if taxonomy else sample_schema()
    budget = f"Epsilon is {POLICY.epsilon:g} for each {POLICY.period_seconds} s here: give it no real data."
    say(f"{SINGLE_MACHINE_NOTICE} {budget}", "dim")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        with progress("Starting the servers and the crowd", None):
            box = stack.enter_context(sandbox(schema, port=port, hosts=hosts or ()))

        console = stack.enter_context(serving(box.deployment, ConsoleConfig(port=0)))

        def write_join_file() -> str:
            content = box.join_file(hosts or ()).to_json()
            write_secret(join_file, content.encode())
            return content

        say(f"{write_join_file()}\nThat is {join_file}. In another terminal:")
        say(f"  horoball phone join {shlex.quote(str(join_file))}")
        say(f"  horoball phone like {shlex.quote(box.sample_category)}")
        say("  horoball phone sync\n  horoball phone offers")
        say(f"  horoball status -d {box.deployment.folder}\n{console.directions()}")
        say("Ctrl-C stops it all, and deletes the deployment.")
        while True:
            if box.is_code_spent():
                write_join_file()
                say(f"A phone joined. {join_file} now holds a new code.")
            box.tick()
            time.sleep(TICK_SECONDS)


def _check(join_file: Path, hosts: Sequence[str], port: int, seconds: int) -> bool:
    """Test one phone of a port of the SDK, print each verdict, and return True if all passed."""
    with ExitStack() as stack:

        def announce(content: str) -> None:
            write_secret(join_file, content.encode())
            # A join file left behind would be followed by the next run's driver, in place of its own.
            stack.callback(join_file.unlink, missing_ok=True)
            say(f"Waiting {seconds} s for a phone to follow the steps in {join_file}.")

        verdicts = check_port(announce, port=port, hosts=hosts, seconds=seconds)
    for verdict in verdicts:
        say(
            f"{'FAIL' if verdict.problems else 'ok':<5}{verdict.subject}",
            "red" if verdict.problems else "green",
        )
        for problem in verdict.problems:
            say(f"       {problem}")
    has_passed = not any(verdict.problems for verdict in verdicts)
    say("The port passed." if has_passed else "The port failed. The pages named are in docs/protocol/.")
    return has_passed
