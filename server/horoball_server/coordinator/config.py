"""The coordinator's configuration."""

from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.private_sum.policy import Policy
from horoball_server.helper.config import HelperCard
from horoball_server.meaning.sentence_model import DEFAULT_MODEL
from horoball_server.runtime.settings import ServerSettings

DEFAULT_PORT = 7443


class CoordinatorConfig(ServerSettings, frozen=True):
    deployment: str
    database: str = "sqlite:///coordinator.db"

    start_cohort: int = Field(default=1_000, gt=0)
    """A plan waits until this many phones are there."""
    target_cohort: int = Field(default=limits.MAX_COHORT, gt=0, le=limits.MAX_COHORT)
    """A learning round closes early at this many reports."""
    plans_per_period: int = Field(default=6, gt=0, le=100)
    """The learning budget is spent in this many instalments. One suits only phones that are all there at once."""
    round_seconds: int = Field(default=3 * DAY_SECONDS, gt=0, le=limits.MAX_ROUND_SECONDS)
    sync_seconds: int = Field(default=DAY_SECONDS // 4, gt=0)
    """How often phones are asked to check in."""
    training_only_rounds: int | None = Field(default=None, gt=0, le=limits.MAX_CHARGES_PER_PERIOD)
    """Replaces the plan with this many training rounds, for load tests."""

    catalog_seconds: int = Field(default=DAY_SECONDS, gt=0)
    """How long a phone may use a catalog offline, and so how long a pause can take to reach it."""
    results_seconds: int | None = Field(default=None, gt=0)
    """The longest time between a campaign's releases of results. By default it follows from the number of phones."""
    events_per_period: int = Field(default=12, gt=0, le=limits.MAX_CHARGES_PER_PERIOD)
    """How many acceptances, with the views around them, a phone can afford. Noise grows with its root."""
    currency: str = Field(default="EUR", pattern="^[A-Z]{3}$")
    credit_minor: int = Field(default=1, ge=0, le=10**6)
    """The pay for one accepted report."""
    kept_periods: int = Field(default=2, gt=0)
    """Rounds, reports and models are kept for this many budget periods."""

    sentence_model: str = DEFAULT_MODEL
    """A name on Hugging Face, or a folder's full path. It flags sensitive names and serves search. Empty for none."""
    revocation_log: Path | None = None
    """By default it is in the user's state folder, where it outlives this folder and its database."""
    policy: Policy
    """The same as the app's. Phones refuse rounds that are planned from a looser one."""
    helper: HelperCard

    @field_validator("policy", mode="before")
    @classmethod
    def _without_fixed_periods(cls, stated: Any) -> Any:
        return Policy.stated_in(stated) if isinstance(stated, dict) else stated
