"""Making a folder safe to serve after it has been put back whole."""

from contextlib import ExitStack, closing
from pathlib import Path

from horoball.errors import RefusedError
from horoball_server.admin.servers import installations
from horoball_server.runtime import folder_lock
from horoball_server.runtime.database import Database


def recover(folder: Path) -> None:
    """Give each server new keys and no unreleased round. If either is running, neither is changed."""
    found = installations(folder)
    with ExitStack() as stack:
        for server in found:
            message = (
                f"The {server.role} is running, so nothing was changed. `recover` abandons its unfinished rounds, "
                "and is only for a folder that was put back from a copy. If this one was, stop every replica first."
            )
            refusal = RefusedError("SERVER_RUNNING", message)
            stack.enter_context(folder_lock.alone(server.folder, refusal))
            with closing(Database(server.config.database, server.folder)) as database:
                if database.has_remote_users():
                    raise refusal
        for server in found:
            with server:
                server.recover(force=True)
