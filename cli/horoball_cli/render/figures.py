"""How every estimate is written: the figure, and then its 95% interval."""

import math

from horoball.v1 import match_pb2 as pb


def people(reach: pb.Reach) -> str:
    return f"{reach.estimate:,} ({reach.low:,} to {reach.high:,})"


def share(estimate: float, bounds: pb.Bounds) -> str:
    return f"{estimate:.0%} ({100 * bounds.low:.0f} to {bounds.high:.0%})"


def lift(estimate: float, bounds: pb.Bounds) -> str:
    return (
        f"{estimate:.1f}x ({math.floor(10 * bounds.low) / 10:.1f} to {math.ceil(10 * bounds.high) / 10:.1f})"
    )
