"""Training the generator: a maximum a posteriori fit to the critic's released mean, by Adam.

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
from horoball_server.learning.generator.activity import Activity
from horoball_server.learning.generator.carried import DEGREES_OF_FREEDOM, GROWTH_ERROR, Carried
from horoball_server.learning.generator.critic import Critic
from horoball_server.learning.generator.expectation import Expectation
from horoball_server.learning.generator.measurement import Measurement
from horoball_server.learning.generator.network import Generator, Output
from horoball_server.learning.generator.parameters import tensor
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import draw

# Chosen, not tuned.
LEARNING_RATE = 0.08
"""For the coefficients, in standard deviations of their priors."""
NETWORK_LEARNING_RATE = 0.005
CALIBRATIONS = (0.4, 0.7)
"""The parts of the way through training at which `Critic.calibrate` is called."""
RULING_OUT = 0.6
"""The part of the way at which `Attributes.rule_out` is called. The rest fits what is left."""
TREND_ERROR = 0.2
"""The prior standard deviation of the intercept and of the slope in `PopularityPrior`."""
BUSIEST = 0.05
"""The part of the draws that `ActivityCeiling` watches."""
BRAKING = 0.25
"""The part of a draw's excess, in log likes, that each step takes off its log rates."""

MOST_INTERESTS = 4_000_000
"""A bound on size: the interests expected of all synthetic people together. At 4 bytes each, 16 MB."""
SEED = 0
"""Training only processes released sums, so it needs no secret randomness and can be repeated."""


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

    def negative_log_prior(self, chances: Tensor) -> Tensor:
        """Return the negative log density at the most probable a and b, without the constant."""
        gaps = (chances.mean(dim=1)[self._rows] + LEAST_POPULARITY / 100).log() - self._wanted
        trends = self._fit @ gaps
        left = gaps - trends @ self._trends
        return (self._precisions @ left.square() + (trends / TREND_ERROR).square().sum()) / 2


class CarriedPrior:
    """`Carried` over the rows of an `Expectation`."""

    def __init__(self, carried: Carried, rows: Ints) -> None:
        arrays = carried.shares, carried.slopes, carried.precisions, carried.growth_weights
        self._shares, self._slopes, self._precisions, self._fit = (tensor(array[rows]) for array in arrays)

    def negative_log_prior(self, chances: Tensor) -> Tensor:
        gaps = chances.mean(dim=1) - self._shares
        growth = self._fit @ gaps
        squares = (gaps - growth * self._slopes).square() * self._precisions
        tails = (DEGREES_OF_FREEDOM + 1) * torch.log1p(squares / DEGREES_OF_FREEDOM).sum()
        return (tails + (growth / GROWTH_ERROR).square()) / 2


class ActivityCeiling:
    """Holds each of the busiest draws to the likes that `Activity` allows one of its rank.

    It brakes those draws alone. As a term of the loss, it would drag on the parameters that all draws share.
    """

    def __init__(self, activity: Activity, draws: int) -> None:
        ranks = np.arange(math.ceil(BUSIEST * draws))
        watched = np.log(activity.ceilings((ranks + 0.5) / draws) + 1)
        self._ceilings = tensor(np.pad(watched, (0, draws - len(ranks)), "edge"))

    def brakes(self, brakes: Tensor, likes: Tensor) -> Tensor:
        """Return the generator's next brakes, given the likes that each draw expects under the last."""
        likes = likes.detach().clamp_min(1).log()
        ranks = (likes + brakes).argsort(descending=True).argsort()
        return (brakes + BRAKING * (likes - self._ceilings[ranks])).relu()


def train(
    facts: Facts,
    prior: Prior,
    measurement: Measurement | None,
    carried: Carried | None = None,
    *,
    steps: int,
    people: int,
) -> People:
    """Train a generator and draw about this many people, but at least one for each draw of its noise.

    Without a measurement, the loss is the priors alone. The same arguments give the same people.
    """
    generator, random = Generator(facts, prior, SEED), np.random.default_rng(SEED)
    expectation = Expectation(facts, prior.choices, dislikes=prior.dislikes)
    critic = Critic(measurement, expectation) if measurement else None
    ceiling = ActivityCeiling(measurement.activity, len(generator.noise)) if measurement else None
    popularity = PopularityPrior(prior)
    earlier = CarriedPrior(carried, expectation.facts) if carried else None
    network = set(generator.warp.parameters())
    coefficients = [parameter for parameter in generator.parameters() if parameter not in network]
    groups = [
        {"params": coefficients, "lr": LEARNING_RATE},
        {"params": generator.warp.parameters(), "lr": NETWORK_LEARNING_RATE},
    ]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)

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
        loss = output.negative_log_prior + popularity.negative_log_prior(chances)
        loss = loss + generator.attributes.negative_log_posterior(output.attributes)
        if earlier:
            loss = loss + earlier.negative_log_prior(chances)
        if critic and ceiling:
            if any(step == int(part * steps) for part in CALIBRATIONS):
                critic.calibrate(chances.detach(), drawn(output))
            loss = loss + critic.negative_log_likelihood(chances)
            likes = expectation.likes(chances, output.any_like)
            generator.brakes = ceiling.brakes(generator.brakes, likes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return drawn(generator())
