"""`horoball console`: serving the web console, with a coordinator beside it if that is down."""

import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from horoball.deployment import TRIAL_NOTICE, Deployment
from horoball.wire.channel import Client
from horoball_cli import connection, options
from horoball_cli.render.terminal import say
from horoball_console.config import DEFAULT_PORT, ConsoleConfig

STARTED = (
    "Horoball is not being served, so the console runs a coordinator of its own. Every page works, but no phone "
    "reaches it and no results come in until `horoball serve` runs."
)
LOOK_SECONDS = 2
"""How often a console with a coordinator of its own looks whether the served one has started."""


def console(
    deployment: options.Deployment,
    port: options.Port = DEFAULT_PORT,
    listen: Annotated[
        str, Option(help="The address to listen on. Beyond loopback it needs TLS.")
    ] = "127.0.0.1",
    hosts: Annotated[list[str] | None, Option("--host", help="A name that browsers reach it by.")] = None,
    tls_cert: Annotated[Path | None, Option(help="A PEM certificate, with its chain.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
    behind_proxy: Annotated[bool, Option("--behind-proxy", help="A proxy in front of it has TLS.")] = False,
) -> None:
    files = Deployment(deployment)
    app = files.app()
    config = ConsoleConfig(
        listen=listen,
        port=port,
        hosts=tuple(hosts or ()),
        certificate=tls_cert,
        private_key=tls_key,
        behind_proxy=behind_proxy,
    )
    from horoball_console.server import serving

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        own_coordinator = stack.enter_context(ExitStack())
        endpoint = own_coordinator.enter_context(connection.coordinator(files))
        running = stack.enter_context(serving(files, config, coordinator=endpoint))
        is_served = endpoint == app.coordinator
        if not is_served:
            say(f"This is a trial. {TRIAL_NOTICE}" if files.is_trial else STARTED, "dim")
        say(f"{running.directions()}\nCtrl-C stops it.")
        if not is_served:
            while not connection.answers(app.coordinator):
                time.sleep(LOOK_SECONDS)
            running.use(stack.enter_context(Client(app.coordinator, key="")))
            own_coordinator.close()
            say("Horoball is now being served, and the console uses that coordinator.")
        threading.Event().wait()
