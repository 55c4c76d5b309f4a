"""Printing to the terminal. All text goes through `plain`, so that none is read as markup or escape codes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from horoball.text import REFUSED

MOST_FITTED_ROWS = 200
"""The most rows of a table that is fitted to the terminal. Fitting takes about a millisecond a row."""

console = Console(highlight=False)
errors = Console(stderr=True, highlight=False)


def plain(value: object, style: str = "") -> Text:
    """Return a value as text that is safe to print: control characters become spaces, and markup has no effect."""
    return Text("\n".join(REFUSED.sub(" ", line) for line in str(value).split("\n")), style)


def say(value: object = "", style: str = "", *, to: Console = console) -> None:
    """Print a value on a line of its own, in a Rich style such as "bold"."""
    to.print(plain(value, style), soft_wrap=True)


def warn(note: str) -> None:
    """Print a note on stderr, such as what a file's reader skipped, apart from any output that a program reads."""
    say(note, "yellow", to=errors)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A heading that starts with ">" marks a column of figures, which is aligned to the right.

    A long table is for a pager or for grep, so each of its rows stays on one line.
    """
    rows = list(rows)
    if len(rows) > MOST_FITTED_ROWS:
        _print_unfitted(headings, rows)
        return
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(headings))
    for heading in headings:
        label = heading.lstrip(">")
        drawn.add_column(label, justify="left" if label == heading else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*map(plain, row))
    console.print(drawn)


def _print_unfitted(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    labels = [heading.lstrip(">") for heading in headings]
    lines = [[REFUSED.sub(" ", str(cell)).replace("\n", " ") for cell in row] for row in (labels, *rows)]
    columns = []
    for heading, cells in zip(headings, zip_longest(*lines, fillvalue=""), strict=True):
        width = max(map(cell_len, cells))
        gaps = (" " * (width - cell_len(cell)) for cell in cells)
        is_figures = heading.startswith(">")
        columns.append(
            [gap + cell if is_figures else cell + gap for cell, gap in zip(cells, gaps, strict=True)]
        )
    console.out("\n".join(f" {'   '.join(cells)}".rstrip() for cells in zip(*columns, strict=True)))


def labelled(values: dict[str, str]) -> None:
    """Print each value that is not empty beside its label."""
    table(["", ""], [(label, value) for label, value in values.items() if value])


@contextmanager
def progress(name: str, steps: int | None) -> Iterator[Callable[[int], None]]:
    """Show a stage of work on stderr, and yield a function that counts finished steps.

    A stage with a number of `steps` gets a bar that stays. Any other gets a spinner that disappears.
    """
    if steps is None:
        with errors.status(plain(name)):
            yield lambda _: None
        return
    label = TextColumn("{task.description:<28}", markup=False)
    columns = label, BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=errors, refresh_per_second=4) as bar:
        task = bar.add_task(name, total=steps)
        yield lambda done: bar.advance(task, done)
