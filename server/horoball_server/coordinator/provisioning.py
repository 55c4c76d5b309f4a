"""Making a new deployment: its folders, settings, certificates, keys and first model."""

import secrets
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from horoball.app_config import AppConfig
from horoball.clock import Clock, SystemClock
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.errors import ConflictError
from horoball.files import write_secret
from horoball.model.item_model import DEFAULT_OBJECTIVE, check_objective
from horoball.private_sum.policy import Policy
from horoball.schema import Schema
from horoball.schema.sensitive_flags import Flags, flag, pins_for
from horoball.wire.channel import Endpoint
from horoball_server.coordinator import config_checks
from horoball_server.coordinator.config import DEFAULT_PORT, NEW_PEOPLE_SHARE_PERCENT, CoordinatorConfig
from horoball_server.coordinator.store import credentials, marketers, models, publication
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper import config as helper_config
from horoball_server.helper.config import HelperCard, create_helper
from horoball_server.keys import certificates
from horoball_server.learning.item_model.first_model import DEFAULT_DIMENSIONS, first_knowledge
from horoball_server.learning.step import Knowledge
from horoball_server.runtime.database import check_unused
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.settings import CONFIG_FILE
from horoball_server.sentence_model.name_vectors import NameVectors


def create_deployment(
    folder: Path,
    schema: Schema,
    policy: Policy,
    *,
    flags: Flags = Flags(),
    dimensions: int | None = None,
    objective: str = DEFAULT_OBJECTIVE,
    name_vectors: NameVectors | None = None,
    clock: Clock = SystemClock(),
    **settings: Any,
) -> Deployment:
    """Make a deployment in an empty folder. Without a `helper`'s card, it gets its own on the second of its `ports`.

    An `http_url` goes into app.json. Other `settings` are fields of CoordinatorConfig. Unless they name a
    `sentence_model`, it is the one that made the `name_vectors`, or else none. No model is loaded here.
    """
    check_objective(objective)
    deployment = Deployment(folder)
    schema = flag(schema, flags)
    settings = {"sentence_model": name_vectors.model if name_vectors else ""} | settings
    settings.setdefault("people_share_percent", NEW_PEOPLE_SHARE_PERCENT)
    _write_files(deployment, schema, policy, flags, dimensions, **settings)
    if name_vectors:
        name_vectors.save(deployment.coordinator)
    _fill_database(deployment, first_knowledge(schema, dimensions=dimensions, objective=objective), clock)
    return deployment


def check_deployment(schema: Schema, policy: Policy, *, flags: Flags = Flags(), **settings: Any) -> None:
    """Refuse now, and leave nothing behind, whatever `create_deployment` would refuse after slower work."""
    with tempfile.TemporaryDirectory(prefix="horoball-") as scratch:
        _write_files(Deployment(Path(scratch)), flag(schema, flags), policy, flags, None, **settings)


def _write_files(
    deployment: Deployment,
    schema: Schema,
    policy: Policy,
    flags: Flags,
    dimensions: int | None,
    *,
    helper: HelperCard | None = None,
    hosts: Sequence[str] = (),
    http_url: str = "",
    ports: Sequence[int] = (DEFAULT_PORT, helper_config.DEFAULT_PORT),
    **settings: object,
) -> None:
    """Check a new deployment's settings, and write all of its files but the coordinator's database."""
    dimensions = DEFAULT_DIMENSIONS if dimensions is None else dimensions
    config_checks.check_schema(schema, dimensions)
    if helper is None:
        deployment.helper.mkdir()
        helper = create_helper(deployment.helper, port=ports[1], least_cohort=policy.least_cohort)
    policy = replace(policy, least_cohort=max(policy.least_cohort, helper.least_cohort))

    listen, address = addresses(hosts, ports[0])
    named = {"deployment": secrets.token_hex(8), "listen": listen, "hosts": hosts, "helper": helper}
    config = CoordinatorConfig.of("coordinator", policy=policy, **named | settings)
    config = config.model_copy(update={"currency_decimals": {config.currency: config.money.decimals}})
    config_checks.check_config(config, length=config_checks.training_length(schema, dimensions))
    config.http.check()
    deployment.coordinator.mkdir(0o700)
    check_unused(config.database, deployment.coordinator)
    config.write(deployment.coordinator / CONFIG_FILE)
    ca = certificates.create_authority(deployment.coordinator, "Horoball coordinator authority")
    certificates.issue_certificate(deployment.coordinator, hosts)
    app = AppConfig(
        deployment=config.deployment,
        coordinator=Endpoint(address, ca, http_url),
        helper_key=bytes.fromhex(helper.signing_key),
        policy=policy,
        sensitive=pins_for(schema, flags),
        currency=config.money,
    )
    deployment.app_file.write_text(app.to_json())


def _fill_database(deployment: Deployment, knowledge: Knowledge, clock: Clock) -> None:
    now = clock.now()
    with (
        CoordinatorFolder(deployment.coordinator, clock) as folder,
        folder.store.exclusive("create") as transaction,
    ):
        if models.latest_version(transaction):
            raise ConflictError(
                "DATABASE_IN_USE", "That database already holds a deployment.", field="database"
            )
        publication.create(transaction)
        folder.vault.reset(transaction, now)
        models.add(transaction, knowledge, note="taxonomy embedding", now=now)
        marketers.register(transaction, Role.MARKETER, trusted=True)
        for role in (Role.OPERATOR, Role.MARKETER):
            _, secret = credentials.add_key(transaction, role, role, now)
            write_secret(deployment.key_file(role), f"{secret}\n".encode())
