"""How every estimate is written: the figure, and then its 95% interval."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from horoball.v1 import match_pb2 as pb

INTERVAL = ("estimate", "low", "high")


class Stated(NamedTuple):
    """A figure in its two parts, for a page that sets them apart."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def count(figure: Any, write: Callable[[float], str] = "{:,.0f}".format) -> Stated:
    if getattr(figure, "too_few_to_tell", False):
        return Stated("too few to tell", f"at most {write(figure.high)}")
    return gain(figure, write)


def gain(figure: Any, write: Callable[[float], str]) -> Stated:
    """A gain is given in full even where it is not clear of zero: its interval says how large it could be."""
    return Stated(write(figure.estimate), f"{write(figure.low)} to {write(figure.high)}")


def count_in_words(figure: Any, form: str = ",.0f") -> str:
    return str(count(figure, lambda value: format(value, form)))


def gain_in_words(figure: Any, form: str = "+,.0f", scale: float = 1) -> str:
    return str(gain(figure, lambda value: format(scale * value, form)))


def stated_share(estimate: float, bounds: pb.Bounds) -> Stated:
    return Stated(f"{estimate:.0%}", f"{100 * bounds.low:.0f} to {bounds.high:.0%}")


def share(estimate: float, bounds: pb.Bounds) -> str:
    return str(stated_share(estimate, bounds))


def lift(estimate: float, bounds: pb.Bounds) -> str:
    return (
        f"{estimate:.1f}x ({math.floor(10 * bounds.low) / 10:.1f} to {math.ceil(10 * bounds.high) / 10:.1f})"
    )


def state_of(message: Any) -> str:
    """Return the `state` of a campaign or a round in words."""
    return str(message.State.Name(message.state)).removeprefix("STATE_").replace("_", " ").lower()
