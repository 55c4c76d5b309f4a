"""`horoball http`: setting a deployment up to answer browsers and curl."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from horoball.deployment import Deployment
from horoball.files import replacing
from horoball_cli import options
from horoball_cli.render.terminal import say
from horoball_server.runtime.settings import CONFIG_FILE, HttpSettings

DEFAULT_LISTEN = "127.0.0.1:7481"


def http(
    deployment: options.DeploymentArgument,
    url: Annotated[str, Argument(help="Where apps reach the coordinator, such as https://api.example.com.")],
    listen: Annotated[
        str | None, Option(help=f"The host:port to answer on. At first it is {DEFAULT_LISTEN}.")
    ] = None,
    origins: Annotated[
        list[str] | None,
        Option("--origin", help="A site whose pages may call. Give every one: they replace the list."),
    ] = None,
    behind_proxy: Annotated[
        bool | None, Option(help="A proxy on another machine ends TLS, so speak plain HTTP to it.")
    ] = None,
) -> None:
    files = Deployment(deployment)
    app = files.app()
    app = replace(app, coordinator=replace(app.coordinator, http_url=url.removesuffix("/")))
    HttpSettings(listen=listen, origins=tuple(origins or ())).check()
    from horoball_server.coordinator.config import CoordinatorConfig

    config_file = files.coordinator / CONFIG_FILE
    config = CoordinatorConfig.read(config_file)
    settings = HttpSettings(
        listen=listen or config.http.listen or DEFAULT_LISTEN,
        origins=tuple(origins or config.http.origins),
        behind_proxy=config.http.behind_proxy if behind_proxy is None else behind_proxy,
    )
    settings.check()
    config.model_copy(update={"http": settings}).write(config_file)
    with replacing(files.app_file) as draft:
        draft.write_text(app.to_json())
    say(f"From its next start, the coordinator answers {settings.protocol} on {settings.listen}.")
    if settings.origins:
        say(f"Pages from these origins may call it: {', '.join(settings.origins)}")
    else:
        say("No web page may call it until you give the page's --origin. curl may.")
    say(f"{files.app_file} now names {app.coordinator.http_url}. Build the web app from it.")
