"""The fleet: people's phones by what their SDKs know, and what learning can therefore ask of them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from horoball.offers.catalog import Listing
from horoball.sdk_levels import SDK_LEVEL, SdkLevel, listing_level
from horoball_server.matching.presence import Presence

UNSTATED = 0
"""The level of a phone that has enrolled and not yet checked in."""

# Chosen values.
MOST_LEFT_OUT = 0.1
"""The greatest part of the phones that a round may leave out for the sake of a newer form."""
COHORT_MARGIN = 2
"""How many times the least cohort a round needs among newer phones, if it leaves older ones out."""


class Sighting(NamedTuple):
    """All that the coordinator keeps of a phone's check-ins: the day of the last, and the SDK level that it stated."""

    last_seen_day: int
    sdk_level: int


@dataclass(frozen=True)
class Fleet:
    """The numbers of phones by the day on which each was last seen, and by its SDK's level."""

    counts: Mapping[Sighting, int]
    now: float
    active_days: Collection[int] = ()
    """The days on which any phone was seen."""

    @property
    def everyone(self) -> Presence:
        """All of the fleet's phones."""
        return self.knowing(SdkLevel.OFFERS)

    @property
    def reporters(self) -> Presence:
        """The phones that can join some round."""
        return self.knowing(SdkLevel.PROOFS)

    def knowing(self, level: SdkLevel) -> Presence:
        """Return the phones at a level or above it, with those that have not stated one yet."""
        return self._by_least_level[level]

    def showing(self, listing: Listing) -> Presence:
        """Return the phones that can show a listing."""
        return self.knowing(listing_level(listing))

    def share_knowing(self, level: SdkLevel) -> float:
        """Return the part of the phones that are at a level or above it, where at least one is taken to be.

        Only phones that have stated a level count, so that a wave of enrolments cannot tip it.
        """
        return min(max(self._stating[level].phones, 1) / max(self._stating[SdkLevel.OFFERS].phones, 1), 1)

    def least_reach(self, level: SdkLevel, least_shown: int) -> int:
        """Return the reach, which counts all phones, at which an audience holds `least_shown` of some level."""
        return math.ceil(least_shown / self.share_knowing(level))

    def has_enough(self, level: SdkLevel, least_cohort: int) -> bool:
        """Return True if a round of some level would leave out no phone, or has phones to spare without them."""
        able = self.knowing(level).phones
        return able >= min(self.reporters.phones, COHORT_MARGIN * least_cohort)

    def has_old_phones(self, least_cohort: int) -> bool:
        """Return True if rounds must keep to the forms that every reporter knows.

        Only phones that have stated a level count toward the part, so that a wave of enrolments cannot tip it.
        """
        newest = self._stating[SDK_LEVEL]
        stated = self._stating[SdkLevel.PROOFS]
        are_many = newest.phones < (1 - MOST_LEFT_OUT) * stated.phones
        return are_many or not self.has_enough(SDK_LEVEL, least_cohort)

    @cached_property
    def _by_least_level(self) -> dict[SdkLevel, Presence]:
        return {
            level: self._presence(seen for seen in self.counts if not UNSTATED < seen.sdk_level < level)
            for level in SdkLevel
        }

    @cached_property
    def _stating(self) -> dict[SdkLevel, Presence]:
        """For each level, the phones that have stated it or a higher one."""
        return {
            level: self._presence(seen for seen in self.counts if seen.sdk_level >= level)
            for level in SdkLevel
        }

    def _presence(self, sightings: Iterable[Sighting]) -> Presence:
        last_seen: Counter[int] = Counter()
        for sighting in sightings:
            last_seen[sighting.last_seen_day] += self.counts[sighting]
        return Presence(dict(last_seen), self.now, self.active_days)
