"""How every estimate is written: the figure, and then its 95% interval."""

import math
from typing import Any

from horoball.v1 import match_pb2 as pb

INTERVAL = ("estimate", "low", "high")


def count_in_words(figure: Any, form: str = ",.0f") -> str:
    if getattr(figure, "too_few_to_tell", False):
        return f"too few to tell (at most {figure.high:{form}})"
    return f"{figure.estimate:{form}} ({figure.low:{form}} to {figure.high:{form}})"


def gain_in_words(figure: Any, form: str = "+,.0f", scale: float = 1) -> str:
    """A gain is given in full even where it is not clear of zero: its interval says how large it could be."""
    estimate, low, high = (format(scale * getattr(figure, part), form) for part in INTERVAL)
    return f"{estimate} ({low} to {high})"


def share(estimate: float, bounds: pb.Bounds) -> str:
    return f"{estimate:.0%} ({100 * bounds.low:.0f} to {bounds.high:.0%})"


def lift(estimate: float, bounds: pb.Bounds) -> str:
    return (
        f"{estimate:.1f}x ({math.floor(10 * bounds.low) / 10:.1f} to {math.ceil(10 * bounds.high) / 10:.1f})"
    )
