"""The layout of a deployment's folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from horoball.app_config import AppConfig
from horoball.credentials import Role, role_of
from horoball.errors import InvalidError, NotFoundError, RefusedError

TRIAL_LOG = "trial.revocations"
"""The name of a trial's own copy of the decision log. A coordinator's folder that holds this file is a trial's."""
TRIAL_NOTICE = (
    "It is only for commands with `-d`: it has no helper, and is never served or backed up. "
    "To replace the original, stop it, rename its folder, and restore again."
)


@dataclass(frozen=True)
class Deployment:
    """A deployment's folder, with the paths of the files in it.

    A marketer or operator on another machine needs only `app.json` and their own key file.
    """

    folder: Path

    @property
    def coordinator(self) -> Path:
        """The folder that holds the coordinator's settings and data."""
        return self.folder / "coordinator"

    @property
    def helper(self) -> Path:
        """The helper's folder, which exists only where one operator runs both servers."""
        return self.folder / "helper"

    @property
    def app_file(self) -> Path:
        return self.folder / "app.json"

    @property
    def is_trial(self) -> bool:
        """True if the folder is a copy of a deployment that is still in use, made to rehearse a restore."""
        return os.access(self.coordinator / TRIAL_LOG, os.F_OK)  # Path.is_file raises in a closed folder.

    def check_not_trial(self) -> None:
        """Refuse a trial, since what was rehearsed there must never become real."""
        if self.is_trial:
            message = f"{self.folder} is a trial, which was restored beside its original. {TRIAL_NOTICE}"
            raise RefusedError("TRIAL_FOLDER", message)

    def key_file(self, role: Role) -> Path:
        return self.folder / f"{role}.key"

    def app(self) -> AppConfig:
        """Load the deployment's app.json, or raise NotFoundError if the folder has none."""
        if not self.app_file.is_file():
            message = f"{self.folder} is not a deployment: it has no app.json. `horoball init` makes one."
            raise NotFoundError("NO_DEPLOYMENT", message)
        return AppConfig.load(self.app_file)

    def key(self, role: Role) -> str:
        """Read a role's API key from its file in the deployment's folder."""
        path = self.key_file(role)
        if not path.is_file():
            raise NotFoundError("NO_API_KEY", f"There is no {path}. It must hold the {role}'s API key.")
        key = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        if role_of(key) is None:
            raise InvalidError("BAD_API_KEY", f"{path} does not hold an API key.")
        return key


SINGLE_MACHINE_NOTICE = (
    "Single-machine mode: one operator runs both servers, so people have the privacy promises only on trust."
)
