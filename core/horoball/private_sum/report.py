"""A report: one phone's vector, split and sealed."""

import secrets
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from horoball.private_sum import shares
from horoball.private_sum.sealing import Recipient, SealedShare, binding, seal

REPORT_ID_BYTES = 16


@dataclass(frozen=True)
class Report:
    id: bytes
    terms_digest: bytes
    coordinator_share: SealedShare
    helper_share: SealedShare


def seal_report(
    vector: NDArray[np.int32], terms_digest: bytes, *, coordinator_key: bytes, helper_key: bytes
) -> Report:
    """Split a vector under a fresh seed. The size of the result depends on the vector's length alone."""
    report_id, seed = secrets.token_bytes(REPORT_ID_BYTES), secrets.token_bytes(shares.SEED_BYTES)
    masked = shares.mask(vector, seed).astype(shares.WORD, copy=False).tobytes()
    return Report(
        report_id,
        terms_digest,
        seal(masked, coordinator_key, binding(Recipient.COORDINATOR, report_id, terms_digest)),
        seal(seed, helper_key, binding(Recipient.HELPER, report_id, terms_digest)),
    )
