"""Audiences, built from plain values."""

from collections.abc import Iterable, Mapping

from horoball.errors import InvalidError
from horoball.offers import audience as core

Names = str | Iterable[str]
"""One name, or several that are joined by OR. A category is named by its id, its path or its own name."""


def names(stated: Names) -> tuple[str, ...]:
    """Return one name or several as a tuple, so that a name alone is never taken for a list of letters."""
    return (stated,) if isinstance(stated, str) else tuple(stated)


class Audience(core.Audience):
    """Whom to reach: the people who meet every condition. With no condition, that is everyone.

    An audience is frozen, and `first & second` is the people who are in both. The coordinator checks its names
    when it is used.

    Example:
        Audience(any_of=["Coffee", "Tea"], none_of="Decaf", attributes={"age_band": ["25-29", "30-34"]})

    Args:
        any_of: Categories of which a person must like at least one. It becomes the first group of `all_of`.
        all_of: Categories that a person must each like. An entry that is a list is met by any of its members.
        none_of: Categories that leave out whoever likes one.
        attributes: The value or values that are allowed for each attribute. An unknown value never passes.
    """

    def __init__(
        self,
        any_of: Names | None = None,
        *,
        all_of: str | Iterable[Names] = (),
        none_of: Names = (),
        attributes: Mapping[str, Names] | None = None,
    ) -> None:
        # An empty `any_of` stays, for the coordinator to refuse. Dropping it would mean everyone.
        groups = [] if any_of is None else [any_of]
        groups += [all_of] if isinstance(all_of, str) else all_of
        super().__init__(
            all_of=tuple(map(names, groups)),
            none_of=names(none_of),
            attributes={name: names(values) for name, values in (attributes or {}).items()},
        )

    def __and__(self, other: "Audience") -> "Audience":
        """Return the audience of the people who are in both.

        Raises:
            InvalidError: `CONTRADICTORY_AUDIENCE`, if both filter on an attribute and share no value of it.
        """
        attributes = dict(self.attributes)
        for name, wanted in other.attributes.items():
            attributes[name] = tuple(value for value in wanted if value in attributes.get(name, wanted))
            if not attributes[name]:
                message = f"Nobody could match: the audiences share no value of {name}."
                raise InvalidError("CONTRADICTORY_AUDIENCE", message, field="audience.attributes")
        return Audience(
            all_of=dict.fromkeys(self.all_of + other.all_of),
            none_of=dict.fromkeys(self.none_of + other.none_of),
            attributes=attributes,
        )
