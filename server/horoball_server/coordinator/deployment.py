"""Making a deployment, and opening its coordinator's folder."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from horoball import limits
from horoball.app_config import AppConfig
from horoball.clock import Clock, SystemClock
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import ConflictError, InvalidError, NotFoundError
from horoball.files import write_secret
from horoball.pinning import pinned
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.sensitivity import Flags, flag
from horoball.wire.channel import Endpoint
from horoball_server import certificates
from horoball_server.coordinator import api_keys, models, tables
from horoball_server.coordinator.config import DEFAULT_PORT, CoordinatorConfig, Environment
from horoball_server.database import Database
from horoball_server.helper import config as helper_config
from horoball_server.helper.config import HelperCard, create_helper
from horoball_server.keyring import ensure_key
from horoball_server.learning.plan import first_knowledge
from horoball_server.learning.step import Knowledge
from horoball_server.settings import CONFIG_FILE, addresses

SINGLE_MACHINE_NOTICE = (
    "Single-machine mode: one operator runs both servers, so people have the privacy promises only on trust."
)


def create_deployment(
    folder: Path,
    schema: Schema,
    policy: Policy,
    *,
    flags: Flags = Flags(),
    helper: HelperCard | None = None,
    hosts: Sequence[str] = (),
    ports: Sequence[int] = (DEFAULT_PORT, helper_config.DEFAULT_PORT),
    dimensions: int | None = None,
    clock: Clock = SystemClock(),
    **settings: object,
) -> Deployment:
    """Fill an empty folder. Without a `helper`'s card, it gets a helper of its own on the second port.

    `settings` are fields of CoordinatorConfig. The first budget period starts now.
    """
    deployment, schema = Deployment(folder), flag(schema, flags)
    policy = replace(policy, first_period_start=int(clock.now()))
    _check_dimensions(schema, dimensions)
    if helper is None:
        deployment.helper.mkdir()
        helper = create_helper(deployment.helper, port=ports[1], least_cohort=policy.least_cohort)
    policy = replace(policy, least_cohort=max(policy.least_cohort, helper.least_cohort))

    listen, address = addresses(hosts, ports[0])
    named = {
        "deployment": secrets.token_hex(8),
        "listen": listen,
        "hosts": hosts,
        "policy": policy,
        "helper": helper,
    }
    config = CoordinatorConfig.of("coordinator", **named | settings)
    deployment.coordinator.mkdir(0o700)
    config.write(deployment.coordinator / CONFIG_FILE)
    ca = certificates.create_authority(deployment.coordinator, "Horoball coordinator authority")
    certificates.issue_certificate(deployment.coordinator, hosts)
    app = AppConfig(
        deployment=config.deployment,
        coordinator=Endpoint(address, ca),
        helper_key=bytes.fromhex(helper.signing_key),
        policy=policy,
        sensitive=pinned(schema, flags),
    )
    deployment.app_file.write_text(app.to_json())
    _fill_database(deployment, first_knowledge(schema, dimensions=dimensions), clock)
    return deployment


def adopt_card(deployment: Deployment, card: HelperCard) -> None:
    """Take the helper's new token, address or authorities, from the coordinator's next start."""
    config = CoordinatorConfig.read(path := deployment.coordinator / CONFIG_FILE)
    if card.signing_key != config.helper.signing_key:
        message = "That is another helper's card. Apps pin the helper's signing key, and would refuse it."
        raise InvalidError("OTHER_HELPER", message, field="card")
    config.model_copy(update={"helper": card}).write(path)


def replace_operator_key(deployment: Deployment, clock: Clock = SystemClock()) -> None:
    """Write a new key to the operator's key file, and revoke the one that was there, if it is not lost."""
    path = deployment.key_file(Role.OPERATOR)
    old_secret = path.read_text(errors="replace").strip() if path.is_file() else ""
    with opened(deployment.coordinator, clock) as environment, environment.database.writing() as connection:
        old = api_keys.identify(connection, old_secret)
        _, secret = api_keys.issue(
            connection, Role.OPERATOR, old.holder if old else Role.OPERATOR, clock.now()
        )
        if old:
            api_keys.revoke(connection, old.id)
    write_secret(path, f"{secret}\n".encode())


@contextmanager
def opened(folder: Path, clock: Clock = SystemClock()) -> Iterator[Environment]:
    """Open a coordinator's folder, and bring its database up to date."""
    with _migrated(folder, clock) as environment:
        with environment.database.reading() as connection:
            if not models.latest_version(connection):
                raise NotFoundError("NO_DATABASE", f"The database of {folder} is empty. Restore a backup.")
        yield environment


def latest_knowledge(folder: Path) -> Knowledge:
    """Return the newest model of the deployment in this folder."""
    deployment = Deployment(folder)
    deployment.app()
    with opened(deployment.coordinator) as environment, environment.database.reading() as connection:
        return models.load(connection, models.latest_version(connection))


@contextmanager
def _migrated(folder: Path, clock: Clock) -> Iterator[Environment]:
    config = CoordinatorConfig.read(folder / CONFIG_FILE)
    with closing(Database(config.database, folder)) as database:
        database.migrate(tables.MIGRATIONS)
        yield Environment(config, database, clock, folder)


def _fill_database(deployment: Deployment, knowledge: Knowledge, clock: Clock) -> None:
    with (
        _migrated(deployment.coordinator, clock) as environment,
        environment.database.writing() as connection,
    ):
        if models.latest_version(connection):
            raise ConflictError(
                "DATABASE_IN_USE", "That database already holds a deployment.", field="database"
            )
        blank = dict.fromkeys(("schema_digest", "model_digest", "catalog_digest", "helper_key"), b"")
        connection.execute(tables.publication.insert().values(id=1, model_version=0, **blank))
        ensure_key(connection, clock.now())
        models.save(connection, knowledge, note="taxonomy embedding", now=clock.now())
        for role in (Role.OPERATOR, Role.MARKETER):
            _, secret = api_keys.issue(connection, role, role, clock.now())
            write_secret(deployment.key_file(role), f"{secret}\n".encode())


def _check_dimensions(schema: Schema, dimensions: int | None) -> None:
    # A training report has a row for each category: its point, and a few values beside it.
    most = min(limits.MAX_VECTOR_LENGTH // len(schema.taxonomy) - 4, limits.MAX_DIMENSIONS)
    if dimensions is not None and not 2 <= dimensions <= most:
        message = f"With {len(schema.taxonomy):,} categories, dimensions must be between 2 and {most}."
        raise InvalidError("BAD_DIMENSIONS", message, field="dimensions")
