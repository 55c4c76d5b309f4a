"""Money in a currency's own units. The services count minor units, whose size ISO 4217 sets."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

import iso4217
from babel.numbers import get_currency_symbol
from flask import g

from horoball import limits

_AMOUNT = re.compile(r"(\d{1,20}|[1-9]\d{0,2}(,\d{3}){1,6})?(\.\d{1,20})?", re.ASCII)


@dataclass(frozen=True)
class Currency:
    code: str

    @cached_property
    def decimals(self) -> int:
        """A code that ISO 4217 does not know, such as a shop's points, has whole units."""
        exponents = {known.code: known.exponent for known in iso4217.Currency}
        return int(exponents.get(self.code) or 0)

    @cached_property
    def symbol(self) -> str:
        symbol = get_currency_symbol(self.code, "en")
        return f"{symbol}\N{NO-BREAK SPACE}" if symbol[-1].isalpha() else symbol

    def write(self, minor: float, *, signed: bool = False) -> str:
        whole = round(minor)
        sign = "-" if whole < 0 else "+" if signed else ""
        return f"{sign}{self.symbol}{self._units(abs(whole)):,f}"

    def plain(self, minor: int) -> str:
        """Write an amount as it would be typed."""
        return f"{self._units(minor):f}"

    def read(self, text: str) -> int:
        """Return minor units, or raise ValueError. Nothing is rounded, and a comma only parts thousands."""
        if not ((text := text.strip()) and _AMOUNT.fullmatch(text)):
            raise ValueError(f"Enter an amount in {self.code}, such as {self.plain(1250)}.")
        minor = Decimal(text.replace(",", "")).scaleb(self.decimals)
        if minor > limits.MAX_MONEY_MINOR:
            raise ValueError(f"The most that can be entered is {self.write(limits.MAX_MONEY_MINOR)}.")
        if len(text.partition(".")[2]) > self.decimals:  # As in 1.200, whose dot may part thousands.
            raise ValueError(f"{self.code} has no amount smaller than {self.write(1)}.")
        return int(minor)

    def _units(self, minor: int) -> Decimal:
        return Decimal(minor).scaleb(-self.decimals)


def current() -> Currency:
    """Return the deployment's currency."""
    return _currency(g.sign_in.identity.currency)


_currency = lru_cache(Currency)
