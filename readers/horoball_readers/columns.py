"""The columns of a long table, held as codes so that millions of rows take little memory."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_ROWS_AT_ONCE = 256
"""How many rows are coded together. More would outlive the garbage collector's youngest generation, and slow it."""


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """A table's column as its different cells, and a code for each row that says which of them it holds."""

    cells: Sequence[str]
    codes: NDArray[np.int32]
    lines: NDArray[np.int32]
    """The line number of each row."""

    def parsed(self, parse: Callable[[int, str], Any], dtype: DTypeLike) -> NDArray[Any]:
        """Return a value for each row of a column.

        `parse` is called once for each different cell, in the file's order, with the first line that holds it.
        """
        held, first_rows = np.unique(self.codes, return_index=True)
        values = np.zeros(len(self.cells), dtype)
        places = zip(self.lines[first_rows].tolist(), held.tolist(), strict=True)
        values[held] = [parse(line, self.cells[code]) for line, code in places]
        return values[self.codes]

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """Return a mask of the rows whose cell passes a test."""
        return np.array([bool(test(cell)) for cell in self.cells], bool)[self.codes]

    def only(self, rows: NDArray[Any]) -> "CodedColumn":
        """Return a column with only some of its rows, given as a mask or as positions."""
        return CodedColumn(self.cells, self.codes[rows], self.lines[rows])

    def held(self) -> list[str]:
        """Return the different cells that a column's rows hold."""
        return [self.cells[code] for code in np.unique(self.codes).tolist()]


def coded_columns(rows: Iterable[tuple[int, Sequence[str]]], width: int) -> list[CodedColumn]:
    """Collect numbered rows of `width` cells, as `Table.select` yields them, into columns."""
    known = [defaultdict[str, int](count().__next__) for _ in range(width)]
    codes = [array("i") for _ in range(width)]
    lines = array("i")
    unread = iter(rows)
    while batch := list(islice(unread, _ROWS_AT_ONCE)):
        numbers, cells = zip(*batch, strict=True)
        lines.extend(numbers)
        for position, column in enumerate(zip(*cells, strict=True)):
            codes[position].extend(map(known[position].__getitem__, column))
    return [
        CodedColumn(list(cells), np.asarray(column, np.int32), np.asarray(lines, np.int32))
        for cells, column in zip(known, codes, strict=True)
    ]
