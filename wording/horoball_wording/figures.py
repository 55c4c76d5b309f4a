"""How estimates are written: the figure, and then its 95% interval."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from horoball_marketer import Figure

INTERVAL = ("estimate", "low", "high")
"""The names of the three fields that every estimate has."""


class Stated(NamedTuple):
    """An estimate in words, with its value and its interval apart so that a page can style each."""

    value: str
    interval: str

    @property
    def is_range(self) -> bool:
        """True if the interval is the two ends of a range, and not a bound or a remark."""
        return " to " in self.interval

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def count(figure: Any, write: Callable[[float], str] = "{:,.0f}".format) -> Stated:
    """State a count with its interval. Where noise dominates, state only the most that it could be."""
    if getattr(figure, "too_few_to_tell", False):
        return Stated("too few to tell", f"at most {write(figure.high)}")
    return gain(figure, write)


def gain(figure: Any, write: Callable[[float], str]) -> Stated:
    """State a gain with its interval, even where that includes zero, since it shows how large the gain could be."""
    return Stated(write(figure.estimate), f"{write(figure.low)} to {write(figure.high)}")


def count_in_words(figure: Any) -> str:
    """Write a count on one line, such as "1,200 (1,100 to 1,300)"."""
    return str(count(figure))


def about(figure: Any, write: Callable[[float], str] = "{:,.0f}".format) -> str:
    """Write a count for a sentence that needs no statistics, such as "about 1,200" or "at most 60"."""
    if getattr(figure, "too_few_to_tell", False):
        return f"at most {write(figure.high)}"
    return f"about {write(figure.estimate)}"


def gain_in_words(figure: Any, form: str = "+,.0f", scale: float = 1) -> str:
    """Write a gain on one line, multiplied by `scale`, such as "+120 (+40 to +200)"."""
    return str(gain(figure, lambda value: format(scale * value, form)))


def stated_share(part: Figure) -> Stated:
    """State a share of people as a percentage, with its interval."""
    return Stated(f"{part.estimate:.0%}", f"{100 * part.low:.0f} to {part.high:.0%}")


def share(part: Figure) -> str:
    """Write a share of people on one line, such as "40% (35 to 45%)"."""
    return str(stated_share(part))


def lift(ratio: Figure) -> str:
    """Write how many times commoner something is in an audience, with the interval rounded outward."""
    low = math.floor(10 * ratio.low) / 10
    high = math.ceil(10 * ratio.high) / 10
    return f"{ratio.estimate:.1f}x ({low:.1f} to {high:.1f})"


def state_of(message: Any) -> str:
    """Return the `state` field of a round's message in lower-case words."""
    return str(message.State.Name(message.state)).removeprefix("STATE_").replace("_", " ").lower()
