"""A whole trial, from a shop's customers to a deployment with its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from horoball.private_sum.policy import Policy
from horoball_simulator.backtest.report import PAGE_FILE, render
from horoball_simulator.backtest.shop import Shop
from horoball_simulator.backtest.trial import Findings, Trial
from horoball_simulator.progress import Progress
from horoball_simulator.simulation import simulation


def run_backtest(
    shop: Shop, notes: Sequence[str], out: Path, progress: Progress, **settings: Any
) -> Findings:
    """Train a deployment at `out` on a shop's past, and write its report. `notes` say how the shop's file was read."""
    trial = Trial(shop)
    policy = Policy()
    with simulation(shop.population, out, policy, progress, **settings) as run:
        run.train()
        findings = trial.assess(run, policy, progress)
        (run.rig.deployment.folder / PAGE_FILE).write_text(render(findings, notes), encoding="utf-8")
    return findings
