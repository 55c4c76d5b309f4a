"""A server's backup: one tar file of its folder's files, and a snapshot of its tables in SQLite.

The snapshot leaves out the keyring and the shares of unfinished rounds. So a backup opens no report, and no
copy of it can release a round a second time.
"""

import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import sqlalchemy as sa

from horoball.errors import ConflictError, InvalidError
from horoball.files import new_folder, owner_only, replacing
from horoball_server.admin.servers import installations
from horoball_server.installation import Installation
from horoball_server.runtime.database import Database, sqlite_path
from horoball_server.runtime.settings import CONFIG_FILE

SNAPSHOT_FILE = "snapshot.sqlite"
LEFT_OUT = frozenset({"vault", "seeds", "partial_sums"})
COPIED_SUFFIXES = (".toml", ".pem", ".key", ".json")
_ROWS_AT_ONCE = {"blobs": 1}
_USUAL_ROWS_AT_ONCE = 1_000


def back_up(folder: Path, out: Path) -> None:
    """Back up a deployment's folder or a helper's. Its servers may be running."""
    found = installations(folder)
    with replacing(out) as draft, tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft.touch(0o600)
        with tarfile.open(draft, "w", dereference=True) as archive:
            for place in dict.fromkeys([folder, *(one.folder for one in found)]):
                for path in sorted(place.iterdir()):
                    if path.suffix in COPIED_SUFFIXES and path.is_file() and not path.name.startswith("."):
                        archive.add(path, path.relative_to(folder))
            for server in found:
                name = f"{server.role}.sqlite"
                with server, _snapshot(server, Path(scratch) / name) as target:
                    _copy(server.metadata, server.database, target)
                archive.add(Path(scratch) / name, (server.folder / SNAPSHOT_FILE).relative_to(folder))


def restore(backup: Path, out: Path, *, database: str | None = None) -> None:
    """Make a new folder from a backup. `database` replaces the URL of the coordinator's, or a lone helper's.

    Whatever the backup holds, no file is written outside the folder: a SQLite database that lay elsewhere moves in.
    """
    with new_folder(out) as draft:
        _unpack(backup, draft)
        found = installations(draft) if any(draft.rglob(SNAPSHOT_FILE)) else []
        if not (found and all((server.folder / SNAPSHOT_FILE).is_file() for server in found)):
            raise InvalidError("BAD_BACKUP", f"{backup} lacks the snapshot of a database.")
        for server in found:
            url = database if database and server is found[0] else _inside_folder(server)
            if url != server.config.database:
                server.config = server.config.model_copy(update={"database": url})
                server.config.write(server.folder / CONFIG_FILE)
        for server in found:
            _restore(server)


def _unpack(backup: Path, folder: Path) -> None:
    """Copy out plain files only, so that no link can lead out of the folder, and no owner or device comes along."""
    try:
        with tarfile.open(backup) as archive:
            for member in archive:
                if member.isdir():
                    continue
                name = PurePosixPath(member.name)
                is_plain = member.isfile() and not member.issparse()
                if not is_plain or name.is_absolute() or ".." in name.parts or not 0 < len(name.parts) <= 2:
                    raise InvalidError("BAD_BACKUP", f"{backup} holds {member.name!r}, which no backup does.")
                (path := folder / name).parent.mkdir(0o700, exist_ok=True)
                with archive.extractfile(member) as source, open(path, "xb", opener=owner_only) as target:  # type: ignore[union-attr]
                    shutil.copyfileobj(source, target)
                path.chmod(0o600 | member.mode & 0o044)
    except (tarfile.TarError, EOFError, FileExistsError, ValueError, zlib.error):
        raise InvalidError("BAD_BACKUP", f"{backup} is not a whole Horoball backup.") from None


def _inside_folder(server: Installation[Any]) -> str:
    """Return the server's database URL, or its default if that names a file in another place."""
    url: str = server.config.database
    path = sqlite_path(url, server.folder)
    return url if path is None or path.parent == server.folder else f"sqlite:///{server.role}.db"


def _restore(server: Installation[Any]) -> None:
    server.folder.chmod(0o700)
    with tempfile.TemporaryDirectory(dir=server.folder) as scratch:
        path = Path(shutil.move(server.folder / SNAPSHOT_FILE, scratch))
        with _snapshot(server, path) as source, server:
            _copy(server.metadata, source, server.database)
            server.recover(force=True)


@contextmanager
def _snapshot(server: Installation[Any], path: Path) -> Iterator[Database]:
    """Open a snapshot, and bring one that an earlier version made up to date."""
    with closing(Database(f"sqlite:///{path.name}", path.parent)) as database:
        database.migrate(server.migrations)
        yield database


def _copy(metadata: sa.MetaData, source: Database, target: Database) -> None:
    tables = [table for table in metadata.sorted_tables if table.name not in LEFT_OUT]
    with source.snapshot() as reader, target.writing() as writer:
        if any(writer.execute(table.select().limit(1)).first() for table in tables):
            message = "That database already holds a server's tables. Restore into an empty one."
            raise ConflictError("DATABASE_IN_USE", message, field="database")
        for table in tables:
            size = _ROWS_AT_ONCE.get(table.name, _USUAL_ROWS_AT_ONCE)
            for rows in (
                reader.execute(table.select().execution_options(yield_per=size)).mappings().partitions()
            ):
                writer.execute(table.insert(), [dict(row) for row in rows])
        if writer.dialect.name == "postgresql":
            _advance_sequences(writer, tables)


def _advance_sequences(connection: sa.Connection, tables: Sequence[sa.Table]) -> None:
    """Rows that arrive with their ids leave PostgreSQL's counters behind."""
    for table in tables:
        if (column := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
