"""Finding the servers in a folder, and making them safe to serve after the folder has been put back whole."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from horoball.deployment import Deployment
from horoball.errors import NotFoundError, RefusedError
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.config import SIGNING_KEY_FILE
from horoball_server.helper.folder import HelperFolder
from horoball_server.runtime import folder_lock
from horoball_server.runtime.database import Database
from horoball_server.server_folder import ServerFolder


def servers_in(folder: Path) -> list[ServerFolder[Any]]:
    """Return the helper of a helper's folder, or a deployment's coordinator and then its helper if it has one."""
    deployment = Deployment(folder)
    if (folder / SIGNING_KEY_FILE).is_file():
        return [HelperFolder(folder)]
    if not deployment.coordinator.is_dir():
        raise NotFoundError("NO_DEPLOYMENT", f"{folder} is neither a deployment's folder nor a helper's.")
    helpers = [HelperFolder(deployment.helper)] if deployment.helper.is_dir() else []
    return [CoordinatorFolder(deployment.coordinator), *helpers]


def recover(folder: Path) -> None:
    """Give each server in a folder new keys, a new vault secret and no unreleased round. Neither may be running.

    A copy of a coordinator that is still there is refused, since the two would share one decision log.
    """
    servers = servers_in(folder)
    with ExitStack() as stack:
        for server in servers:
            message = (
                f"The {server.role} is running, so nothing was changed. `recover` abandons its unfinished rounds, "
                "and is only for a folder that was put back from a copy, or has leaked. Stop every replica first."
            )
            refusal = RefusedError("SERVER_RUNNING", message)
            stack.enter_context(folder_lock.alone(server.path, refusal))
            with closing(Database(server.config.database, server.path)) as database:
                if database.has_remote_users():
                    raise refusal
        if isinstance(servers[0], CoordinatorFolder) and servers[0].has_original():
            message = (
                "This is a copy of a coordinator that is still there, so nothing was changed. To replace the original, "
                "stop it, rename its folder, and try again. To rehearse, restore a backup instead."
            )
            raise RefusedError("ORIGINAL_STILL_THERE", message)
        for server in servers:
            with server:
                server.recover(force=True)
