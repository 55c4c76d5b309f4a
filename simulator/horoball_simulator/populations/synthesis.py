"""Making populations of synthetic people, and writing each with a file that says where it came from."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from horoball import limits
from horoball.errors import InvalidError, RefusedError
from horoball.files import new_folder
from horoball.schema import UNKNOWN, Person, Purchases, Schema
from horoball_simulator.populations.population import Population, Record, write_population
from horoball_simulator.populations.purchases import PurchaseLog

if TYPE_CHECKING:
    from horoball_server.learning.step import Knowledge

PROVENANCE_FILE = "provenance.json"


@dataclass(frozen=True)
class Provenance:
    """Where a folder of synthetic people came from, and whether they carry a privacy guarantee."""

    source: str
    differentially_private: bool
    notice: str


FROM_DEPLOYMENT = Provenance(
    "deployment",
    True,
    "Synthetic people, made only from noisy sums that the deployment had already released.",
)
FROM_PANEL = Provenance(
    "panel",
    False,
    "NO PRIVACY GUARANTEE: these people come from a GAN that was trained on the panel's raw data, and may "
    "copy its members. Guard this folder as you guard the panel.",
)


def from_deployment(knowledge: "Knowledge", count: int | None = None) -> Population:
    """Return a population of the synthetic people whom a deployment's Match reads, with any purchases that they have.

    By default there are as many as the real people that they stand for, if the model holds enough.
    """
    from horoball_server.matching.matcher import Matcher  # noqa: PLC0415 (slow to load, and only this needs it)

    matcher = Matcher(knowledge)
    synthetic = matcher.synthetic
    if synthetic is None:
        raise RefusedError(
            "MODEL_NOT_READY", "The deployment has no synthetic people until its rounds finish."
        )
    if count and count > len(synthetic.people):
        message = f"The deployment's model holds {len(synthetic.people):,} synthetic people, not {count:,}."
        raise InvalidError("TOO_MANY_PEOPLE", message, field="people")
    return _population(knowledge.schema, matcher.shoppers().first(count or round(synthetic.reachable)))


def from_panel(panel: Population, count: int | None = None, *, epochs: int | None = None) -> Population:
    """Return a population from the paper's GAN, trained on a panel's raw data.

    By default it has as many people as the panel. Nothing sensitive is learned.
    """
    if not any(len(person.likes) or len(person.dislikes) for person in panel.people):
        raise InvalidError("EMPTY_PANEL", "Nobody in the panel states an interest that is not sensitive.")
    from horoball_simulator.populations.panel_gan import EPOCHS, synthesize  # noqa: PLC0415 (only this needs torch)

    people = synthesize(panel.schema, panel.people, count or len(panel), epochs=epochs or EPOCHS)
    return _population(panel.schema, people)


def write_labelled(population: Population, provenance: Provenance, folder: Path) -> None:
    """Write a synthetic population to a new folder, which never exists without its provenance.json."""
    with new_folder(folder) as draft:
        write_population(population, draft)
        (draft / PROVENANCE_FILE).write_text(
            json.dumps({"synthetic": True, **asdict(provenance)}, indent=2) + "\n"
        )


def _population(schema: Schema, people: Iterable[Person]) -> Population:
    ids = schema.taxonomy.ids
    records = (
        Record(
            id=f"synthetic-{number}",
            likes=tuple(ids[category] for category in person.likes),
            dislikes=tuple(ids[category] for category in person.dislikes),
            attributes={
                attribute.name: attribute.values[value]
                for attribute, value in zip(schema.attributes, person.attributes, strict=True)
                if value != UNKNOWN and not attribute.sensitive
            },
            purchases=_log(ids, person.purchases),
        )
        for number, person in enumerate(people)
    )
    return Population(schema, tuple(records))


def _log(ids: tuple[str, ...], purchases: Purchases) -> PurchaseLog:
    """Return a person's purchases by day, where day 0 is the earliest that a phone could still hold."""
    order = np.argsort(-purchases.days_ago, kind="stable")
    days = limits.MAX_PURCHASE_DAYS - 1 - purchases.days_ago[order]
    return PurchaseLog(
        tuple(ids[category] for category in purchases.categories[order]),
        tuple(days.tolist()),
        tuple(purchases.amounts_minor[order].tolist()),
    )
