"""What a phone must know of a currency to write an amount for its person."""

import re
from dataclasses import dataclass

from horoball.errors import InvalidError

MOST_DECIMALS = 4
"""The most digits of minor units that any currency of ISO 4217 has."""


@dataclass(frozen=True)
class MoneyFormat:
    """A currency's code, and how many of its digits are minor units. Without a code, amounts stay in minor units."""

    code: str = ""
    decimals: int = 2

    def __post_init__(self) -> None:
        is_valid = type(self.decimals) is int and 0 <= self.decimals <= MOST_DECIMALS
        if not (is_valid and re.fullmatch("([A-Z]{3})?", self.code)):
            message = f"A currency needs a code such as EUR, and 0 to {MOST_DECIMALS} decimals."
            raise InvalidError("BAD_CURRENCY", message, field="currency")


MINOR_UNITS = MoneyFormat()
"""The format of amounts whose currency is not known."""
