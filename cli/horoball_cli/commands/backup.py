"""`horoball backup`, `restore` and `recover`, which work on a server's files and so run on that server's host."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from horoball.deployment import TRIAL_NOTICE, Deployment
from horoball.files import check_new_folder
from horoball_cli import options
from horoball_cli.render.terminal import say

AFTER_RECOVERY = "Unfinished rounds are abandoned, and the HPKE keys are new."
WITHOUT_THE_LOG = (
    "Without it, what was erased, revoked, stopped or flagged since the backup comes back, later campaigns are lost, "
    "invoices and payouts that were paid are owed again, and invoices' numbers are used again. "
    "It may no longer fit once the server has run."
)


def backup(
    folder: options.FolderArgument, out: Annotated[Path, Option(help="The .tar file to write.")]
) -> None:
    from horoball_server.admin import backups

    backups.back_up(folder, out)
    say(f"Wrote {out}. It holds private keys, so keep it as safe as the server.")


def restore(
    archive: Annotated[Path, Argument(metavar="BACKUP", help="A file from `horoball backup`.")],
    out: Annotated[Path, Option(help="The folder to make.")],
    database: options.Database = None,
) -> None:
    options.check_file(archive)
    check_new_folder(out)
    from horoball_server.admin import backups

    backups.restore(archive, out, database=database)
    say(f"Restored {out}. {AFTER_RECOVERY}")
    if Deployment(out).coordinator.is_dir():
        _warn_coordinator(out)
    else:
        say("Serve this helper only once the original has stopped for good.", "yellow")


def recover(folder: options.FolderArgument) -> None:
    from horoball_server.admin import recovery

    recovery.recover(folder)
    say("Each server has a new vault.secret. Copy it to that server's other replicas before you start them.")
    say(AFTER_RECOVERY)
    if Deployment(folder).coordinator.is_dir():
        _warn_coordinator(folder)


def _warn_coordinator(folder: Path) -> None:
    """Say if the folder's coordinator is a trial, or if it has no decision log."""
    from horoball_server.coordinator.workflows.folder import CoordinatorFolder

    files = Deployment(folder)
    log = CoordinatorFolder(files.coordinator).log_path
    if files.is_trial:
        say(f"The original coordinator is still there, so this is a trial. {TRIAL_NOTICE}", "yellow")
    elif not log.exists():
        say(f"Copy the old host's log to {log} before you start. {WITHOUT_THE_LOG}", "yellow")
