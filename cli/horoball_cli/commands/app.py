"""`horoball app`: building the web app, or its host alone, as static files."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from horoball.app_config import AppConfig
from horoball.errors import InvalidError
from horoball_cli.render.terminal import progress, say
from horoball_web.build import HOST_FOLDER, build_app, build_host, headers

app_app = Typer()


@app_app.command()
def build(
    app_json: Annotated[Path, Argument(help="The operator's app.json, or the join file of `horoball dev`.")],
    out: Annotated[Path, Option(help="The folder to write. An earlier build in it is replaced.")],
    brand: Annotated[Path | None, Option(help="The file with the app's name, colour and icon.")] = None,
    host_only: Annotated[
        bool, Option("--host-only", help="Write only OUT/horoball, for a page of your own to import.")
    ] = False,
) -> None:
    """Write the static files to host or pack. It needs Node.js and, the first time, the network."""
    if host_only and brand:
        raise InvalidError("BAD_OPTIONS", "--brand is for the app, which --host-only leaves out.")
    with progress("Building", None):
        if host_only:
            build_host(app_json, out)
        else:
            build_app(app_json, out, brand=brand)
    say(f"Built {out / HOST_FOLDER if host_only else out}. Serve it over HTTPS, with these headers:")
    for name, value in headers(AppConfig.load(app_json)).items():
        say(f"  {name}: {value}")
    say("The coordinator's operator must allow the origin that you serve it from.")
