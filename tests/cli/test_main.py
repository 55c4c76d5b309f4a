"""The entry point: what it lists, and what each command may import."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from horoball.app_config import AppConfig
from horoball.credentials import Role, new_credential
from horoball.deployment import Deployment
from horoball.wire.endpoint import Endpoint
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
SLOW_TO_LOAD = (
    "torch geoopt scipy pandas matplotlib sqlalchemy alembic opendp flask ray sentence_transformers"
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


MISTAKES = {
    "load --phones many": "Invalid value for '--phones'",
    "load --phones 0": "--phones must be between",
    "load --categories 1": "--categories must be between",
    "load --dropout 1": "leaves no phone to report",
    "load --http --connections 5": "--connections is for gRPC",
    "load -d typo": "not a deployment",
    "load -d live --http": "needs an HTTP URL",
    "load --ray typo": "Cannot join a Ray cluster",
    "load --html typo/load.html": "there is no folder",
    "init new --taxonomy typo.txt": "typo.txt",
    "init new --taxonomy tree.txt --objective typo": "No objective is called",
    "init new --taxonomy tree.txt --epsilon -1": "epsilon",
    "init new --taxonomy tree.txt --phones 5": "--phones must be at least",
    "init new --taxonomy tree.txt --host https://typo": "not a name or an IP address",
    "init new --taxonomy tree.txt --helper typo.toml": "typo.toml",
    "init new --taxonomy tree.txt --flag Cofee": "Cofee",
    "init new --taxonomy tree.txt --database typo": "--database must be",
    "init new --taxonomy tree.txt --sentence-model ./typo": "There is no folder ./typo",
    "init live --taxonomy tree.txt": "already exists",
    "simulate typo --out new": "There is no folder typo",
    "simulate typo --out live": "already exists",
    "simulate typo --out new --fast": "--fast needs --days",
    "simulate live --out new --days 3 --watch typo.jsonl": "typo.jsonl",
    "demo --out live": "already exists",
    "evaluate typo": "There is no folder typo",
    "score typo people --out scores.npz": "not a deployment",
    "score live typo --out scores.npz": "There is no folder typo",
    "embed typo.txt --out points.npz": "typo.txt",
    "embed tree.txt --out typo/points.npz": "there is no folder",
    "embed tree.txt --out points.npz --dimensions 1": "Invalid value for '--dimensions'",
    "synthesize --out new -d typo": "typo: No such file",
    "synthesize --out new --panel typo": "There is no folder typo",
    "dev --taxonomy typo.txt": "typo.txt",
    "dev --origin typo": "must name each origin",
    "dev --app-url typo": "--app-url",
    "dev --brand typo.json": "typo.json",
    "console -d typo": "not a deployment",
    "serve typo": "not a deployment",
    "serve live --http typo": "must be host:port",
    "serve live --listen 127.0.0.1:99999": "must be host:port",
    "helper init live": "already exists",
    "helper serve typo": "There is no folder typo",
    "http live typo": "http_url must be",
    "http live https://api.example.com --origin typo": "must name each origin",
    "backup typo --out backup.tar": "There is no folder typo",
    "restore typo.tar --out new": "typo.tar",
    "recover typo": "There is no folder typo",
    "rotate keys typo": "There is no folder typo",
    "rotate card live typo.toml": "typo.toml",
    "rotate certificate live --trust typo.pem": "typo.pem",
    "status -d typo": "not a deployment",
}
"""Command lines with a mistake, and words from the refusal of each."""
REFUSE_EACH = """
import contextlib, io, json, os
os.chdir({folder!r})
os.environ["COLUMNS"] = "200"
for line in {lines}:
    sys.argv[1:] = line.split()
    with contextlib.redirect_stderr(io.StringIO()) as complaint, contextlib.suppress(SystemExit):
        main()
    print(json.dumps(complaint.getvalue()))
"""


@pytest.mark.slow
def test_a_mistake_in_any_command_is_refused_before_anything_slow_is_imported(tmp_path):
    (tmp_path / "tree.txt").write_text("Food > Coffee\nFood > Tea\n")
    live = Deployment(tmp_path / "live")
    live.folder.mkdir()
    config = AppConfig(deployment="test", coordinator=Endpoint("127.0.0.1:1"), helper_key=bytes(32))
    live.app_file.write_text(config.to_json())
    live.key_file(Role.OPERATOR).write_text(new_credential(Role.OPERATOR))
    names = (name for names in commands.MODULES.values() for name in names)
    mistakes = {f"{name} --typo": "No such option" for name in names} | MISTAKES
    done = run_without(SLOW_TO_LOAD, REFUSE_EACH.format(folder=str(tmp_path), lines=list(mistakes)))
    assert (done.returncode, done.stderr) == (0, "")
    refusals = dict(zip(mistakes, map(json.loads, done.stdout.splitlines()), strict=True))
    assert {line: said for line, said in refusals.items() if mistakes[line] not in said} == {}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live", "tree.txt"]


def test_a_missing_extra_gets_one_message(tmp_path):
    (tmp_path / "tree.txt").write_text("Food\nFood > Coffee\n")
    arguments = ["embed", str(tmp_path / "tree.txt"), "--out", str(tmp_path / "points.npz")]
    done = run_without("torch", f"sys.argv[1:] = {arguments}; main()")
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
