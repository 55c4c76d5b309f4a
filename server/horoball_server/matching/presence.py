"""How many phones are there today, from nothing but the day on which each was last seen.

Counted by weeks of silence, phones that are only offline thin out from week to week, and phones that have left
lie level. So the estimate is what each week holds above that level, which counts half in the last week.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from horoball.clock import DAY_SECONDS

WEEKS = 12
"""A phone that has been silent for longer is taken to have left."""
LONGEST_OUTAGE_DAYS = 30

# Chosen. The tests check them on populations that are online on 5 to 90% of days.
LEVEL = 0.8
"""A week that holds this part of the one after it has stopped thinning out."""
SILENT_ERROR = 0.35
"""The relative error of the number of phones that are there and were not seen in the last week."""
DOUBTFUL_WEEKS = 3
"""Phones that all fell silent within this time may have been cut off, and not have left."""
UNSEEN_ERROR_PER_DAY = 0.01
"""The relative error that each day adds on which no phone at all was seen."""


@dataclass(frozen=True)
class Presence:
    """The phones by the day on which they were last seen, as of `now`. Days count from 1970."""

    last_seen: Mapping[int, int]
    now: float
    active_days: Collection[int] = ()
    """On which any phone was seen. The short gaps between them are outages, which are no phone's silence."""

    @property
    def phones(self) -> float:
        return self._estimate[0]

    @property
    def relative_error(self) -> float:
        phones, error = self._estimate
        return math.hypot(error / max(phones, 1), UNSEEN_ERROR_PER_DAY * self._days_unseen)

    def seen_since(self, moment: float) -> int:
        """Count the phones that have synced on or after the day of a moment."""
        return sum(count for day, count in self.last_seen.items() if day >= moment // DAY_SECONDS)

    def seen_within(self, seconds: float) -> float:
        """Return how many phones to expect in a span of this length, which is how many the last such span had."""
        days = max(math.ceil(seconds / DAY_SECONDS), 1)
        # Today has only begun, unless it is the only day that has any.
        last_whole_day = min(self._latest, int(self.now // DAY_SECONDS) - 1)
        span = days + self._latest - last_whole_day
        return min(sum(count for silence, count in self._silences() if silence < span), self.phones)

    @property
    def _latest(self) -> int:
        """Silence counts from here. If no phone at all calls, the likelier cause is that the server was down."""
        return max(self.last_seen, default=0)

    @property
    def _days_unseen(self) -> int:
        return max(int(self.now // DAY_SECONDS) - self._latest - 1, 0) if self.last_seen else 0

    def _silences(self) -> list[tuple[int, int]]:
        """Return each number of days that phones have been silent for, with the number of those phones."""
        latest = self._latest
        days = sorted({*(day for day in self.active_days if day < latest), latest})
        outages = [
            (last, gap)
            for last, back in pairwise(days)
            if 0 < (gap := back - last - 1) <= LONGEST_OUTAGE_DAYS
        ]
        return [
            (latest - day - sum(gap for last, gap in outages if last >= day), count)
            for day, count in self.last_seen.items()
        ]

    @cached_property
    def _estimate(self) -> tuple[float, float]:
        counts = [0] * WEEKS
        for silence, count in self._silences():
            if (week := silence // 7) < WEEKS:
                counts[week] += count
        falling = list(accumulate(counts, min))
        level = next(
            (later for earlier, later in pairwise(falling[1:]) if later >= LEVEL * earlier), falling[-1]
        )
        silent = sum(count - level for count in falling[1:] if count > level)
        doubtful = sum(counts[1:DOUBTFUL_WEEKS]) - sum(falling[1:DOUBTFUL_WEEKS])
        return counts[0] - level / 2 + silent, math.hypot(SILENT_ERROR * (silent + level), doubtful / 2)
