"""The duties that keep either server running for years: new keys, new certificates and pruning."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from horoball.clock import Clock
from horoball_server import certificates, keyring
from horoball_server.database import Database
from horoball_server.duties import Duty, Occasional
from horoball_server.settings import ServerSettings

UPKEEP_SECONDS = 3_600


def upkeep(
    folder: Path, config: ServerSettings, database: Database, clock: Clock, prune: Callable[[], bool]
) -> dict[str, Duty]:
    def rotate_keys() -> bool:
        with database.writing() as connection:
            keyring.rotate(connection, clock.now())
        return False

    def renew_certificate() -> bool:
        certificates.renew(folder, config.hosts)
        return False

    hourly = partial(Occasional, clock=clock, seconds=UPKEEP_SECONDS)
    return {"keys": hourly(rotate_keys), "certificate": hourly(renew_certificate), "pruning": hourly(prune)}
