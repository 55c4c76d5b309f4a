"""A campaign's releases, and what they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.campaigns import figures
from horoball_server.coordinator.campaigns.arms import ArmTally
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.campaigns.figures import Coverage, Tally
from horoball_server.matching.presence import Presence


@dataclass(frozen=True)
class Release:
    until: int
    """When its round opened. It holds what each of its phones had done by then, and by the time of its report."""
    tally: Tally
    coverage: Coverage
    """Of this release together with the earlier ones."""
    outcomes: ArmTally | None = None


def so_far(
    campaign: Campaign, found: Sequence[Release], phones: Presence | None = None
) -> tuple[Tally, Coverage]:
    """Return the total of a campaign's releases. Given today's phones, those it has reached since count as unheard."""
    if not found:
        return Tally(), Coverage()
    coverage = found[-1].coverage
    if phones and found[-1].until < campaign.shown_until:
        start, delivered = (
            campaign.listing.starts_at,
            max(coverage.delivered, campaign.delivery.among(phones)),
        )
        ahead = (min(phones.now, campaign.shown_until) - start) / max(found[-1].until - start, DAY_SECONDS)
        coverage = replace(coverage, delivered=delivered, ahead=max(ahead, 1))
    return figures.total([release.tally for release in found]), coverage
