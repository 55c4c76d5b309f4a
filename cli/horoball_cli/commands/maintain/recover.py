"""`horoball recover`. It works on a server's files, so it runs on that server's host."""

from pathlib import Path

from horoball.deployment import Deployment
from horoball_cli import options
from horoball_cli.render.terminal import say
from horoball_server.admin import recovery
from horoball_server.coordinator.workflows.folder import CoordinatorFolder

AFTER_RECOVERY = "Unfinished rounds are abandoned, and the HPKE keys are new."
SINCE_THE_BACKUP = (
    "A payout or invoice made since the backup shows as owed again: do not send it twice. "
    "Repeat any later takedown or sensitive flag before you let phones back in."
)


def recover(folder: options.FolderArgument) -> None:
    recovery.recover(folder)
    say(AFTER_RECOVERY)
    warn_coordinator(folder)


def warn_coordinator(folder: Path) -> None:
    if (coordinator := Deployment(folder).coordinator).is_dir():
        say(SINCE_THE_BACKUP, "yellow")
        if not (log := CoordinatorFolder(coordinator).revocations.path).exists():
            say(
                f"If any phone was erased or key revoked, copy the old host's log to {log} before you start.",
                "yellow",
            )
