"""`horoball demo`."""

import shlex
import sys
from pathlib import Path

from horoball.deployment import SINGLE_MACHINE_NOTICE
from horoball_cli import options
from horoball_cli.commands.simulate.simulate import privacy_spent
from horoball_cli.render.flags import WORD_LIST_ONLY
from horoball_cli.render.terminal import progress, say, table
from horoball_simulator.demo import WANTED, run_demo
from horoball_wording.figures import count_in_words, gain_in_words

COMPARED = ("", ">Private estimate", ">True count")
SEGMENTS_SHOWN = 4


def demo(out: options.NewDeployment = Path("demo")) -> None:
    say(SINGLE_MACHINE_NOTICE, "dim")
    run = run_demo(out, progress)
    if not run.by_meaning:
        say(WORD_LIST_ONLY, "yellow")
    say(f"\nMatch: {run.match.in_words}", "bold")
    table(COMPARED, [["Reach", count_in_words(run.match.reach), f"{run.true_reach:,}"]])
    say("\nSome segments", "bold")
    smallest = run.segments[::-1][:SEGMENTS_SHOWN]
    table(COMPARED, [[one.display_name, count_in_words(one.reach), f"{truth:,}"] for one, truth in smallest])
    campaign = run.results.campaign
    say(f"\nCampaign: {campaign.creative.title}", "bold")
    rows = [
        [name.title(), count_in_words(getattr(run.results.total, name)), f"{truth:,}"]
        for name, truth in run.truths.items()
    ]
    table(COMPARED, rows)
    say(f"\nWhat it caused, with {campaign.experiment.holdout_percent}% held out", "bold")
    [comparison], effects = run.results.experiment.comparisons, run.true_effects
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
    say(privacy_spent(run.summary, run.policy.epsilon))
    command, folder = shlex.quote(sys.argv[0]), shlex.quote(str(out))
    say("\nTry next", "bold")
    say(f"  {command} match -d {folder} --any {shlex.quote(WANTED[0])} --size 500 --html match.html")
    say(f"  {command} campaign results {campaign.name} -d {folder}")
    say(f"  {command} dev\n\nOr see it all in a browser")
    say(f"  {command} console -d {folder}", "bold")
