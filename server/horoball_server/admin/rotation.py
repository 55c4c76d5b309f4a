"""Replacing secrets by hand: HPKE keys, certificates and the helper's token. Servers may be running."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from horoball.clock import Clock, SystemClock
from horoball.credentials import Role, hashed, new_credential
from horoball.deployment import Deployment
from horoball.errors import InvalidError, RefusedError
from horoball.files import replacing, write_secret
from horoball.wire.channel import Endpoint
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.workflows import access
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.config import CARD_FILE, HelperCard, HelperConfig
from horoball_server.keys import certificates
from horoball_server.runtime.database import sqlite_path
from horoball_server.runtime.settings import CONFIG_FILE
from horoball_server.server_folder import ServerFolder


def rotate_key(server: ServerFolder[Any], *, retire: bool) -> bool:
    """Offer phones a new HPKE key. Retiring the old ones loses the reports that are sealed to them.

    On SQLite, retiring also replaces the vault's secret. On PostgreSQL that would lock out replicas on other hosts,
    so it is left to `recover`. Returns whether the secret was replaced.
    """
    new_chain = retire and sqlite_path(server.config.database, server.path) is not None
    with server:
        server.recover()
        with server.vault.changing(new_chain=new_chain) as (_, keyring):
            if retire:
                keyring.hpke.clear()
            keyring.add_hpke_key(server.clock.now())
    return new_chain


def endpoint_of(server: ServerFolder[Any]) -> Endpoint:
    """Return the server as its clients know it: from the app's file, or from the helper's card."""
    if server.role == "coordinator":
        return Deployment(server.path.parent).app().coordinator
    card = HelperCard.read(server.path / CARD_FILE)
    return Endpoint(card.address, card.ca)


def reissue_certificate(server: ServerFolder[Any]) -> None:
    """Give a server a new TLS key and certificate from its private authority, if clients still trust that."""
    if certificates.authority_of(server.path) not in endpoint_of(server).ca:
        message = f"Clients no longer trust the {server.role}'s private authority. Supply a certificate."
        raise RefusedError("UNTRUSTED_CERTIFICATE", message)
    certificates.issue_certificate(server.path, server.config.hosts)


def trust(server: ServerFolder[Any], authority: Path) -> Path:
    """Add to the authorities that a server's clients trust. Returns the file that they must now be given."""
    endpoint = endpoint_of(server)
    if not endpoint.ca:
        raise RefusedError("PUBLIC_AUTHORITIES", "Clients trust the public authorities, and pin none.")
    ca = certificates.joined(endpoint.ca, authority)
    if server.role == "helper":
        path = server.path / CARD_FILE
        card = HelperCard.read(path)
        card.model_copy(update={"ca": ca}).write(path)
        return path
    deployment = Deployment(server.path.parent)
    with replacing(deployment.app_file) as draft:
        draft.write_text(replace(deployment.app(), coordinator=replace(endpoint, ca=ca)).to_json())
    return deployment.app_file


def issue_token(folder: Path) -> HelperCard:
    """Put a new token on a helper's card. Earlier ones work until `retire_tokens`."""
    config = HelperConfig.read(folder / CONFIG_FILE)
    token = new_credential(Role.COORDINATOR)
    card = HelperCard.read(folder / CARD_FILE).model_copy(update={"token": token})
    hashes = (*config.token_hashes, hashed(token).hex())
    config.model_copy(update={"token_hashes": hashes}).write(folder / CONFIG_FILE)
    card.write(folder / CARD_FILE)
    return card


def retire_tokens(folder: Path) -> None:
    """Make a helper accept only the token that is on its card."""
    config = HelperConfig.read(folder / CONFIG_FILE)
    card = HelperCard.read(folder / CARD_FILE)
    config.model_copy(update={"token_hashes": (hashed(card.token).hex(),)}).write(folder / CONFIG_FILE)


def adopt_card(deployment: Deployment, card: HelperCard) -> None:
    """Have the coordinator use the helper's new token, address or authorities from its next start."""
    path = deployment.coordinator / CONFIG_FILE
    config = CoordinatorConfig.read(path)
    if card.signing_key != config.helper.signing_key:
        message = "That is another helper's card. Apps pin the helper's signing key, and would refuse it."
        raise InvalidError("OTHER_HELPER", message, field="card")
    config.model_copy(update={"helper": card}).write(path)


def replace_operator_key(deployment: Deployment, clock: Clock = SystemClock()) -> None:
    """Write a new key to the operator's key file, and revoke the one that was there, if it is not lost."""
    path = deployment.key_file(Role.OPERATOR)
    old_secret = path.read_text(errors="replace").strip() if path.is_file() else ""
    with CoordinatorFolder(deployment.coordinator, clock) as folder:
        folder.latest_version()
        secret = access.replace_operator_key(folder, old_secret)
    write_secret(path, f"{secret}\n".encode())
