"""Putting a release's frozen databases under a new deployment, as that release left them."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from horoball.credentials import Role, hashed
from horoball_server.admin import backups
from horoball_server.admin.recovery import servers_in
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.keys.vault import LINK_FILE
from horoball_server.runtime.database import Database
from horoball_server.runtime.server_clock import RECORD_FILE

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("frozen/*/facts.json"))


def thaw(release, deployment):
    """Return the release's facts, and the file of its phone, which is named for its payee. Nothing is migrated."""
    facts = json.loads((release / "facts.json").read_text())
    for server in servers_in(deployment.folder):
        _remove(server, "*.db*", LINK_FILE, RECORD_FILE)
        load(release, server.role, server.path / f"{server.role}.db")
    configure(deployment, "coordinator", deployment=facts["deployment"])
    copy_log(release, CoordinatorFolder(deployment.coordinator).log_path)
    deployment.app_file.write_text(replace(deployment.app(), deployment=facts["deployment"]).to_json())
    phone = load(release, "phone", deployment.folder.parent / "phone.db")
    with closing(sqlite3.connect(phone)) as database:
        [(credential,)] = database.execute("SELECT value FROM state WHERE name = 'credential'")
    with closing(sqlite3.connect(deployment.coordinator / "coordinator.db")) as database, database:
        for role in Role.OPERATOR, Role.MARKETER:
            keys = hashed(deployment.key(role)), role
            database.execute("UPDATE api_keys SET hash = ? WHERE holder = ?", keys)
        [(payee,)] = database.execute(
            "SELECT payee FROM devices WHERE hash = ?", [hashed(credential.lstrip("+"))]
        )
    return facts, phone.rename(phone.with_stem(payee))


def load(release, role, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript((release / f"{role}.sql").read_text())
    return path


def copy_log(release, path):
    """Put a release's decision log at a path, if that release had one."""
    if (release / "decisions.log").exists():
        shutil.copyfile(release / "decisions.log", path)
        path.chmod(0o600)


def configure(deployment, role, /, **settings):
    [server] = (candidate for candidate in servers_in(deployment.folder) if candidate.role == role)
    server.config.model_copy(update=settings).write(server.path / "config.toml")


def move_to_postgres(server, url):
    """Copy a server's SQLite database, at the revision that it has, into an empty one."""
    with (
        closing(Database(server.config.database, server.path)) as source,
        closing(Database(url, server.path)) as target,
        tempfile.TemporaryDirectory() as migrations,
    ):
        with source.reading() as connection:
            revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        for path in sorted(server.migrations.glob("*.py"))[: int(revision.rpartition("_")[2])]:
            shutil.copy(path, migrations)
        target.migrate(Path(migrations))
        with target.reading() as connection:
            (tables := sa.MetaData()).reflect(connection, only=lambda name, _: name != "alembic_version")
        backups._copy(tables, source, target)
    _remove(server, "*.db*", LINK_FILE)


def _remove(server, *patterns):
    for file in [file for pattern in patterns for file in server.path.glob(pattern)]:
        file.unlink()
