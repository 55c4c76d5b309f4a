"""The rows that an objective predicts and trains. It still places a person by all their statements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball.arrays import Floats, Ints
from horoball.model.item_matrix import PersonRows, Rows

NOT_ASKED = -1
"""The column of a row that is not among the queries."""


@dataclass(frozen=True, eq=False)
class Queries:
    """Some rows of the item matrix, in ascending order. Predictions and gradients have a column for each of them."""

    layout: Rows
    rows: Ints
    emphasis: Floats | None = None
    """The scale of each query's gradient in an update, relative to the others', or None for the default."""

    @classmethod
    def every_row(cls, layout: Rows) -> "Queries":
        """Return the queries that are the whole matrix, as scoring needs."""
        return cls(layout, np.arange(len(layout)))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def categories(self) -> int:
        """The number of queries that are categories, which is also the column of the first attribute value."""
        return int(np.searchsorted(self.rows, self.layout.categories))

    def columns_of(self, stated: PersonRows) -> PersonRows:
        """Return the columns of those of a person's statements that are about a query."""
        return PersonRows(
            likes=self._among(stated.likes),
            dislikes=self._among(stated.dislikes),
            values=self._among(stated.values),
            unstated=self._among(stated.unstated),
        )

    def _among(self, rows: Ints) -> Ints:
        columns = self._columns[rows]
        return np.asarray(columns[columns != NOT_ASKED])

    @cached_property
    def _columns(self) -> Ints:
        columns = np.full(len(self.layout), NOT_ASKED)
        columns[self.rows] = np.arange(len(self))
        return columns
