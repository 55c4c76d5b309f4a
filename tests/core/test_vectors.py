"""docs/vectors.json is the contract with other clients. If a change breaks one of these, it breaks them."""

import json
from pathlib import Path

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pyhpke import AEADId, CipherSuite, KDFId, KEMId

from horoball.model.item_model import ItemModel
from horoball.offers.experiment import draw_arm
from horoball.private_sum import clipping, proof, protocol, sealing, shares
from horoball.private_sum.policy import Policy
from horoball.private_sum.terms import Terms
from horoball.tasks.critic import INDICES
from horoball.tasks.outcomes import ArmOutcome
from horoball.tasks.registry import TASKS
from horoball.tasks.results import Event, EventKind, ResultsTask
from horoball_sdk.testing import schema_of
from tests.core import second_client, second_prover, second_results

VECTORS = json.loads((Path(__file__).parents[2] / "docs/vectors.json").read_text())
SUITE = CipherSuite.new(KEMId.DHKEM_X25519_HKDF_SHA256, KDFId.HKDF_SHA256, AEADId.AES128_GCM)
unhex = bytes.fromhex
TERMS = Terms(
    **{
        name: unhex(value) if Terms.__annotations__[name] is bytes else value
        for name, value in VECTORS["terms"]["terms"].items()
    }
)
PROOF = VECTORS["proof"]
SHARES = VECTORS["sealing"]["shares"]
SEEDS = unhex(PROOF["coordinator_seed"]), unhex(PROOF["helper_seed"])
PRIVATE_KEYS = [unhex(share["private_key"]) for share in SHARES]
KEYS = sealing.by_id(map(X25519PrivateKey.from_private_bytes, PRIVATE_KEYS))


def elements(texts):
    return second_prover.elements(unhex("".join(texts)))


def wide(values):
    """Return an array of 64-bit numbers, even in a browser, where NumPy's integers have 32 bits by default."""
    array = np.array(values)
    return array.astype(np.int64) if array.dtype.kind == "i" else array


def test_terms_digest_and_charge():
    case = VECTORS["terms"]
    assert TERMS.digest.hex() == second_client.terms_digest(case["terms"]) == case["digest"]
    eta = proof.wrap_chance(bound=TERMS.bound, length=TERMS.length)
    assert (Policy().rho, TERMS.charge(TERMS.bound**2), eta) == pytest.approx(
        (case["default_rho"], case["charge_at_bound"], case["eta"]), abs=0, rel=1e-9
    )


@pytest.mark.parametrize("stream", shares.Stream)
def test_seed_streams(stream):
    seed = unhex(VECTORS["seed_streams"]["seed"])
    expected = VECTORS["seed_streams"]["streams"][str(stream)]
    assert shares.expand(seed, stream, 40) == second_prover.stream(seed, stream, 40) == unhex(expected)


@pytest.mark.parametrize("case", VECTORS["rounding"])
def test_rounding(case):
    ours = clipping.quantise(np.float32(case["vector"]), np.float32(case["uniforms"]), bound=case["bound"])
    assert (
        ours.tolist()
        == second_client.rounded(case["vector"], case["uniforms"], case["bound"])
        == case["integers"]
    )


@pytest.mark.parametrize("case", VECTORS["layouts"])
def test_layout(case):
    ours = proof.Layout(case["length"])
    assert (ours.rows, ours.columns) == second_prover.shape(case["length"]) == (case["rows"], case["columns"])


@pytest.mark.parametrize("case", [*VECTORS["slack"], PROOF | {"bound": TERMS.bound}])
def test_slack(case):
    ours = proof.with_slack(np.array(case["integers"]), case["bound"]).ravel().tolist()
    assert ours == second_prover.with_slack(case["integers"], case["bound"]) == case["cells"]


def test_the_proofs_coefficients():
    matrix = proof.with_slack(np.array(PROOF["integers"]), TERMS.bound)
    both = proof.prove(matrix, *SEEDS), proof.helpers_proof(SEEDS[1], len(matrix))
    parts = zip(*(second_prover.elements(share.tobytes()) for share in both), strict=True)
    ours = [sum(pair) % second_prover.P for pair in parts]
    assert ours == second_prover.prove(PROOF["cells"], SEEDS, len(matrix)) == elements(PROOF["coefficients"])


def test_what_a_phone_seals(monkeypatch):
    draws = iter([*SEEDS, unhex(VECTORS["sealing"]["report_id"])])
    monkeypatch.setattr(protocol.secrets, "token_bytes", lambda size: next(draws))
    keys = {"coordinator_key": unhex(SHARES[0]["public_key"]), "helper_key": unhex(SHARES[1]["public_key"])}
    report = protocol.shard(np.array(PROOF["integers"]), TERMS, **keys)
    theirs = second_prover.coordinators_plaintext(PROOF["integers"], TERMS.bound, *SEEDS), SEEDS[1]
    sealed = report.coordinator_share, report.helper_share
    for share, plaintext, case in zip(sealed, theirs, SHARES, strict=True):
        ours = sealing.unseal(share, KEYS, unhex(case["info"]), size=len(plaintext))
        assert ours == plaintext == unhex(case["plaintext"])


def test_the_point():
    ours = protocol.verification_point(PRIVATE_KEYS[1], TERMS)
    assert [ours] == [second_prover.point(PRIVATE_KEYS[1], TERMS.digest)] == elements([PROOF["point"]])


def test_both_servers_evaluations_and_the_verdict():
    sealed = [sealing.SealedShare(unhex(case["key_id"]), unhex(case["ciphertext"])) for case in SHARES]
    report = protocol.Report(unhex(VECTORS["sealing"]["report_id"]), TERMS.digest, *sealed)
    seed = protocol.open_as_helper(report.id, sealed[1], TERMS, KEYS)
    [point] = elements([PROOF["point"]])
    opened = protocol.open_as_coordinator(report, TERMS, KEYS), protocol.helpers_share(seed, TERMS)
    ours = [protocol.verify(share, TERMS, point) for share in opened]
    theirs = [
        second_prover.evaluate(
            second_prover.coordinators_share(unhex(SHARES[0]["plaintext"]), TERMS.length), point
        ),
        second_prover.evaluate(second_prover.helpers_share(SEEDS[1], TERMS.length), point),
    ]
    expected = [unhex("".join(PROOF[f"{role}_evaluations"])) for role in ("coordinator", "helper")]
    assert (
        [share.evaluations.tobytes() for share in ours] == [*map(second_prover.encoded, theirs)] == expected
    )
    assert protocol.decide(*ours, TERMS)
    assert [second_prover.accepts(*theirs, TERMS.bound + more) for more in (0, 1)] == [True, False]


@pytest.mark.parametrize("share", SHARES)
def test_sealing_agrees_with_pyhpke_both_ways(share):
    private, public, info, plaintext = (
        unhex(share[name]) for name in ("private_key", "public_key", "info", "plaintext")
    )
    bound_to = unhex(VECTORS["sealing"]["report_id"]), unhex(VECTORS["terms"]["digest"])
    assert (
        sealing.binding(share["role"], *bound_to)
        == b"".join([b"horoball v2 share", bytes([share["role"]]), *bound_to])
        == info
    )
    fresh = sealing.seal(plaintext, public, info)
    assert fresh.key_id.hex() == share["key_id"]
    for ciphertext in (unhex(share["ciphertext"]), fresh.ciphertext):
        opener = SUITE.create_recipient_context(
            ciphertext[:32], SUITE.kem.deserialize_private_key(private), info
        )
        assert opener.open(ciphertext[32:]) == plaintext
    encapsulated, sealer = SUITE.create_sender_context(SUITE.kem.deserialize_public_key(public), info)
    theirs = sealing.SealedShare(fresh.key_id, encapsulated + sealer.seal(plaintext))
    assert sealing.unseal(theirs, KEYS, info, size=len(plaintext)) == plaintext


def test_the_helpers_signature():
    case = VECTORS["helper_key"]
    pinned, public, signature = (unhex(case[name]) for name in ("pinned_key", "public_key", "signature"))
    Ed25519PublicKey.from_public_bytes(pinned).verify(
        signature, b"horoball v1 helper key" + case["expires_at"].to_bytes(8) + public
    )
    assert sealing.SignedKey(public, case["expires_at"], signature).verified(pinned, now=0) == public


@pytest.mark.parametrize("case", VECTORS["people"])
def test_reconstruction_scoring_and_each_learning_task(case):
    ids = VECTORS["schema"]["ids"]
    critic = VECTORS["critic_inputs"]
    schema = schema_of(ids, VECTORS["schema"]["attributes"])
    person = schema.person(
        *([ids[row] for row in case[kind]] for kind in ("likes", "dislikes")), case["attributes"]
    )
    arrays = {name: np.float32(values) for name, values in VECTORS["model"].items()}
    arrays["objective"] = np.frombuffer(b"likelihood", np.uint8)
    some_rows = {
        **arrays,
        "objective": np.frombuffer(b"likelihood, some rows", np.uint8),
        "emphasis": np.uint8(VECTORS["emphasis"]),
    }
    features = {
        name: np.array(values, np.int32 if name in INDICES else np.float32) for name, values in critic.items()
    }
    model = ItemModel.from_arrays(schema, arrays)
    client = second_client.SecondClient(VECTORS["schema"], VECTORS["model"], case)

    def vector(task, inputs):
        return TASKS[task].build(schema, inputs).vector(person)

    for name, both in {
        "point": (model.reconstruct(person), client.point()),
        "scores": (model.scores(person), client.scores()),
        "census": (vector("census", {}), client.census()),
        "training": (vector("training", arrays), client.training()),
        "training_some_rows": (vector("training", some_rows), client.training(VECTORS["emphasis"])),
        "critic": (vector("critic", features), client.critic(critic)),
    }.items():
        for found in both:
            np.testing.assert_allclose(found, case[name], rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("case", VECTORS["arms"])
def test_the_arms_draw(case):
    given = unhex(case["secret"]), case["campaign_id"], case["percents"]
    assert draw_arm(*given) == second_results.arm(*given) == case["arm"]


@pytest.mark.parametrize("case", VECTORS["results"]["cases"])
def test_the_results_task(case):
    inputs = VECTORS["results"]["inputs"]
    entries = case["entries"]
    task = ResultsTask(None, {name: wide(values) for name, values in inputs.items()})
    events = [
        Event(number, campaign_id, EventKind[kind.upper()])
        for number, (campaign_id, kind) in enumerate(case["events"])
    ]
    chosen = task.affordable(
        events,
        squared_norm=case["left"],
        outcomes=[
            ArmOutcome(entry["campaign_id"], entry["arm"], entry["values"])
            for entry in entries
            if entry["values"]
        ],
        reserves={entry["campaign_id"]: entry["reserve"] for entry in entries},
    )
    for found in task.vector(chosen), second_results.vector(inputs, case):
        np.testing.assert_allclose(found, case["vector"], atol=1e-9)
