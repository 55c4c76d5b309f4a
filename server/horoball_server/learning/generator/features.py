"""Choosing the critic's features.

Noise is the same on every value of a sum, so a report's squared norm of 1 is a budget to divide. The profile
and a table of attributes take their parts first. The rest is split between the weighted interests, an outer product
that sketches their covariance, and the pairs of categories that are least known. `Features` defines the vector.
"""

import math
from collections.abc import Sequence

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.schema.people import People
from horoball.tasks.critic import Features
from horoball.tasks.facts import Facts, band_of
from horoball_server.learning.generator.uncertainty import correlation_error
from horoball_server.learning.relations import pairs, tables
from horoball_server.learning.relations.beliefs import Beliefs
from horoball_server.learning.relations.evidence import NO_PAIRS, PairEvidence
from horoball_server.learning.relations.memberships import Memberships
from horoball_server.learning.relations.similarity import Similarity
from horoball_server.learning.relations.tables import AttributeTable

# Bounds on a report's length.
MOST_INTERESTS = 36_000
MOST_UNSEEN_DISLIKES = 256
"""The most categories whose dislikes are measured while no round has shown that anyone dislikes anything."""
MOST_CROSSED = 256
PROBES = (2, 24)
"""The least and the most probes in the critic's outer product. The least are activity and one taste."""

# Chosen values, with no record of tuning. docs/design/benchmarks.md measures the reach that they give.
PROFILE_PART = 0.02
"""The fraction of a critic report's squared norm that each block of the profile gets."""
MOST_PROFILE_PART = 0.35
"""The greatest fraction of a critic report's squared norm that all blocks of the profile get together."""
CELL_NOISE = 0.005
"""The noise on each cell's share that a table of attributes aims for, with all that earlier rounds measured."""
TABLE_NOISE = 0.15
"""The most noise that a table of attributes aims for over all its cells together, since a large one has small cells."""
MOST_TABLE_PART = 0.16
"""The greatest fraction of a critic report's squared norm that a table of attributes gets."""
CROSSED_PART = 0.25
"""The outer product's fraction of the squared norm that is left after the profile and the table of attributes."""
PAIRS_PART = 0.15
"""The measured pairs' fraction of the squared norm that is left after the profile and the table of attributes."""
CORRELATION_NOISE = 0.04
"""The noise on each correlation that the critic's outer product aims for, which sets its number of cells."""
RARE_DEVIATIONS = 50
"""The multiple of the noise under which a fact's share is rare. A rare fact is hard to count, so gets less weight."""
UNSEEN_SHARE = 0.05
"""The share added to every fact, as a fraction of the limit for rare ones, so facts that the draft lacks get weight."""
UNCLIPPED = 0.75
"""The fraction of the draft's people whose interests fit in a critic report without clipping."""
UNCLIPPED_PAIRS = 0.6
"""The fraction of the draft's people whose products for the measured pairs fit without clipping."""


def choose(
    facts: Facts,
    draft: People,
    noise: float,
    evidence: PairEvidence = NO_PAIRS,
    known: Sequence[AttributeTable] = (),
) -> Features:
    """Return the critic's features, given a draft of the people, the noise per person, and what is known already."""
    owners, held = facts.of(draft)
    rare = RARE_DEVIATIONS * noise
    shares = np.bincount(held, minlength=len(facts)) / len(draft)
    weights = _weights(facts, shares, rare)
    combined = tables.least_known(facts.schema, known)
    table_part = _table_part(facts, combined, known, noise)
    room = 1 - _profile_part(facts, weights)
    if combined:
        room -= table_part
    norms = np.sqrt(
        [room * (1 - CROSSED_PART - PAIRS_PART), room * CROSSED_PART, room * PAIRS_PART, table_part]
    )
    squared = np.bincount(owners, np.where(held < facts.interests.stop, weights[held] ** 2, 0), len(draft))
    weights[facts.interests] *= norms[0] / _typical(np.sqrt(squared), UNCLIPPED)

    # The outer product gets as many cells as the noise allows, with more facts than probes.
    cells = (CORRELATION_NOISE * norms[1] / noise) ** 2
    interests = _most_varied(shares, facts.interests, int(np.clip(3 * np.sqrt(cells), 16, MOST_CROSSED)))
    values = _most_varied(shares, facts.values, len(interests) // 2)
    bands = np.arange(facts.bands.start, facts.bands.stop)
    crossed = np.concatenate([interests, values, bands])
    centred = _indicators(owners, held, crossed, len(draft)) - shares[crossed]
    scales = (shares[crossed] * (1 - shares[crossed]) + rare) ** -0.5
    scales[np.isin(crossed, bands)] = 0
    count = int(np.clip(cells / (len(interests) + len(values) + 1), *PROBES))
    probes = _probes(centred, scales, len(interests), facts.unknowns[values], count)
    products = np.linalg.norm(centred * scales, axis=1) * np.linalg.norm(centred @ probes, axis=1)
    probes *= norms[1] / _typical(products, 0.5)  # Products have a long tail, so half are clipped.

    taxonomy = facts.schema.taxonomy
    drafted = Memberships(taxonomy, draft)
    beliefs = Beliefs(Similarity(taxonomy), drafted, evidence, correlation_error(noise, len(draft)))
    chosen = pairs.choose(facts, draft, drafted, beliefs, noise / norms[2])
    apart = (
        _indicators(owners, held, chosen.paired, len(draft)) - chosen.centres[band_of(draft)]
    ) * chosen.scales
    products = np.linalg.norm(apart[:, chosen.pairs[:, 0]] * apart[:, chosen.pairs[:, 1]], axis=1)
    pair_scales = chosen.scales * np.sqrt(norms[2] / _typical(products, UNCLIPPED_PAIRS))
    return Features(
        weights=weights,
        crossed=crossed,
        centres=shares[crossed],
        scales=scales,
        probes=probes,
        norms=norms,
        paired=chosen.paired,
        pair_centres=chosen.centres,
        pair_scales=pair_scales,
        pairs=chosen.pairs,
        combined=np.array(combined, np.int64),
    )


def _weights(facts: Facts, drafted: Floats, rare: float) -> Floats:
    """Return each fact's weight. An interest of share p gets sqrt(p + UNSEEN_SHARE rare) / (p + rare).

    Well above `rare` that is p^-1/2, which minimises the chi-squared error sum((noise / weight)^2 / p) for a
    given mean squared norm sum(p weight^2). `choose` sets the interests' common scale.

    A draft may lack dislikes or broad likes only because none has been measured yet. A fact that nobody has
    takes none of anyone's norm, so each is then weighted as if it were as common as its category. Dislikes would be
    half of all the weights, so until the draft has some, only those of the commonest categories are measured.
    """
    shares = drafted.copy()
    inside = drafted[facts.memberships]
    if not drafted[facts.any_dislike]:
        shares[facts.dislikes] = inside
    if not drafted[facts.any_broad_like]:
        shares[facts.broad_likes] = inside
    weights = np.sqrt(shares + UNSEEN_SHARE * rare) / (shares + rare)
    weights[facts.broad_likes][~facts.broad] = 0
    if not drafted[facts.any_dislike]:
        weights[facts.dislikes][np.argsort(-inside, kind="stable")[MOST_UNSEEN_DISLIKES:]] = 0
    weights[np.argsort(-shares[facts.interests], kind="stable")[MOST_INTERESTS:]] = 0
    weights[facts.reachable :] = np.sqrt(min(PROFILE_PART, MOST_PROFILE_PART / len(facts.profile)))
    for attribute, block in zip(facts.schema.attributes, facts.attributes, strict=True):
        if attribute.sensitive:
            weights[block] = 0
    return np.where(facts.sensitive, 0, weights)


def _table_part(
    facts: Facts, combined: tuple[int, ...], known: Sequence[AttributeTable], noise: float
) -> float:
    """Return the fraction of the squared norm that brings a table of attributes to the noise that it aims for."""
    cells = math.prod(len(facts.schema.attributes[attribute].values) + 1 for attribute in combined)
    wanted = min(CELL_NOISE, TABLE_NOISE / math.sqrt(cells)) ** -2
    reached = sum(1 / table.variance for table in known if table.attributes == combined)
    return float(np.clip(noise**2 * (wanted - reached), PROFILE_PART, MOST_TABLE_PART))


def _profile_part(facts: Facts, weights: Floats) -> float:
    """Return the greatest squared norm of a profile, which has at most one fact from each block."""
    return float(sum(weights[block].max() ** 2 for block in facts.profile))


def _typical(norms: Floats, quantile: float) -> float:
    """Return a quantile of the norms that are not zero, or 1 if all are."""
    return float(np.quantile(norms[norms > 0], quantile)) if norms.any() else 1.0


def _most_varied(shares: Floats, among: slice, count: int) -> Ints:
    """Return up to `count` facts of a block, by falling variance p (1 - p). None has zero variance."""
    variances = (shares * (1 - shares))[among]
    order = np.argsort(-variances, kind="stable")[:count]
    return np.asarray(among.start + order[variances[order] > 0])


def _indicators(owners: Ints, held: Ints, wanted: Ints, people: int) -> Floats:
    """Return a table of 0 and 1, with a row per person and a column per wanted fact."""
    columns = np.full(max(held.max(), wanted.max(initial=0)) + 1, -1)
    columns[wanted] = np.arange(len(wanted))
    table = np.zeros((people, len(wanted) + 1))
    table[owners, columns[held]] = 1
    return table[:, :-1]


def _probes(centred: Floats, scales: Floats, interests: int, unknowns: Bools, count: int) -> Floats:
    """Return projections of the crossed facts: activity, then attribute values and tastes in equal numbers.

    Activity is the sum of the standardised interests, regressed on the bands. The others are residuals of
    that regression: of the values, and of the interests' principal components. People tend to leave all
    attributes unknown or none, so where several can be, their number is a probe too. Each has variance 1 in
    the draft, except activity, which explains most covariance and has max(1, count / 4).
    """
    bands = slice(interests + len(unknowns), None)
    covariance = centred.T @ centred / len(centred)
    explained = np.zeros_like(covariance)
    explained[bands] = np.linalg.pinv(covariance[bands, bands], hermitian=True, rtol=1e-6) @ covariance[bands]
    activity = explained[:, :interests] @ scales[:interests]
    residual = (np.eye(len(scales)) - explained) * scales
    own = residual[:, :interests]
    tastes = own @ np.linalg.eigh(own.T @ covariance @ own)[1][:, ::-1]
    values = residual[:, interests : bands.start]
    probes = np.column_stack([activity, values[:, : (count - 1) // 2], tastes])[:, :count]
    if unknowns.sum() > 1:
        probes = np.column_stack([probes, values @ unknowns])
    probes /= np.sqrt(np.einsum("ij,ij->j", probes, covariance @ probes) + 1e-9)
    probes[:, 0] *= max(1, np.sqrt(count) / 2)
    return probes
