"""`horoball load`: running a load test, and showing its progress and findings."""

import json
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from rich.live import Live
from rich.spinner import Spinner
from typer import Context, Exit, Option

from horoball.deployment import Deployment
from horoball.files import replacing
from horoball_cli import options
from horoball_cli.render.terminal import errors, say, table
from horoball_simulator.load.result import LoadResult, figure
from horoball_simulator.load.scenario import Scenario, Thresholds

_arrivals = partial(Option, rich_help_panel="Arrivals")
_threshold = partial(Option, rich_help_panel="Thresholds")


def load(
    context: Context,
    phones: Annotated[int, Option(help="Each is a real SDK phone with its own file.")] = 1_000,
    rounds: Annotated[int, Option(help="Every phone arrives once in each.")] = 1,
    dimensions: Annotated[
        int | None, Option(help="Of a report. By default 32, or a named deployment's own.")
    ] = None,
    categories: Annotated[int | None, Option(help="In the generated taxonomy. By default 1,563.")] = None,
    people: Annotated[int, Option(help="Deal the phones from this many generated people.")] = 256,
    deployment: Annotated[
        Path | None,
        Option(
            "--deployment", "-d", help="Test this running deployment with load rounds, not a temporary one."
        ),
    ] = None,
    prepared: Annotated[
        bool,
        Option(
            "--prepared",
            help="Make the reports first, and time only their upload, to find the servers' limit.",
        ),
    ] = False,
    http: Annotated[bool, Option("--http", help="Phones call over HTTP, as browsers do, not gRPC.")] = False,
    ray: options.Ray = None,
    rate: Annotated[
        float | None, _arrivals(help="Phones a second. By default, as fast as they finish.")
    ] = None,
    ramp_seconds: Annotated[float, _arrivals(help="How long each round takes to reach that rate.")] = 0,
    connections: Annotated[int | None, _arrivals(help="TLS connections. By default one a process.")] = None,
    concurrency: Annotated[
        int | None, _arrivals(help="The most phones syncing at once in a process.")
    ] = None,
    dropout: Annotated[float, _arrivals(help="The share that go offline before they upload.")] = 0,
    retry: Annotated[float, _arrivals(help="The share that lose the reply, and upload again.")] = 0,
    slow: Annotated[float, _arrivals(help="The share that wait before they upload.")] = 0,
    slow_seconds: Annotated[float, _arrivals(help="How long those wait.")] = 2,
    forged: Annotated[float, _arrivals(help="The share that send a vector over the bound.")] = 0,
    match_rate: Annotated[float, _arrivals(help="Marketers' calls to Match, a second.")] = 0,
    store_downloads: Annotated[bool, _arrivals(help="Each phone writes its own copy of the model.")] = False,
    seed: Annotated[int, _arrivals(help="Of the people and the schedule, never of the noise.")] = 0,
    max_seconds: Annotated[float, _threshold(help="Phones that have not finished by then fail.")] = 3_600,
    max_failed: Annotated[float, _threshold(help="The share of reports that may fail.")] = 0,
    max_p99_ms: Annotated[float | None, _threshold(help="For a phone's whole sync.")] = None,
    max_match_p99_ms: Annotated[float | None, _threshold(help="For Match.")] = None,
    min_rate: Annotated[float | None, _threshold(help="Accepted reports a second.")] = None,
    html: Annotated[Path | None, Option(help="Write a report with plots to this file.")] = None,
    as_json: options.Json = False,
) -> None:
    scenario = Scenario(
        **_fields_of(Scenario, context), thresholds=Thresholds(**_fields_of(Thresholds, context))
    )
    if deployment:
        scenario.check_named(Deployment(deployment))
    with ExitStack() as stack:
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(signal.SIGHUP, _hang_up)
            stack.callback(signal.signal, signal.SIGHUP, signal.SIG_DFL)
        page = stack.enter_context(replacing(html)) if html else None  # A bad path is refused before the run.
        from horoball_simulator.load.run import run_load

        spinner = Spinner("dots", "Starting")
        with _showing(spinner):
            findings = run_load(
                scenario,
                deployment=deployment,
                ray_address=ray,
                show=lambda now: spinner.update(text=_progress_in_words(now)),
            )
        if page:  # First, since the terminal may be gone.
            from horoball_simulator.load.report import render

            page.write_text(render(findings), encoding="utf-8")
    found = findings.as_json()
    if as_json:
        print(json.dumps(found))
    else:
        _print_findings(found)
    for kind, style in (("warnings", "yellow"), ("failures", "bold red")):
        for text in found[kind]:
            say(text, style, to=errors)
    raise Exit(0 if found["passed"] else 1)


def _hang_up(*_: object) -> None:
    """Handle SIGHUP as Ctrl-C, once.

    A terminal that closes sends the signal twice, and the second must not stop the clean-up.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def _showing(spinner: Spinner) -> Iterator[None]:
    live = Live(spinner, console=errors, transient=True, refresh_per_second=2)
    live.start()
    try:
        yield
    finally:
        with suppress(OSError):  # The terminal has closed.
            live.stop()


def _fields_of(kind: type[Scenario | Thresholds], context: Context) -> dict[str, Any]:
    """Return the values of the options that have the same names as a dataclass's fields."""
    return {field.name: context.params[field.name] for field in fields(kind) if field.name in context.params}


def _progress_in_words(findings: LoadResult) -> str:
    stats = findings.stats
    scenario = findings.scenario
    if findings.prepared is not None:
        number = len(findings.rounds) + 1
        return f"Round {number} of {scenario.rounds}: {findings.prepared:,} of {scenario.phones:,} reports prepared"
    now = findings.timeline[-1]
    latency = findings.latency_ms("Sync")
    return (
        f"Round {now.round} of {scenario.rounds}, {now.seconds:,.0f} s: {stats.accepted:,} of "
        f"{scenario.reporters * scenario.rounds:,} accepted, {stats.failed:,} failed, {stats.errors.total():,} errors\n"
        f"  {now.offered_per_second:,.0f} offered and {now.accepted_per_second:,.0f} accepted a second, "
        f"p50 {figure(latency['p50'])} ms, p99 {figure(latency['p99'])} ms\n"
        f"  MiB: {', '.join(f'{role} {held:,.0f}' for role, held in now.memory_mib.items())}"
    )


def _print_findings(found: dict[str, Any]) -> None:
    rate = found["rate"]
    sent = found["bytes_per_phone_round"]
    say(
        "{accepted:,} reports accepted, {failed:,} failed, {dropped:,} dropped out.".format_map(found), "bold"
    )
    if found["forged"]["sent"]:
        say(
            "{sent:,} forged reports were sent, and {accepted:,} accepted.".format_map(found["forged"]),
            "bold",
        )
    if found["plan"]["prepared"]:
        say(f"Preparing them took {found['preparing_seconds']:,.1f} s, which no figure below counts.")
    made = found["calls_made"]
    say(
        f"{made['count']:,} calls took {found['duration_seconds']:,.1f} s: {made['per_second']:,.1f} a second."
    )
    say(f"{rate['offered']:,.1f} phones a second were offered, and {rate['achieved']:,.1f} accepted.")
    say(f"In a round, a phone sent {sent['up']:,} bytes and received {sent['down']:,}.\n")
    calls = [
        [
            name,
            f"{call['count']:,}",
            *(figure(call[key], 1) for key in ("per_second", "p50", "p95", "p99", "max")),
        ]
        for name, call in found["calls"].items()
    ]
    table(["Call", ">Count", ">A second", ">p50, ms", ">p95, ms", ">p99, ms", ">Max, ms"], calls)
    if failed := [list(error.values()) for error in found["errors"]]:
        say()
        table(["Failed call", "Code", "Reason", ">Count"], failed)
    roles = [
        [role, figure(used["cpu_ms_per_report"], 2), figure(used["peak_memory_mib"])]
        for role, used in found["roles"].items()
    ]
    total = ["all", figure(found["cpu_ms_per_report"], 2), ""]
    say()
    table(["Role", ">CPU a report, ms", ">Peak memory, MiB"], [*roles, total])
    right = sum(1 for round_ in found["rounds"] if not round_["problem"])
    say(f"\nThe released sum was right in {right} of {len(found['rounds'])} rounds.")
