"""Reading the sum of a segments round: each segment's share, and whether phones confirm it.

A segment must pass on two measures.

    tie  how strongly liking its categories goes with the rest of a taste leaning its way, as a correlation. Without
         one, k-means has only cut up noise.
    fit  how many more of its people are in its audience than of everyone, in standard deviations of being in the
         audience. Without one, a campaign for the segment would miss it.
"""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.model.geometry import TINY
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.schema.taxonomy import Taxonomy
from horoball.tasks.segments import COUNT_NORM, PARTS, Segmentation, SegmentsTask
from horoball_server.learning.generator.measurement import LEAST_NOISE
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.segments.checked import UNCONFIRMED, CheckedSegments

# Chosen on Complete Journey, Ta-Feng and the Young People Survey, as they are and with their likes shuffled.
LEAST_TIE = 0.08
"""The tie that a segment must pass. Errors in what is usual give weaker ones, however many phones there are."""
TIE_DEVIATIONS = 3.0
"""The standard errors by which a segment must pass the least tie to be confirmed. To stay so, it need only pass."""
LEAST_FIT = 0.2
FIT_DEVIATIONS = 0.5
"""The standard errors by which a segment must pass the least fit to be confirmed, or fall short to be withdrawn."""
PROPOSED_SHARE_ERROR = 0.06
"""The standard error of a segment's share of the synthetic people, as a guess at its share of real ones."""


@dataclass(frozen=True, eq=False)
class Expected:
    """What the synthetic people say of a round's segments. Each array has a value for each segment."""

    placed: float
    """The share of the people who like anything, and so are in a segment. The rest is about those people."""
    shares: Floats
    audiences: Floats
    """The share who like any of a segment's categories, whichever segment they are in."""
    spreads: Floats
    """The root mean square of a segment's test, as it is sent."""

    @classmethod
    def of(cls, taxonomy: Taxonomy, task: SegmentsTask, people: People) -> "Expected":
        """Put some synthetic people through a round's task. They must not all be without likes."""
        reports = np.array([task.vector(person) for person in people if len(person.likes)])
        inside, outside, tests = np.hsplit(reports, PARTS)
        audiences = np.zeros(tests.shape[1])
        for place in range(len(audiences)):
            is_marked = taxonomy.below(task.segmentation.categories(place))[people.likes.items]
            audiences[place] = len(np.unique(people.likes.owners[is_marked])) / len(reports)
        shares = (inside + outside).mean(axis=0) / COUNT_NORM
        return cls(len(reports) / len(people), shares, audiences, np.sqrt((tests**2).mean(axis=0)))


def judged(
    segmentation: Segmentation, expected: Expected, total: NoisySum, earlier: CheckedSegments | None
) -> CheckedSegments:
    """Return a round's segments with what its sum says of them, joined with what the earlier rounds said."""
    inside, outside, tests = total.values.reshape(PARTS, -1)
    noise = max(total.noise, LEAST_NOISE)
    people = float(np.clip((inside + outside).sum() / COUNT_NORM, 1, max(total.cohort, 1)))
    counted = (inside + outside) / (COUNT_NORM * people)
    absent = max(1 - total.cohort / max(total.population, 1), 0)
    sampling = absent * expected.shares * (1 - expected.shares) / people
    shares, errors = _shares(expected.shares, counted, 2 * (noise / (COUNT_NORM * people)) ** 2 + sampling)

    # Each measure is a sum over its signal, so a segment with no categories has no evidence.
    audiences = expected.audiences
    surpluses = inside * (1 - audiences) - outside * audiences
    sums = np.stack([tests, surpluses])
    signals = people * np.stack(
        [expected.spreads, COUNT_NORM * shares * np.sqrt(audiences * (1 - audiences))]
    )
    noises = noise * np.stack([np.ones(len(tests)), np.hypot(audiences, 1 - audiences)])
    measured = np.divide(sums, signals, out=np.zeros_like(signals), where=signals > 0)
    inherited, numbers = _inherited(segmentation, earlier)
    evidence = inherited.plus(Evidence(measured, (signals / noises) ** 2))

    is_confirmed = _confirmed(evidence, numbers != UNCONFIRMED, people)
    numbers[~is_confirmed] = UNCONFIRMED
    last_number = earlier.last_number if earlier else 0
    for place in np.argsort(-shares, kind="stable"):
        if is_confirmed[place] and numbers[place] == UNCONFIRMED:
            last_number += 1
            numbers[place] = last_number
    placed = expected.placed
    return CheckedSegments(segmentation, evidence, shares * placed, errors * placed, numbers, last_number)


def _shares(proposed: Floats, counted: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Return the phones' shares, drawn toward the proposed ones as far as their noise calls for, and their errors."""
    trust = PROPOSED_SHARE_ERROR**2 / (PROPOSED_SHARE_ERROR**2 + variances)
    shares = np.maximum(proposed + trust * (counted - proposed), 0)
    return shares / max(shares.sum(), TINY), np.sqrt(trust * variances)


def _inherited(segmentation: Segmentation, earlier: CheckedSegments | None) -> tuple[Evidence, Ints]:
    """Return the evidence and the number that each segment inherits.

    A segment continues the earlier one at its place if it keeps at least half of that one's categories.
    """
    evidence = Evidence.none(2, len(segmentation.centres))
    numbers = np.full(len(segmentation.centres), UNCONFIRMED, np.int64)
    if earlier is None:
        return evidence, numbers
    for place, number in enumerate(earlier.numbers[: len(numbers)]):
        is_kept = np.isin(earlier.segmentation.categories(place), segmentation.categories(place))
        if is_kept.any() and is_kept.mean() >= 0.5:
            evidence.means[:, place] = earlier.evidence.means[:, place]
            evidence.precisions[:, place] = earlier.evidence.precisions[:, place]
            numbers[place] = number
    return evidence, numbers


def _confirmed(evidence: Evidence, was_confirmed: Bools, people: float) -> Bools:
    """Mark the segments that pass. It takes more to be confirmed than to stay so, or noise would make them flicker."""
    ties, fits = evidence.means
    # The same people answer each time, so more rounds shrink the noise and not the error of sampling them.
    tie_errors, fit_errors = np.sqrt(1 / np.maximum(evidence.precisions, TINY) + 1 / people)
    is_clear = (ties > LEAST_TIE + TIE_DEVIATIONS * tie_errors) & (
        fits > LEAST_FIT + FIT_DEVIATIONS * fit_errors
    )
    still_holds = (ties > LEAST_TIE) & (fits > LEAST_FIT - FIT_DEVIATIONS * fit_errors)
    return np.asarray(np.where(was_confirmed, still_holds, is_clear))
