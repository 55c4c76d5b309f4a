"""What the servers and the network can see of phones, over a whole period's plan and a campaign."""

import logging
from contextlib import closing
from types import SimpleNamespace

import pytest

from horoball.model.item_model import ItemModel
from horoball.v1 import match_pb2
from horoball.v1.operator_pb2 import Round
from horoball_sdk.sync.grpc_transport import GrpcTransport
from horoball_sdk.testing import Audience
from horoball_server.coordinator.workflows.folder import latest_knowledge
from horoball_server.learning.step import ITEM_MODEL
from tests.harness import SCHEMA, World

PLANTED = "planted-interest-7f3a"
LEAVES = ("Espresso", "Filter", "Tea", "Bread", "Cycling", "Running", "Chess", "Jazz", "Opera", "Diabetes")


class Tapped(GrpcTransport):
    def __init__(self, endpoint):
        super().__init__(endpoint)
        self.calls = []
        self.sent = b""

    def invoke(self, rpc, request, call):
        reply = super().invoke(rpc, request, call)
        self.calls.append((rpc, request.ByteSize(), len(call.credential), reply.ByteSize()))
        self.sent += request.SerializeToString()
        return reply


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four very different phones, through every kind of round."""
    folder = tmp_path_factory.mktemp("promises")
    root = logging.getLogger()
    handler = logging.FileHandler(folder / "servers.log")
    level = root.level
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    with closing(handler), World(folder, start_cohort=4, target_cohort=4, plans_per_period=1) as world:
        taps = [world.enter_context(closing(Tapped(world.app.coordinator))) for _ in range(4)]
        phones = [
            world.phone(*LEAVES, PLANTED, transport=taps[0]),
            world.phone("Opera", transport=taps[1]),
            world.phone(transport=taps[2]),
            world.phone("Tea", adult=False, transport=taps[3]),
        ]
        phones[0].set_attribute("age", "old")
        phones[0].like("Opera", source=PLANTED)
        phones[1].dislike("Food", "Sport")
        for category in ("Coffee", "Tea", "Jazz"):
            world.launch(Audience(all_of=((category,),)))
        for phone in phones:
            phone.sync()
        world.settle()
        while world.status().rounds[0].state == Round.STATE_OPEN:
            assert all(phone.sync().reported for phone in phones)
            world.settle()
        seen = [len([phone.accept(offer) for offer in phone.offers()]) for phone in phones]
        results = world.open_results()
        assert all(phone.sync().reported for phone in phones)
        world.finish(results)
        yield SimpleNamespace(world=world, taps=taps, phones=phones, seen=seen)
    root.removeHandler(handler)
    root.setLevel(level)


def test_phones_with_any_interests_and_any_offers_make_the_same_calls_of_the_same_sizes(run):
    assert run.seen == [3, 0, 0, 0]
    assert {round_.task for round_ in run.world.status().rounds} == {
        "census",
        "training",
        "critic",
        "segments",
        "results",
    }
    assert all(tap.calls == run.taps[0].calls for tap in run.taps)


def test_a_planted_interest_is_in_no_server_file_log_or_message(run):
    def holders(paths):
        return [path.name for path in paths if path.is_file() and PLANTED.encode() in path.read_bytes()]

    assert len(holders(run.world.folder.glob("*.db"))) == 1  # Its own phone.
    assert b"Opened round" in (log := run.world.folder / "servers.log").read_bytes()
    assert holders([log, *run.world.deployment.folder.rglob("*")]) == []
    # The taxonomy is public, so its names are on the servers. A phone must send none of them.
    names = [PLANTED, *LEAVES[:2], "Cycling", "Opera"]
    assert [name for name in names if name.encode() in run.taps[0].sent] == []


def test_a_phone_that_sends_zeros_uploads_no_run_of_zeros(run):
    assert bytes(8) not in run.taps[3].sent


def test_the_plan_spends_the_learning_share_and_no_more(run):
    budget = run.world.status().budget
    assert 0.999 < budget.learning_rho_spent / budget.learning_rho <= 1
    assert run.phones[2].privacy().epsilon_spent == pytest.approx(budget.epsilon_spent)
    assert budget.epsilon_spent < run.phones[0].privacy().epsilon_spent <= 4


def test_match_is_answered_and_costs_no_privacy(run):
    before = run.world.status()
    answer = run.world.marketer.Match(match_pb2.MatchRequest())
    assert answer.state != match_pb2.REACH_STATE_MODEL_NOT_READY
    assert run.world.status() == before


def test_a_phones_scores_are_the_published_models(run):
    knowledge = latest_knowledge(run.world.deployment.folder)
    model = ItemModel.from_arrays(knowledge.schema, knowledge.artefacts[ITEM_MODEL])
    expected = model.scores(knowledge.schema.person(["Music > Opera"], ["Food", "Sport"]))
    scores = run.phones[1].scores()
    assert scores == {
        category: expected[SCHEMA.taxonomy.index[category]]
        for category in SCHEMA.taxonomy.ids
        if "Health" not in category
    }


def test_the_next_period_trains_on_from_the_last_model(run):
    version = run.world.status().model_version
    run.world.clock.advance(days=91)
    for phone in run.phones:
        phone.sync()
    run.world.settle()
    status = run.world.status()
    assert (status.steps_done, status.model_version) == (0, version)
    assert "census" in run.phones[0].sync().reported
