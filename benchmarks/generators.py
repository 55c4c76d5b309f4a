"""Compare Horoball's generator of synthetic people with the paper's GAN, CTGAN and independent columns.

python benchmarks/generators.py POPULATION [--levels 2] [--ctgan PYTHON] [--ctgan-epochs 300]

A person is one row: each lowest category is liked, disliked or unknown, and each attribute has a value or
none. Four fifths of the people are given to every method, and only Horoball's sees them through noise.
"""

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from horoball.arrays import Floats, Ints
from horoball.private_sum.policy import Policy
from horoball.schema import Person, Schema
from horoball.schema.taxonomy import NO_PARENT, Taxonomy
from horoball_server.learning.generator.synthetic import Synthetic
from horoball_server.learning.item_model.first_model import first_knowledge
from horoball_server.learning.plan import plan
from horoball_simulator.evaluation.offline import run_plan
from horoball_simulator.populations.panel_gan import synthesize
from horoball_simulator.populations.population import Population, read_population

TESTED = 2_000
"""The number of members, and of non-members, in the membership test."""


def upper_levels(population: Population, levels: int) -> tuple[Schema, list[Person]]:
    """Cut a population's taxonomy to its top levels, and return the new schema and the people in it.

    A like below the cut becomes a like of its ancestor at the cut, and a dislike there is dropped.
    """
    whole = population.schema.taxonomy
    kept = np.flatnonzero(whole.depths < levels)
    renumbered = np.append(np.cumsum(whole.depths < levels) - 1, NO_PARENT)
    ids = tuple(whole.ids[category] for category in kept)
    names = tuple(whole.names[category] for category in kept)
    taxonomy = Taxonomy(ids, names, renumbered[whole.parents[kept]], whole.flagged[kept])
    schema = Schema(taxonomy, population.schema.attributes)
    lifted = whole.lineage[np.arange(len(whole)), np.maximum(whole.depths - levels + 1, 0)]
    return schema, [
        schema.person([whole.ids[like] for like in lifted[person.likes]], record.dislikes, record.attributes)
        for person, record in zip(population.people, population.records, strict=True)
    ]


def rows_of(schema: Schema, people: Sequence[Person]) -> Ints:
    """Encode people as rows: 0, 1 or 2 for each lowest category (unknown, liked, disliked), then each attribute."""
    taxonomy = schema.taxonomy
    stated = np.zeros((len(people), len(taxonomy)), np.int64)
    for row, person in zip(stated, people, strict=True):
        row[person.likes] = 1
        row[person.dislikes] = 2
    lowest = ~np.isin(np.arange(len(taxonomy)), taxonomy.parents) & ~taxonomy.sensitive
    return np.hstack([stated[:, lowest], np.array([person.attributes for person in people]) + 1])


def one_hot(rows: Ints, widths: Ints) -> Floats:
    """Expand each column of some rows into `widths` columns of 0 and 1."""
    table = np.zeros((len(rows), widths.sum()), np.float32)
    np.put_along_axis(table, rows + np.cumsum(widths) - widths, 1, axis=1)
    return table


def marginal_errors(real: Floats, made: Floats, widths: Ints) -> tuple[float, float]:
    """Return the mean total variation distance over single columns, and over pairs of columns."""
    starts = np.cumsum(widths) - widths
    gaps = np.abs(real.T @ real / len(real) - made.T @ made / len(made))
    distances = np.add.reduceat(np.add.reduceat(gaps, starts, axis=0), starts, axis=1) / 2
    return float(distances.diagonal().mean()), float(distances[np.triu_indices(len(widths), 1)].mean())


def membership_auc(members: Floats, others: Floats, made: Floats) -> float:
    """Return how well nearness to a generated row, by columns that agree, tells members from others."""
    count = min(TESTED, len(others))
    nearness = np.concatenate([(some[:count] @ made.T).max(axis=1) for some in (members, others)])
    return float((rankdata(nearness)[:count].mean() - (count + 1) / 2) / count)


def horoball(schema: Schema, members: Sequence[Person], random: np.random.Generator) -> Ints:
    """Train Horoball's generator on the members at the default epsilon, and return as many synthetic rows."""
    policy = Policy()
    knowledge = first_knowledge(schema)
    steps = plan(knowledge, population=len(members), policy=policy)
    synthetic = Synthetic.from_knowledge(run_plan(knowledge, steps, members, policy=policy, random=random))
    assert synthetic
    return rows_of(schema, list(synthetic.people.first(len(members))))


def ctgan(python: Path, rows: Ints, epochs: int) -> Ints:
    """Train CTGAN on some rows in the peer's own interpreter, and return as many synthetic rows."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "real.npy")
        out = Path(folder, "made.npy")
        np.save(source, rows)
        subprocess.run(
            [python, Path(__file__).with_name("ctgan_peer.py"), source, out, str(epochs)], check=True
        )
        return np.asarray(np.load(out))


def cpu_seconds() -> float:
    """Return the CPU seconds that this process and its finished children have used."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("population", type=Path)
    parser.add_argument("--levels", type=int, default=16, help="keep this many levels of the taxonomy")
    parser.add_argument("--ctgan", type=Path, help="a Python interpreter that has the ctgan package")
    parser.add_argument("--ctgan-epochs", type=int, default=300)
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    schema, people = upper_levels(read_population(arguments.population), arguments.levels)
    people = [people[place] for place in random.permutation(len(people))]
    members = people[len(people) // 5 :]
    others = people[: len(people) // 5]
    rows = rows_of(schema, members)
    held_out = rows_of(schema, others)
    values = [len(attribute.values) + 1 for attribute in schema.attributes]
    widths = np.array([3] * (rows.shape[1] - len(values)) + values)

    methods: dict[str, Callable[[], Ints]] = {
        "Horoball, epsilon 4": partial(horoball, schema, members, random),
        "The paper's GAN": lambda: rows_of(schema, synthesize(schema, members, len(members))),
    }
    if arguments.ctgan:
        epochs = arguments.ctgan_epochs
        methods[f"CTGAN, {epochs} epochs"] = partial(ctgan, arguments.ctgan, rows, epochs)
    methods["Independent columns"] = lambda: np.transpose(
        [random.choice(column, len(column)) for column in rows.T]
    )
    methods["A resample of the members"] = lambda: random.choice(rows, len(rows))

    print(f"{len(members):,} members, {rows.shape[1]} columns\n")
    print(f"| Method | One-way error | Two-way error | Membership AUC | CPU s |\n{'|---' * 5}|")
    real = one_hot(rows, widths)
    unseen = one_hot(held_out, widths)
    for name, method in methods.items():
        start = cpu_seconds()
        made = one_hot(method(), widths)
        spent = cpu_seconds() - start
        one_way, two_way = marginal_errors(real, made, widths)
        auc = membership_auc(real, unseen, made)
        print(f"| {name} | {one_way:.2%} | {two_way:.2%} | {auc:.3f} | {spent:.0f} |", flush=True)


if __name__ == "__main__":
    main()
