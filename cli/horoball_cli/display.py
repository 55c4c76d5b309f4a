"""Printing. Text from users goes through `plain`, so that it is never read as markup or escape codes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from horoball_simulator.progress import Advance

console = Console(highlight=False)
errors = Console(stderr=True, highlight=False)


def plain(value: object, style: str = "") -> Text:
    return Text("".join(one if one.isprintable() or one == "\n" else " " for one in str(value)), style)


def say(value: object = "", style: str = "") -> None:
    console.print(plain(value, style), soft_wrap=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with ">" marks a column of figures."""
    columns = [
        Column(one.lstrip(">"), justify="right" if one[:1] == ">" else "left", overflow="fold")
        for one in headings
    ]
    drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, show_header=any(headings))
    for row in rows:
        drawn.add_row(*map(plain, row))
    console.print(drawn)


def print_message(message: "Message") -> None:
    """Print one line of JSON, with whole numbers as numbers where protobuf would quote them."""
    print(json.dumps(_as_json(message), ensure_ascii=False))


def _as_json(message: "Message") -> Any:
    from google.protobuf.json_format import MessageToDict

    found = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    for field in message.DESCRIPTOR.fields:
        value, nested = getattr(message, field.name), field.message_type
        if field.name not in found or (nested and nested.full_name.startswith("google.protobuf.")):
            continue
        if nested and nested.GetOptions().map_entry:
            found[field.name] = {
                key: one if isinstance(one, int | str) else _as_json(one) for key, one in value.items()
            }
        elif nested:
            found[field.name] = list(map(_as_json, value)) if field.is_repeated else _as_json(value)
        elif field.type == field.TYPE_INT64 and not field.is_repeated:
            found[field.name] = value
    return found


@contextmanager
def progress(name: str, steps: int | None) -> Iterator["Advance"]:
    """Draw a stage on stderr: a bar that stays if it has steps, and else a spinner that goes."""
    if steps is None:
        with errors.status(plain(name)):
            yield lambda _: None
        return
    columns = (
        TextColumn("{task.description:<28}", markup=False),
        BarColumn(24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=errors, refresh_per_second=4) as bar:
        task = bar.add_task(name, total=steps)
        yield lambda done: bar.advance(task, done)
