"""Money as people read and type it. The services count minor units, such as cents."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

from google.protobuf.message import Message

from horoball import limits
from horoball.currencies import usual_decimals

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
_AMOUNT = re.compile(r"(\d{1,20}|[1-9]\d{0,2}(,\d{3}){1,6})?(\.\d{1,20})?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"^(\d+),(\d{1,2})$")


@dataclass(frozen=True)
class Currency:
    """A deployment's currency, which converts between minor units and the amounts that people read and type."""

    code: str
    """The currency's three capital letters, such as EUR."""
    stated_decimals: int | None = None
    """The decimals that the deployment has stored for the currency, if they are known."""

    @classmethod
    def of(cls, answer: Any) -> Self:
        """Return the currency of a coordinator's answer that has `currency` and `currency_decimals`."""
        code = answer.currency
        decimals = answer.currency_decimals
        is_unstated = isinstance(answer, Message) and not answer.HasField("currency_decimals")
        return cls(code, None if is_unstated else decimals)

    @property
    def decimals(self) -> int:
        """The number of digits after an amount's point."""
        return usual_decimals(self.code) if self.stated_decimals is None else self.stated_decimals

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

        The amount may have the currency's own sign or code. A comma before its last one or two digits is a decimal
        point, and any other must separate thousands. Nothing is rounded.
        """
        for sign in (self.code, SYMBOLS.get(self.code, "")):
            text = text.strip().removeprefix(sign).removesuffix(sign)
        text = _DECIMAL_COMMA.sub(r"\1.\2", text.strip())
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
