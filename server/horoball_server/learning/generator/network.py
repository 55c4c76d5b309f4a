"""The generator's network, from noise to a person's traits, and from those to the chances of their statements.

    traits = (1, z + warp(z)),  z ~ N(0, I)

After the constant come activity, aversion (how readily they dislike), reticence (how readily they leave
attributes unknown) and the tastes. `warp` is a small network that starts at zero. Each log rate of the walk,
and each logit of a dislike or an attribute value, is linear in the traits. Tastes are decoded through the
item matrix, so the generator starts from what training has learned. Every coefficient has a Gaussian prior,
which keeps the generator from fitting the privacy noise.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from horoball.arrays import Floats
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.combinations import ruled_out
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import Chances

# Chosen, not tuned.
HIDDEN_UNITS = 48
WARP_COST = 30.0
"""The precision of the prior that holds the output of the generator's small network, warp(z), near zero."""

# Bounds on work.
DRAWS = 256
LEAST_DRAWS = 64
DRAW_CELLS = 2**21
"""The most choices times draws of noise. A very large taxonomy gets fewer draws, so a training step stays short."""

LOG_RATES = (-25.0, 4.0)
"""The numerical bounds on a log rate. The chance 1 - exp(-rate) is 1e-11 at the lower, and 1 at the upper."""

ACTIVITY = 1
"""The column of activity in a matrix of coefficients, after the base."""
TASTES_START = 4
"""The first column of tastes in a matrix of coefficients, after the base, activity, aversion and reticence."""

Gaussian = tuple[Floats | float, Floats | float]
"""The mean and standard deviation of a coefficient's prior, either for all rows at once or for each row."""
NONE: Gaussian = (0, 0)
"""A prior that fixes a coefficient at zero."""

# Tuned on Complete Journey.
INTERACTION_ERROR = 3.0
"""The prior standard deviation of the interaction term between two attribute values, in log odds."""

NEVER = -30.0
"""The log odds that are added to a combination of attribute values that has been ruled out."""


@dataclass(frozen=True)
class Output:
    """The generator's output: the fields of `Chances` as differentiable tensors, and the prior's term of the loss."""

    any_like: Tensor
    rates: Tensor
    dislikes: Tensor
    attributes: dict[tuple[int, ...], Tensor]
    negative_log_prior: Tensor
    """The prior's term of the loss: (sum of squared standardised coefficients + WARP_COST x mean |warp(z)|^2) / 2."""

    def chances(self) -> Chances:
        """Return the generator's output as plain arrays, from which people can be drawn."""
        return Chances(
            any_like=self.any_like.detach().numpy(),
            rates=self.rates.detach().numpy(),
            dislikes=self.dislikes.detach().numpy(),
            attributes={group: joint.detach().numpy() for group, joint in self.attributes.items()},
        )


class Generator(nn.Module):
    """The model of people: a mixture with one component for each draw in a fixed quasi-random sample of noise z.

    People are drawn from the same sample, so the mean over it is exact and gradients have no sampling noise.
    """

    def __init__(self, facts: Facts, prior: Prior, seed: int) -> None:
        super().__init__()
        choices = prior.choices
        tastes = prior.tastes.shape[1]
        draws = int(np.clip(DRAW_CELLS // len(choices), LEAST_DRAWS, DRAWS))
        self.noise = _noise(draws, TASTES_START - 1 + tastes, seed)
        self.ceiling_offsets = torch.zeros(draws)
        """The amount taken off each draw's log rates to hold it under the activity ceiling. It is not trained."""
        self.warp = _network(TASTES_START - 1 + tastes, seed)

        # Each pair is a prior's mean and standard deviation, in natural logs so that one set serves any
        # population. They are chosen, not tuned. A choice's log rate adds up four rows of coefficients: one
        # shared by all choices, its level's, its siblings' and its own.
        coefficients = partial(Coefficients, tastes=tastes)
        count = len(choices)
        self.overall = coefficients(1, base=(-0.4, 1), activity=(0.9, 0.5), aversion=(0, 0.2))
        self.by_level = coefficients(
            choices.depths[-1] + 1, base=(0, 0.7), activity=(0, 0.3), taste=(0.9, 0.4)
        )
        self.by_family = coefficients(count, base=(0, 0.4), activity=(0, 0.1))
        self.by_choice = coefficients(
            count,
            base=(np.log(prior.popularity), 1),
            activity=(0, 0.15),
            aversion=(0, 0.1),
            taste=(0, 0.13),
        )
        self.any_like = coefficients(1, base=(np.log(1 / prior.idle - 1), 2), activity=(0, 1))
        # One row for broad categories, and one for the others.
        self.disliking = coefficients(2, base=(-np.log(count), 4), activity=(0, 0.5), aversion=(0.7, 0.5))
        self.by_dislike = coefficients(
            count if prior.dislikes else 0,
            base=(0, 1.2),
            activity=(0, 0.15),
            aversion=(0, 0.2),
            taste=(0, 0.1),
        )
        self.attributes = AttributeDecoder(facts, prior)
        self._tastes = tensor(prior.tastes)
        indices = np.array([choices.depths, choices.parents, choices.final], np.int64)
        self._depths, self._parents, self._final = torch.from_numpy(indices)

    def forward(self, busier: float = 0.0) -> Output:
        """Return the chances of every statement for each draw of noise, under the current parameters.

        `busier` is added to everyone's activity, for their likes alone.
        """
        moved = self.warp(self.noise)
        traits = torch.cat([torch.ones(len(moved), 1), self.noise + moved], dim=1).T
        level = self.by_level.value[self._depths]
        taste = level[:, TASTES_START:] * self._tastes
        likes = self.overall.value + self.by_choice.value + self.by_family.value[self._parents]
        likes = likes + torch.cat([level[:, :TASTES_START], taste], dim=1)
        shifted = traits.clone()
        shifted[ACTIVITY] += busier
        dislikes = self.by_dislike.value
        if len(dislikes):
            distaste = nn.functional.pad(-taste, (TASTES_START, 0))
            dislikes = dislikes + self.disliking.value[self._final] + distaste
        tables = (module for module in self.modules() if isinstance(module, Coefficients))
        squares = sum(table.standardised.square().sum() for table in tables)
        return Output(
            any_like=torch.sigmoid(self.any_like.value @ traits)[0],
            rates=(likes @ shifted - self.ceiling_offsets).clamp(*LOG_RATES).exp(),
            dislikes=torch.sigmoid(dislikes @ traits),
            attributes=self.attributes(traits),
            negative_log_prior=(squares + WARP_COST * moved.square().sum(dim=1).mean()) / 2,
        )


def _noise(draws: int, dimensions: int, seed: int) -> Tensor:
    """Return a scrambled Sobol sample of the standard normal, with exact quantiles on every axis."""
    uniform = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=seed).draw(draws)  # type: ignore[no-untyped-call]
    return tensor(torch.special.ndtri((uniform.argsort(dim=0).argsort(dim=0) + 0.5) / draws).numpy())


def _network(width: int, seed: int) -> nn.Module:
    """Return a perceptron with one tanh hidden layer, whose output starts at zero."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        first = nn.Linear(width, HIDDEN_UNITS)
        last = nn.Linear(HIDDEN_UNITS, width)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(first, nn.Tanh(), last)


class Coefficients(nn.Module):
    """A matrix of linear coefficients on the traits, with a row per output and independent Gaussian priors.

        value = mean + deviation x standardised,  standardised ~ N(0, 1)

    Only `standardised` is trained. In this non-centred form, one learning rate suits every coefficient.
    """

    def __init__(
        self,
        rows: int,
        tastes: int,
        *,
        base: Gaussian,
        activity: Gaussian,
        aversion: Gaussian = NONE,
        reticence: Gaussian = NONE,
        taste: Gaussian = NONE,
    ) -> None:
        super().__init__()
        priors = [base, activity, aversion, reticence, *[taste] * tastes]
        self.mean, self.deviation = (
            tensor([np.broadcast_to(column, rows) for column in part]).T.contiguous()
            for part in zip(*priors, strict=True)
        )
        self.standardised = nn.Parameter(torch.zeros_like(self.mean))

    @property
    def value(self) -> Tensor:
        """The matrix of coefficients in their natural units."""
        return self.mean + self.deviation * self.standardised


def tensor(values: object) -> Tensor:
    """Return a float32 tensor that is a copy of the values."""
    return torch.from_numpy(np.array(values, np.float32))


class AttributeDecoder(nn.Module):
    """The part of the generator that turns a person's traits into the chances of their attribute values.

    The attributes of a measured table are drawn together, and the others one by one:

        logit(combination) = sum of each value's logit, which is linear in the traits,
                           + sum of an interaction term for each two values

    The interactions let two values exclude each other, which no few traits could express.
    """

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
        self.interactions = [_Interactions([self._sizes[index] for index in group]) for group in self.groups]
        self._trained = nn.ModuleList(self.interactions)
        self._is_unknown = tensor(facts.unknowns[facts.values])[:, None]
        self._is_sensitive = torch.from_numpy(facts.sensitive[facts.values])[:, None]

    def forward(self, traits: Tensor) -> dict[tuple[int, ...], Tensor]:
        """Return the chances of each group's combinations, with an axis for each attribute and one for the draws."""
        values = (self.by_value.value + self._is_unknown * self.unknown.value) @ traits
        logits = torch.split(values.masked_fill(self._is_sensitive, -torch.inf), self._sizes)
        chances = {}
        for group, interactions in zip(self.groups, self.interactions, strict=True):
            joint = interactions()[..., None]
            for axis, attribute in enumerate(group):
                joint = joint + logits[attribute].reshape(*_along(len(group), {axis: -1}), traits.shape[1])
            chances[group] = joint.flatten(0, -2).softmax(dim=0).reshape(joint.shape)
        return chances

    def rule_out(self, chances: dict[tuple[int, ...], Tensor], value_noise: float) -> None:
        """Bar the combinations that real people seem not to have, given the noise on one attribute value's share."""
        for table, interactions in zip(self._tables, self.interactions, strict=False):
            fitted = chances[table.attributes].detach().double().mean(dim=-1).numpy()
            interactions.barred = torch.from_numpy(ruled_out(table, fitted, value_noise))

    def negative_log_posterior(self, chances: dict[tuple[int, ...], Tensor]) -> Tensor:
        """Return the attribute tables' part of the loss: their misfit, and the prior of the interaction terms."""
        squares = sum((term.square().sum() for term in self._trained.parameters()), torch.zeros(()))
        for table in self._tables:
            gaps = chances[table.attributes].mean(dim=-1).ravel() - tensor(table.shares)
            squares = squares + gaps.square().sum() / table.variance
        return squares / 2


class _Interactions(nn.Module):
    """The interaction terms for each two values in a group of attributes, in standard deviations of their prior."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self.barred = torch.zeros(*sizes, dtype=torch.bool)
        self.terms = nn.ParameterList(
            torch.zeros(_along(len(sizes), {first: sizes[first], second: sizes[second]}))
            for first, second in itertools.combinations(range(len(sizes)), 2)
        )

    def forward(self) -> Tensor:
        return sum((INTERACTION_ERROR * term for term in self.terms), NEVER * self.barred)


def marginals(chances: dict[tuple[int, ...], Tensor]) -> list[Tensor]:
    """Return, for each attribute in order, the chance of unknown and of each value."""
    found = {
        attribute: joint.movedim(axis, 0).reshape(joint.shape[axis], -1, joint.shape[-1]).sum(dim=1)
        for group, joint in chances.items()
        for axis, attribute in enumerate(group)
    }
    return [found[attribute] for attribute in sorted(found)]


def _along(axes: int, lengths: dict[int, int]) -> list[int]:
    """Return a shape with this many axes, each of length 1 except those whose lengths are given."""
    return [lengths.get(axis, 1) for axis in range(axes)]
