"""Tables of attributes, which show the combinations of values that people really have.

A person has one cell of a table, however many attributes it joins, so one table measures all their pairs for the
price of one. Attributes with few values come first, since noise hides large cells least.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from horoball.arrays import Arrays, Floats
from horoball.schema import Schema
from horoball_server.learning.item_model.evidence import aged

MOST_CELLS = 2_500
"""The most cells in a table of attributes, which bounds the work and how finely people are divided."""
DRIFT = 0.0005
"""The error that a cell's share of people gains per square root of a day. It was chosen, not tuned."""


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """The measured share of people who have each combination of values of a few attributes."""

    attributes: tuple[int, ...]
    shares: Floats
    """Each cell's share of people, row by row, with unknown before an attribute's values.

    Noise can make it negative.
    """
    variance: float
    """The variance of the error in each cell's share."""


def groups(schema: Schema) -> list[tuple[int, ...]]:
    """Return the groups of attributes that are measured as one table each. None is sensitive, and none is alone."""
    sizes = {
        index: len(attribute.values) + 1
        for index, attribute in enumerate(schema.attributes)
        if not attribute.sensitive
    }
    found: list[tuple[int, ...]] = [()]
    for index in sorted(sizes, key=sizes.__getitem__):
        if math.prod(sizes[member] for member in (*found[-1], index)) > MOST_CELLS:
            found.append(())
        found[-1] += (index,)
    return [group for group in found if len(group) > 1]


def least_known(schema: Schema, known: Sequence[AttributeTable]) -> tuple[int, ...]:
    """Return the attributes of the table to measure next, or none if the schema has no table."""
    variances = {table.attributes: table.variance for table in known}
    return max(groups(schema), key=lambda group: variances.get(group, math.inf), default=())


def updated(
    schema: Schema, known: Sequence[AttributeTable], days: float, measured: AttributeTable
) -> tuple[AttributeTable, ...]:
    """Return the known tables of attributes, aged by some days and then averaged with a newly measured table."""
    tables = {table.attributes: replace(table, variance=aged(table.variance, DRIFT, days)) for table in known}
    if earlier := tables.get(measured.attributes):
        gain = earlier.variance / (earlier.variance + measured.variance)
        shares = earlier.shares + gain * (measured.shares - earlier.shares)
        measured = AttributeTable(measured.attributes, shares, gain * measured.variance)
    tables[measured.attributes] = measured
    return tuple(tables[group] for group in groups(schema) if group in tables)


def to_arrays(tables: Sequence[AttributeTable]) -> Arrays:
    """Return tables of attributes in their stored form, laid end to end."""
    sizes = [(len(table.attributes), len(table.shares)) for table in tables]
    return {
        "table_sizes": np.array(sizes, np.int32).reshape(-1, 2),
        "table_attributes": np.array([index for table in tables for index in table.attributes], np.int32),
        "table_shares": np.concatenate([np.empty(0), *(table.shares for table in tables)]),
        "table_variances": np.array([table.variance for table in tables], np.float64),
    }


def from_arrays(arrays: Arrays) -> tuple[AttributeTable, ...]:
    """Return the tables of attributes that are stored in a model's arrays."""
    attribute_ends, share_ends = np.cumsum(arrays["table_sizes"], axis=0).T
    attributes = np.split(arrays["table_attributes"], attribute_ends)
    shares = np.split(arrays["table_shares"], share_ends)
    return tuple(
        AttributeTable(tuple(attributes[number].tolist()), shares[number], variance)
        for number, variance in enumerate(arrays["table_variances"].tolist())
    )
