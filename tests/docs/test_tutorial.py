"""The tutorial's commands, run in order against `horoball dev`, print what it says that they print."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.docs.pages import DOCS, commands

PROGRAM = Path(sys.executable).with_name("horoball")
STEPS = re.findall(
    r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", (DOCS / "tutorial.md").read_text(), re.DOTALL
)
"""Each block of commands, with the lines that the tutorial shows right under it."""
FOLDER = "/tmp/horoball-dev-k3x9"
CAMPAIGN = "297548655653"


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(5)


def without_figures(text):
    return " ".join(re.sub(r"\d[\d,.]*", "N", text).split())


class Terminal:
    """The reader's second terminal, in which the tutorial's folder and campaign stand for the real ones."""

    def __init__(self, folder, deployment):
        self.folder = folder
        self.real = {FOLDER: deployment}
        self.environment = {**os.environ, "COLUMNS": "200"}

    def run(self, words):
        for example, real in self.real.items():
            words = [word.replace(example, real) for word in words]
        program, *arguments = words
        if program == "export":
            self.environment.update(argument.split("=") for argument in arguments)
            return ""
        assert program == "horoball"
        done = subprocess.run(
            [PROGRAM, *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        if arguments[:2] == ["campaign", "create"]:
            self.real[CAMPAIGN] = re.search(r"campaigns/(\d+)", done.stdout)[1]
        return done.stdout

    def follow(self, script, shown):
        """Run a block. Where the tutorial says to wait, repeat its question until it has the answer."""
        printed = [self.run(words) for words in commands(script)]
        last = commands(script)[-1]

        def missing():
            output = without_figures("\n".join(printed))
            return [line for line in shown.splitlines() if without_figures(line) not in output]

        def has_answer():
            if missing():
                printed.append(self.run(last))
            return not missing()

        if {"match", "results"} & set(last):
            wait_for(has_answer)
        assert missing() == [], printed


@pytest.mark.slow
def test_the_tutorial_leads_from_dev_to_a_campaigns_result(tmp_path):
    (start, _), *steps = STEPS
    assert commands(start)[-1] == ["horoball", "dev"]
    log = tmp_path / "dev.log"
    # The web app has tests of its own.
    command = [PROGRAM, "dev", "--no-app", "--port", "0", "--host", "emulator.test"]
    with log.open("w") as output, subprocess.Popen(command, cwd=tmp_path, stdout=output) as dev:
        try:
            wait_for(lambda: "Ctrl-C" in log.read_text())
            join = tmp_path / "join.json"
            assert "emulator.test:" in join.read_text()
            join.write_text(join.read_text().replace("emulator.test:", "localhost:"))
            terminal = Terminal(tmp_path, re.search(r"horoball status -d (\S+)", log.read_text())[1])
            for script, shown in steps:
                terminal.follow(script, shown)
        finally:
            dev.terminate()
    assert dev.returncode == 0
    assert not Path(terminal.real[FOLDER]).exists()
