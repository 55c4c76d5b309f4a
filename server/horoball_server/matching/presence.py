"""Estimating how many phones are present today, from nothing but the day on which each was last seen.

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
"""The number of weeks of silence after which a phone is taken to have left."""
LONGEST_OUTAGE_DAYS = 30
"""The longest run of days without any phone that counts as an outage, and not as the phones' own silence."""

# Chosen. The tests check them on populations that are online on 5 to 90% of days.
LEVEL = 0.8
"""The ratio of a week's silent phones to the previous week's at which the counts are taken to have levelled off."""
SILENT_ERROR = 0.35
"""The relative error of the estimated number of phones that are present but were not seen in the last week."""
DOUBTFUL_WEEKS = 3
"""The number of weeks within which phones that fell silent together may have been cut off, and not have left."""
UNSEEN_ERROR_PER_DAY = 0.01
"""The relative error that the number of phones gains for each day on which no phone at all was seen."""


@dataclass(frozen=True)
class Presence:
    """An estimate of how many phones are present at `now`, from the number that were last seen on each day.

    Days count from 1970.
    """

    last_seen: Mapping[int, int]
    now: float
    active_days: Collection[int] = ()
    """The days on which any phone was seen. Short gaps between them are outages, and count as no phone's silence."""

    @property
    def phones(self) -> float:
        """The estimated number of phones that are present, whether online or not."""
        return self._estimate[0]

    @property
    def relative_error(self) -> float:
        """The standard error of the estimated number of phones, as a fraction of that number."""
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
        """The last day on which a phone was seen.

        Silence counts from it, since if none calls the server is likely down.
        """
        return max(self.last_seen, default=0)

    @property
    def _days_unseen(self) -> int:
        return max(int(self.now // DAY_SECONDS) - self._latest - 1, 0) if self.last_seen else 0

    def _silences(self) -> list[tuple[int, int]]:
        """Return each number of days that phones have been silent for, with the number of those phones."""
        latest = self._latest
        days = sorted({*(day for day in self.active_days if day < latest), latest})
        gaps = [(last, back - last - 1) for last, back in pairwise(days)]
        outages = [(last, gap) for last, gap in gaps if 0 < gap <= LONGEST_OUTAGE_DAYS]
        return [
            (latest - day - sum(gap for last, gap in outages if last >= day), count)
            for day, count in self.last_seen.items()
        ]

    @cached_property
    def _estimate(self) -> tuple[float, float]:
        """The estimated number of phones that are present, and its standard error."""
        counts = [0] * WEEKS
        for silence, count in self._silences():
            if (week := silence // 7) < WEEKS:
                counts[week] += count
        falling = list(accumulate(counts, min))
        levelled = (later for earlier, later in pairwise(falling[1:]) if later >= LEVEL * earlier)
        level = next(levelled, falling[-1])
        silent = sum(count - level for count in falling[1:] if count > level)
        doubtful = sum(counts[1:DOUBTFUL_WEEKS]) - sum(falling[1:DOUBTFUL_WEEKS])
        return counts[0] - level / 2 + silent, math.hypot(SILENT_ERROR * (silent + level), doubtful / 2)
