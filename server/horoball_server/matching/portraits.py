"""Describing some synthetic people by what sets them apart from everyone."""

from collections.abc import Sequence

import numpy as np

from horoball.arrays import Bools, Floats
from horoball.audience import Filter, listed
from horoball.schema import Schema
from horoball_server.learning.synthetic import Synthetic
from horoball_server.matching.answers import Lift, Segment
from horoball_server.matching.crowd import SyntheticCrowd, bits_of

INTERESTS_SHOWN = 10
NAME_INTERESTS = 2
COMPARED_WORDS = 2**19
"""Bounds the work of one description. Only the commonest categories are compared: rarer ones are noise."""
SHRINKAGE = 0.05
"""Added to both shares when lifts are ranked, so that a rare category needs a greater lift to lead."""
LEAST_LIFT = 1.1


class Portraits:
    def __init__(self, schema: Schema, synthetic: Synthetic, crowd: SyntheticCrowd) -> None:
        self._schema, self._crowd = schema, crowd
        commonest = np.argsort(-crowd.shares, kind="stable")[: COMPARED_WORDS // crowd.words.shape[1]]
        self._compared = commonest[crowd.shares[commonest] > 0]
        self._words = crowd.words[self._compared]
        self._members = [bits_of(synthetic.segments == one) for one in range(len(synthetic.centres))]
        segments: list[Segment] = []
        for people, centre, avatar in zip(self._members, synthetic.centres, synthetic.avatars, strict=True):
            interests = self.interests(people, np.zeros(len(schema.taxonomy), bool))
            name = self._name(interests, taken=[one.name for one in segments])
            size = round(crowd.share(people) * synthetic.reachable)
            segments.append(Segment(name, size, centre, int(avatar), interests, self._attributes(people)))
        self.segments = tuple(segments)

    def interests(self, people: int, passed_over: Bools) -> tuple[Lift, ...]:
        """Return the categories that most distinguish these people, none above or below another."""
        taxonomy = self._schema.taxonomy
        counts = np.bitwise_count(self._words & self._crowd.words_of(people)).sum(axis=1, dtype=np.uint32)
        shares, usual = counts / people.bit_count(), self._crowd.shares[self._compared]
        chosen: list[Lift] = []
        lineages: set[int] = set()
        for place in _distinctive(np.where(passed_over[self._compared], 0, shares), usual):
            category = int(self._compared[place])
            lineage = taxonomy.lineage[category].tolist()
            if category not in lineages and not any(one.index in lineage for one in chosen):
                chosen.append(Lift(category, float(shares[place]), float(shares[place] / usual[place])))
                lineages.update(lineage)
            if len(chosen) == INTERESTS_SHOWN:
                break
        return tuple(chosen)

    def segment_shares(self, people: int) -> tuple[Lift, ...]:
        """Return the segments that these people fall in, by share times lift."""
        shares = [(people & members).bit_count() / people.bit_count() for members in self._members]
        lifts = [
            Lift(number, share, share / self._crowd.share(self._members[number]))
            for number, share in enumerate(shares)
            if share
        ]
        return tuple(sorted(lifts, key=lambda one: -one.share * one.lift))

    def _attributes(self, people: int) -> tuple[tuple[int, Lift], ...]:
        found = []
        for index, attribute in enumerate(self._schema.attributes):
            holders = [self._crowd.having(Filter(index, (value,))) for value in range(len(attribute.values))]
            shares = np.array([(people & one).bit_count() for one in holders]) / people.bit_count()
            usual = np.array([self._crowd.share(one) for one in holders])
            found += [
                (index, Lift(value, float(shares[value]), float(shares[value] / usual[value])))
                for value in _distinctive(shares, usual)[:1]
            ]
        return tuple(sorted(found, key=lambda one: -one[1].lift))

    def _name(self, interests: Sequence[Lift], taken: Sequence[str]) -> str:
        words = list(dict.fromkeys(self._schema.taxonomy.names[one.index] for one in interests))
        name = listed(words[:NAME_INTERESTS], "and") or "No marked interest"
        return f"{name} ({len(taken) + 1})" if name in taken else name


def _distinctive(shares: Floats, usual: Floats) -> list[int]:
    """Return the places where a share is clearly above the usual one, most distinctive first."""
    order = np.argsort(-(shares + SHRINKAGE) / (usual + SHRINKAGE), kind="stable")
    return [int(place) for place in order[(shares > LEAST_LIFT * usual)[order]]]
