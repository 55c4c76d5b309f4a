"""The segments task, by which phones check the segments that the coordinator found among its synthetic people.

k-means finds clusters in pure noise too, and people who are placed by their likes will like their own cluster's
categories whatever they are. So a phone leaves each of a segment's categories out of its person's taste, and reports
whether the rest still leans toward the segment when the person likes that category. Where likes are unrelated, the
reports add up to about zero.
"""

import math
from dataclasses import dataclass

import numpy as np

from horoball import limits
from horoball.arrays import Arrays, Floats, Ints, checked, require
from horoball.model import geometry
from horoball.schema import Person, Schema
from horoball.schema.people import standing_likes
from horoball.schema.taxonomy import Taxonomy

# Bounds on a phone's work, which it enforces. Each is at least twice what the coordinator uses.
MOST_SEGMENTS = 16
MOST_MARKS = 128
MOST_ACTIVITIES = 16

TASTE_RADIUS = 0.5
"""The norm of every taste in the Poincare ball. With one radius, people differ by what they like and not how much."""

PARTS = 3
"""The number of values in the vector for each segment."""

# The norms of a person's count and of their tests. The squares add up to just under 1.
COUNT_NORM = 0.7
TESTS_NORM = 0.7


def interpolation(activities: Floats, counts: Floats) -> Floats:
    """Return, for each number of likes, the weights that interpolate linearly between rising levels of activity."""
    levels = np.arange(len(activities))
    positions = np.interp(counts, activities, levels)
    return np.asarray(np.maximum(1 - np.abs(positions[:, None] - levels), 0))


@dataclass(frozen=True, eq=False)
class TasteSpace:
    """The public rule that turns a person's likes into a taste, which is a point in the Poincare ball."""

    points: Floats
    """Each category's space coordinates on the hyperboloid."""
    activities: Floats
    """A few rising numbers of likes, at which the tables of what is usual have their rows."""
    usual_points: Floats
    """The mean point of a like, among people at each level of activity."""

    @classmethod
    def from_arrays(cls, taxonomy: Taxonomy, arrays: Arrays) -> "TasteSpace":
        """Read a taste space from untrusted arrays, or raise InvalidError."""
        points = checked(arrays, "points", np.float32, len(taxonomy), None)
        activities = checked(arrays, "activities", np.float32, None)
        width = points.shape[1]
        usual_points = checked(arrays, "usual_points", np.float32, len(activities), width)
        require(2 <= width <= limits.MAX_DIMENSIONS, "points", f"be 2 to {limits.MAX_DIMENSIONS} wide")
        most = MOST_ACTIVITIES
        require(1 <= len(activities) <= most, "activities", f"have 1 to {most} values")
        require((activities[:-1] < activities[1:]).all(), "activities", "rise")
        return cls(points, activities, usual_points)

    def tastes(self, totals: Floats, counts: Floats) -> Floats:
        """Return a taste for each sum of liked points and its number of likes. No likes give the origin.

        A taste points along the sum, less the sum that equally active people have.
        """
        usual = interpolation(self.activities, counts) @ self.usual_points
        unusual = (totals - counts[:, None] * usual) * (counts[:, None] > 0)
        return TASTE_RADIUS * directions(unusual)


def directions(vectors: Floats) -> Floats:
    """Scale each row to norm 1. A row of zeros stays as it is."""
    return np.asarray(vectors / np.maximum(np.sqrt(geometry.inner(vectors, vectors)), geometry.TINY))


def distances(tastes: Floats, centres: Floats) -> Floats:
    """Return the hyperbolic distance from each taste to each centre, with a row for each taste."""
    return np.stack([geometry.distance(tastes, centre) for centre in centres], axis=1)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A division of people into segments by the centre nearest their taste, and the categories that mark each one."""

    space: TasteSpace
    centres: Floats
    """Each segment's centre in the Poincare ball."""
    marks: Ints
    """The distinctive categories, the most distinctive first. Each row holds a segment's place and a category."""

    @classmethod
    def from_arrays(cls, taxonomy: Taxonomy, arrays: Arrays) -> "Segmentation":
        """Read a segmentation from untrusted arrays, or raise InvalidError."""
        space = TasteSpace.from_arrays(taxonomy, arrays)
        centres = checked(arrays, "centres", np.float32, None, space.points.shape[1]).astype(np.float64)
        marks = checked(arrays, "marks", np.int32, None, 2)
        require(1 <= len(centres) <= MOST_SEGMENTS, "centres", f"have 1 to {MOST_SEGMENTS} rows")
        inside = np.linalg.norm(centres, axis=1) <= geometry.MAX_NORM
        require(inside.all(), "centres", f"be within {geometry.MAX_NORM} of the origin")
        most = MOST_MARKS
        require(len(marks) <= most, "marks", f"have at most {most} rows")
        in_range = (marks >= 0) & (marks < (len(centres), len(taxonomy)))
        require(in_range.all(), "marks", "name a row of 'centres' and a category")
        require(not taxonomy.sensitive[marks[:, 1]].any(), "marks", "name no sensitive category")
        return cls(space, centres, marks)

    def to_arrays(self) -> Arrays:
        """Return the segmentation as named arrays, which are stored and sent to phones."""
        floats = {**vars(self.space), "centres": self.centres}
        arrays = {name: array.astype(np.float32) for name, array in floats.items()}
        return {**arrays, "marks": self.marks.astype(np.int32)}

    def categories(self, segment: int) -> Ints:
        """Return the distinctive categories of the segment at this place, the most distinctive first."""
        return np.asarray(self.marks[self.marks[:, 0] == segment, 1])


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a person's likes say with each of a segmentation's marks left out in turn. Each array has a value a mark."""

    counts: Floats
    """The number of likes outside the mark's branch."""
    liked: Floats
    """1 if the person likes the mark's category or something below it, or else 0."""
    leanings: Floats
    """The cosine between the centre of the mark's segment and the taste of the likes outside the mark's branch."""


class HoldingOut:
    """The tables that leave each of a segmentation's marks out of a person's likes."""

    def __init__(self, taxonomy: Taxonomy, segmentation: Segmentation) -> None:
        self._space = segmentation.space
        segments, categories = segmentation.marks.T
        self._toward = directions(segmentation.centres)[segments]
        self._outside = np.ones((len(taxonomy), len(categories)), bool)
        for mark, category in enumerate(categories):
            self._outside[:, mark] = ~taxonomy.below(np.array([category]))

    def of(self, likes: Ints) -> HeldOut:
        """Return what one person's standing likes say without each mark."""
        outside = self._outside[likes].T.astype(np.float64)
        counts = outside.sum(axis=1)
        tastes = self._space.tastes(outside @ self._space.points[likes], counts)
        leanings = (tastes * self._toward).sum(axis=1) / TASTE_RADIUS
        return HeldOut(counts, (counts < len(likes)).astype(np.float64), leanings)


def round_inputs(
    segmentation: Segmentation, usual_liked: Floats, usual_leanings: Floats, *, scale: float
) -> Arrays:
    """Return the public inputs of a segments round.

    The two tables have a row for each mark and a column for each level of activity. `scale` is the norm above which a
    person's tests are clipped.
    """
    return {
        **segmentation.to_arrays(),
        "usual_liked": usual_liked.astype(np.float32),
        "usual_leanings": usual_leanings.astype(np.float32),
        "scale": np.array(scale, np.float32),
    }


class SegmentsTask:
    """The task that counts the people in each segment, and tests whether its categories go with its taste.

    The vector has three parts, each with a value for each segment. The person counts at their own segment in the first
    part if they like one of its categories, and in the second if not. The third holds the tests. Someone who may not be
    shown offers sends zeros, as does someone who likes nothing.
    """

    name = "segments"

    def __init__(self, schema: Schema, inputs: Arrays) -> None:
        self._taxonomy = schema.taxonomy
        self.segmentation = Segmentation.from_arrays(schema.taxonomy, inputs)
        shape = len(self.segmentation.marks), len(self.segmentation.space.activities)
        self._usual_liked = checked(inputs, "usual_liked", np.float32, *shape)
        self._usual_leanings = checked(inputs, "usual_leanings", np.float32, *shape)
        self._scale = float(checked(inputs, "scale", np.float32))
        require(self._scale > 0, "scale", "be positive")
        self._holding_out = HoldingOut(schema.taxonomy, self.segmentation)
        self.length = PARTS * len(self.segmentation.centres)

    def vector(self, person: Person, /) -> Floats:
        likes = standing_likes(self._taxonomy, person)
        if not (len(likes) and person.reachable):
            return np.zeros(self.length)
        space = self.segmentation.space
        total = space.points[likes].sum(axis=0, keepdims=True, dtype=np.float64)
        taste = space.tastes(total, np.array([len(likes)], np.float64))
        own = geometry.distance(taste, self.segmentation.centres).argmin()
        held_out = self._holding_out.of(likes)
        likes_own_marks = held_out.liked[self.segmentation.marks[:, 0] == own].any()
        tests = self.tests(held_out)
        parts = np.zeros((PARTS, len(tests)))
        parts[0 if likes_own_marks else 1, own] = COUNT_NORM
        parts[2] = tests * (TESTS_NORM / max(math.hypot(*tests), self._scale))
        return parts.ravel()

    def tests(self, held_out: HeldOut) -> Floats:
        """Return each segment's test before clipping: over its marks, unusual liking times unusual leaning."""
        weights = interpolation(self.segmentation.space.activities, held_out.counts)
        liked = held_out.liked - (weights * self._usual_liked).sum(axis=1)
        leanings = held_out.leanings - (weights * self._usual_leanings).sum(axis=1)
        products = liked * leanings * (held_out.counts > 0)
        totals = np.bincount(self.segmentation.marks[:, 0], products, len(self.segmentation.centres))
        return totals.astype(np.float64)
