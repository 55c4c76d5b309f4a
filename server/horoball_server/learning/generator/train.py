"""Training the generator: a maximum a posteriori fit to the critic's released mean, by Adam with cosine annealing.

loss = the negative log likelihoods of this sum, the earlier ones and the censuses
     + the negative log prior of the parameters
"""

import math

import numpy as np
import torch
from torch import Tensor

from horoball.arrays import Ints
from horoball.schema.people import People
from horoball.tasks.facts import Facts
from horoball_server.learning.generator.adam import Adam
from horoball_server.learning.generator.carried import DEGREES_OF_FREEDOM, GROWTH_ERROR, Carried
from horoball_server.learning.generator.critic import Critic, Expectation
from horoball_server.learning.generator.measurement import Activity, Measurement
from horoball_server.learning.generator.network import Generator, tensor
from horoball_server.learning.generator.prior import Prior
from horoball_server.learning.generator.tree_sampler import draw

# Chosen, not tuned.
LEARNING_RATE = 0.08
"""Adam's learning rate for the generator's coefficients, in standard deviations of their priors."""
NETWORK_LEARNING_RATE = 0.005
CALIBRATIONS = (0.4, 0.7)
"""The fractions of the way through the generator's training at which the critic measures its own bias."""
RULING_OUT = 0.6
"""The fraction of the way through the generator's training at which combinations of attributes are ruled out."""
SCALE_ERROR = 0.2
"""The prior standard deviation of the relative error that all the censuses' counts share."""
BUSIEST = 0.05
"""The fraction of the generator's draws, busiest first, that each get an activity ceiling of their own."""
CEILING_GAIN = 0.25
"""The fraction of a draw's excess over its ceiling, in log likes, that each training step takes off its log rates."""

CENSUS_ERROR = 0.1
"""The relative error of a category's census beside its noise, from age and from how active its people are.

It was measured on Ta-Feng's dates.
"""
TOTAL_WEIGHT = 30.0
"""How much more firmly the censuses' total is held than its noise would ask. It was tuned on Complete Journey."""
MOST_SHIFT = 0.5
"""The most that everyone's activity is moved to meet a growth in likes, in its standard deviations."""
MOST_INTERESTS = 4_000_000
"""The most interests that all synthetic people together are expected to have. At 4 bytes each, that is 16 MB."""
SEED = 0
"""The seed of the generator's training, which only processes released sums and so needs no secret randomness."""


class CensusLikelihood:
    """The likelihood of what the censuses measured, in which each of a person's n likes counts 1 / sqrt(n).

        census_j = scale x generated_j + Student's t
        its variance = noise_j^2 + CENSUS_ERROR^2 (generated_j^2 + usual^2)

    The scale, N(1, SCALE_ERROR^2), is what all categories share of the change since the censuses were taken. `usual`
    is the mean count. Without it, an exact count of nobody would stay ten errors from any share, however small.

    A share can rise to meet noise, but cannot fall below zero, so thousands of rare categories would add up to likes
    that nobody has. The counts' total has no such bias, and the fit is held to it, as in benchmarked estimates for
    small areas (Datta et al., 2011).
    """

    def __init__(self, prior: Prior) -> None:
        likes = np.flatnonzero(prior.choices.final)
        categories = prior.choices.categories[likes]
        self._rows = torch.from_numpy(likes - 1)
        self._means = tensor(prior.census.means[categories])
        precisions = tensor(prior.census.precisions[categories])
        usual = self._means.sum() / max(len(likes), 1)
        self._precisions = precisions / (1 + precisions * (CENSUS_ERROR * usual).square())
        self._total_precision = TOTAL_WEIGHT / (1 / self._precisions).sum()

    def negative_log_likelihood(self, chances: Tensor, likes: Tensor, any_like: Tensor) -> Tensor:
        """Return the censuses' term of the loss, given each draw's chances of facts and its number of likes."""
        # Whoever holds a given like has about half a like more than their kind's mean.
        counts_for = (likes.detach() + 0.5).rsqrt() / any_like.detach().sum()
        generated = (chances @ counts_for)[self._rows]
        fixed = generated.detach()
        precisions = self._precisions / (1 + self._precisions * (CENSUS_ERROR * fixed).square())
        weighted = precisions * fixed
        scale = (weighted @ self._means + SCALE_ERROR**-2) / (weighted @ generated + SCALE_ERROR**-2)
        gaps = self._means - scale * generated
        return _student(gaps.square() * precisions) + gaps.sum().square() * self._total_precision / 2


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
        return _student(squares) + (growth / GROWTH_ERROR).square() / 2


def _student(squares: Tensor) -> Tensor:
    """Return the negative log density of errors under Student's t, given their standardised squares."""
    return (DEGREES_OF_FREEDOM + 1) / 2 * torch.log1p(squares / DEGREES_OF_FREEDOM).sum()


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


class Training:
    """A generator that is trained on a critic's sum when it is made. The same arguments give the same people."""

    def __init__(
        self,
        facts: Facts,
        prior: Prior,
        measurement: Measurement,
        carried: Carried | None,
        *,
        steps: int,
        people: int,
    ) -> None:
        self._facts = facts
        self._prior = prior
        self._people = people
        self._generator = Generator(facts, prior, SEED)
        self._expectation = Expectation(facts, prior.choices, dislikes=prior.dislikes)
        self._random = np.random.default_rng(SEED)
        self._fit(measurement, carried, steps)

    @torch.no_grad()
    def people(self, shift: float = 0.0) -> People:
        """Draw people, at least one for each draw of noise, with `shift` added to everyone's activity."""
        output = self._generator(shift)
        chances = self._expectation(output)
        interests = float(chances[self._expectation.facts < self._facts.interests.stop].sum()) + 1
        copies = max(1, int(min(self._people / chances.shape[1], MOST_INTERESTS / interests)))
        return draw(self._prior.choices, output.chances(), copies, self._random)

    @torch.no_grad()
    def shift_for(self, carried: Carried, growth: float) -> float:
        """Return the shift in activity at which people show a given growth since the earlier measurements."""
        shifts = np.linspace(-MOST_SHIFT, MOST_SHIFT, 5)
        shares = np.tile(carried.shares, (len(shifts), 1))
        for row, shift in zip(shares, shifts.tolist(), strict=True):
            row[self._expectation.facts] = self._expectation(self._generator(shift)).mean(dim=1).numpy()
        growths = np.array([carried.growth(row) for row in shares])
        order = np.argsort(growths)
        return float(np.interp(growth, growths[order], shifts[order]))

    def _fit(self, measurement: Measurement, carried: Carried | None, steps: int) -> None:
        generator = self._generator
        expectation = self._expectation
        critic = Critic(measurement, expectation)
        ceiling = ActivityCeiling(measurement.activity, len(generator.noise))
        census = CensusLikelihood(self._prior)
        earlier = CarriedPrior(carried, expectation.facts) if carried else None
        network = set(generator.warp.parameters())
        coefficients = [parameter for parameter in generator.parameters() if parameter not in network]
        optimisers = (
            Adam(coefficients, LEARNING_RATE),
            Adam(generator.warp.parameters(), NETWORK_LEARNING_RATE),
        )
        for step in range(steps):
            if step == int(RULING_OUT * steps):
                generator.attributes.rule_out(generator().attributes, measurement.profile_noise)
            output = generator()
            chances = expectation(output)
            likes = expectation.likes(chances.detach(), output.any_like.detach())
            if any(step == int(part * steps) for part in CALIBRATIONS):
                critic.calibrate(chances.detach(), self.people())
            loss = output.negative_log_prior + critic.negative_log_likelihood(chances)
            loss = loss + census.negative_log_likelihood(chances, likes, output.any_like)
            loss = loss + generator.attributes.negative_log_posterior(output.attributes)
            if earlier:
                # The gradient of `mean` would fill a whole table.
                shares = chances.sum(dim=1) / chances.shape[1]
                loss = loss + earlier.negative_log_prior(shares)
            generator.ceiling_offsets = ceiling.next_offsets(generator.ceiling_offsets, likes)
            loss.backward()
            for optimiser in optimisers:
                optimiser.step(pace=(1 + math.cos(math.pi * step / steps)) / 2)
