"""Running a simulated life, from an empty folder to its timeline, summary and page."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from horoball.clock import DAY_SECONDS
from horoball.files import new_folder
from horoball.private_sum.policy import Policy
from horoball_simulator.life.backend import Hosting
from horoball_simulator.life.fast import fast_hosting
from horoball_simulator.life.life import Life
from horoball_simulator.life.real import real_hosting
from horoball_simulator.life.report import PAGE_FILE, render
from horoball_simulator.life.script import Script
from horoball_simulator.life.timeline import TIMELINE_FILE, score_campaigns
from horoball_simulator.life.visits import SimulatedClock
from horoball_simulator.progress import Progress, silent
from horoball_simulator.rig import new_deployment
from horoball_simulator.simulation import SUMMARY_FILE


@contextmanager
def living(
    script: Script,
    folder: Path,
    policy: Policy,
    progress: Progress = silent,
    *,
    days_ago: int,
    fast: bool,
    **settings: Any,
) -> Iterator[Life]:
    """Make a deployment in an empty folder, and yield a script's Life in it, with no day lived yet.

    Day 0 begins `days_ago` days before the last midnight UTC. The `settings` are fields of CoordinatorConfig.
    """
    starts_at = (int(time.time()) // DAY_SECONDS - days_ago) * DAY_SECONDS
    with progress("Embedding the taxonomy", None):
        deployment = new_deployment(
            folder, script.schema, policy, clock=SimulatedClock(starts_at), **settings
        )
    with ExitStack() as stack:
        with progress("Starting the servers", None):
            hosting: Hosting = (
                stack.enter_context(fast_hosting(deployment, now=starts_at))
                if fast
                else stack.enter_context(
                    real_hosting(deployment, phones=len(script.population), now=starts_at)
                )
            )
            life = Life(script, hosting, starts_at=starts_at)
        yield life


def live(
    script: Script,
    out: Path,
    policy: Policy,
    progress: Progress = silent,
    *,
    days: int,
    fast: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Live days 0 to `days` - 1, and return the summary. The deployment appears at `out` only if all goes well."""
    began = time.monotonic()
    with new_folder(out) as draft:
        with (
            living(script, draft, policy, progress, days_ago=days, fast=fast, **settings) as life,
            progress("Days lived", days) as advance,
            (draft / TIMELINE_FILE).open("w", encoding="utf-8") as timeline,
        ):
            for _ in range(days):
                print(json.dumps(life.live_day().as_json()), file=timeline, flush=True)
                advance(1)
            summary = _summary(life) | {"fast": fast}
        with progress("Drawing the page", None):
            (draft / PAGE_FILE).write_text(render(script, life.days, summary), encoding="utf-8")
        summary["wall_seconds"] = round(time.monotonic() - began, 1)
        (draft / SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _summary(life: Life) -> dict[str, Any]:
    rounds = life.rounds()
    return {
        "phones": sum(stay.first_day < len(life.days) for stay in life.script.stays),
        "reports_accepted": sum(round_.cohort for round_ in rounds),
        "epsilon_spent": life.epsilon_spent,
        "days": len(life.days),
        "seed": life.script.seed,
        "first_answer_day": next((day.number for day in life.days if day.everyone.figure), None),
        "most_bytes_in_90_days": life.traffic.most_bytes,
        "campaigns": asdict(score_campaigns(life.script.campaigns, life.days)),
        "rounds": [
            {
                "task": round_.terms.task,
                "reports": round_.cohort,
                "state": round_.state.value,
                "opened_day": (round_.terms.opens_at - life.starts_at) // DAY_SECONDS,
            }
            for round_ in rounds
        ],
    }
