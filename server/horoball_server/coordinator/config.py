"""The coordinator's settings, as config.toml states them."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.currencies import usual_decimals
from horoball.money import MOST_DECIMALS, MoneyFormat
from horoball.private_sum.policy import Policy
from horoball_server.helper.config import HelperCard
from horoball_server.runtime.settings import HttpSettings, ServerSettings
from horoball_server.sentence_model import DEFAULT_MODEL

DEFAULT_PORT = 7443
NEW_PEOPLE_SHARE_PERCENT = 50
"""The people's share of paid invoices that is written into a new deployment's config.toml."""


class CoordinatorConfig(ServerSettings, frozen=True):
    """The contents of the coordinator's config.toml."""

    deployment: str
    """The id in every round's terms, which `init` draws. It must match the one in app.json."""
    database: str = "sqlite:///coordinator.db"

    start_cohort: int = Field(default=1_000, gt=0)
    """The number of phones that must be there before the first learning round."""
    target_cohort: int = Field(default=limits.MAX_COHORT, gt=0, le=limits.MAX_COHORT)
    """The number of reports at which a learning round closes early."""
    plans_per_period: int = Field(default=6, gt=0, le=100)
    """The number of instalments in which the learning budget is spent. One suits phones that are all there at once."""
    round_seconds: int = Field(default=3 * DAY_SECONDS, gt=0, le=limits.MAX_ROUND_SECONDS)
    """The longest that a round stays open. A round of settlement may take a week."""
    sync_seconds: int = Field(default=DAY_SECONDS // 4, gt=0)
    """How often phones are asked to check in."""
    training_only_rounds: int | None = Field(default=None, gt=0, le=limits.MAX_CHARGES_PER_PERIOD)
    """For load tests, the number of training rounds that take the place of the usual plan."""

    catalog_seconds: int = Field(default=DAY_SECONDS, gt=0)
    """How long a phone may use a catalog offline, and so how long a pause can take to reach it."""
    results_seconds: int | None = Field(default=None, gt=0)
    """The longest time between a campaign's releases of results. By default it follows from the number of phones."""
    events_per_period: int = Field(default=12, gt=0, le=limits.MAX_CHARGES_PER_PERIOD)
    """How many acceptances, with the views around them, a phone can afford. Noise grows with its root."""
    currency: str = Field(default="EUR", pattern="^[A-Z]{3}$")
    """The code of the currency of prices, budgets and people's pay."""
    currency_decimals: dict[str, Annotated[int, Field(ge=0, le=MOST_DECIMALS)]] = Field(default={})
    """The currency's decimals, under its code, so that they do not pass to another currency if that is edited."""
    credit_minor: int = Field(default=1, ge=0, le=10**6)
    """What a person earns for one accepted report to a learning round, in minor units of the currency."""
    people_share_percent: int = Field(default=0, ge=0, le=100)
    """The part of each paid invoice that is divided among the people who reported. `init` sets it to half."""
    kept_periods: int = Field(default=2, gt=0)
    """The number of budget periods for which rounds, reports and models are kept."""

    sentence_model: str = DEFAULT_MODEL
    """The sentence model that flags names and serves search: a name on Hugging Face, a folder, or empty for none."""
    revocation_log: Path | None = None
    """The path of the decision log. By default it is in the user's state folder, apart from backups."""
    policy: Policy
    """The privacy policy that rounds are planned from. Phones refuse rounds if it is looser than their app's."""
    helper: HelperCard
    """The helper's card, which `init` and `rotate card` write."""
    http: HttpSettings = HttpSettings()
    """How the coordinator answers HTTP, which `horoball http` writes. By default it does not."""

    @property
    def money(self) -> MoneyFormat:
        """The deployment's currency, with its stored decimals, or else those that ISO 4217 gives it."""
        return MoneyFormat(
            self.currency, self.currency_decimals.get(self.currency, usual_decimals(self.currency))
        )

    @field_validator("policy", mode="before")
    @classmethod
    def _without_fixed_periods(cls, stated: Any) -> Any:
        return Policy.stated_in(stated) if isinstance(stated, dict) else stated
