"""Programs that some tests need, and that `.ci/run` installs."""

import os
import shutil

import pytest


def program(name):
    if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin"):
        return path
    give_up = pytest.fail if "HOROBALL_TEST_ALL_PROGRAMS" in os.environ else pytest.skip
    return give_up(f"{name} is not installed; `.ci/run` installs it")
