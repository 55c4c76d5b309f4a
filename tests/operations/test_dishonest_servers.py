"""One server lies, over real loopback calls. It learns no more than the phone's ledger has been charged."""

from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from scipy import stats

from horoball.credentials import Role
from horoball.private_sum import accounting, field, protocol
from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import SignedKey, by_id
from horoball.private_sum.terms import PROTOCOL_VERSION, noise_scale_for
from horoball.v1 import device_pb2 as pb
from horoball.v1 import private_sum_pb2
from horoball.wire.private_sum import key_to_proto, report_from_proto, terms_to_proto
from horoball_sdk.testing import FakeCoordinator, schema_of
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper import aggregator
from horoball_server.runtime.gate import Caller, Gate, Service
from horoball_server.runtime.grpc_server import listening
from horoball_simulator.rig import in_background

WIDE = schema_of(["Tea", *(f"Shelf > Item {n}" for n in range(2_000))])
"""Enough values in one report to measure the noise on it."""


class Liar:
    """A coordinator with the real one's certificate and helper token, that tells a phone whatever it likes."""

    def __init__(self, world):
        self.world, self.reports, self.swapped = world, [], {}
        self.public = FakeCoordinator(WIDE, clock=world.clock, policy=world.app.policy)
        self.helper = HelperClient(world.config.helper)
        self.helper_key = self.helper.signed_key()
        self.key = X25519PrivateKey.generate()
        self.rounds = []

    def offer(self, fraction=0.2, **changes):
        terms = replace(
            self.public.open_round(fraction=fraction), deployment=self.world.app.deployment, **changes
        )
        self.rounds = [terms]
        return terms

    def invent(self, terms):
        key = private_sum_pb2.SignedKey.FromString(self.helper_key).public_key
        keys = {"coordinator_key": self.key.public_key().public_bytes_raw(), "helper_key": key}
        return protocol.shard(np.zeros(terms.length, np.int32), terms, **keys)

    def verify(self, terms, reports):
        self.helper.begin(terms)
        return self.helper.verify(terms, reports)

    def share(self, terms, report):
        return protocol.open_as_coordinator(report, terms, by_id([self.key]))

    def release(self, terms, reports):
        return self.helper.release(terms, [sorted(report.id for report in reports)], cohort=len(reports))

    def open(self, terms, reports):
        """Return all that it can learn of these reports' sum: it adds no noise of its own."""
        self.verify(terms, reports)
        own = protocol.aggregate((self.share(terms, report).words for report in reports), terms)
        return protocol.unshard(own, self.release(terms, reports))

    def Enrol(self, request, _):
        return pb.EnrolResponse()

    def CheckIn(self, request, _):
        honest = self.public.check_in(None)
        reply = pb.CheckInResponse(
            rounds=map(terms_to_proto, self.rounds),
            coordinator_key=self.key.public_key().public_bytes_raw(),
            schema_digest=honest.schema_digest,
            model_digest=honest.model_digest,
            catalog_digest=honest.catalog_digest,
            protocol_version=PROTOCOL_VERSION,
        )
        reply.helper_key.ParseFromString(self.helper_key)
        return reply

    def Download(self, request, _):
        digest = self.swapped.get(request.digest, request.digest)
        return pb.DownloadResponse(content=self.public.download(None, digest))

    def Upload(self, request, _):
        self.reports.append(report_from_proto(request.report))
        return pb.UploadResponse()

    DownloadPictures = ListLegacyRounds = GetStatement = ExportDevice = DeleteDevice = None


@pytest.fixture
def victim(world):
    return world.phone("Tea")


@pytest.fixture
def liar(world, victim):
    world.stop_coordinator()
    liar = Liar(world)
    service = Service(
        pb.DESCRIPTOR.services_by_name["DeviceService"], liar, Role.DEVICE, {"Enrol": Role.ENROLMENT}
    )
    gate = Gate(lambda keys: [Caller(Role(key.partition("_")[0])) for key in keys])
    with in_background(listening(world.deployment.coordinator, world.config.listen, gate, [service])):
        yield liar
    liar.helper.close()


def rho_spent(profile, policy):
    return accounting.greatest(
        lambda rho: policy.epsilon_spent(rho) <= profile.privacy().epsilon_spent, 0, 10
    )


def test_invented_phones_isolate_a_report_under_all_the_noise_that_it_paid_for(world, liar, victim):
    terms = liar.offer(least_cohort=100)
    victim.sync()
    opened = liar.open(terms, [*liar.reports, *(liar.invent(terms) for _ in range(99))])
    assert opened.std() == pytest.approx(terms.noise_scale, rel=0.09)
    assert accounting.gaussian_rho(sensitivity=terms.bound, scale=terms.noise_scale) == pytest.approx(
        rho_spent(victim, world.app.policy)
    )


def test_terms_of_its_own_for_one_phone_get_the_budget_and_no_more(world, liar, victim):
    policy, joined = world.app.policy, []
    for fraction in (50, 1.01, 0.6, 0.6, 0.3, 0.3, 0.05, 0.05, 0.05):
        terms = liar.offer(fraction)
        joined += [terms] * len(victim.sync().reported)
    revealed = sum(terms.charge(terms.bound**2) for terms in joined)
    assert 0.9 * policy.budget(BudgetShare.LEARNING) < revealed <= policy.budget(BudgetShare.LEARNING)
    assert len(liar.reports) == len(joined)


def test_weakened_terms_get_no_report(liar, victim):
    for changes, reason in (
        ({"noise_scale": 1}, "BUDGET_EXHAUSTED"),
        ({"least_cohort": 1}, "WEAK_TERMS"),
        ({"bound": 2**20, "noise_scale": 2**30, "length": 2**22}, "WEAK_TERMS"),
        ({"protocol_version": 1}, "UNKNOWN_PROTOCOL"),
    ):
        liar.offer(**changes)
        assert [one.reason for one in victim.sync().refusals] == [reason]
    assert (liar.reports, victim.privacy().epsilon_spent) == ([], 0)


def test_a_report_opens_in_no_second_round_and_under_no_less_noise(liar, victim):
    terms = liar.offer()
    victim.sync()
    victim.sync()
    [report] = liar.reports
    for other in replace(terms, round_id=2), replace(terms, noise_scale=noise_scale_for(100)):
        assert liar.verify(other, [report]) == [Rejection.UNREADABLE_SHARE]


def test_closing_again_gives_nothing_to_average_or_subtract(liar, victim, refused):
    terms = liar.offer()
    victim.sync()
    cohort = [*liar.reports, liar.invent(terms), liar.invent(terms)]
    liar.verify(terms, cohort)
    assert np.array_equal(liar.release(terms, cohort), liar.release(terms, cohort))
    with refused("ALREADY_RELEASED"):
        liar.release(terms, cohort[1:])


def test_checking_a_proof_shows_it_one_point_and_uniform_numbers(liar, victim):
    terms = liar.offer()
    victim.sync()
    [report] = liar.reports
    first, again = (liar.verify(terms, [report])[0] for _ in range(2))
    assert (first.point, first.evaluations.tobytes()) == (again.point, again.evaluations.tobytes())
    own = protocol.verify(liar.share(terms, report), terms, first.point)
    opened = field.reduced(np.add(own.evaluations, first.evaluations, dtype=np.int64).T)
    assert protocol.decide(own, first, terms)
    assert stats.chisquare(np.bincount(opened.view(np.uint8).ravel(), minlength=256)).pvalue > 1e-8


def test_another_model_under_the_same_digest_is_not_used(liar, victim):
    honest = liar.offer(task="training", inputs_digest=liar.public.publish(b"the model that others get"))
    liar.swapped[honest.inputs_digest] = liar.public.publish(b"a model aimed at one person")
    assert victim.sync().error.reason == "WRONG_DOWNLOAD"
    assert (liar.reports, victim.privacy().epsilon_spent) == ([], 0)


def test_its_own_key_in_the_helpers_place_gets_no_report(world, liar, victim):
    own = liar.key.public_key().public_bytes_raw()
    forged = SignedKey.sign(own, int(world.clock.now()) + 60, Ed25519PrivateKey.generate())
    liar.helper_key = key_to_proto(forged).SerializeToString()
    liar.offer()
    assert [one.reason for one in victim.sync().refusals] == ["UNTRUSTED_HELPER_KEY"]
    assert liar.reports == []


def test_a_helper_that_omits_its_noise_leaves_all_that_phones_paid_for(world, monkeypatch):
    monkeypatch.setattr(aggregator, "discrete_gaussian", lambda count, scale: np.zeros(count, np.int64))
    name, phones = world.open_load_round(length=2_000), world.raw_phones(2)
    [terms] = phones[0].check_in().rounds
    for phone in phones:
        phone.report(np.zeros(terms.length))
    assert np.std(world.finish(name).noisy_sum) * terms.unit == pytest.approx(terms.noise_scale, rel=0.09)


@pytest.mark.parametrize(
    "lie",
    [
        lambda answers: answers[:-1],
        lambda answers: [replace(answer, point=0) for answer in answers],
        lambda answers: [replace(answer, evaluations=answer.evaluations[2:]) for answer in answers],
    ],
    ids=["too few answers", "the point zero", "too few evaluations"],
)
def test_a_helpers_malformed_answer_decides_nothing_and_costs_no_phone_its_try(
    world, monkeypatch, refused, lie
):
    world.open_load_round()
    [phone], verify = world.raw_phones(1), aggregator.Aggregator.verify
    report = phone.seal(np.zeros(16))
    with monkeypatch.context() as patch, refused("HELPER_UNAVAILABLE"):
        patch.setattr(aggregator.Aggregator, "verify", lambda *given: lie(verify(*given)))
        phone.upload(report)
    phone.upload(report)
    assert world.status().rounds[0].cohort == 1


def test_a_sum_that_a_helper_has_put_beyond_any_cohort_is_not_learned_from(make_world, monkeypatch):
    monkeypatch.setattr(aggregator, "discrete_gaussian", lambda count, scale: np.full(count, 2**40))
    world = make_world(start_cohort=2, target_cohort=2, training_only_rounds=4, dimensions=2)
    phones = [world.phone("Tea"), world.phone("Jazz")]
    for _ in range(2):
        for phone in phones:
            phone.sync()
        world.settle()
    status = world.status()
    assert status.latest_model_version == 1
    assert status.rounds[-1].note == "The sum is more than any phones could send, and was not used."
