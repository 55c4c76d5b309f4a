"""The generator: from noise to a person's traits, and from those to the chances of their statements.

    traits = (1, z + warp(z)),  z ~ N(0, I)

After the constant come activity, aversion (how readily they dislike), reticence (how readily they leave
attributes unknown) and the tastes. `warp` is a small network that starts at zero. Each log rate of the walk,
and each logit of a dislike or an attribute value, is linear in the traits. Tastes are decoded through the
item matrix, so the generator starts from what training has learned.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from horoball.tasks.facts import Facts
from horoball_server.learning.generator.attributes import Attributes
from horoball_server.learning.generator.parameters import TASTES_START, Coefficients, tensor
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import Chances

# Chosen, not tuned.
HIDDEN_UNITS = 48
WARP_COST = 30.0
"""The precision of the prior that holds warp(z) near zero."""

# Bounds on work.
DRAWS = 256
LEAST_DRAWS = 64
DRAW_CELLS = 2**21
"""Choices times draws of noise. A very large taxonomy gets fewer draws, so that a step stays short."""

LOG_RATES = (-25.0, 4.0)
"""A numerical bound. The chance 1 - exp(-rate) is 1e-11 at one end, and 1 in float32 at the other."""


@dataclass(frozen=True)
class Output:
    """The fields of `Chances` as tensors that can be differentiated, and the prior's term of the loss."""

    any_like: Tensor
    rates: Tensor
    dislikes: Tensor
    attributes: dict[tuple[int, ...], Tensor]
    negative_log_prior: Tensor
    """(sum of squared standardised coefficients + WARP_COST x mean |warp(z)|^2) / 2, without the constant."""

    def chances(self) -> Chances:
        any_like, rates, dislikes = (
            one.detach().numpy() for one in (self.any_like, self.rates, self.dislikes)
        )
        attributes = {group: joint.detach().numpy() for group, joint in self.attributes.items()}
        return Chances(any_like, rates, dislikes, attributes)


class Generator(nn.Module):
    """A mixture with one component for each of a fixed quasi-random sample of z.

    People are drawn from the same sample, so the mean over it is exact and gradients have no sampling noise.
    """

    def __init__(self, facts: Facts, prior: Prior, seed: int) -> None:
        super().__init__()
        choices, tastes = prior.choices, prior.tastes.shape[1]
        draws = int(np.clip(DRAW_CELLS // len(choices), LEAST_DRAWS, DRAWS))
        self.noise = _noise(draws, TASTES_START - 1 + tastes, seed)
        self.brakes = torch.zeros(draws)
        """What is taken off each draw's log rates. It is set, and not trained."""
        self.warp = _network(TASTES_START - 1 + tastes, seed)

        # Each pair is a prior's mean and standard deviation, in natural logs so that one set serves any
        # population. They are chosen, not tuned. A choice's log rate adds up four rows of coefficients: one
        # shared by all choices, its level's, its siblings' and its own.
        coefficients, count = partial(Coefficients, tastes=tastes), len(choices)
        self.overall = coefficients(1, base=(-0.4, 1), activity=(0.9, 0.5), aversion=(0, 0.2))
        self.by_level = coefficients(
            choices.depths[-1] + 1, base=(0, 0.7), activity=(0, 0.3), taste=(0.9, 0.4)
        )
        self.by_family = coefficients(count, base=(0, 0.4), activity=(0, 0.1))
        self.by_choice = coefficients(
            count,
            base=(np.log(prior.popularity), np.hypot(0.5, prior.popularity_error)),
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
        self.attributes = Attributes(facts, prior)
        self._tastes = tensor(prior.tastes)
        indices = np.array([choices.depths, choices.parents, choices.final], np.int64)
        self._depths, self._parents, self._final = torch.from_numpy(indices)

    def forward(self) -> Output:
        moved = self.warp(self.noise)
        traits = torch.cat([torch.ones(len(moved), 1), self.noise + moved], dim=1).T
        level = self.by_level.value[self._depths]
        taste = level[:, TASTES_START:] * self._tastes
        likes = self.overall.value + self.by_choice.value + self.by_family.value[self._parents]
        likes = likes + torch.cat([level[:, :TASTES_START], taste], dim=1)
        dislikes = self.by_dislike.value
        if len(dislikes):
            distaste = nn.functional.pad(-taste, (TASTES_START, 0))
            dislikes = dislikes + self.disliking.value[self._final] + distaste
        tables = (module for module in self.modules() if isinstance(module, Coefficients))
        squares = sum(table.standardised.square().sum() for table in tables)
        return Output(
            any_like=torch.sigmoid(self.any_like.value @ traits)[0],
            rates=(likes @ traits - self.brakes).clamp(*LOG_RATES).exp(),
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
        first, last = nn.Linear(width, HIDDEN_UNITS), nn.Linear(HIDDEN_UNITS, width)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(first, nn.Tanh(), last)
