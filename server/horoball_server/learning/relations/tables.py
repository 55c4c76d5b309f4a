"""Tables of attributes, which show the combinations of values that people really have.

A person has one cell of a table, however many attributes it joins, so one table measures all their pairs for the
price of one. Attributes with few values come first, since noise hides large cells least.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.schema import Schema

MOST_CELLS = 2_500
"""A bound on work, and on how finely people are divided."""
DRIFT = 0.0005
"""The error that a cell's share gains in the root of a day. Chosen, not tuned."""


@dataclass(frozen=True, eq=False)
class Table:
    attributes: tuple[int, ...]
    shares: Floats
    """Row by row, with unknown before each attribute's values. They are noisy, and may be negative."""
    variance: float
    """Of each share."""


def groups(schema: Schema) -> list[tuple[int, ...]]:
    """Divide the attributes that are not sensitive into tables. One that would be alone is left out."""
    sizes = {index: len(one.values) + 1 for index, one in enumerate(schema.attributes) if not one.sensitive}
    found: list[tuple[int, ...]] = [()]
    for index in sorted(sizes, key=sizes.__getitem__):
        if math.prod(sizes[one] for one in (*found[-1], index)) > MOST_CELLS:
            found.append(())
        found[-1] += (index,)
    return [group for group in found if len(group) > 1]


def least_known(schema: Schema, known: Sequence[Table]) -> tuple[int, ...]:
    """Return the attributes of the table to measure next, or none if the schema has no table."""
    variances = {table.attributes: table.variance for table in known}
    return max(groups(schema), key=lambda group: variances.get(group, math.inf), default=())


def updated(schema: Schema, known: Sequence[Table], days: float, measured: Table) -> tuple[Table, ...]:
    """Age what is known, and weigh a new measurement against it."""
    tables = {
        one.attributes: Table(one.attributes, one.shares, one.variance + DRIFT**2 * days) for one in known
    }
    if earlier := tables.get(measured.attributes):
        gain = earlier.variance / (earlier.variance + measured.variance)
        shares = earlier.shares + gain * (measured.shares - earlier.shares)
        measured = Table(measured.attributes, shares, gain * measured.variance)
    tables[measured.attributes] = measured
    return tuple(tables[group] for group in groups(schema) if group in tables)


def to_arrays(tables: Sequence[Table]) -> Arrays:
    return {
        "table_sizes": np.array([(len(one.attributes), len(one.shares)) for one in tables], np.int32).reshape(
            -1, 2
        ),
        "table_attributes": np.array([index for one in tables for index in one.attributes], np.int32),
        "table_shares": np.concatenate([np.empty(0), *(one.shares for one in tables)]),
        "table_variances": np.array([one.variance for one in tables], np.float64),
    }


def from_arrays(arrays: Arrays) -> tuple[Table, ...]:
    """A model from 0.1.0 has none."""
    if "table_sizes" not in arrays:
        return ()
    ends = np.cumsum(arrays["table_sizes"], axis=0).T
    attributes, shares = (
        np.split(arrays["table_attributes"], ends[0]),
        np.split(arrays["table_shares"], ends[1]),
    )
    return tuple(
        Table(tuple(attributes[number].tolist()), shares[number], variance)
        for number, variance in enumerate(arrays["table_variances"].tolist())
    )
