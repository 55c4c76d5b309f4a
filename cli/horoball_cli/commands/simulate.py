"""`horoball simulate`, `demo` and `evaluate`: running Horoball on a population whose truth is known."""

import json
import shlex
import sys
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball.errors import InvalidError
from horoball.files import check_new_folder, new_folder
from horoball.model.item_model import DEFAULT_OBJECTIVE, check_objective
from horoball.private_sum.policy import Policy
from horoball_cli import options
from horoball_cli.file_options import TillOptions
from horoball_cli.flags import WORD_LIST_ONLY
from horoball_cli.render.terminal import errors, plain, progress, say, table, warn
from horoball_readers.options import FileOptions
from horoball_server.sentence_model import DEFAULT_MODEL
from horoball_simulator.life.script import Script, read_script
from horoball_simulator.populations.population import read_population
from horoball_simulator.populations.purchases import MAX_DAY
from horoball_wording.figures import count_in_words, gain_in_words

if TYPE_CHECKING:
    from horoball_simulator.evaluation.reach import ComparedReach

PANEL = "Day by day"
FAST_NOTICE = "Fast path: nothing is encrypted or proved, so this run is not private. Use it for tuning only."
COMPARED = ("", ">Private estimate", ">True count")
"""The headings of the demo's tables, which set each private estimate beside the truth."""
SEGMENTS_SHOWN = 4

Days = Annotated[
    int | None,
    Option(min=1, max=MAX_DAY, help="Live this many days on a simulated clock.", rich_help_panel=PANEL),
]
Watch = Annotated[
    Path | None, Option(help="JSON Lines of audiences to ask Match about each day.", rich_help_panel=PANEL)
]
Campaigns = Annotated[Path | None, Option(help="JSON Lines of campaigns to launch.", rich_help_panel=PANEL)]
Seed = Annotated[
    int | None,
    Option(
        min=0,
        help="Fixes who is online and who accepts, never the noise. 0 by default.",
        rich_help_panel=PANEL,
    ),
]
Fast = Annotated[
    bool,
    Option(
        "--fast", help="For tuning, and not private: no gRPC, encryption or proofs.", rich_help_panel=PANEL
    ),
]
Transactions = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Try Horoball on a till's export, a CSV file or workbook with a line for each item. Nothing is sent.",
    ),
]
Phones = Annotated[
    int | None,
    Option(
        min=Policy().least_cohort,
        help="The most customers of the file to run as phones, chosen at random. 50,000 by default.",
    ),
]


def simulate(
    population: options.PopulationArgument,
    out: options.NewDeployment,
    *,
    epsilon: options.Epsilon = 4.0,
    objective: options.Objective = DEFAULT_OBJECTIVE,
    ray: options.Ray = None,
    days: Days = None,
    watch: Watch = None,
    campaigns: Campaigns = None,
    seed: Seed = None,
    fast: Fast = False,
) -> None:
    check_objective(objective)
    check_new_folder(out)
    policy = Policy(epsilon=epsilon)
    # The run never loads the sentence model. Naming it lets the deployment search by meaning afterwards.
    settings = {"objective": objective, "sentence_model": DEFAULT_MODEL}
    if days is None:
        if stray := list(options.given(watch=watch, campaigns=campaigns, seed=seed, fast=fast or None)):
            raise InvalidError("BAD_OPTION", f"--{stray[0]} needs --days.", field=stray[0])
        _train(population, out, policy, ray, **settings)
    elif ray is not None:
        raise InvalidError("BAD_OPTION", "--days runs on this machine only. Leave out --ray.", field="ray")
    else:
        options.check_file(watch)
        options.check_file(campaigns)
        script = read_script(population, watch=watch, campaigns=campaigns, seed=seed or 0, warn=warn)
        _live(script, out, policy, days=days, fast=fast, **settings)


def _train(population: Path, out: Path, policy: Policy, ray: str | None, **settings: Any) -> None:
    people = read_population(population, warn)
    from horoball_simulator.simulation import simulation

    say(SINGLE_MACHINE_NOTICE, "dim")
    with simulation(people, out, policy, progress, ray_address=ray, **settings) as run:
        run.train()
    say(_privacy_spent(run.summary, policy.epsilon))
    say(f"The trained deployment is in {out}.")


def _live(script: Script, out: Path, policy: Policy, *, days: int, fast: bool, **settings: Any) -> None:
    from horoball_simulator.life.report import PAGE_FILE
    from horoball_simulator.life.run import live
    from horoball_simulator.life.timeline import TIMELINE_FILE

    if fast:
        say(FAST_NOTICE, "yellow")
    else:
        say(SINGLE_MACHINE_NOTICE, "dim")
    for campaign in script.campaigns:
        if campaign.start_day >= days:
            say(f"{campaign.source}: it starts after day {days - 1}, so it will not run.", "yellow")
    summary = live(script, out, policy, progress, days=days, fast=fast, **settings)
    say(_privacy_spent(summary, policy.epsilon))
    if summary["first_answer_day"] is None:
        say("Match never gave a figure: the first model needs more phones or more days.", "yellow")
    say(f"The deployment is in {out}, with {TIMELINE_FILE}. Open {out / PAGE_FILE} to see the days.")


def _privacy_spent(summary: dict[str, float], epsilon: float) -> str:
    return (
        f"Privacy: {summary['phones']:,} phones sent {summary['reports_accepted']:,} reports. "
        f"None spent more than epsilon {summary['epsilon_spent']:.2f} of its {epsilon:g}."
    )


@options.grouped
def demo(
    *,
    out: options.NewDeployment = Path("demo"),
    transactions: Transactions = None,
    phones: Phones = None,
    reading: TillOptions,
) -> None:
    check_new_folder(out)
    if transactions:
        _try_shop(transactions, reading.read(), out, phones)
    elif phones or reading != TillOptions():
        message = "--phones and the options for reading a file need --transactions."
        raise InvalidError("BAD_OPTION", message, field="transactions")
    else:
        _show_households(out)


def _try_shop(transactions: Path, stated: FileOptions, out: Path, phones: int | None) -> None:
    from horoball_readers.tills import read_till
    from horoball_simulator.backtest.shop import MOST_PHONES, split_shop

    notes: list[str] = []
    try:
        with progress(f"Reading {transactions.name}", None):
            shop = split_shop(
                transactions, read_till(transactions, notes.append, stated), phones or MOST_PHONES
            )
    finally:
        for note in notes:
            warn(note)
    from horoball_simulator.backtest.buyers import TOP_SHARE
    from horoball_simulator.backtest.report import PAGE_FILE, verdict
    from horoball_simulator.backtest.run import run_backtest

    say(f"{shop.customers:,} customers, from {shop.first_date} to {shop.last_date}.")
    sampled = (
        f"A random {len(shop.population):,} of those" if shop.is_sampled else f"The {len(shop.population):,}"
    )
    say(f"The days from {shop.held_from} are held back. {sampled} who bought before then become phones.")
    findings = run_backtest(shop, notes, out, progress, sentence_model=DEFAULT_MODEL)
    say(f"\n{verdict(findings)}", "bold")
    methods = {"Horoball, private": findings.horoball, "Counting, on raw data": findings.counting}
    table(
        ["", ">Lift", ">AUC"],
        [[name, f"{found.lift:.2f}", f"{found.auc:.3f}"] for name, found in methods.items()],
    )
    say(f"Lift is how many times as often the top {TOP_SHARE:.0%} bought as all customers did.", "dim")
    say("AUC is the chance that a buyer was ranked above a customer who did not buy.", "dim")
    say(_privacy_spent(findings.summary, findings.policy.epsilon))
    say(
        f"\nOpen {out / PAGE_FILE}. It holds raw figures, so share it only as you would share the file.",
        "bold",
    )


def _compared(label: str, reach: "ComparedReach") -> list[str]:
    estimate = count_in_words(reach.estimate) if reach.estimate else "withheld"
    return [label, estimate, "" if reach.truth is None else f"{reach.truth:,}"]


def _show_households(out: Path) -> None:
    from horoball_simulator.demo import WANTED, run_demo

    say(SINGLE_MACHINE_NOTICE, "dim")
    run = run_demo(out, progress)
    if not run.by_meaning:
        say(WORD_LIST_ONLY, "yellow")
    for audience in run.audiences:
        say(f"\n{audience.title}: {audience.in_words}", "bold")
        table(COMPARED, [_compared("Reach", audience)])
    say("\nThe audiences of some segments", "bold")
    table(COMPARED, [_compared(segment.title, segment) for segment in run.segments[::-1][:SEGMENTS_SHOWN]])
    campaign = run.results.campaign
    say(f"\nCampaign: {campaign.creative.title}", "bold")
    rows = [
        [name.title(), count_in_words(getattr(run.results.total, name)), f"{truth:,}"]
        for name, truth in run.truths.items()
    ]
    table(COMPARED, rows)
    say(f"\nWhat it caused, with {campaign.experiment.holdout_percent}% held out", "bold")
    [comparison] = run.results.experiment.comparisons
    effects = run.true_effects
    rows = [
        [
            "Gain in buyers, points",
            gain_in_words(comparison.rate_gain, "+.1f", 100),
            f"{100 * effects['rate_gain']:+.1f}",
        ],
        [
            "Extra buyers",
            gain_in_words(comparison.extra_conversions),
            f"{effects['extra_conversions']:+,.0f}",
        ],
    ]
    table([*COMPARED[:2], ">Truth"], rows)
    say(run.results.experiment.summary)
    say("\nIntervals are 95%. Only a simulation can know the true counts.")
    say(_privacy_spent(run.summary, run.policy.epsilon))
    command = shlex.quote(sys.argv[0])
    folder = shlex.quote(str(out))
    say("\nTry next", "bold")
    say(f"  {command} match -d {folder} --any {shlex.quote(WANTED[0])} --size 500 --html match.html")
    say(f"  {command} campaign results {campaign.name} -d {folder}")
    say(f"  {command} dev\n\nOr see it all in a browser")
    say(f"  {command} console -d {folder}", "bold")


def evaluate(
    population: options.PopulationArgument,
    out: Annotated[Path, Option(help="The folder to make, for report.html and report.json.")] = Path(
        "evaluation"
    ),
    epsilon: options.Epsilon = 4.0,
    seed: Annotated[int, Option(min=0, help="Fixes the split and the noise.")] = 0,
    quick: Annotated[bool, Option("--quick", help="Only the default model and the baselines.")] = False,
) -> None:
    policy = Policy(epsilon=epsilon)
    check_new_folder(out)
    people = read_population(population, warn)
    from horoball_simulator.evaluation import report, study

    with new_folder(out) as draft, errors.status("Loading") as status:
        findings = study.evaluate(
            people.schema,
            people.people,
            policy=policy,
            seed=seed,
            quick=quick,
            announce=lambda part: status.update(plain(f"Measuring {part}")),
        )
        (draft / "report.json").write_text(json.dumps(asdict(findings), indent=2) + "\n", "utf-8")
        (draft / "report.html").write_text(report.render(findings, title=population.resolve().name), "utf-8")
    say(
        f"Trained on {findings.training_people:,} people, and tested on {findings.tested_people:,} of the others. "
        "Only people with at least five likes are tested.\n"
    )
    shown = len(report.MEASURES)
    table(
        ["Method", *(f">{label}" for label in report.MEASURES.values())],
        [[name, *map(report.figure, astuple(row)[:shown])] for name, row in findings.quality.items()],
    )
    say(f"\nThe plots and the paper's tables are in {out / 'report.html'}, and the figures in report.json.")
