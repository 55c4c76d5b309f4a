"""The privacy noise that both servers add, drawn by OpenDP's exact discrete Gaussian sampler. It cannot be seeded."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features


def discrete_gaussian(count: int, scale: int) -> NDArray[np.int64]:
    """Return `count` independent draws of the discrete Gaussian with mean zero and the given scale."""
    return np.array(_sampler(scale)(np.zeros(count, np.int64)), np.int64)


@lru_cache(maxsize=16)
def _sampler(scale: int) -> Any:
    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=float(scale))
