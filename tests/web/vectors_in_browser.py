"""Runs inside the browser: gives Profile a method that runs the tests of docs/vectors.json on the host's primitives."""

import io
import sys
from contextlib import redirect_stdout
from types import SimpleNamespace
from unittest import mock
from zipfile import ZipFile

import numpy as np

from horoball.private_sum import protocol, sealing
from horoball.private_sum.primitives import NATIVE
from horoball_sdk import Profile

ABSENT = (
    "pyhpke",
    "horoball_sdk.testing.coordinator",
    "cryptography.hazmat.primitives.asymmetric.ed25519",
    "cryptography.hazmat.primitives.asymmetric.x25519",
)
NEED_A_PRIVATE_KEY = ("what_a_phone_seals", "both_servers_evaluations", "sealing_agrees")
"""A phone opens no share, so these cannot run here. `run_vectors` returns shares for the caller to open instead."""


def run_vectors(profile, checkout):
    primitives = profile._phone.primitives
    NATIVE.aes_ctr = primitives.aes_ctr
    NATIVE.ed25519_verify = primitives.ed25519_verify

    def ecb_cipher(key, _):
        def update(blocks):
            return b"".join(
                primitives.aes_ctr(key, blocks[at : at + 16], 16) for at in range(0, len(blocks), 16)
            )

        return SimpleNamespace(encryptor=lambda: SimpleNamespace(update=update))

    sys.modules |= {name: mock.MagicMock() for name in ABSENT}
    sys.modules["cryptography.hazmat.primitives.ciphers"] = SimpleNamespace(
        Cipher=ecb_cipher, algorithms=SimpleNamespace(AES=bytes), modes=mock.Mock()
    )
    with ZipFile(checkout) as archive:
        archive.extractall("/checkout")
    sys.path.append("/checkout")
    import pytest

    options = [
        "-q",
        "--tb=short",
        "--capture=sys",
        "--assert=plain",
        "--import-mode=importlib",
        "--rootdir=/checkout",
    ]
    options += [f"-pno:{name}" for name in ("doctest", "debugging", "faulthandler", "cacheprovider")]
    options += ["-k", f"not ({' or '.join(NEED_A_PRIVATE_KEY)})"]
    with mock.patch.object(sealing, "by_id"), redirect_stdout(io.StringIO()) as printed:
        status = pytest.main([*options, "/checkout/tests/core"])
    assert status == 0, printed.getvalue()
    from tests.core.test_vectors import PROOF, SEEDS, SHARES, TERMS, VECTORS

    draws = [*SEEDS, bytes.fromhex(VECTORS["sealing"]["report_id"])]
    with mock.patch.object(protocol, "secrets", mock.Mock(token_bytes=mock.Mock(side_effect=draws))):
        report = protocol.shard(
            np.array(PROOF["integers"]),
            TERMS,
            coordinator_key=bytes.fromhex(SHARES[0]["public_key"]),
            helper_key=bytes.fromhex(SHARES[1]["public_key"]),
            primitives=primitives,
        )
    return {
        "printed": printed.getvalue(),
        "sealed": [share.ciphertext.hex() for share in (report.coordinator_share, report.helper_share)],
        "refusals": refusals(primitives, bytes.fromhex(VECTORS["helper_key"]["pinned_key"])),
    }


def refusals(primitives, signer):
    """Return whether the primitives refuse a wrong signature, a short one, a key of low order and a short key."""
    found = [not primitives.ed25519_verify(signer, b"text", bytes(size)) for size in (64, 3)]
    for key in (bytes(32), bytes(3)):
        try:
            primitives.hpke_seal(key, b"", b"")
            found.append(False)
        except ValueError:
            found.append(True)
    return found


Profile.run_vectors = run_vectors
