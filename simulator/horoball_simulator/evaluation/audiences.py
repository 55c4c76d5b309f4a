"""Random audiences of each kind, with the true sizes that only a simulation can know."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from horoball.offers.audience import Audience, ResolvedAudience, resolve
from horoball.offers.selection import admitted
from horoball.schema import Person, Schema
from horoball.schema.people import People
from horoball_server.matching.crowd import SyntheticCrowd

LEAST_SHARE = 0.01
TRIES_PER_AUDIENCE = 200


@dataclass(frozen=True)
class KnownAudience:
    """A random audience of some kind, with the true number of people in it."""

    kind: str
    audience: ResolvedAudience
    truth: int


def random_audiences(
    schema: Schema, people: Sequence[Person], per_kind: int, random: np.random.Generator
) -> Iterator[KnownAudience]:
    """Yield up to `per_kind` random audiences of each kind, with their true sizes.

    Each holds at least 1% of the people, and names no category below another that it names.
    """
    taxonomy = schema.taxonomy
    crowd = SyntheticCrowd(schema, People.of(taxonomy, people))
    common = np.flatnonzero(crowd.shares >= LEAST_SHARE)
    usable = [attribute for attribute in schema.attributes if not attribute.sensitive]
    values = [{attribute.name: (value,)} for attribute in usable for value in attribute.values]
    kinds: dict[str, Callable[[str, str, str], Audience]] = {
        "single": lambda a, b, c: Audience(((a,),)),
        "or": lambda a, b, c: Audience(((a, b, c),)),
        "exclusion": lambda a, b, c: Audience(((a,),), (b,)),
        "and": lambda a, b, c: Audience(((a,), (b,))),
    }
    if values:
        kinds["attribute"] = lambda a, b, c: Audience(((a,),), (), values[random.integers(len(values))])
    for kind, build in kinds.items():
        found = 0
        for _ in range(per_kind * TRIES_PER_AUDIENCE):
            picks = random.choice(common, 3, replace=False)
            if np.isin(taxonomy.lineage[picks, 1:], picks).any():
                continue
            audience = resolve(build(*(taxonomy.ids[pick] for pick in picks)), schema)
            truth = admitted(audience, crowd).bit_count()
            if truth >= LEAST_SHARE * len(people):
                yield KnownAudience(kind, audience, truth)
                found += 1
                if found == per_kind:
                    break
