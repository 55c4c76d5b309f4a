"""The callbacks through which a long run reports its progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
"""A callback that is told how many more steps of a stage are done."""
Progress = Callable[[str, int | None], AbstractContextManager[Advance]]
"""A callback that begins a stage of a run, given the stage's name and, if it is known, its number of steps."""


@contextmanager
def silent(name: str, steps: int | None) -> Iterator[Advance]:
    """Begin a stage of a run without showing its progress anywhere."""
    yield lambda _: None
