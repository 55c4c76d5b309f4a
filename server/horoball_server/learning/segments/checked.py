"""The artefact that Match reads its segments from: a segmentation, and what phones have said of each segment."""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays, Floats, Ints
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball.tasks.segments import Segmentation
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.step import Knowledge

SEGMENTS = "segments"
"""The name under which the checked segments are stored."""
UNCONFIRMED = 0
"""What stands in place of the number of a segment that phones have not confirmed."""


@dataclass(frozen=True, eq=False)
class CheckedSegments:
    """The segments that the last segments round checked. Each array has a value for each of them."""

    segmentation: Segmentation
    evidence: Evidence
    """A row of the segments' ties, and one of their fits. The precisions are of the privacy noise alone."""
    shares: Floats
    """The share of the reachable people who are in a segment."""
    share_errors: Floats
    """The standard error of each share."""
    numbers: Ints
    """The number by which marketers know a segment, or UNCONFIRMED."""
    last_number: int
    """The highest number that any segment has had. Only a rollback of the model lowers it."""

    @classmethod
    def from_knowledge(cls, knowledge: Knowledge) -> "CheckedSegments | None":
        """Return a model's checked segments, or None if no segments round has been released."""
        arrays = knowledge.artefacts.get(SEGMENTS)
        if arrays is None:
            return None
        return cls(
            segmentation=Segmentation.from_arrays(knowledge.schema.taxonomy, arrays),
            evidence=Evidence.from_arrays(arrays),
            shares=arrays["shares"],
            share_errors=arrays["share_errors"],
            numbers=arrays["numbers"],
            last_number=arrays["last_number"].item(),
        )

    def to_arrays(self) -> Arrays:
        return {
            **self.segmentation.to_arrays(),
            **self.evidence.to_arrays(),
            "shares": self.shares,
            "share_errors": self.share_errors,
            "numbers": self.numbers,
            "last_number": np.array([self.last_number], np.int64),
        }

    @property
    def confirmed(self) -> list[int]:
        """The places of the segments that phones have confirmed, in the order of their numbers."""
        return [place for place in np.argsort(self.numbers).tolist() if self.numbers[place] != UNCONFIRMED]

    def carried_over(self, old: Taxonomy, new: Taxonomy) -> "CheckedSegments":
        """Return the segments in a new taxonomy, where a new category has its parent's point.

        A segment is withdrawn if one of its categories is gone or has become sensitive. In the second case the rest of
        it could stand in for what may no longer be targeted.
        """
        segmentation = self.segmentation
        moved = np.array([new.index.get(category_id, NO_PARENT) for category_id in old.ids])
        is_kept = (moved != NO_PARENT) & ~new.sensitive[moved]
        points = np.zeros((len(new), segmentation.space.points.shape[1]))
        points[moved[is_kept]] = segmentation.space.points[is_kept]
        is_added = ~np.isin(np.arange(len(new)), moved) & ~new.sensitive
        for depth in range(1, new.depths.max() + 1):
            added = is_added & (new.depths == depth)
            points[added] = points[new.parents[added]]
        places, categories = segmentation.marks.T
        is_withdrawn = np.isin(np.arange(len(self.numbers)), places[~is_kept[categories]])
        marks = np.column_stack([places, moved[categories]])[~is_withdrawn[places]]
        return replace(
            self,
            segmentation=Segmentation(
                replace(segmentation.space, points=points), segmentation.centres, marks
            ),
            numbers=np.where(is_withdrawn, UNCONFIRMED, self.numbers),
        )
