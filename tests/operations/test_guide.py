"""The operator's guide keeps up with the code."""

import dataclasses
import re
from pathlib import Path

import typer

from horoball.private_sum.policy import Policy
from horoball_cli.main import app
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.helper.config import HelperCard, HelperConfig

GUIDE = (Path(__file__).parents[2] / "docs/guides/operating.md").read_text()


def test_it_names_every_setting():
    settings = {name for kind in (CoordinatorConfig, HelperConfig, HelperCard) for name in kind.model_fields}
    settings |= {field.name for field in dataclasses.fields(Policy)}
    assert [name for name in settings if f"`{name}`" not in GUIDE] == []


def test_every_command_and_option_in_it_exists():
    lines = re.findall(r"(?:^    |`)horoball (?!v1)([^`#\n]+)", GUIDE.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) > 20
    for words in map(str.split, lines):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= known
