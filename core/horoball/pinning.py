"""The sensitive flags that an app ships, and how they follow a change of schema."""

from itertools import compress

import numpy as np

from horoball.schema import Schema
from horoball.sensitivity import Flags, flag, flagged_names


def pinned(schema: Schema, flags: Flags) -> Flags:
    """Return the flags for the app to ship. They name every sensitive id, so no renaming or move frees one."""
    return Flags(add=flagged_names(schema) | _sensitive_ids(schema) | flags.add, clear=flags.clear)


def revised(old: Schema, pins: Flags, new: Schema, corrections: Flags) -> tuple[Schema, Flags]:
    """Return the new schema flagged, and its pins. What was sensitive stays so until `corrections` clear it."""
    taxonomy = new.taxonomy
    cleared = np.array([taxonomy.index[one] for one in corrections.clear if one in taxonomy.index], np.int64)
    inherited = pins.add - corrections.clear - set(compress(taxonomy.ids, taxonomy.below(cleared)))
    clear = (pins.clear - corrections.add) | corrections.clear
    schema = flag(new, Flags(flagged_names(old) | corrections.add, clear))
    # Only what has left its sensitive branch gets a flag of its own, so a branch can still be cleared whole.
    schema = flag(schema, Flags(inherited - _sensitive_ids(schema), clear))
    return schema, pinned(schema, Flags(inherited, clear))


def _sensitive_ids(schema: Schema) -> frozenset[str]:
    return frozenset(compress(schema.taxonomy.ids, schema.taxonomy.sensitive))
