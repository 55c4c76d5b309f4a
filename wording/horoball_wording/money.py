"""Money as people read and type it. The services count minor units, such as cents, whose size ISO 4217 sets."""

import re
from dataclasses import dataclass
from decimal import Decimal

import iso4217

from horoball import limits

SYMBOLS = {
    "AUD": "A$",
    "BRL": "R$",
    "CAD": "CA$",
    "CNY": "CN¥",
    "EUR": "€",
    "GBP": "£",
    "HKD": "HK$",
    "ILS": "₪",
    "INR": "₹",
    "JPY": "¥",
    "KRW": "₩",
    "MXN": "MX$",
    "NZD": "NZ$",
    "PHP": "₱",
    "TWD": "NT$",
    "USD": "$",
    "VND": "₫",
    "XAF": "FCFA\N{NO-BREAK SPACE}",
    "XCD": "EC$",
    "XCG": "Cg.",
    "XOF": "F\N{NARROW NO-BREAK SPACE}CFA\N{NO-BREAK SPACE}",
    "XPF": "CFPF\N{NO-BREAK SPACE}",
}
"""The currency signs that Unicode's CLDR gives for English. Any other currency is written with its code."""
_DECIMALS = {known.code: known.exponent or 0 for known in iso4217.Currency}
_AMOUNT = re.compile(r"(\d{1,20}|[1-9]\d{0,2}(,\d{3}){1,6})?(\.\d{1,20})?", re.ASCII)


@dataclass(frozen=True)
class Currency:
    """A deployment's currency, which converts between minor units and the amounts that people read and type."""

    code: str
    """The currency's three capital letters, such as EUR."""

    @property
    def decimals(self) -> int:
        """The number of digits after an amount's point.

        A code that ISO 4217 lacks, such as a shop's own points, has none.
        """
        return int(_DECIMALS.get(self.code, 0))

    def write(self, minor: float, *, signed: bool = False) -> str:
        """Write an amount of minor units for people, such as €12.50. With `signed`, a gain starts with a plus."""
        whole = round(minor)
        symbol = SYMBOLS.get(self.code, f"{self.code}\N{NO-BREAK SPACE}")
        amount = f"{symbol}{self._units(abs(whole)):,f}"
        if whole < 0:
            return f"-{amount}"
        return f"+{amount}" if signed else amount

    def plain(self, minor: int) -> str:
        """Write an amount of minor units as it would be typed into a form, such as 12.50."""
        return f"{self._units(minor):f}"

    def read(self, text: str) -> int:
        """Return the minor units of a typed amount, or raise ValueError with advice.

        Nothing is rounded, and a comma may only separate thousands.
        """
        text = text.strip()
        if not (text and _AMOUNT.fullmatch(text)):
            raise ValueError(f"Enter an amount in {self.code}, such as {self.plain(1250)}.")
        minor = Decimal(text.replace(",", "")).scaleb(self.decimals)
        if minor > limits.MAX_MONEY_MINOR:
            raise ValueError(f"The most that can be entered is {self.write(limits.MAX_MONEY_MINOR)}.")
        if len(text.partition(".")[2]) > self.decimals:  # As in 1.200, whose dot may separate thousands.
            raise ValueError(f"{self.code} has no amount smaller than {self.write(1)}.")
        return int(minor)

    def _units(self, minor: int) -> Decimal:
        return Decimal(minor).scaleb(-self.decimals)
