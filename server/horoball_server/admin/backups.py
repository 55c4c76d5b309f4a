"""Backing up and restoring servers. A backup is a tar file of a folder's files and a SQLite snapshot of its tables.

The snapshot leaves out the keyring and the shares of unfinished rounds. So a backup opens no report, and no
copy of it can release a round a second time.
"""

import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import sqlalchemy as sa

from horoball.deployment import TRIAL_LOG, Deployment
from horoball.errors import ConflictError, InvalidError
from horoball.files import new_folder, owner_only, replacing
from horoball_server.admin.recovery import servers_in
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.runtime.database import Database, sqlite_path
from horoball_server.runtime.settings import CONFIG_FILE
from horoball_server.server_folder import ServerFolder

SNAPSHOT_FILE = "snapshot.sqlite"
LEFT_OUT = frozenset(
    {"vault", "seeds", "partial_sums", "last_seen_counts", "bill_totals", "uninvoiced_bills"}
)
"""The tables that a backup leaves out: the keyring, the shares of unfinished rounds, and what triggers fill."""
COPIED_SUFFIXES = (".toml", ".pem", ".key", ".json")
"""The suffixes of the files in a server's folder that a backup includes."""
_NOWHERE = "127.0.0.1:0"
"""An address at which no server can answer."""
_ROWS_AT_ONCE = {"blobs": 1, "drafts": 20, "pictures": 100}
_USUAL_ROWS_AT_ONCE = 1_000


def back_up(folder: Path, out: Path) -> None:
    """Back up a deployment's folder or a helper's. Its servers may be running."""
    Deployment(folder).check_not_trial()
    servers = servers_in(folder)
    with replacing(out) as draft, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft.touch(0o600)
        with tarfile.open(draft, "w", dereference=True) as archive:
            for place in dict.fromkeys([folder, *(server.path for server in servers)]):
                for path in sorted(place.iterdir()):
                    if path.suffix in COPIED_SUFFIXES and path.is_file() and not path.name.startswith("."):
                        archive.add(path, path.relative_to(folder))
            for server in servers:
                snapshot = Path(scratch) / f"{server.role}.sqlite"
                with server, _snapshot(server, snapshot) as target:
                    _copy(server.metadata, server.database, target)
                archive.add(snapshot, (server.path / SNAPSHOT_FILE).relative_to(folder))


def restore(backup: Path, out: Path, *, database: str | None = None) -> None:
    """Make a new folder from a backup. `database` is a new database URL for the coordinator, or for a lone helper.

    Whatever the backup holds, no file is written outside the folder. A SQLite database that lay elsewhere is restored
    inside it. If the original coordinator is still there, the new folder is a trial.
    """
    with new_folder(out) as draft:
        _unpack(backup, draft)
        servers = servers_in(draft) if any(draft.rglob(SNAPSHOT_FILE)) else []
        if not (servers and all((server.path / SNAPSHOT_FILE).is_file() for server in servers)):
            raise InvalidError("BAD_BACKUP", f"{backup} lacks the snapshot of a database.")
        for server in servers:
            url = database if database and server is servers[0] else _url_inside_folder(server)
            if url != server.config.database:
                server.config = server.config.model_copy(update={"database": url})
                server.config.write(server.path / CONFIG_FILE)
        if isinstance(servers[0], CoordinatorFolder) and servers[0].has_original():
            _make_trial(Deployment(draft), servers[0])
        for server in servers:
            _restore(server)


def _make_trial(deployment: Deployment, coordinator: CoordinatorFolder) -> None:
    """Cut a restored folder off from its original's decision log, coordinator and helper.

    Both live servers accept the trial's keys, so its files must not keep their addresses.
    """
    with replacing(coordinator.path / TRIAL_LOG) as draft, open(draft, "xb", opener=owner_only) as copy:
        copy.writelines(coordinator.log_file.lines())
    if deployment.app_file.is_file():
        app = deployment.app()
        app = replace(app, coordinator=replace(app.coordinator, address=_NOWHERE, http_url=""))
        deployment.app_file.write_text(app.to_json())
    card = coordinator.config.helper.model_copy(update={"address": _NOWHERE})
    coordinator.config = coordinator.config.model_copy(update={"helper": card})
    coordinator.config.write(coordinator.path / CONFIG_FILE)


def _unpack(backup: Path, folder: Path) -> None:
    """Extract a backup into a folder. Only plain files are allowed, so that no link can lead out of the folder."""
    try:
        with tarfile.open(backup) as archive:
            for member in archive:
                if member.isdir():
                    continue
                name = PurePosixPath(member.name)
                is_plain = member.isfile() and not member.issparse()
                if not is_plain or name.is_absolute() or ".." in name.parts or not 0 < len(name.parts) <= 2:
                    raise InvalidError("BAD_BACKUP", f"{backup} holds {member.name!r}, which no backup does.")
                path = folder / name
                path.parent.mkdir(0o700, exist_ok=True)
                with archive.extractfile(member) as source, open(path, "xb", opener=owner_only) as target:  # type: ignore[union-attr]
                    shutil.copyfileobj(source, target)
                path.chmod(0o600 | member.mode & 0o044)
    except (tarfile.TarError, EOFError, FileExistsError, ValueError, zlib.error):
        raise InvalidError("BAD_BACKUP", f"{backup} is not a whole Horoball backup.") from None


def _url_inside_folder(server: ServerFolder[Any]) -> str:
    """Return a server's database URL, or the default URL if its own names a SQLite file outside its folder."""
    url: str = server.config.database
    path = sqlite_path(url, server.path)
    return url if path is None or path.parent == server.path else f"sqlite:///{server.role}.db"


def _restore(server: ServerFolder[Any]) -> None:
    """Fill a server's database from the snapshot in its folder, and give the server new keys."""
    server.path.chmod(0o700)
    with tempfile.TemporaryDirectory(dir=server.path) as scratch:
        path = Path(shutil.move(server.path / SNAPSHOT_FILE, scratch))
        with _snapshot(server, path) as source, server:
            _copy(server.metadata, source, server.database)
            server.recover(force=True)


@contextmanager
def _snapshot(server: ServerFolder[Any], path: Path) -> Iterator[Database]:
    """Open or create a server's snapshot at this path, and migrate its tables to the present version."""
    with closing(Database(f"sqlite:///{path.name}", path.parent)) as database:
        database.migrate(server.migrations)
        yield database


def _copy(metadata: sa.MetaData, source: Database, target: Database) -> None:
    """Copy the rows of every table that a backup holds from one database into another, which must have none."""
    tables = [table for table in metadata.sorted_tables if table.name not in LEFT_OUT]
    with source.snapshot() as reader, target.writing() as writer:
        if any(writer.execute(table.select().limit(1)).first() for table in tables):
            message = "That database already holds a server's tables. Restore into an empty one."
            raise ConflictError("DATABASE_IN_USE", message, field="database")
        for table in tables:
            size = _ROWS_AT_ONCE.get(table.name, _USUAL_ROWS_AT_ONCE)
            query = table.select().execution_options(yield_per=size)
            for rows in reader.execute(query).mappings().partitions():
                writer.execute(table.insert(), [dict(row) for row in rows])
        if writer.dialect.name == "postgresql":
            _advance_sequences(writer, tables)


def _advance_sequences(connection: sa.Connection, tables: Sequence[sa.Table]) -> None:
    """Move each table's PostgreSQL sequence up to its greatest id, since rows copied with their ids do not move it."""
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
