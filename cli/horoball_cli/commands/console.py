"""`horoball console`: serving the web console, with a coordinator beside it if that is down."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Option

from horoball.deployment import Deployment
from horoball_cli import connection, options
from horoball_cli.render.terminal import say
from horoball_console.config import DEFAULT_PORT, ConsoleConfig

STARTED = (
    "The coordinator was down, so it runs beside the console, with no rounds. `horoball serve` runs those."
)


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

    with (
        suppress(KeyboardInterrupt),
        connection.coordinator(files) as endpoint,
        serving(files, config, coordinator=endpoint) as served,
    ):
        if endpoint != app.coordinator:
            say(STARTED, "dim")
        say(f"{served.directions()}\nCtrl-C stops it.")
        threading.Event().wait()
