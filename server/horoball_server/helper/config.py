"""The helper's folder: its configuration and keys, and the card that introduces it to a coordinator."""

import re
from collections.abc import Sequence
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field

from horoball.clock import SystemClock
from horoball.credentials import Role, hashed, new_credential, role_of
from horoball.files import write_secret
from horoball_server.keys import certificates
from horoball_server.runtime.database import check_unused
from horoball_server.runtime.server_clock import begin_record
from horoball_server.runtime.settings import (
    CONFIG_FILE,
    ServerSettings,
    Settings,
    addresses,
    bad_setting,
    check_address,
    check_least_cohort,
)

DEFAULT_PORT = 7444
SIGNING_KEY_FILE = "signing.key"
CARD_FILE = "card.toml"


class HelperConfig(ServerSettings, frozen=True):
    database: str = "sqlite:///helper.db"
    least_cohort: int = Field(default=100, gt=0)
    """The helper releases no sum of fewer reports, whatever the terms say."""
    token_hashes: tuple[str, ...]
    """More than one while the coordinator is moving to a new token."""

    def accepts(self, token: str) -> bool:
        return hashed(token).hex() in self.token_hashes

    def check(self) -> None:
        super().check()
        check_least_cohort(self.least_cohort, "least_cohort")
        if not any(re.fullmatch("[0-9a-f]{64}", digest) for digest in self.token_hashes):
            raise bad_setting("token_hashes", "admits no coordinator. `horoball rotate token` adds a token")


class HelperCard(Settings, frozen=True):
    """All that a coordinator's operator needs from the helper's. The token makes it a secret."""

    address: str
    ca: str
    signing_key: str = Field(pattern="^[0-9a-f]{64}$")
    least_cohort: int
    token: str = Field(repr=False)

    def check(self) -> None:
        """Refuse a card that was damaged on its way, with which no call to the helper could succeed."""
        check_address(self.address, "helper.address")
        check_least_cohort(self.least_cohort, "helper.least_cohort")
        if role_of(self.token) is not Role.COORDINATOR:
            raise bad_setting("helper.token", "is not a whole token. Ask for the helper's card again")
        try:
            if self.ca:
                x509.load_pem_x509_certificates(self.ca.encode())
        except ValueError:
            raise bad_setting(
                "helper.ca", "is not a whole certificate. Ask for the helper's card again"
            ) from None


def create_helper(
    folder: Path, *, hosts: Sequence[str] = (), port: int = DEFAULT_PORT, **settings: object
) -> HelperCard:
    """Fill an empty folder with a helper's keys, configuration and card."""
    folder.chmod(0o700)
    token, signing_key = new_credential(Role.COORDINATOR), Ed25519PrivateKey.generate()
    listen, address = addresses(hosts, port)
    config = HelperConfig.of(
        "helper", listen=listen, hosts=hosts, token_hashes=[hashed(token).hex()], **settings
    )
    config.check()
    check_unused(config.database, folder)
    config.write(folder / CONFIG_FILE)
    write_secret(folder / SIGNING_KEY_FILE, signing_key.private_bytes_raw())
    ca = certificates.create_authority(folder, "Horoball helper authority")
    certificates.issue_certificate(folder, hosts)
    begin_record(folder, SystemClock())
    public_key = signing_key.public_key().public_bytes_raw().hex()
    card = HelperCard(
        address=address, ca=ca, signing_key=public_key, least_cohort=config.least_cohort, token=token
    )
    card.write(folder / CARD_FILE)
    return card
