"""The true size of audiences on each day, which only the simulator knows."""

from collections.abc import Iterator, Sequence

import numpy as np

from horoball.offers.audience import Audience, resolve
from horoball.offers.selection import admitted
from horoball.schema.people import Pairs, People
from horoball_server.matching.crowd import SyntheticCrowd, bits_of
from horoball_simulator.life.script import NEVER, Script


class Truth:
    """A person counts from their first day to their last, online or not, with the interests they hold by then."""

    def __init__(self, script: Script, audiences: Sequence[Audience]) -> None:
        self._schema = schema = script.schema
        self._audiences = [resolve(audience, schema) for audience in audiences]
        self._stays = np.array([(stay.first_day, stay.last_day) for stay in script.stays]).T
        records = script.population.records
        self._attributes = np.array([schema.person(attributes=one.attributes).attributes for one in records])
        self._likes = np.fromiter(_likes(script), np.dtype((np.int64, 4))).T

    def sizes(self, day: int) -> list[int]:
        owners, categories, starts, ends = self._likes
        standing = (starts <= day) & (day < ends)
        people = People(Pairs(owners[standing], categories[standing]), Pairs.of([]), self._attributes)
        crowd = SyntheticCrowd(self._schema, people)
        present = bits_of((self._stays[0] <= day) & (day <= self._stays[1]))
        return [(admitted(audience, crowd) & present).bit_count() for audience in self._audiences]


def _likes(script: Script) -> Iterator[tuple[int, int, int, int]]:
    """Give each like's person and category, its first day, and the day on which a dislike overrules it."""
    taxonomy = script.schema.taxonomy
    for number, record in enumerate(script.population.records):
        person, days = (
            script.schema.person(record.likes, record.dislikes),
            script.interest_days.get(record.id, {}),
        )
        disliked = {one: days.get(taxonomy.ids[one], 0) for one in person.dislikes.tolist()}
        for like in person.likes.tolist():
            above = taxonomy.lineage[like].tolist() if disliked else ()
            end = min((disliked.get(one, NEVER) for one in above), default=NEVER)
            yield number, like, days.get(taxonomy.ids[like], 0), end
