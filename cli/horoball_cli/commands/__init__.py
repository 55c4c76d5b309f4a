"""The list of commands, and their lazy import.

A command's module is imported only when the command runs. So `horoball --help` is quick, and the plain
install needs no library of the servers'. Commands share a module only if they need the same install.

A command's module, in turn, imports what is slow to load (torch, SQLAlchemy, matplotlib and all that uses them) inside
the command, once the arguments have been checked. So a mistake is refused at once.
"""

from importlib import import_module
from typing import Any

from typer import Typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

PANELS = {
    "Simulate": {
        "demo": "Try Horoball on the 2,469 households of the Complete Journey data, or on your own till's export.",
        "simulate": "Train a new deployment with one SDK phone for each person, or live it day by day.",
        "score": "Write the scores that these people's phones would give each category.",
        "load": "Find what a deployment will carry. Exits with 1 if a sum is wrong or a threshold is missed.",
        "evaluate": "Measure targeting against central baselines, and reproduce the paper's tables, in one process.",
        "embed": "Embed a taxonomy in the Poincare ball, with each category nearest to its ancestors.",
    },
    "Market": {
        "console": "Serve the web console, for marketers and operators, until stopped.",
        "match": "Estimate an audience's reach and describe it, from synthetic people. It costs no privacy.",
        "categories": "Search or browse the categories, and list the attributes, that an audience can name.",
        "segments": "List the segments that phones have confirmed, and how to target each.",
        "synthesize": "Write a population folder of synthetic people.",
        "campaign": "Launch campaigns, and see whether they worked.",
        "audience": "Keep audiences for later.",
        "billing": "Your credit, your terms and your invoices.",
    },
    "Build an app": {
        "dev": "Run both servers, the console and a crowd that buys, until stopped. --check tests a port.",
        "app": "Build the web app, or the host for your own page, as static files.",
        "phone": "One person's phone, in the terminal.",
    },
    "Operate": {
        "init": "Make a deployment: keys, certificates, databases and the first model.",
        "serve": "Run the coordinator, and the helper if it is in this deployment, until stopped.",
        "http": "Have the coordinator answer browsers and curl, and name its URL in app.json.",
        "status": "Show the model, the plan, the budget, the helper's health and the latest rounds.",
        "accounts": "Total what marketers have been billed, what is carried, and what people have earned.",
        "helper": "The helper, for the second organisation to run on its own host.",
        "device": "Let phones in, and shut them out.",
        "key": "The API keys of marketers and operators.",
        "marketer": "Marketers' trust, credit limits and sponsors' names, and the least price.",
        "review": "Approve, reject and take down campaigns.",
        "invoice": "Invoice marketers, and record what they pay.",
        "round": "Open and close rounds ahead of their time.",
        "payout": "Pay people what they have earned.",
    },
    "Maintain": {
        "backup": "Back up each server in the folder, running or not.",
        "restore": "Make a deployment's or a helper's folder from a backup. Stop the old server first.",
        "recover": "Make stopped servers safe to start after their disk or database was put back by other means.",
        "model": "The versions of what has been learned.",
        "schema": "The taxonomy, the attributes, and which of them are sensitive.",
        "rotate": "Replace keys, certificates and tokens while the servers run.",
    },
}
"""Each panel of `horoball --help`, with the name and the summary of each of its commands."""


MODULES = {
    "app": ("app",),
    "audience": ("audience",),
    "backup": ("backup", "restore", "recover"),
    "billing": ("billing", "accounts", "invoice", "payout"),
    "campaign": ("campaign",),
    "console": ("console",),
    "dev": ("dev",),
    "device": ("device",),
    "embed": ("embed",),
    "http": ("http",),
    "init": ("init",),
    "load": ("load",),
    "marketer": ("marketer", "key"),
    "match": ("match", "categories", "segments"),
    "phone": ("phone",),
    "review": ("review",),
    "rotate": ("rotate",),
    "schema": ("schema",),
    "score": ("score",),
    "serve": ("serve", "helper"),
    "simulate": ("demo", "simulate", "evaluate"),
    "status": ("status", "round", "model"),
    "synthesize": ("synthesize",),
}
"""The names of the commands in each module of `horoball_cli.commands`.

A command is a function of the same name or, if it has subcommands, a Typer called `NAME_app`.
"""


class LazyGroup(TyperGroup):
    """The top-level group of commands, which lists placeholders in its help and imports a command to run it."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands(
            (name, TyperCommand(name, help=summary, rich_help_panel=panel))
            for panel, summaries in PANELS.items()
            for name, summary in summaries.items()
        )

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, self.commands[name] if name else None, rest


class _Commands(dict[str, Any]):
    """Commands by name. Indexing imports the real one, while `get` and iteration, which help uses, do not."""

    def __getitem__(self, name: str) -> Any:
        summary = super().__getitem__(name).help
        [home] = (module for module, names in MODULES.items() if name in names)
        module = import_module(f"{__name__}.{home}")
        parent = Typer()
        if group := getattr(module, f"{name}_app", None):
            parent.add_typer(group, name=name, help=summary, no_args_is_help=True)
        else:
            parent.command(name, help=summary)(getattr(module, name))
        return get_group(parent).commands[name]
