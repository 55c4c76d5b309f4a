"""SDK levels: the one number by which a phone says which rounds and listings it knows."""

from collections.abc import Iterable
from enum import IntEnum

from horoball.offers.catalog import Listing


class SdkLevel(IntEnum):
    """What an SDK knows. Each level knows all that those below it do, and is named for something that it added.

    The first two levels state none, and are told apart by their protocol version, which is the same number.
    """

    OFFERS = 1
    """The SDK of 0.1.0, which shows plain offers and can join none of today's rounds."""
    PROOFS = 2
    """The SDK of 0.2.0, which also joins rounds and experiments."""
    PURCHASES = 3
    """The SDK that also reads a listing's needs, and knows the tasks about purchases and the smaller rounds."""


SDK_LEVEL = max(SdkLevel)
"""The level of this release's SDK."""

_TASKS = dict.fromkeys(("census", "training", "critic", "results", "load"), SdkLevel.PROOFS)
"""The level of each task that an earlier SDK knows. Any other task needs this release's."""
_INPUTS = dict.fromkeys(("counts_buyers", "emphasis"), SdkLevel.PURCHASES)
"""The level of each input that changes the vector of an earlier task."""


def round_level(task: str, input_names: Iterable[str] = ()) -> SdkLevel:
    """Return the least level at which a phone can join a round of a task with these inputs."""
    forms = [_INPUTS[name] for name in input_names if name in _INPUTS]
    return max([_TASKS.get(task, SDK_LEVEL), *forms])


def listing_level(listing: Listing) -> SdkLevel:
    """Return the least level at which a phone can show a listing."""
    if listing.needs:
        return SdkLevel.PURCHASES
    return SdkLevel.PROOFS if listing.experiment else SdkLevel.OFFERS
