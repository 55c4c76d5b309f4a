"""The generator's attributes. Those of a measured table are drawn together, and the others one by one.

    logit(combination) = sum of each value's logit, which is linear in the traits, + sum of a term for each two values

The second sum lets two values exclude each other, which no few traits could express.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from horoball.tasks.facts import Facts
from horoball_server.learning.generator.parameters import Coefficients, tensor
from horoball_server.learning.generator.prior import Prior

# Tuned on Complete Journey.
TIE_ERROR = 3.0
"""The prior standard deviation of the term for two values, in log odds."""
AVOIDED = 0.6
EMPTY_DEVIATIONS = 2.0
"""Two values exclude each other if they meet less than that part of what chance gives, and within the noise."""
NEVER = -30.0


class Attributes(nn.Module):
    def __init__(self, facts: Facts, prior: Prior) -> None:
        super().__init__()
        self._sizes = [block.stop - block.start for block in facts.attributes]
        self._tables = prior.tables
        joined = [table.attributes for table in prior.tables]
        alone = sorted(set(range(len(self._sizes))).difference(*joined))
        self.groups = [*joined, *((attribute,) for attribute in alone)]
        tastes = prior.tastes.shape[1]
        self.by_value = Coefficients(
            len(prior.values),
            tastes,
            base=(np.log(prior.values), 1),
            activity=(0, 0.3),
            aversion=(0, 0.2),
            taste=(0, 0.2),
        )
        self.unknown = Coefficients(1, tastes, base=(0, 2), activity=(0, 1), reticence=(1, 4))
        self.ties = [_Ties([self._sizes[one] for one in group]) for group in self.groups]
        self._trained = nn.ModuleList(self.ties)
        self._is_unknown = tensor(facts.unknowns[facts.values])[:, None]
        self._is_sensitive = torch.from_numpy(facts.sensitive[facts.values])[:, None]

    def forward(self, traits: Tensor) -> dict[tuple[int, ...], Tensor]:
        """Return the chances of each group's combinations, with an axis for each attribute and one for the draws."""
        values = (self.by_value.value + self._is_unknown * self.unknown.value) @ traits
        logits = torch.split(values.masked_fill(self._is_sensitive, -torch.inf), self._sizes)
        chances = {}
        for group, ties in zip(self.groups, self.ties, strict=True):
            joint = ties()[..., None]
            for axis, attribute in enumerate(group):
                joint = joint + logits[attribute].reshape(*_along(len(group), {axis: -1}), traits.shape[1])
            chances[group] = joint.flatten(0, -2).softmax(dim=0).reshape(joint.shape)
        return chances

    def rule_out(self, chances: dict[tuple[int, ...], Tensor]) -> None:
        """From now on give nobody two values that the fit keeps apart, unless the sums show people who have both."""
        for table, ties in zip(self._tables, self.ties, strict=False):
            shares = chances[table.attributes].detach().mean(dim=-1)
            for axes in itertools.combinations(range(shares.dim()), 2):
                both = shares.movedim(axes, (0, 1))[..., None].flatten(2).sum(dim=2)
                known = both[1:, 1:]
                by_chance = torch.outer(known.sum(dim=1), known.sum(dim=0)) / known.sum()
                apart = (known < AVOIDED * by_chance) & (known < EMPTY_DEVIATIONS * table.variance**0.5)
                lengths = dict(zip(axes, both.shape, strict=True))
                ties.barred = ties.barred | nn.functional.pad(apart, (1, 0, 1, 0)).reshape(
                    _along(shares.dim(), lengths)
                )

    def negative_log_posterior(self, chances: dict[tuple[int, ...], Tensor]) -> Tensor:
        """Return the tables' part of the loss: their fit to what was measured, and the prior of their terms."""
        squares = sum((term.square().sum() for term in self._trained.parameters()), torch.zeros(()))
        for table in self._tables:
            gaps = chances[table.attributes].mean(dim=-1).ravel() - tensor(table.shares)
            squares = squares + gaps.square().sum() / table.variance
        return squares / 2


class _Ties(nn.Module):
    """The terms for each two values of a group, in standard deviations of their prior."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.barred = torch.zeros(*sizes, dtype=torch.bool)
        self.terms = nn.ParameterList(
            torch.zeros(_along(len(sizes), {first: sizes[first], second: sizes[second]}))
            for first, second in itertools.combinations(range(len(sizes)), 2)
        )

    def forward(self) -> Tensor:
        return sum((TIE_ERROR * term for term in self.terms), NEVER * self.barred)


def marginals(chances: dict[tuple[int, ...], Tensor]) -> list[Tensor]:
    """Return, for each attribute in order, the chance of unknown and of each value."""
    found = {
        attribute: joint.movedim(axis, 0).reshape(joint.shape[axis], -1, joint.shape[-1]).sum(dim=1)
        for group, joint in chances.items()
        for axis, attribute in enumerate(group)
    }
    return [found[attribute] for attribute in sorted(found)]


def _along(axes: int, lengths: dict[int, int]) -> list[int]:
    return [lengths.get(axis, 1) for axis in range(axes)]
