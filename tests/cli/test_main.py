"""The entry point: what it lists, and what each command may import."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from typer.testing import CliRunner

from horoball_cli import commands
from horoball_cli.main import app

BEYOND_A_HELPER = "torch geoopt scipy pandas matplotlib jinja2 psutil ray flask"
# Typer brings pydantic to every install, so the server packages that use it stand in for it here.
BEYOND_PLAIN = (
    f"{BEYOND_A_HELPER} sqlalchemy alembic prometheus_client opendp tomli_w grpc_health grpc_reflection "
    "horoball_server.coordinator horoball_server.helper horoball_simulator"
)
PLAIN_COMMANDS = (
    "phone match categories segments campaign status round device key payout accounts model schema "
    "audience billing invoice marketer review"
)
HELPER_COMMANDS = "helper serve backup restore recover rotate"
WITHOUT = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in {modules}:
            raise ModuleNotFoundError(f"No module named {{name}}", name=name)

sys.meta_path.insert(0, Absent)
from horoball_cli.main import app, main
{script}
"""


def run_without(modules, script):
    """Run the script in a new interpreter in which these modules cannot be imported."""
    program = WITHOUT.format(modules=modules.split(), script=script)
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_each_command_imports_only_what_its_install_has():
    modules = " ".join(f"horoball_cli.commands.{module}" for module in commands.MODULES)
    for absent, first_words in (
        (f"{BEYOND_PLAIN} numpy grpc pydantic {modules}", "--help"),
        (BEYOND_PLAIN, PLAIN_COMMANDS),
        (BEYOND_A_HELPER, HELPER_COMMANDS),
    ):
        done = run_without(
            absent, f"for word in {first_words.split()}: app([word, '--help'], standalone_mode=False)"
        )
        assert (done.stderr, done.stdout.count("Usage:")) == ("", len(first_words.split()))


def test_a_missing_extra_gets_one_message():
    done = run_without("torch", "sys.argv[1:] = ['embed', 'taxonomy.csv', '--out', 'points.npz']; main()")
    message = "Error: This command needs torch. Install Horoball with its [console] or [simulator] extra.\n"
    assert (done.returncode, done.stderr) == (1, message)


def test_the_help_lists_exactly_the_modules_and_each_describes_itself():
    listed = {name: summary for panel in commands.PANELS.values() for name, summary in panel.items()}
    assert sorted(listed) == sorted(name for names in commands.MODULES.values() for name in names)
    assert set(commands.MODULES) == {path.stem for path in Path(commands.__file__).parent.glob("[a-z]*.py")}
    for name, summary in listed.items():
        assert summary in " ".join(CliRunner().invoke(app, [name, "--help"]).output.split())


def test_a_name_that_the_terminals_code_page_lacks_is_escaped():
    script = "import horoball_cli.main as cli; cli.app = lambda: print('Caf\\xe9 \\u8336'); cli.main()"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.returncode, done.stdout.strip()) == (0, b"Caf\xe9 \\u8336")


def test_a_mistyped_command_gets_a_suggestion():
    result = CliRunner().invoke(app, ["campain"])
    assert (result.exit_code, "Did you mean 'campaign'?" in result.output) == (2, True)


def test_version_prints_the_installed_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"horoball {version('horoball')}\n")
