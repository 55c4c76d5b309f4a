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
from horoball_server.runtime.hosts import addresses
from horoball_server.runtime.server_clock import begin_record
from horoball_server.runtime.settings import (
    CONFIG_FILE,
    ServerSettings,
    Settings,
    bad_setting,
    check_address,
    check_least_cohort,
)

DEFAULT_PORT = 7444
SIGNING_KEY_FILE = "signing.key"
CARD_FILE = "card.toml"


class HelperConfig(ServerSettings, frozen=True):
    """The settings in the helper's config.toml."""

    database: str = "sqlite:///helper.db"
    least_cohort: int = Field(default=100, gt=0)
    """The fewest reports whose sum the helper will release, whatever a round's terms say."""
    token_hashes: tuple[str, ...]
    """The hashes of the tokens that admit the coordinator. There are several while it is moving to a new token."""

    def accepts(self, token: str) -> bool:
        """Return whether this token admits the coordinator to the helper."""
        return hashed(token).hex() in self.token_hashes

    def check(self) -> None:
        super().check()
        check_least_cohort(self.least_cohort, "least_cohort")
        if not any(re.fullmatch("[0-9a-f]{64}", digest) for digest in self.token_hashes):
            raise bad_setting("token_hashes", "admits no coordinator. `horoball rotate token` adds a token")


class HelperCard(Settings, frozen=True):
    """The card that tells a coordinator how to reach and trust a helper. It holds a token, so it is a secret."""

    address: str
    """The host:port at which the coordinator reaches the helper."""
    ca: str
    """The PEM certificates to trust for the helper's TLS. If there are none, the public authorities are trusted."""
    signing_key: str = Field(pattern="^[0-9a-f]{64}$")
    """The public key with which the helper signs its HPKE keys, in hexadecimal."""
    least_cohort: int
    """The fewest reports whose sum the helper will release."""
    token: str = Field(repr=False)
    """The credential that the coordinator presents to the helper."""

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
            problem = "is not a whole certificate. Ask for the helper's card again"
            raise bad_setting("helper.ca", problem) from None


def create_helper(
    folder: Path, *, hosts: Sequence[str] = (), port: int = DEFAULT_PORT, **settings: object
) -> HelperCard:
    """Fill an empty folder with a helper's keys, configuration and card, and return the card."""
    folder.chmod(0o700)
    token = new_credential(Role.COORDINATOR)
    listen, address = addresses(hosts, port)
    config = HelperConfig.of(
        "helper", listen=listen, hosts=hosts, token_hashes=[hashed(token).hex()], **settings
    )
    config.check()
    check_unused(config.database, folder)
    config.write(folder / CONFIG_FILE)
    signing_key = Ed25519PrivateKey.generate()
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
