"""`horoball serve` and `horoball helper`: running the servers, and making a helper that stands alone."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.deployment import SINGLE_MACHINE_NOTICE, Deployment
from horoball.errors import UnavailableError
from horoball.files import new_folder
from horoball_cli import options
from horoball_cli.render.terminal import say, warn
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.launcher import ServerProcess, started
from horoball_server.runtime.settings import HttpSettings, check_address, check_least_cohort

helper_app = Typer()


def serve(
    deployment: options.DeploymentArgument,
    listen: Annotated[
        str | None, Option(help="host:port, in place of the configured one, for another replica.")
    ] = None,
    http: Annotated[
        str | None, Option(help="host:port on which to answer HTTP too, for browsers and curl.")
    ] = None,
    metrics: options.Metrics = None,
) -> None:
    files = Deployment(deployment)
    app = files.app()
    files.check_not_trial()
    arguments = _server_arguments(listen=listen, http=http, metrics=metrics)
    with ExitStack() as stack:
        running = {}
        if files.helper.is_dir() and listen is None:
            say(SINGLE_MACHINE_NOTICE, "dim")
            running["helper"] = stack.enter_context(started("helper", files.helper))
        running["coordinator"] = stack.enter_context(started("coordinator", files.coordinator, *arguments))
        if http and not app.coordinator.http_url:
            warn(f"{files.app_file} names no HTTP URL, so no web app can find it. `horoball http` sets one.")
        _watch(running)


@helper_app.command("init")
def init_helper(
    folder: Annotated[Path, Argument(help="The folder to make.")],
    hosts: options.Hosts = None,
    port: Annotated[int, Option(min=1, max=65535, help="The port that the helper listens on.")] = 7444,
    least_cohort: Annotated[int, Option(min=1, help="Release no sum of fewer reports.")] = 100,
    database: options.Database = None,
) -> None:
    """Make a helper's keys, and the card to hand to the coordinator's operator."""
    addresses(hosts or (), port)
    check_least_cohort(least_cohort, "least_cohort")
    settings = {"database": database} if database else {}
    with new_folder(folder) as draft:
        from horoball_server.helper.config import CARD_FILE, create_helper

        create_helper(draft, hosts=hosts or (), port=port, least_cohort=least_cohort, **settings)
    say(f"Made {folder}. Send {folder / CARD_FILE} privately to the coordinator's operator.")


@helper_app.command("serve")
def serve_helper(folder: options.HelperArgument, metrics: options.Metrics = None) -> None:
    """Run a helper alone until stopped."""
    with started("helper", folder, *_server_arguments(metrics=metrics)) as server:
        _watch({"helper": server})


def _server_arguments(**settings: str | None) -> list[str]:
    """Return the arguments that give a server the addresses that were named, and refuse one that is plainly wrong."""
    named = {name: address for name, address in settings.items() if address}
    HttpSettings(listen=named.get("http")).check()
    for name, address in named.items():
        if not address.endswith(":0"):  # That takes any free port.
            check_address(address, name)
    return [f"--{name}={address}" for name, address in named.items()]


def _watch(running: Mapping[str, ServerProcess]) -> None:
    """Wait until this process is told to stop. Raise UnavailableError if one of the servers stops first."""
    for role, server in running.items():
        say(f"The {role} is listening on port {server.port}.")
    with suppress(KeyboardInterrupt):
        while True:
            for role, server in running.items():
                if server.process.poll() is not None:
                    raise UnavailableError("SERVER_STOPPED", f"The {role} stopped. Its log says why.")
            time.sleep(0.2)
