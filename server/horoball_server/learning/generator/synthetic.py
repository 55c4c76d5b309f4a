"""The artefact that Match reads: synthetic people, and how far to trust them."""

from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.schema.people import People
from horoball_server.learning.relations import tables
from horoball_server.learning.relations.evidence import NO_EVIDENCE, Evidence
from horoball_server.learning.relations.tables import Table
from horoball_server.learning.step import Knowledge

SYNTHETIC_PEOPLE = "synthetic_people"
OLD_FLOOR = 1.5
"""In standard errors, for a model from 0.1.0. The generator's prior alone never gives so many."""


@dataclass(frozen=True, eq=False)
class Synthetic:
    """Post-processing of released sums, so anything may be computed from it and shown at no cost in privacy."""

    people: People
    """In random order: the first few are a fair sample of all."""
    reachable: float
    """The number of real people that these stand for."""
    counted_at: float
    """When the last sum was released, in Unix seconds."""
    errors: Floats
    """The standard error of each fact's count, as a part of `reachable`."""
    noises: Floats
    """What the errors would be if the sums alone spoke, with no prior."""
    floors: Floats
    """For each category, the share that noise alone could give it. Any later entries mean nothing."""
    correlation_error: float
    """The standard error of the correlation between two facts."""
    measured: Floats | None = None
    """What the sums alone say of each fact's share, which may be below zero. None in a model from 0.1.0."""
    phones: float = 0.0
    """The phones that were there then, reachable or not. Zero in a model from 0.1.0."""
    cohort: float = 0.0
    """How many of them reported."""
    evidence: Evidence = NO_EVIDENCE
    """What has been measured of single pairs of categories. The people are not fitted to it."""
    tables: tuple[Table, ...] = ()
    piling: tuple[float, ...] = ()
    """How fast the log of likes per person rose, per day, between the last few measurements. The latest is last."""

    @classmethod
    def from_knowledge(cls, knowledge: Knowledge) -> "Synthetic | None":
        arrays = knowledge.artefacts.get(SYNTHETIC_PEOPLE)
        if arrays is None:
            return None
        return cls(
            people=People.from_arrays(arrays),
            reachable=arrays["reachable"].item(),
            counted_at=arrays["counted_at"].item(),
            errors=arrays["errors"],
            noises=arrays.get("noises", arrays["errors"]),
            floors=arrays.get("floors", OLD_FLOOR * arrays["errors"]),
            correlation_error=arrays["correlation_error"].item(),
            measured=arrays.get("measured"),
            piling=tuple(arrays.get("piling", np.empty(0)).tolist()),
            evidence=Evidence.from_arrays(arrays),
            tables=tables.from_arrays(arrays),
            **dict(zip(("phones", "cohort"), arrays.get("counted", np.zeros(2)).tolist(), strict=True)),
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
            **({} if self.measured is None else {"measured": self.measured.astype(np.float32)}),
            "piling": np.array(self.piling, np.float64),
            "floors": self.floors.astype(np.float32),
            "correlation_error": np.array([self.correlation_error], np.float64),
        }
