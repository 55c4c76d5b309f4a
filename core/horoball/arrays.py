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
"""Each array is float32, float64, int32, int64, uint8 or bool. Text travels as UTF-8 in uint8."""


def checked(arrays: Arrays, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """Return an untrusted array if it is finite and has this type and shape (None: any length)."""
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != len(shape):
        problem = f"must be a {len(shape)}-dimensional array of {np.dtype(dtype)}"
    elif any(wanted not in (None, actual) for wanted, actual in zip(shape, array.shape, strict=True)):
        problem = f"has shape {array.shape} where {shape} is needed"
    elif not np.isfinite(array).all():
        problem = "holds a NaN or an infinity"
    else:
        return array
    raise InvalidError("BAD_PUBLIC_INPUTS", f"The public input {name!r} {problem}.", field=name)
