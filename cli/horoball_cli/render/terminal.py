"""Printing. Text from users goes through `plain`, so that it is never read as markup or escape codes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from horoball.text import REFUSED

console = Console(highlight=False)
errors = Console(stderr=True, highlight=False)


def plain(value: object, style: str = "") -> Text:
    return Text("\n".join(REFUSED.sub(" ", line) for line in str(value).split("\n")), style)


def say(value: object = "", style: str = "", *, to: Console = console) -> None:
    to.print(plain(value, style), soft_wrap=True)


def warn(note: str) -> None:
    """Say what a reader skipped or repaired, apart from any output that a program reads."""
    say(note, "yellow", to=errors)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with ">" marks a column of figures."""
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(headings))
    for heading in headings:
        label = heading.lstrip(">")
        drawn.add_column(label, justify="left" if label == heading else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*map(plain, row))
    console.print(drawn)


def labelled(values: dict[str, str]) -> None:
    """Print each value that is not empty beside its label."""
    table(["", ""], [(label, value) for label, value in values.items() if value])


@contextmanager
def progress(name: str, steps: int | None) -> Iterator[Callable[[int], None]]:
    """Draw a stage on stderr: a bar that stays if it has steps, and else a spinner that goes."""
    if steps is None:
        with errors.status(plain(name)):
            yield lambda _: None
        return
    label = TextColumn("{task.description:<28}", markup=False)
    columns = label, BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=errors, refresh_per_second=4) as bar:
        task = bar.add_task(name, total=steps)
        yield lambda done: bar.advance(task, done)
