"""The artefact that Match reads: synthetic people, and how far to trust them."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.schema.people import People
from horoball_server.learning.relations import tables
from horoball_server.learning.relations.calibration import calibrated
from horoball_server.learning.relations.evidence import PairEvidence
from horoball_server.learning.relations.tables import AttributeTable
from horoball_server.learning.step import Knowledge

SYNTHETIC_PEOPLE = "synthetic_people"
"""The name under which the synthetic people are stored."""


@dataclass(frozen=True, eq=False)
class Synthetic:
    """The synthetic people of one model, with their errors and all else that the critic's rounds have measured.

    They are post-processing of released sums, so anything may be computed from them and shown at no cost in privacy.
    """

    people: People
    """The synthetic people in random order, so that the first few are a fair sample of all."""
    reachable: float
    """The number of real people that the synthetic people stand for."""
    counted_at: float
    """The time at which the last critic round's sum was released, in Unix seconds."""
    errors: Floats
    """The standard error of each fact's share of the reachable people."""
    noises: Floats
    """The standard error that each fact's share would have from the sums alone, without the generator's prior."""
    floors: Floats
    """For each category, the share of people that noise alone could give it."""
    correlation_error: float
    """The standard error of the synthetic correlation between two facts."""
    measured: Floats
    """Each fact's share of people according to the sums alone. Noise can take a share below zero."""
    phones: float
    """The number of phones, reachable or not, that were present at the last critic round. Zero means unknown."""
    cohort: float
    """The number of phones that reported in the last critic round."""
    evidence: PairEvidence
    """The measured correlations of single pairs of categories. The people are calibrated to them."""
    tables: tuple[AttributeTable, ...]
    """The measured tables of attributes."""
    trend: float = 0.0
    """The steady daily growth in likes per person. The people are drawn ahead of the sums at this rate."""

    @classmethod
    def from_knowledge(cls, knowledge: Knowledge) -> "Synthetic | None":
        """Return a model's synthetic people, or None if no critic round has made any for its schema."""
        arrays = knowledge.artefacts.get(SYNTHETIC_PEOPLE)
        if arrays is None:
            return None
        phones, cohort = arrays["counted"].tolist()
        people = People.from_arrays(arrays)
        evidence = PairEvidence.from_arrays(arrays)
        correlation_error = arrays["correlation_error"].item()
        if "calibrated" not in arrays:  # Release 0.2.0 stored the people as the generator drew them.
            people = calibrated(knowledge.schema, people, evidence, correlation_error)
        return cls(
            people=people,
            reachable=arrays["reachable"].item(),
            counted_at=arrays["counted_at"].item(),
            errors=arrays["errors"],
            noises=arrays["noises"],
            floors=arrays["floors"],
            correlation_error=correlation_error,
            measured=arrays["measured"],
            phones=phones,
            cohort=cohort,
            evidence=evidence,
            tables=tables.from_arrays(arrays),
            trend=arrays["trend"].item() if "trend" in arrays else 0.0,  # Release 0.2.0 stored none.
        )

    def to_arrays(self) -> Arrays:
        return {
            **self.people.to_arrays(),
            **self.evidence.to_arrays(),
            **tables.to_arrays(self.tables),
            "reachable": np.array([self.reachable], np.float64),
            "counted_at": np.array([self.counted_at], np.float64),
            "counted": np.array([self.phones, self.cohort], np.float64),
            "errors": self.errors.astype(np.float32),
            "noises": self.noises.astype(np.float32),
            "measured": self.measured.astype(np.float32),
            "trend": np.array([self.trend], np.float64),
            "calibrated": np.ones(1, np.int32),
            "floors": self.floors.astype(np.float32),
            "correlation_error": np.array([self.correlation_error], np.float64),
        }
