"""Training the generator: a maximum a posteriori fit to the critic's released mean, by Adam with cosine annealing.

loss = the negative log likelihoods of this sum and the earlier ones
     + the negative log priors of the parameters and of popularity
"""

import math

import numpy as np
import torch
from torch import Tensor

from horoball.arrays import Ints
from horoball.model.item_matrix import LEAST_POPULARITY
from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.adam import Adam
from horoball_server.learning.generator.carried import DEGREES_OF_FREEDOM, GROWTH_ERROR, Carried
from horoball_server.learning.generator.critic import Critic, Expectation
from horoball_server.learning.generator.measurement import Activity, Measurement
from horoball_server.learning.generator.network import Generator, Output, tensor
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import draw

# Chosen, not tuned.
LEARNING_RATE = 0.08
"""Adam's learning rate for the generator's coefficients, in standard deviations of their priors."""
NETWORK_LEARNING_RATE = 0.005
CALIBRATIONS = (0.4, 0.7)
"""The fractions of the way through the generator's training at which the critic measures its own bias."""
RULING_OUT = 0.6
"""The fraction of the way through the generator's training at which exclusive attribute values are ruled out."""
TREND_ERROR = 0.2
"""The prior standard deviation of the census's errors in its total of likes and in the slope of popularity."""
BUSIEST = 0.05
"""The fraction of the generator's draws, busiest first, that each get an activity ceiling of their own."""
CEILING_GAIN = 0.25
"""The fraction of a draw's excess over its ceiling, in log likes, that each training step takes off its log rates."""

MOST_INTERESTS = 4_000_000
"""The most interests that all synthetic people together are expected to have. At 4 bytes each, that is 16 MB."""
SEED = 0
"""The seed of the generator's training, which only processes released sums and so needs no secret randomness."""


class PopularityPrior:
    """A Gaussian prior that holds the generator's share of each like near the item model's popularity.

        log(generated_j / popularity_j) = a + b (log popularity_j - its mean) + N(0, popularity_error_j^2)

    a and b, each N(0, TREND_ERROR^2), are errors of the census that all categories share: in its total, and
    in how steeply popularity falls off.
    """

    def __init__(self, prior: Prior) -> None:
        final = prior.choices.final
        self._rows = torch.from_numpy(np.flatnonzero(final) - 1)
        self._wanted = tensor(np.log(prior.popularity[final]))
        self._precisions = tensor(prior.popularity_error[final] ** -2)

        # Ridge regression: `_fit` takes the gaps to the most probable a and b.
        self._trends = torch.stack([torch.ones_like(self._wanted), self._wanted - self._wanted.mean()])
        weighted = self._trends * self._precisions
        self._fit: Tensor = torch.linalg.solve(
            weighted @ self._trends.T + torch.eye(2) / TREND_ERROR**2, weighted
        )

    def negative_log_prior(self, shares: Tensor) -> Tensor:
        """Return the popularity prior's term of the loss, at the most probable errors a and b of the census."""
        gaps = (shares[self._rows] + LEAST_POPULARITY / 100).log() - self._wanted
        trends = self._fit @ gaps
        left = gaps - trends @ self._trends
        return (self._precisions @ left.square() + (trends / TREND_ERROR).square().sum()) / 2


class CarriedPrior:
    """A heavy-tailed prior that holds the generator's share of each fact near what earlier critic rounds measured."""

    def __init__(self, carried: Carried, rows: Ints) -> None:
        self._shares = tensor(carried.shares[rows])
        self._slopes = tensor(carried.slopes[rows])
        self._precisions = tensor(carried.precisions[rows])
        self._fit = tensor(carried.growth_weights[rows])

    def negative_log_prior(self, shares: Tensor) -> Tensor:
        """Return the earlier measurements' term of the loss, at the most probable growth in likes since then."""
        gaps = shares - self._shares
        growth = self._fit @ gaps
        squares = (gaps - growth * self._slopes).square() * self._precisions
        tails = (DEGREES_OF_FREEDOM + 1) * torch.log1p(squares / DEGREES_OF_FREEDOM).sum()
        return (tails + (growth / GROWTH_ERROR).square()) / 2


class ActivityCeiling:
    """Holds each of the generator's busiest draws to the number of likes that measured activity allows at its rank.

    The ceiling lowers the rates of those draws alone. As a term of the loss, it would drag on the parameters that all
    draws share.
    """

    def __init__(self, activity: Activity, draws: int) -> None:
        ranks = np.arange(math.ceil(BUSIEST * draws))
        watched = np.log(activity.ceilings((ranks + 0.5) / draws) + 1)
        self._ceilings = tensor(np.pad(watched, (0, draws - len(ranks)), "edge"))

    def next_offsets(self, offsets: Tensor, likes: Tensor) -> Tensor:
        """Return what to take off each draw's log rates next, given the likes it expects under the last offsets."""
        likes = likes.detach().clamp_min(1).log()
        ranks = (likes + offsets).argsort(descending=True).argsort()
        return (offsets + CEILING_GAIN * (likes - self._ceilings[ranks])).relu()


def train(
    facts: Facts,
    prior: Prior,
    measurement: Measurement | None,
    carried: Carried | None,
    *,
    steps: int,
    people: int,
) -> People:
    """Train a generator and draw about this many people, but at least one for each draw of its noise.

    Without a measurement, the loss is the priors alone. The same arguments give the same people.
    """
    generator = Generator(facts, prior, SEED)
    random = np.random.default_rng(SEED)
    expectation = Expectation(facts, prior.choices, dislikes=prior.dislikes)
    critic = Critic(measurement, expectation) if measurement else None
    ceiling = ActivityCeiling(measurement.activity, len(generator.noise)) if measurement else None
    popularity = PopularityPrior(prior)
    earlier = CarriedPrior(carried, expectation.facts) if carried else None
    network = set(generator.warp.parameters())
    coefficients = [parameter for parameter in generator.parameters() if parameter not in network]
    optimisers = Adam(coefficients, LEARNING_RATE), Adam(generator.warp.parameters(), NETWORK_LEARNING_RATE)

    def drawn(output: Output) -> People:
        chances = expectation(output).detach()
        interests = float(chances[expectation.facts < facts.interests.stop].sum()) + 1
        copies = max(1, int(min(people / chances.shape[1], MOST_INTERESTS / interests)))
        return draw(prior.choices, output.chances(), copies, random)

    for step in range(steps):
        if step == int(RULING_OUT * steps):
            generator.attributes.rule_out(generator().attributes)
        output = generator()
        chances = expectation(output)
        shares = chances.sum(dim=1) / chances.shape[1]  # The gradient of `mean` would fill a whole table.
        loss = output.negative_log_prior + popularity.negative_log_prior(shares)
        loss = loss + generator.attributes.negative_log_posterior(output.attributes)
        if earlier:
            loss = loss + earlier.negative_log_prior(shares)
        if critic and ceiling:
            if any(step == int(part * steps) for part in CALIBRATIONS):
                critic.calibrate(chances.detach(), drawn(output))
            loss = loss + critic.negative_log_likelihood(chances)
            likes = expectation.likes(chances, output.any_like)
            generator.ceiling_offsets = ceiling.next_offsets(generator.ceiling_offsets, likes)
        loss.backward()
        for optimiser in optimisers:
            optimiser.step(pace=(1 + math.cos(math.pi * step / steps)) / 2)
    return drawn(generator())
