"""A copy of a deployment that a benchmark may serve and change."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from horoball.deployment import Deployment
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.runtime.settings import CONFIG_FILE


@contextmanager
def scratch_copy(deployment: Path) -> Iterator[Deployment]:
    """Yield a temporary copy of a stopped deployment. It has its own decision log, so the original's is not written."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Deployment(shutil.copytree(deployment, Path(scratch, "deployment")))
        config = CoordinatorFolder(copy.coordinator).config
        config = config.model_copy(update={"revocation_log": Path(scratch, "decisions.log")})
        config.write(copy.coordinator / CONFIG_FILE)
        yield copy
