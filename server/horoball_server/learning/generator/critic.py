"""The critic, which is linear in public features and so meets real people only as one private sum.

Let gap be the released mean of the features less their mean over generated people, and let sigma be the
noise on each value. The critic's weights theta maximise a penalised difference of mean scores:

    max over theta of theta . gap - sigma^2 |theta|^2 / 2 = |gap|^2 / (2 sigma^2),  at theta = gap / sigma^2

Up to a constant, that is the negative log likelihood of the released mean under Gaussian noise. The loss is
feature matching (Salimans et al., 2016) with fixed features. As in DP-MERF (Harder, Adamczewski and Park,
2021), their mean is noised once and serves every step; the features here are chosen, not random.
"""

import numpy as np
import torch
from torch import Tensor

from horoball.arrays import Ints
from horoball.schema.people import People
from horoball.tasks.facts import BAND_STARTS, Facts
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.generator.network import Output, marginals, tensor
from horoball_server.learning.generator.tree_sampler import ChoiceTree

OVERDISPERSION = 1.5
"""The variance over the mean of a synthetic person's number of likes after the first. It was chosen, not tuned."""


class Expectation:
    """Computes the chance of each fact for each draw of the generator's noise, so that the loss has a gradient."""

    def __init__(self, facts: Facts, choices: ChoiceTree, *, dislikes: bool) -> None:
        walked = choices.categories[1:] + np.where(choices.stops[1:], facts.broad_likes.start, 0)
        dislikable = np.flatnonzero(~choices.stops)[1:] if dislikes else np.empty(0, int)
        self._dislikable = torch.from_numpy(dislikable)
        disliked = facts.dislikes.start + choices.categories[dislikable]
        self.facts = np.concatenate([walked, disliked, np.arange(facts.reachable, len(facts))])
        """The fact that each row of the chances stands for. A fact with no row is never true of a generated person."""
        self._sizes = np.bincount(choices.depths).tolist()
        starts = np.cumsum([0, *self._sizes])
        self._parents = [
            torch.from_numpy(choices.parents[choices.depths == depth] - starts[depth - 1])
            for depth in range(1, len(self._sizes))
        ]
        self._final = tensor(choices.final)
        self._stops = tensor(choices.stops)
        self._band_ends = tensor(BAND_STARTS[2 : facts.band_count] - 0.5)

    def __call__(self, output: Output) -> Tensor:
        """Return the chances of facts, with a row for each of `self.facts` and a column for each draw of noise.

            P(choice)  = P(parent) (1 - exp(-rate)) / (1 - exp(-sum of the rates of the parent's children))
            P(dislike) = (1 - P(choice)) x the chance of a dislike when the choice is passed over

        These and the attributes are exact for `tree_sampler.draw`. The bands are approximate, and so are
        "any broad like" and "any dislike", which are 1 - exp(-expected count).
        """
        levels = [output.any_like[None]]
        for rates, parents in zip(torch.split(output.rates, self._sizes)[1:], self._parents, strict=True):
            families = torch.zeros_like(levels[-1]).index_add(0, parents, rates).clamp_min(1e-12)
            scales = levels[-1] / torch.expm1(-families)
            levels.append(scales.index_select(0, parents) * torch.expm1(-rates))
        entered = torch.cat(levels)
        dislikes = output.dislikes[self._dislikable] * (1 - entered.index_select(0, self._dislikable))
        profile = [
            torch.ones_like(levels[0]),
            self._bands(output.any_like, self._final @ entered),
            -torch.expm1(-self._stops @ entered)[None],
            -torch.expm1(-dislikes.sum(dim=0))[None],
        ]
        return torch.cat([*levels[1:], dislikes, *profile, *marginals(output.attributes)])

    def likes(self, chances: Tensor, any_like: Tensor) -> Tensor:
        """Return each draw's expected number of likes if it has any, given the chances of its facts."""
        return self._final[1:] @ chances[: len(self._final) - 1] / any_like.clamp_min(1e-6)

    def _bands(self, any_like: Tensor, likes: Tensor) -> Tensor:
        """Return the chance of each band of activity, taking the number of likes, given any, as normal."""
        mean = likes / any_like.clamp_min(1e-6)
        deviation = (OVERDISPERSION * (mean - 1).clamp_min(0) + 0.05).sqrt()
        below = torch.special.ndtr((self._band_ends[:, None] - mean) / deviation)
        edges = torch.cat([torch.zeros(1, len(mean)), below, torch.ones(1, len(mean))])
        return torch.cat([1 - any_like[None], any_like * edges.diff(dim=0)])


class Critic:
    """The loss that measures how far the generator's mean features are from the released mean of real people's."""

    def __init__(self, measurement: Measurement, expectation: Expectation) -> None:
        self._task = measurement.task
        features = self._task.features
        self._real = tensor(np.concatenate(self._task.parts(measurement.mean)[:2]))
        self._noise = measurement.noise
        self._bias = torch.zeros_like(self._real)
        rows = np.full(len(features.weights), -1)
        rows[expectation.facts] = np.arange(len(expectation.facts))
        self._measured = rows[self._task.measured]
        self._crossed = rows[features.crossed]
        self._weights = tensor(features.weights[expectation.facts])
        self._is_interest = torch.from_numpy(expectation.facts < self._task.facts.interests.stop)
        self._centres = tensor(features.centres)[:, None]
        self._scales = tensor(features.scales)[:, None]
        self._probes = tensor(features.probes)
        self._norms = tensor(features.norms)

    def negative_log_likelihood(self, chances: Tensor) -> Tensor:
        """Return the critic's loss, |gap|^2 / (2 sigma^2), given the chances of facts that `Expectation` computes."""
        gap = self._real - self._bias - self._features(chances)
        theta = gap.detach() / self._noise**2
        return theta @ gap - (self._noise * theta).square().sum() / 2

    def calibrate(self, chances: Tensor, people: People) -> None:
        """Measure the bias of the approximate features against the exact mean of people drawn from these chances."""
        self._bias = tensor(self._task.sketch(people) / len(people)) - self._features(chances)

    def _features(self, chances: Tensor) -> Tensor:
        """Approximate the mean of `CriticTask`'s clipped vector, differentiably.

        Facts are taken as independent given a draw of the generator's noise, and each draw is clipped as if
        it had its expected squared norm.
        """
        draws = chances.shape[1]
        kept = _clip_factors((self._weights.square() * self._is_interest) @ chances, self._norms[0])
        means = chances @ torch.stack([kept, torch.ones(draws)], dim=1) / draws
        weighted = self._weights * torch.where(self._is_interest, means[:, 0], means[:, 1])

        crossed = _rows(chances, self._crossed)
        centred = crossed - self._centres
        spread = crossed * (1 - crossed)
        left, right = centred * self._scales, self._probes.T @ centred
        left_squared = (left.square() + spread * self._scales.square()).sum(dim=0)
        right_squared = right.square().sum(dim=0) + self._probes.square().sum(dim=1) @ spread
        kept = _clip_factors(left_squared * right_squared, self._norms[1])
        product = (left * kept) @ right.T + (spread @ kept)[:, None] * self._scales * self._probes
        return torch.cat([_rows(weighted[:, None], self._measured).ravel(), product.ravel() / draws])


def _clip_factors(squared_norms: Tensor, greatest: Tensor) -> Tensor:
    """Return (1 + (norm / greatest)^6)^(-1/6), a smooth min(1, greatest / norm).

    The rounded corner stands for the spread of norms around their mean. The power is chosen, not tuned.
    """
    return (1 + (squared_norms / greatest.square()).double().pow(3)).pow(-1 / 6).float()


def _rows(values: Tensor, rows: Ints) -> Tensor:
    """Return the given rows of a matrix, with a row of zeros for each index of -1."""
    return values.index_select(0, torch.from_numpy(np.maximum(rows, 0))) * tensor(rows >= 0)[:, None]
