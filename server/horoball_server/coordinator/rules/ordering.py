"""Putting noisy figures in the order that their true values must have, such as people reached within people entered.

If one true value is at most another, it is the lesser of the two. So its figure may be the lesser of the two figures,
end by end. The high end then misses whenever either did, and the low end only when both did. For normal errors with
intervals of one confidence, the two chances add up to no more than before, so the interval holds as often. The
last figure in a chain of three can lose a little: its 95% becomes 92.7% at worst, when all three true values are equal.
"""

from dataclasses import replace

from horoball_server.figures import Figure


def at_most(figure: Figure, bound: Figure) -> Figure:
    """Return the figure of a quantity that cannot exceed another, whose figure is `bound`."""
    lowest = bound if bound.low < figure.low else figure
    return replace(lowest, estimate=min(figure.estimate, bound.estimate), high=min(figure.high, bound.high))


def at_least(figure: Figure, *bounds: Figure) -> Figure:
    """Return the figure of a quantity that cannot be less than any of some others, whose figures are `bounds`."""
    figures = (figure, *bounds)
    surest = max(figures, key=lambda candidate: candidate.low)
    estimate = max(candidate.estimate for candidate in figures)
    return replace(surest, estimate=estimate, high=max(candidate.high for candidate in figures))
