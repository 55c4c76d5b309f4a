"""Audiences, built from plain values."""

from collections.abc import Iterable, Mapping

from horoball.errors import InvalidError
from horoball.offers import audience as core

Names = str | Iterable[str]
"""One name, or several that are joined by OR. A category is named by its id, its path or its own name."""


def names(stated: Names) -> tuple[str, ...]:
    """Return one name or several as a tuple, so that a name alone is never taken for a list of letters."""
    return (stated,) if isinstance(stated, str) else tuple(stated)


class Bought(core.Bought):
    """A condition on a person's purchases, which their phone judges whenever it chooses offers. It is frozen.

    Args:
        any_of: The categories at or under which a purchase counts.
        within_days: The window, from 1 to 400 days. Its last day is today.
        times: The fewest different days with a purchase.
        spend_minor: The least that the purchases add up to, in minor units such as cents.
    """

    def __init__(self, any_of: Names, *, within_days: int, times: int = 1, spend_minor: int = 0) -> None:
        super().__init__(names(any_of), within_days, times, spend_minor)


Conditions = core.Bought | Iterable[core.Bought]
"""One condition on purchases, or several."""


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
        bought: Conditions on purchases that a person must each meet.
        not_bought: Conditions on purchases that leave out whoever meets one.
        likely_to_buy: Categories whose likeliest buyers in the next 28 days are wanted. It needs a size.
    """

    def __init__(
        self,
        any_of: Names | None = None,
        *,
        all_of: str | Iterable[Names] = (),
        none_of: Names = (),
        attributes: Mapping[str, Names] | None = None,
        bought: Conditions = (),
        not_bought: Conditions = (),
        likely_to_buy: Names | None = None,
    ) -> None:
        # An empty `any_of` stays, for the coordinator to refuse. Dropping it would mean everyone.
        groups = [] if any_of is None else [any_of]
        groups += [all_of] if isinstance(all_of, str) else all_of
        super().__init__(
            all_of=tuple(map(names, groups)),
            none_of=names(none_of),
            attributes={name: names(values) for name, values in (attributes or {}).items()},
            bought=_conditions(bought),
            not_bought=_conditions(not_bought),
            likely_to_buy=None if likely_to_buy is None else names(likely_to_buy),
        )

    def __and__(self, other: "Audience") -> "Audience":
        """Return the audience of the people who are in both.

        Raises:
            InvalidError: `CONTRADICTORY_AUDIENCE`, if both filter on an attribute and share no value of it.
                `TWO_RANKINGS`, if they want the likeliest buyers of different categories.
        """
        rankings = {self.likely_to_buy, other.likely_to_buy} - {None}
        if len(rankings) > 1:
            message = "An audience can want the likeliest buyers of only one group of categories."
            raise InvalidError("TWO_RANKINGS", message, field="audience.likely_to_buy")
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
            bought=dict.fromkeys(self.bought + other.bought),
            not_bought=dict.fromkeys(self.not_bought + other.not_bought),
            likely_to_buy=next(iter(rankings), None),
        )


def _conditions(stated: Conditions) -> tuple[Bought, ...]:
    conditions = [stated] if isinstance(stated, core.Bought | str) else list(stated)
    if not all(isinstance(condition, core.Bought) for condition in conditions):
        message = 'A condition on purchases must be a Bought, such as Bought("Coffee", within_days=30).'
        raise InvalidError("BAD_VALUE", message, field="audience")
    return tuple(Bought(**vars(condition)) for condition in conditions)
