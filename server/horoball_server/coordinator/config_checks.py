"""What a deployment needs if its rounds are to open, its phones to join them, and its schema to be changed.

`init` and `serve` check it. Reading a config.toml does not, so a folder can always be backed up and mended.
"""

from horoball import limits
from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS
from horoball.errors import InvalidError
from horoball.model.item_matrix import WEIGHTS, rows_of
from horoball.private_sum import clipping
from horoball.private_sum.policy import BudgetShare, Policy
from horoball.private_sum.terms import bound_for, noise_scale_for
from horoball.schema import Schema
from horoball.wire.channel import is_loopback
from horoball.wire.public import decode_schema, encode_schema
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.learning.plan import least_fraction
from horoball_server.learning.step import ITEM_MODEL, Knowledge
from horoball_server.runtime.settings import bad_setting, check_least_cohort

LONGEST_SECONDS = 1_000 * 365 * DAY_SECONDS
"""The longest time that a setting may state. Added to today, it still makes a date."""
MOST_KEPT_PERIODS = 10**6
"""The most budget periods that may be kept. So many of the longest period still fit in 64 bits."""
_BYTES_PER_FLAG = 3
_REQUEST_BYTES = 64
"""The room kept for the other fields of a request that carries a schema."""


def check_schema(schema: Schema, dimensions: int) -> None:
    """Refuse a schema that phones could not train on, or that the operator could not send back with more flags."""
    encoded = encode_schema(schema)
    flags = _BYTES_PER_FLAG * int((~schema.taxonomy.flagged).sum() + len(schema.attributes))
    most = limits.CALL_LIMITS["OperatorService"][0] - _REQUEST_BYTES - flags
    if len(encoded) > most:
        message = (
            f"The ids and names of the taxonomy and the attributes take {len(encoded):,} bytes. Past {most:,}, no "
            "flag could be set and no category changed. Use shorter ids, or fewer categories."
        )
        raise InvalidError("BAD_TAXONOMY", message, field="schema")
    decode_schema(encoded)  # As every phone will.
    if schema.taxonomy.sensitive.all():
        message = "Every category is sensitive, so none could be learned or targeted."
        raise InvalidError("BAD_TAXONOMY", message, field="schema")
    fitting = [
        count
        for count in range(2, limits.MAX_DIMENSIONS + 1)
        if training_length(schema, count) <= limits.MAX_VECTOR_LENGTH
    ]
    if dimensions not in fitting:
        message = f"With {len(schema.taxonomy):,} categories, dimensions must be between 2 and {fitting[-1]}."
        raise InvalidError("BAD_DIMENSIONS", message, field="dimensions")


def dimensions_of(knowledge: Knowledge) -> int:
    """Return the number of dimensions of a stored item model."""
    return int(knowledge.artefacts[ITEM_MODEL]["points"].shape[1])


def training_length(schema: Schema, dimensions: int) -> int:
    """Return the number of values in a training report: a gradient for each row, and its features' moments."""
    width = dimensions + WEIGHTS
    return len(rows_of(schema)) * width + width * (width + 1) // 2


def check_config(config: CoordinatorConfig, *, length: int) -> None:
    """Refuse settings under which a round of `length` values could not run."""
    config.check()
    config.helper.check()
    _check_policy(config.policy, length, config.plans_per_period)
    check_against_helper(config, config.helper.least_cohort)
    address = config.helper.address
    if is_loopback(address) and address.rpartition(":")[2] == config.listen.rpartition(":")[2]:
        raise bad_setting("listen", f"has the port of the helper, which is at {address}")
    for name, value, most in (
        ("sync_seconds", config.sync_seconds, LONGEST_SECONDS),
        ("catalog_seconds", config.catalog_seconds, LONGEST_SECONDS),
        ("results_seconds", config.results_seconds or 0, LONGEST_SECONDS),
        ("policy.period_seconds", config.policy.period_seconds, LONGEST_SECONDS),
        ("kept_periods", config.kept_periods, MOST_KEPT_PERIODS),
        ("start_cohort", config.start_cohort, limits.MAX_AUDIENCE_SIZE),
    ):
        if value > most:
            raise bad_setting(name, f"must be at most {most:,}")


def check_against_helper(config: CoordinatorConfig, least_cohort: int) -> None:
    """Refuse settings whose rounds the helper would turn down."""
    if config.policy.least_cohort < least_cohort:
        raise bad_setting("policy.least_cohort", f"must be at least the helper's {least_cohort:,}")


def check_against_app(config: CoordinatorConfig, app: AppConfig) -> None:
    """Refuse settings whose rounds phones would turn down. A policy stricter than theirs is no trouble."""
    own = config.policy
    shipped = app.policy
    is_affordable = all(own.budget(share) <= shipped.budget(share) for share in BudgetShare)
    for name, agrees, wanted in (
        ("deployment", config.deployment == app.deployment, "be the one in"),
        ("helper.signing_key", config.helper.signing_key == app.helper_key.hex(), "be the helper_key of"),
        ("policy.least_cohort", own.least_cohort >= shipped.least_cohort, "be at least that of"),
        ("policy.period_seconds", own.period_seconds >= shipped.period_seconds, "be at least that of"),
        ("policy", is_affordable, "give learning and results no more budget than"),
    ):
        if not agrees:
            raise bad_setting(name, f"must {wanted} app.json, or phones would refuse rounds")


def _check_policy(policy: Policy, length: int, plans_per_period: int) -> None:
    check_least_cohort(policy.least_cohort, "policy.least_cohort")
    bound = bound_for(policy, length)
    if not clipping.unit(bound=bound, length=length):
        raise bad_setting(
            "policy.delta", f"is too small for reports of {length:,} values, which would be all zeros"
        )
    # No plan cuts the learning share finer than this, and a round of results is priced at its whole share.
    finest = min(least_fraction(plans_per_period), 1 / limits.MAX_CHARGES_PER_PERIOD)
    least_rho = min(policy.budget(BudgetShare.LEARNING) * finest, policy.budget(BudgetShare.RESULTS))
    if not least_rho or noise_scale_for(least_rho) > limits.MAX_NOISE_SCALE:
        raise bad_setting(
            "policy.results_fraction", "leaves learning or results too little budget for a round"
        )
