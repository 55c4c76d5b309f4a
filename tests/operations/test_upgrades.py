"""Servers and phones of different versions, and a coordinator that is upgraded in the middle of a plan."""

import numpy as np

from horoball.credentials import Role, new_credential
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.v1 import device_pb2, operator_pb2
from horoball_sdk.sync.transport import Call
from horoball_server.learning import plan
from horoball_server.learning.generator.critic_round import CriticStep


def test_a_version_with_fewer_training_rounds_finishes_the_stored_plan(make_world, monkeypatch):
    monkeypatch.setattr(plan, "critic_steps", lambda fraction, population: [CriticStep(fraction, 2, 256)])
    world = make_world(start_cohort=2, target_cohort=2, dimensions=2, plans_per_period=1)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    tasks = []
    for phone in phones:
        phone.sync()
    for number in range(1, 6):
        world.settle()
        if number == 4:
            monkeypatch.setattr(plan, "TRAINING_ROUNDS", 2)
            world.restart_coordinator()
        tasks += phones[0].sync().reported
        phones[1].sync()
    world.settle()
    assert tasks == ["census", "training", "training", "training", "critic"]
    notes = [f"{task} round {number}" for number, task in enumerate(tasks, 1)]
    models = world.operator.ListModels(operator_pb2.ListModelsRequest()).models
    assert [model.note for model in reversed(models)][-5:] == notes


def test_a_phone_is_offered_only_the_rounds_of_a_version_that_it_speaks(learning):
    world, _ = learning
    phones = world.raw_phones(3, load=False)
    spoken = ([], [PROTOCOL_VERSION + 1], [1, PROTOCOL_VERSION])
    replies = [
        world.transport.invoke("CheckIn", device_pb2.CheckInRequest(protocol_versions=versions), phone.call)
        for phone, versions in zip(phones, spoken, strict=True)
    ]
    assert [[terms.protocol_version for terms in reply.rounds] for reply in replies] == [
        [],
        [],
        [PROTOCOL_VERSION],
    ]
    assert all(reply.protocol_version == PROTOCOL_VERSION and reply.catalog_digest for reply in replies)
    world.settle()
    assert dict(world.status().phones_by_version) == {1: 1, PROTOCOL_VERSION: 4}


def test_a_report_made_under_another_version_of_the_terms_is_in_no_sum(world, refused):
    name = world.open_load_round()
    [phone] = world.raw_phones(1)
    with refused("UNKNOWN_ROUND"):
        phone.upload(phone.seal(np.zeros(16), protocol_version=PROTOCOL_VERSION + 1))
    assert world.finish(name).round.cohort == 0


def test_learning_waits_until_half_of_the_phones_speak_its_protocol(make_world):
    world = make_world(start_cohort=2, training_only_rounds=4, dimensions=2)
    phones = world.raw_phones(6, load=False)
    for upgraded, rounds in (2, 0), (3, 1):
        for number, phone in enumerate(phones):
            request = device_pb2.CheckInRequest(protocol_versions=[PROTOCOL_VERSION] * (number < upgraded))
            world.transport.invoke("CheckIn", request, phone.call)
        world.settle()
        assert len(world.status().rounds) == rounds


def test_an_old_phone_that_enrols_again_under_its_credential_outlasts_a_restart(world):
    credential = new_credential(Role.DEVICE)

    def enrol():
        request = operator_pb2.CreateEnrolmentCodesRequest(payees=["payee"])
        world.transport.enrol(Call(world.operator.CreateEnrolmentCodes(request).codes[0], 30), credential)

    enrol()
    world.operator.RevokeDevices(operator_pb2.RevokeDevicesRequest(payees=["payee"]))
    world.clock.advance(days=1)
    enrol()
    world.restart_coordinator()
    assert world.status().phones == 1
