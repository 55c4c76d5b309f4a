"""`horoball simulate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball.errors import InvalidError
from horoball.model.item_model import DEFAULT_OBJECTIVE
from horoball.private_sum.policy import Policy
from horoball_cli import options
from horoball_cli.render.terminal import progress, say, warn
from horoball_server.coordinator.provisioning import check_objective
from horoball_server.sentence_model import DEFAULT_MODEL
from horoball_simulator.life.report import PAGE_FILE
from horoball_simulator.life.run import live
from horoball_simulator.life.script import MAX_DAY, Script, read_script
from horoball_simulator.life.timeline import TIMELINE_FILE
from horoball_simulator.populations.population import read_population
from horoball_simulator.simulation import simulation

PANEL = "Day by day"
FAST_NOTICE = "Fast path: nothing is sealed or proved, so this run is not private. Use it for tuning only."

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
    Option("--fast", help="For tuning, and not private: no gRPC, sealing or proofs.", rich_help_panel=PANEL),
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
    # The run never loads the sentence model. Naming it lets the deployment search by meaning afterwards.
    policy, settings = Policy(epsilon=epsilon), {"objective": objective, "sentence_model": DEFAULT_MODEL}
    if days is None:
        if stray := list(options.given(watch=watch, campaigns=campaigns, seed=seed, fast=fast or None)):
            raise InvalidError("BAD_OPTION", f"--{stray[0]} needs --days.", field=stray[0])
        _train(population, out, policy, ray, **settings)
    elif ray is not None:
        raise InvalidError("BAD_OPTION", "--days runs on this machine only. Leave out --ray.", field="ray")
    else:
        script = read_script(population, watch=watch, campaigns=campaigns, seed=seed or 0, report=warn)
        _live(script, out, policy, days=days, fast=fast, **settings)


def _train(population: Path, out: Path, policy: Policy, ray: str | None, **settings: Any) -> None:
    people = read_population(population, warn)
    say(SINGLE_MACHINE_NOTICE, "dim")
    with simulation(people, out, policy, progress, ray_address=ray, **settings) as run:
        run.train()
    say(privacy_spent(run.summary, policy.epsilon))
    say(f"The trained deployment is in {out}.")


def _live(script: Script, out: Path, policy: Policy, *, days: int, fast: bool, **settings: Any) -> None:
    say(*((FAST_NOTICE, "yellow") if fast else (SINGLE_MACHINE_NOTICE, "dim")))
    for campaign in script.campaigns:
        if campaign.start_day >= days:
            say(f"{campaign.source}: it starts after day {days - 1}, so it will not run.", "yellow")
    summary = live(script, out, policy, progress, days=days, fast=fast, **settings)
    say(privacy_spent(summary, policy.epsilon))
    if summary["first_answer_day"] is None:
        say("Match never gave a figure: the first model needs more phones or more days.", "yellow")
    say(f"The deployment is in {out}, with {TIMELINE_FILE}. Open {out / PAGE_FILE} to see the days.")


def privacy_spent(summary: dict[str, float], epsilon: float) -> str:
    return (
        f"Privacy: {summary['phones']:,} phones sent {summary['reports_accepted']:,} reports. "
        f"None spent more than epsilon {summary['epsilon_spent']:.2f} of its {epsilon:g}."
    )
