"""The servers' noise: OpenDP's exact discrete Gaussian. It cannot be seeded."""

from functools import lru_cache
from typing import Any

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from horoball.private_sum.shares import Words


def add_noise(share: Words, *, scale: int) -> Words:
    """Add independent noise to each value, modulo 2^32."""
    noise = np.array(_sampler(scale)(np.zeros(share.size, np.int64)), np.int64)
    return share + noise.astype(np.uint32).reshape(share.shape)


@lru_cache(maxsize=16)
def _sampler(scale: int) -> Any:
    enable_features("contrib")
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale=float(scale))
