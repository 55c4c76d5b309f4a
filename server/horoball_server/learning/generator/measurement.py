"""What the critic's released sum measures: a mean over reachable people, and the shares and activity in that mean."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball.tasks.facts import BAND_STARTS
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.relations.tables import AttributeTable

# Chosen, not tuned.
SHAPE_ERROR = 0.7
"""The prior standard deviation of the log of the Weibull tail's shape, about that of an exponential tail."""
FIT_ERROR = 0.05
"""The relative error allowed in a band's share of people, since real activity is only roughly Weibull."""
CLEAR_DEVIATIONS = 3.0
"""The standard deviations by which a measured share of people must clear the noise to be believed."""
LEAST_NOISE = 0.5
"""The least noise assumed on a critic's sum, in clip norms. It allows for the generator's own approximations."""

# The grid of Weibull tails that is searched for the best fit.
SHAPES = np.geomspace(0.3, 10, 96)[:, None, None]
MEDIANS = np.geomspace(0.5, BAND_STARTS[-1], 256)[:, None]


@dataclass(frozen=True, eq=False)
class Activity:
    """The measured distribution of people's numbers of likes, as a noisy share for each band of activity.

    Clipping all but hides the busiest people from the critic, and their bands hold fewer people than the noise. So
    the busier half of the bands is fitted with a Weibull tail, share(more than n likes) = 2^-((n / median)^shape),
    which the well-filled bands pin down. The generator is kept from passing that tail.
    """

    shares: Floats
    """The measured share of people in each band of activity."""
    noise: float

    def ceilings(self, tops: Floats) -> Floats:
        """For each small share of people in `tops`, return the number of likes that only that share exceeds.

        The fitted tail gives the answer, unless a higher band clearly holds more people than the tail allows.
        """
        edges = np.append(BAND_STARTS[: len(self.shares)] - 0.5, np.inf).clip(0)
        first = max(int(np.searchsorted(np.cumsum(self.shares), 0.5)) - 1, 0)
        shares = self.shares[first:]
        fitted = -np.diff(0.5 ** ((edges[first:] / MEDIANS) ** SHAPES))
        misfit = ((fitted - shares) ** 2 / (self.noise**2 + (FIT_ERROR * shares) ** 2)).sum(axis=-1)
        loss = misfit + (np.log(SHAPES[..., 0]) / SHAPE_ERROR) ** 2
        shape, median = np.unravel_index(loss.argmin(), loss.shape)
        tail = MEDIANS[median] * (-np.log2(tops)) ** (1 / SHAPES[shape, 0])

        bands = np.arange(len(self.shares), 0, -1)
        clearly_above = np.cumsum(self.shares[::-1])[::-1] - CLEAR_DEVIATIONS * self.noise * np.sqrt(bands)
        believed = np.where(clearly_above > tops[:, None], edges[1:], 0).max(axis=1)
        return np.asarray(np.maximum(tail, believed))


@dataclass(frozen=True, eq=False)
class Measurement:
    """The released sum of one critic round, as a mean over the reachable people who reported."""

    task: CriticTask
    reachable: float
    """The fraction of the cohort that may be shown offers. The other phones sent zeros."""
    mean: Floats
    noise: float
    """The standard deviation of the privacy noise on each value of the mean."""
    sampling: float = 0.0
    """The sampling variance of a share p among the cohort, about its value among all phones, over p (1 - p)."""

    @classmethod
    def of(cls, task: CriticTask, total: NoisySum) -> "Measurement":
        """Return a sum divided by its own noisy count of reachable people, which is kept from 1 to the cohort."""
        place = np.searchsorted(task.measured, task.facts.reachable)
        counted = total.values[place] / task.features.weights[task.facts.reachable]
        cohort = max(total.cohort, 1)
        people = float(np.clip(counted, 1, cohort))
        sampling = max(1 - cohort / max(total.population, 1), 0) / people
        noise = noise_per_person(total.noise, people)
        return cls(task, people / cohort, total.values / people, noise, sampling)

    @property
    def profile_noise(self) -> float:
        """The noise on the share of any one fact of the profile, such as a band of activity or an attribute value."""
        return self.noise / float(self.task.features.weights[self.task.facts.reachable])

    @property
    def activity(self) -> Activity:
        """The measured share of people in each band of activity."""
        facts = self.task.facts
        weights = self.task.features.weights
        first = np.searchsorted(self.task.measured, facts.bands.start)
        weight = float(weights[facts.bands.start])
        return Activity(self.mean[first : first + facts.band_count] / weight, self.profile_noise)

    @property
    def table(self) -> AttributeTable:
        """The table of attributes that the round measured."""
        features = self.task.features
        weight = float(features.norms[3])
        shares = self.task.parts(self.mean)[3] / weight
        return AttributeTable(tuple(features.combined.tolist()), shares, (self.noise / weight) ** 2)

    def shares(self, people: People) -> Evidence:
        """Return what this one sum says of each fact's share of people.

        Synthetic people who were fitted to the sum show how much clipping removed, and that is undone.
        """
        task = self.task
        count = len(self.task.measured)
        shares = task.facts.shares(people)
        precisions = np.zeros(len(task.facts))
        # What one holder adds to the sum. A fact that no synthetic person has is taken to be clipped as most are.
        weights = task.features.weights[task.measured]
        added = task.sketch(people)[:count] / len(people)
        kept = added / (weights * shares[task.measured])
        signal = weights * np.where(added > 0, kept, np.median(kept[added > 0]))
        shares[task.measured] = self.mean[:count] / signal
        precisions[task.measured] = (signal / self.noise) ** 2
        return Evidence(shares, precisions)

    def clear_share(self, fact: int) -> float:
        """Return the share of people with a fact of the profile, or zero if noise could explain it."""
        value = self.mean[np.searchsorted(self.task.measured, fact)]
        clear = value > CLEAR_DEVIATIONS * self.noise
        return float(value / self.task.features.weights[fact]) if clear else 0.0


def noise_per_person(noise: float, people: float) -> float:
    """Return the standard deviation on each value of a mean over `people`, given that on their sum."""
    return max(noise, LEAST_NOISE) / max(people, 1)
