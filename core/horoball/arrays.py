"""Named arrays: the one form in which models and public inputs are stored and sent."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from horoball.errors import InvalidError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = Mapping[str, NDArray[Any]]
"""NumPy arrays by name, each float32, float64, int32, int64, uint8 or bool. Text is UTF-8 in uint8."""


def checked(arrays: Arrays, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """Return one of a round's or a model's untrusted arrays, if it is finite and has this type and shape.

    None in the shape allows any length. Any other array is refused with InvalidError.
    """
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != len(shape):
        raise _bad_input(name, f"must be a {len(shape)}-dimensional array of {np.dtype(dtype)}")
    if any(wanted not in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)):
        raise _bad_input(name, f"has shape {array.shape} where {shape} is needed")
    if not np.isfinite(array).all():
        raise _bad_input(name, "holds a NaN or an infinity")
    return array


def distinct(values: Ints) -> Ints:
    """Return the different values in a flat array of integers, sorted. `np.unique` hashes them, which is slower."""
    ordered = np.sort(values)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def require(valid: bool | np.bool_, name: str, wanted: str) -> None:
    """Refuse a public input that is not valid, with a message that says what it must do or be."""
    if not valid:
        raise _bad_input(name, f"must {wanted}")


def _bad_input(name: str, problem: str) -> InvalidError:
    return InvalidError("BAD_PUBLIC_INPUTS", f"The public input {name!r} {problem}.", field=name)
