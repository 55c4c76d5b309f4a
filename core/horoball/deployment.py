"""The layout of a deployment's folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from horoball.app_config import AppConfig
from horoball.credentials import Role, role_of
from horoball.errors import InvalidError, NotFoundError

TRIAL_LOG = "trial.revocations"
"""The name of a trial's own copy of the decision log. A coordinator's folder that holds this file is a trial's."""
_NOWHERE = "127.0.0.1:0"
"""An address at which no server can answer."""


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
        return (self.coordinator / TRIAL_LOG).is_file()

    def key_file(self, role: Role) -> Path:
        return self.folder / f"{role}.key"

    def app(self) -> AppConfig:
        """Load the deployment's app.json, or raise NotFoundError if the folder has none.

        A trial's file names the original's coordinator, which accepts the trial's keys. So that address is withheld.
        """
        if not self.app_file.is_file():
            message = f"{self.folder} is not a deployment: it has no app.json. `horoball init` makes one."
            raise NotFoundError("NO_DEPLOYMENT", message)
        app = AppConfig.load(self.app_file)
        if self.is_trial:
            return replace(app, coordinator=replace(app.coordinator, address=_NOWHERE, http_url=""))
        return app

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
