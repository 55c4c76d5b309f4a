"""`horoball backup`, `restore` and `recover`, which work on a server's files and so run on that server's host."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from horoball.deployment import Deployment
from horoball_cli import options
from horoball_cli.render.terminal import say
from horoball_server.admin import backups, recovery
from horoball_server.coordinator.workflows.folder import CoordinatorFolder

AFTER_RECOVERY = "Unfinished rounds are abandoned, and the HPKE keys are new."
WITHOUT_THE_LOG = (
    "Without it, what was erased, revoked, taken down or flagged since the backup comes back, "
    "and invoices and payouts that were paid are owed again."
)


def backup(
    folder: options.FolderArgument, out: Annotated[Path, Option(help="The .tar file to write.")]
) -> None:
    backups.back_up(folder, out)
    say(f"Wrote {out}. It holds private keys, so keep it as safe as the server.")


def restore(
    archive: Annotated[Path, Argument(metavar="BACKUP", help="A file from `horoball backup`.")],
    out: Annotated[Path, Option(help="The folder to make.")],
    database: options.Database = None,
) -> None:
    backups.restore(archive, out, database=database)
    say(f"Restored {out}. {AFTER_RECOVERY}")
    _warn_coordinator(out)


def recover(folder: options.FolderArgument) -> None:
    recovery.recover(folder)
    say("Each server has a new vault.secret. Copy it to that server's other replicas before you start them.")
    say(AFTER_RECOVERY)
    _warn_coordinator(folder)


def _warn_coordinator(folder: Path) -> None:
    """If the folder has a coordinator and no decision log, say that the old host's log must be copied first."""
    coordinator = Deployment(folder).coordinator
    if not coordinator.is_dir():
        return
    log = CoordinatorFolder(coordinator).log_path
    if not log.exists():
        say(f"Copy the old host's log to {log} before you start. {WITHOUT_THE_LOG}", "yellow")
