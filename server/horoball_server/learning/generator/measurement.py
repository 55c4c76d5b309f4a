"""The critic's released sum, as a mean over reachable people."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Floats
from horoball.private_sum.protocol import NoisySum
from horoball.schema.people import People
from horoball.tasks.critic import CriticTask
from horoball_server.learning.generator.activity import Activity
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.relations.tables import Table

# Chosen, not tuned.
LEAST_NOISE = 0.5
"""A floor on a sum's noise, in clip norms. It allows for the error of the generator's own approximations."""
SIGNIFICANT_DEVIATIONS = 3


@dataclass(frozen=True, eq=False)
class Measurement:
    task: CriticTask
    reachable: float
    """The part of the cohort that may be shown offers. The others sent zeros."""
    mean: Floats
    noise: float
    """The standard deviation on each value of the mean."""
    sampling: float = 0.0
    """The variance of a share p among the cohort, about that among all phones, over p (1 - p)."""

    @classmethod
    def of(cls, task: CriticTask, total: NoisySum) -> "Measurement":
        """Divide the sum by its own noisy count of reachable people, kept between 1 and the cohort."""
        place = np.searchsorted(task.measured, task.facts.reachable)
        counted = total.values[place] / task.features.weights[task.facts.reachable]
        cohort = max(total.cohort, 1)
        people = float(np.clip(counted, 1, cohort))
        sampling = max(1 - cohort / max(total.population, 1), 0) / people
        return cls(
            task, people / cohort, total.values / people, noise_per_person(total.noise, people), sampling
        )

    @property
    def activity(self) -> Activity:
        facts, weights = self.task.facts, self.task.features.weights
        first, weight = (
            np.searchsorted(self.task.measured, facts.bands.start),
            float(weights[facts.bands.start]),
        )
        return Activity(self.mean[first : first + facts.band_count] / weight, self.noise / weight)

    @property
    def table(self) -> Table:
        features = self.task.features
        weight = float(features.norms[3])
        shares = self.task.parts(self.mean)[3] / weight
        return Table(tuple(features.combined.tolist()), shares, (self.noise / weight) ** 2)

    def shares(self, people: People) -> Evidence:
        """Return what this sum alone says of each fact's share. People who were fitted to it undo the clipping."""
        task, count = self.task, len(self.task.measured)
        shares, precisions = task.facts.shares(people), np.zeros(len(task.facts))
        # What one holder adds to the sum. A fact that no synthetic person has is taken to be clipped as most are.
        weights, added = task.features.weights[task.measured], task.sketch(people)[:count] / len(people)
        kept = added / (weights * shares[task.measured])
        signal = weights * np.where(added > 0, kept, np.median(kept[added > 0]))
        shares[task.measured], precisions[task.measured] = (
            self.mean[:count] / signal,
            (signal / self.noise) ** 2,
        )
        return Evidence(shares, precisions)

    def clear_share(self, fact: int) -> float:
        """Return the share of people with a fact of the profile, or zero if noise could explain it."""
        value = self.mean[np.searchsorted(self.task.measured, fact)]
        clear = value > SIGNIFICANT_DEVIATIONS * self.noise
        return float(value / self.task.features.weights[fact]) if clear else 0.0


def noise_per_person(noise: float, people: float) -> float:
    """Return the standard deviation on each value of a mean over `people`, given that on their sum."""
    return max(noise, LEAST_NOISE) / max(people, 1)
