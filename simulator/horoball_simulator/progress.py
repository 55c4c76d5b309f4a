"""How a long run tells whoever is watching how far it is."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Progress = Callable[[str, int | None], AbstractContextManager[Advance]]
"""Begins a stage with a name and, if it is known, a number of steps."""


@contextmanager
def silent(name: str, steps: int | None) -> Iterator[Advance]:
    yield lambda _: None
