"""What a schema holds to be sensitive."""

import numpy as np

from horoball.schema import Schema
from horoball.schema.sensitive_flags import ATTRIBUTE_PREFIX, Flags
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_cli.render.terminal import say, table

WORD_LIST_ONLY = (
    "No sentence model read the names, so only the English word list flagged them. Read the flags."
)


def print_flags(schema: Schema) -> None:
    """List each sensitive branch by its top."""
    taxonomy = schema.taxonomy
    rows = [[taxonomy.ids[top], taxonomy.path(top)] for top in _tops(taxonomy)]
    rows += [["attribute", attribute.name] for attribute in schema.attributes if attribute.sensitive]
    if rows:
        say("Sensitive, with all below them. Correct this with --flag and --clear.")
        table(["Id", "Never targeted or learned from"], rows)
    else:
        say("Nothing is flagged as sensitive. --flag adds a flag.")


def print_opened(before: Taxonomy, corrections: Flags) -> None:
    """Name the categories that were not cleared, and become usable because one below them was."""
    cleared = np.array([before.index[one] for one in corrections.clear if one in before.index], np.int64)
    opened = before.sensitive & ~before.below(cleared)
    if paths := [before.path(one) for one in before.above(cleared) if opened[one]]:
        say(
            f"\nThese can now be targeted and learned from too, since they lie above what you cleared: "
            f"{'; '.join(paths)}. If that is not meant, --flag what you cleared, and move it to a harmless branch.",
            "yellow",
        )


def newly_sensitive(old: Schema, new: Schema) -> list[str]:
    """Name the sensitive branches and attributes of `new` that were there in `old`, and usable."""
    usable = {one for one, at in old.taxonomy.index.items() if not old.taxonomy.sensitive[at]}
    paths = [new.taxonomy.path(top) for top in _tops(new.taxonomy) if new.taxonomy.ids[top] in usable]
    was_usable = {one.name for one in old.attributes if not one.sensitive}
    return paths + [
        ATTRIBUTE_PREFIX + one.name for one in new.attributes if one.sensitive and one.name in was_usable
    ]


def _tops(taxonomy: Taxonomy) -> list[int]:
    covered = (taxonomy.parents != NO_PARENT) & taxonomy.sensitive[taxonomy.parents]
    return [int(one) for one in np.flatnonzero(taxonomy.flagged & ~covered)]
