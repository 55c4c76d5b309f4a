"""The census round, which estimates the popularity of each category and attribute value from noisy counts."""

from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.model.item_matrix import LEAST_POPULARITY, MOST_POPULARITY, Rows
from horoball.model.item_model import ItemModel
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.census import COUNTS_BUYERS, LIKES_NORM, PRESENCE, value_weight
from horoball_server.learning.item_model.evidence import Evidence
from horoball_server.learning.item_model.rounding import rounded
from horoball_server.learning.item_model.training import TRAINING_EVIDENCE, rebased
from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

CENSUS_EVIDENCE = "census_evidence"
"""The name under which the accumulated measurements of all censuses are stored."""
BUYER_COUNT = "buyer_count"
"""The name under which the censuses' accumulated count of people with a purchase is stored."""
# Chosen values, with no record of tuning.
SKEW = 1.15
"""The assumed value of E[n] / E[sqrt(n)]^2, for a person's number of likes n. Training's biases correct its error."""
GRID_STEP = 0.05
"""The relative error that denoising allows beside the noise, so that exact counts still find a point of its grid."""
LEAST_SIGNAL = 4.0
"""The standard deviations by which a census's count of people must clear the noise before it is believed."""

# Bounds on work.
GRID_POINTS = 120
PRIOR_ITERATIONS = 30


@dataclass(frozen=True)
class CensusStep:
    """The step that runs a census round and updates the item model's popularity from its sum."""

    fraction: float
    task: str = "census"

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        return {} if forecast.has_old_phones else {COUNTS_BUYERS: np.array(True)}

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Add the mean report to the census's evidence and, if its signal is clear, set popularity from it.

        A trained model has its biases rebased. An untrained one is centred on the new popularity.
        """
        model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
        cohort = max(total.cohort, 1)
        precision = 1 / ((total.noise / cohort) ** 2 + 1e-12)
        # No honest sum lies further from [0, 1] per person than noise can take it.
        margin = 5 * total.noise / cohort
        rates = np.clip(total.values.astype(np.float64) / cohort, -margin, 1 + margin)
        rates, buyers = np.split(rates, [len(model.matrix.rows) + 1])
        census = _accumulated(knowledge, CENSUS_EVIDENCE, rates, precision)
        learned = {CENSUS_EVIDENCE: census.to_arrays()}
        if len(buyers):
            learned[BUYER_COUNT] = _accumulated(knowledge, BUYER_COUNT, buyers, precision).to_arrays()
        if _is_clear(census):
            matrix = replace(model.matrix, popularity=popularity(model.matrix.rows, census))
            if TRAINING_EVIDENCE in knowledge.artefacts:
                training = Evidence.from_arrays(knowledge.artefacts[TRAINING_EVIDENCE])
                matrix, training = rebased(model.matrix, matrix, training)
                learned[TRAINING_EVIDENCE] = training.to_arrays()
            else:
                matrix = matrix.centred()
            learned[ITEM_MODEL] = rounded(replace(model, matrix=matrix))
        return knowledge.updated(**learned)


def records_purchases(knowledge: Knowledge) -> bool:
    """Return True if censuses have shown, clear of their noise, that phones hold purchases."""
    stored = knowledge.artefacts.get(BUYER_COUNT)
    return stored is not None and _is_clear(Evidence.from_arrays(stored))


def _accumulated(knowledge: Knowledge, name: str, rates: Floats, precision: float) -> Evidence:
    """Return the evidence that is stored under a name, if any, with a census's rates added."""
    newest = Evidence(rates, np.full(len(rates), precision))
    stored = knowledge.artefacts.get(name)
    return newest if stored is None else Evidence.from_arrays(stored).plus(newest)


def _is_clear(counts: Evidence) -> bool:
    """Return True if the count of people that ends some evidence is more than noise."""
    return bool(counts.means[-1] * np.sqrt(counts.precisions[-1]) >= LEAST_SIGNAL)


def popularity(rows: Rows, census: Evidence) -> Floats:
    """Return the popularity of each row of the item matrix, as a share of the people who like anything.

    Each of a person's n likes counts 1 / sqrt(n), so category j measures q_j = E[liked_j / sqrt(n)], and the
    q add up to E[sqrt(n)]. Assuming that what a person likes does not depend on how much they like,

        popularity_j = q_j E[n] / E[sqrt(n)] = SKEW q_j sum(q)

    Attribute values are counted with a fixed weight, which is divided out.
    """
    present = min(float(census.means[-1]) / PRESENCE, 1.0)
    measured = census.means[:-1] / present
    noise = census.precisions[:-1] ** -0.5 / present
    shares = np.zeros(len(rows))
    kinds = np.append(np.where(rows.leaves, "leaf", "inner"), ["value"] * len(rows.attribute_of))
    for kind in np.unique(kinds[rows.usable]):  # Each kind of row is denoised under a prior of its own.
        alike = rows.usable & (kinds == kind)
        shares[alike] = denoised(measured[alike], noise[alike])
    likes = shares[: rows.categories] / LIKES_NORM  # Each counted 1 / sqrt(n), so they add up to sqrt(n).
    shares = np.append(likes * likes.sum() * SKEW, shares[rows.categories :] / value_weight(rows.schema))
    return np.clip(shares, LEAST_POPULARITY, MOST_POPULARITY).astype(np.float32)


def denoised(measured: Floats, noise: Floats) -> Floats:
    """Return the posterior means of positive rates r, where measured ~ N(r, noise^2 + (GRID_STEP r)^2).

    The rates share a prior: the nonparametric maximum likelihood estimate (Kiefer and Wolfowitz, 1956),
    approximated by EM on a logarithmic grid.
    """
    least = max(float(noise.min()) / 30, LEAST_POPULARITY)
    grid = np.geomspace(least, max(float(measured.max()), 2 * least), GRID_POINTS)
    variances = noise[:, None] ** 2 + (GRID_STEP * grid) ** 2
    negative_log_likelihoods = ((measured[:, None] - grid) ** 2 / variances + np.log(variances)) / 2
    likelihoods = np.exp(negative_log_likelihoods.min(axis=1, keepdims=True) - negative_log_likelihoods)
    prior = np.ones(GRID_POINTS)
    for _ in range(PRIOR_ITERATIONS):
        prior *= likelihoods.T @ (1 / (likelihoods @ prior)) / len(measured)
    return np.asarray(likelihoods @ (prior * grid) / (likelihoods @ prior))
