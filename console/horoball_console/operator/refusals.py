"""Keeping what the operator typed when the coordinator refuses it."""

from collections.abc import Iterator
from contextlib import contextmanager

from wtforms import Field

from horoball_console.failures import REFUSALS, in_plain_words


@contextmanager
def shown_at(field: Field) -> Iterator[None]:
    """Leave the block at a refusal, and put it under this field."""
    try:
        yield
    except REFUSALS as error:
        field.errors = [in_plain_words(error, field.label.text)]
