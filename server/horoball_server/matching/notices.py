"""The sentences in which Match says why it gives no figure, or what to bear in mind about one."""

from horoball.clock import DAY_SECONDS
from horoball.offers.audience import ResolvedAudience
from horoball_server.learning.generator.synthetic import Synthetic

STALE_DAYS = 30
"""The age in days at which Match warns that reach is old. It is twice the usual time between measurements."""
LOW_PARTICIPATION = 0.5
"""The fraction of phones that must report in a round, below which a warning says that participation is low."""
NEARLY_ALL = 0.95
"""The part of the phones that must be able to show an offer, below which a warning says how many can."""

CANNOT_SIZE = "An audience cannot be brought to a size until there is a model that can state its reach."
PURCHASES_UNMEASURED = (
    "Purchases have not been measured yet. They will be once enough phones have reported that they hold any."
)
SEGMENTS_NOT_READY = "There are no segments until there is a model that can state a reach."
SEGMENTS_UNCHECKED = (
    "There are no segments yet: phones must confirm them first, in the last round of a learning plan. "
    "Apps that are too old for that round cannot."
)
SEGMENTS_UNCONFIRMED = (
    "There are no segments: phones have not confirmed any group of people with a taste of its own."
)


def about_model(synthetic: Synthetic, now: float) -> list[str]:
    """Return sentences that say why a model's intervals are wider than usual, if they are."""
    found = []
    days = (now - synthetic.counted_at) / DAY_SECONDS
    if days > STALE_DAYS:
        found.append(f"Reach may be out of date: it was last measured {days:.0f} days ago.")
    if synthetic.cohort < LOW_PARTICIPATION * synthetic.phones:
        share = synthetic.cohort / synthetic.phones
        found.append(f"Participation is low: {share:.0%} of phones reported when reach was last measured.")
    return found


def about_purchases(audience: ResolvedAudience, recorded_days: int, judging_purchases: float) -> list[str]:
    """Return sentences on what keeps phones from judging the purchases that an audience depends on.

    `judging_purchases` is the part of the phones whose SDK can judge any.
    """
    found = []
    window = max((condition.within_days for condition in (*audience.bought, *audience.not_bought)), default=0)
    if window > recorded_days:
        found.append(
            f"The window of {window} days is longer than phones have been recording purchases, which is about "
            f"{recorded_days} days on average. Earlier purchases do not count."
        )
    if audience.uses_purchases and judging_purchases < NEARLY_ALL:
        found.append(
            f"Only {judging_purchases:.0%} of phones have an app that can show an offer aimed by purchases. Reach "
            "and size count the others too, so such an offer reaches fewer, and needs a wider audience for a link."
        )
    return found
