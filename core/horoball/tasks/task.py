"""The phone's side of a task."""

from typing import Protocol, TypeVar

import numpy as np

from horoball.arrays import Floats

Data_contra = TypeVar("Data_contra", contravariant=True)


class Task(Protocol[Data_contra]):
    """A task for one round, built as `SomeTask(schema, inputs)` from untrusted public inputs.

    Building it validates the inputs and raises InvalidError, before any personal data is read. It may
    precompute whatever depends on public inputs alone, and is immutable afterwards.
    """

    @property
    def length(self) -> int:
        """The length of every phone's vector, whatever the phone holds."""

    def vector(self, data: Data_contra, random: np.random.Generator, /) -> Floats:
        """Return one phone's dense vector, in units of the clip norm.

        The private sum scales it down to L2 norm 1 if it is longer, and sends zeros if this raises.
        """
