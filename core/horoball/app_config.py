"""The configuration that an app ships, as app.json. A phone trusts it, and no server can change it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.money import MINOR_UNITS, MoneyFormat
from horoball.private_sum.policy import Policy
from horoball.schema.sensitive_flags import Flags
from horoball.wire.endpoint import Endpoint

_SIGNING_KEY_BYTES = 32
UNSTATED_HISTORY_DAYS = 180
"""How long a phone keeps purchases under an app.json that does not say."""


@dataclass(frozen=True, kw_only=True)
class AppConfig:
    """An app's configuration: where its coordinator is, which helper it trusts, and its privacy policy."""

    deployment: str
    """The id of the deployment. A phone refuses a round whose terms name another."""
    coordinator: Endpoint
    helper_key: bytes
    """The helper's long-term Ed25519 public key, which signs the keys that shares are sealed to."""
    policy: Policy = field(default_factory=Policy)
    sensitive: Flags = field(default_factory=Flags)
    """The operator's corrections to which categories and attributes are sensitive."""
    history_days: int = limits.MAX_PURCHASE_DAYS
    """How many days a phone keeps a purchase. The app's consent notice must state it."""
    currency: MoneyFormat = MINOR_UNITS
    """The currency in which the phone writes amounts, in an offer's reasons and notice."""
    enrolment_code: str = field(default="", repr=False)
    """The enrolment code in a developer's join file. A real app gets each code from its own backend."""

    def __post_init__(self) -> None:
        if len(self.helper_key) != _SIGNING_KEY_BYTES:
            raise InvalidError("BAD_APP_CONFIG", f"helper_key must have {_SIGNING_KEY_BYTES} bytes.")
        if (
            type(self.history_days) is not int
            or not UNSTATED_HISTORY_DAYS <= self.history_days <= limits.MAX_PURCHASE_DAYS
        ):
            message = f"history_days must be a whole number from {UNSTATED_HISTORY_DAYS} to {limits.MAX_PURCHASE_DAYS}."
            raise InvalidError("BAD_APP_CONFIG", message)

    @classmethod
    def load(cls, path: Path | str) -> "AppConfig":
        """Read an app's configuration from its app.json.

        Raises NotFoundError if the file cannot be read, and InvalidError if it is not a valid configuration.
        """
        try:
            stated = json.loads(Path(path).read_bytes())
            return cls(
                deployment=stated["deployment"],
                coordinator=Endpoint(**stated["coordinator"]),
                helper_key=bytes.fromhex(stated["helper_key"]),
                policy=Policy(**Policy.stated_in(stated["policy"])),
                sensitive=Flags.from_json(stated["sensitive"]),
                history_days=stated.get("history_days", UNSTATED_HISTORY_DAYS),
                currency=MoneyFormat(**stated.get("currency", {})),
                enrolment_code=stated.get("enrolment_code", ""),
            )
        except OSError as error:
            raise NotFoundError("NO_APP_CONFIG", f"Cannot read {path}: {error.strerror}.") from None
        except KeyError as missing:
            raise InvalidError("BAD_APP_CONFIG", f"{path} has no {missing}.") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidError("BAD_APP_CONFIG", f"{path} is not an app configuration: {error}") from None

    def to_json(self) -> str:
        """Return the configuration as the text of an app.json."""
        coordinator = asdict(self.coordinator)
        if not self.coordinator.http_url:
            del coordinator["http_url"]
        stated = asdict(self) | {
            "coordinator": coordinator,
            "helper_key": self.helper_key.hex(),
            "sensitive": self.sensitive.to_json(),
        }
        return json.dumps({name: value for name, value in stated.items() if value}, indent=2) + "\n"
