"""`horoball dev`: a throwaway deployment to build an app against, and the check of a port of the SDK."""

import io
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import segno
from typer import Exit, Option

from horoball.app_config import AppConfig
from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball.errors import InvalidError, UnavailableError
from horoball.files import write_secret
from horoball_cli import options
from horoball_cli.dev_app import DevApp, checked_public_url, serving_web_app
from horoball_cli.file_options import TableOptions
from horoball_cli.render.terminal import progress, say
from horoball_console.config import ConsoleConfig
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.settings import LOOPBACK_ORIGINS, HttpSettings

if TYPE_CHECKING:
    from horoball_simulator.conformance.grading import Grade
    from horoball_simulator.sandbox import Sandbox


@options.grouped
def dev(
    join_file: Annotated[Path, Option("--join", help="Where to write the join file.")] = Path("join.json"),
    hosts: Annotated[
        list[str] | None, Option("--host", help="The name that an emulator reaches this machine by.")
    ] = None,
    port: options.Port = 7443,
    http_port: Annotated[
        int, Option(min=0, max=65535, help="Where the coordinator answers HTTP. 0 takes any free port.")
    ] = 0,
    origins: Annotated[
        list[str] | None, Option("--origin", help="A site whose pages may call, besides this machine's own.")
    ] = None,
    app: Annotated[bool, Option(help="Build and serve the web app, which needs Node.js.")] = True,
    app_port: Annotated[
        int, Option(min=0, max=65535, help="Where the web app is served. 0 takes any free port.")
    ] = 0,
    app_url: Annotated[
        str | None, Option(help="The https URL of your tunnel or proxy to --app-port, for a real phone.")
    ] = None,
    brand: Annotated[Path | None, Option(help="The file with the web app's name, colour and icon.")] = None,
    taxonomy: Annotated[Path | None, Option(help="Your own taxonomy, in place of a small sample.")] = None,
    attributes: options.Attributes = None,
    check: Annotated[
        bool, Option("--check", help="Test one phone of a port of the SDK, and exit with 1 if it is wrong.")
    ] = False,
    timeout: Annotated[
        int, Option(min=1, max=3_600, help="The seconds that --check waits for the phone.")
    ] = 60,
    reading: TableOptions = TableOptions(),
) -> None:
    all_origins = (*LOOPBACK_ORIGINS, *(origins or ()))
    HttpSettings(origins=all_origins).check()
    hosts = hosts or []
    addresses(hosts, port)
    if check:
        if taxonomy or attributes:
            raise InvalidError(
                "BAD_OPTIONS", "--check has its own schema: leave out --taxonomy and --attributes."
            )
        from horoball_simulator.conformance.server import check_port

        run_check = partial(check_port, port=port, http_port=http_port, hosts=hosts, origins=all_origins)
        raise Exit(0 if _check(run_check, join_file, timeout) else 1)
    if app_url is not None:
        app_url = checked_public_url(app_url)
        if not app_port:
            raise InvalidError(
                "BAD_OPTIONS", "--app-url needs --app-port: the port that your tunnel leads to."
            )
    options.check_file(brand)
    own_schema = options.read_schema(taxonomy, attributes, reading) if taxonomy else None
    from horoball_console.server import serving
    from horoball_server.runtime.http_server import bound_socket
    from horoball_simulator.sandbox import POLICY, TICK_SECONDS, sample_schema, sandbox

    schema = own_schema or sample_schema()
    budget = f"Epsilon is {POLICY.epsilon:g} for each {POLICY.period_seconds} s here: give it no real data."
    say(f"{SINGLE_MACHINE_NOTICE} {budget}", "dim")
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        # The app's port is taken first, so that one that is in use is refused before the slow start.
        listener = stack.enter_context(bound_socket(f"127.0.0.1:{app_port}", "app_port")) if app else None
        with progress("Starting the servers and the crowd", None):
            box = stack.enter_context(
                sandbox(schema, port=port, http_port=http_port, hosts=hosts, origins=all_origins)
            )
        console = stack.enter_context(serving(box.deployment, ConsoleConfig(port=0)))
        config = _write_join_file(box, join_file, hosts)
        say(f"{config.to_json()}\nThat is {join_file}. In another terminal:")
        say(f"  horoball phone join {shlex.quote(str(join_file))}")
        say(f"  horoball phone like {shlex.quote(box.sample_category)}")
        say("  horoball phone sync\n  horoball phone offers")
        say(f"  horoball status -d {box.deployment.folder}\n{console.directions()}")
        say("Ctrl-C stops it all, and deletes the deployment.")
        links = None
        if listener:
            web_app = stack.enter_context(
                serving_web_app(box.rig.app, listener, public_url=app_url, brand=brand)
            )
            links = _AppLinks(box, web_app)
            say("Building the web app. Its link will follow.", "dim")
        while True:
            if box.is_spent(config.enrolment_code):
                config = _write_join_file(box, join_file, hosts)
                say(f"A phone joined. {join_file} now holds a new code.")
            if links:
                links.tick()
            box.tick()
            time.sleep(TICK_SECONDS)


def _write_join_file(box: "Sandbox", join_file: Path, hosts: Sequence[str]) -> AppConfig:
    config = box.join_file(hosts)
    write_secret(join_file, config.to_json().encode())
    return config


class _AppLinks:
    """Prints a link that enrols the web app once it is built, and a new one each time that a link has been used."""

    def __init__(self, box: "Sandbox", app: DevApp) -> None:
        self._box = box
        self._app = app
        self._code = ""
        self._has_failed = False

    def tick(self) -> None:
        """Print a link if one is due. If the build has failed, say why once."""
        if self._code:
            if self._box.is_spent(self._code):
                self._print_link("The app joined. For another browser or phone, open:")
        elif self._is_built():
            self._print_link("The web app is ready. This link opens it and enrols one browser:")
            if not self._app.is_tunnelled:
                self._print_ways_to_a_phone()

    def _is_built(self) -> bool:
        try:
            return not self._has_failed and self._app.is_built()
        except UnavailableError as error:
            self._has_failed = True
            say(f"Going on without the web app. {error}", "yellow")
            return False

    def _print_link(self, heading: str) -> None:
        self._code = self._box.new_code()
        link = self._app.link(self._code)
        say(heading)
        say(f"  {link}", "bold")
        if self._app.is_tunnelled:
            drawing = io.StringIO()
            segno.make_qr(link).terminal(drawing, compact=True, border=2)
            # The drawing's blocks are the code's light squares, whatever the terminal's own colours.
            say(drawing.getvalue().rstrip("\n"), "bright_white on black")

    def _print_ways_to_a_phone(self) -> None:
        ports = (self._app.port, urlsplit(self._box.rig.app.coordinator.http_url).port)
        reversals = " && ".join(f"adb reverse tcp:{port} tcp:{port}" for port in ports)
        say(f"On an Android phone with USB debugging, open the same link after:\n  {reversals}")
        say("For any phone, and a QR code, start again with an HTTPS tunnel: --app-port PORT --app-url URL")


def _check(run_check: Callable[..., list["Grade"]], join_file: Path, seconds: int) -> bool:
    """Test one phone of a port of the SDK, print each verdict, and return True if all passed."""
    with ExitStack() as stack:

        def announce(content: str) -> None:
            write_secret(join_file, content.encode())
            # A join file left behind would be followed by the next run's driver, in place of its own.
            stack.callback(join_file.unlink, missing_ok=True)
            say(f"Waiting {seconds} s for a phone to follow the steps in {join_file}.")

        verdicts = run_check(announce, seconds=seconds)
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
