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
from horoball_server.learning.generator.expectation import Expectation
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.generator.parameters import tensor


class Critic:
    def __init__(self, measurement: Measurement, expectation: Expectation) -> None:
        self._task, features = measurement.task, measurement.task.features
        self._real, self._noise = (
            tensor(np.concatenate(self._task.parts(measurement.mean)[:2])),
            measurement.noise,
        )
        self._bias = torch.zeros_like(self._real)
        rows = np.full(len(features.weights), -1)
        rows[expectation.facts] = np.arange(len(expectation.facts))
        self._measured, self._crossed = rows[self._task.measured], rows[features.crossed]
        self._weights = tensor(features.weights[expectation.facts])
        self._is_interest = torch.from_numpy(expectation.facts < self._task.facts.interests.stop)
        self._centres, self._scales = tensor(features.centres)[:, None], tensor(features.scales)[:, None]
        self._probes, self._norms = tensor(features.probes), tensor(features.norms)

    def negative_log_likelihood(self, chances: Tensor) -> Tensor:
        """Return |gap|^2 / (2 sigma^2), given the chances that `Expectation` returns."""
        gap = self._real - self._bias - self._features(chances)
        theta = gap.detach() / self._noise**2
        return theta @ gap - (self._noise * theta).square().sum() / 2

    def calibrate(self, chances: Tensor, people: People) -> None:
        """Measure the bias of `_features` against the exact mean vector of people drawn from these chances."""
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
        centred, spread = crossed - self._centres, crossed * (1 - crossed)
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
    """Take rows, with zeros for row -1."""
    return values.index_select(0, torch.from_numpy(np.maximum(rows, 0))) * tensor(rows >= 0)[:, None]
