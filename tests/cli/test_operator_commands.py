"""The operator's everyday commands, against running servers."""

import csv
import json

import numpy as np
import pytest

from horoball.v1 import marketer_pb2, match_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_sdk.sync.result import Outcome
from horoball_server.coordinator.store import pay
from horoball_simulator.load.faults import KINDS
from tests.harness import sign_up
from tests.operations.test_modified_phones import forge


@pytest.fixture
def operate(world, horoball):
    return lambda *arguments: horoball(*arguments, "-d", world.deployment.folder)


def test_status_shows_rejections_and_why_a_round_released_nothing(world, operate, refused):
    name = world.open_load_round()
    honest, modified = world.raw_phones(2)
    honest.report(np.zeros(16))
    with refused("INVALID_PROOF"):
        forge(modified, KINDS[0])
    assert f"{name} is abandoned" in operate("round", "close", name)
    shown = operate("status")
    assert "1 INVALID_PROOF" in shown
    assert "Load test" in shown
    assert f"{name}: 1 reports were accepted, and a release needs 2." in shown
    [round_] = json.loads(operate("status", "--json"))["rounds"]
    assert (round_["cohort"], round_["rejections"]) == (1, {"INVALID_PROOF": 1})


def test_status_shows_the_budget_left_and_when_it_renews(learning, horoball):
    world, _ = learning
    shown = horoball("status", "-d", world.deployment.folder)
    assert "75% left" in shown
    assert f"{world.status().budget.renew_time.ToDatetime():%Y-%m-%d %H:%M} UTC" in shown


def test_status_says_that_the_coordinator_is_down(world, operate, refused):
    world.stop_coordinator()
    with refused("UNREACHABLE") as caught:
        operate("status")
    assert f"{world.app.coordinator.address} is not answering" in str(caught.value)


def test_a_code_enrols_a_phone_until_its_payee_is_revoked(world, operate, refused, tmp_path):
    (tmp_path / "payees.csv").write_text("name;payee\nAda;ada\nBo;bo\n")
    operate("device", "codes", "--from", tmp_path / "payees.csv", "--out", tmp_path / "codes.csv")
    codes = dict(csv.reader((tmp_path / "codes.csv").read_text().splitlines()))
    ada, bo = (sign_up(world.open_profile(name), codes[name], "Tea") for name in ("ada", "bo"))
    assert ada.sync().outcome is Outcome.SYNCED
    said = operate("device", "revoke", "ada", "bo", "cy")
    assert said.splitlines() == [
        "Phones revoked: 1. Payees who now have no phone and no code: 2.",
        "Unknown payees, with no phone, code or earning: 1.",
        "  cy",
    ]
    assert [phone.sync().error.reason for phone in (ada, bo)] == ["UNKNOWN_CREDENTIAL"] * 2
    with refused("UNKNOWN_PAYEES"):
        operate("device", "revoke", "cy")


def test_an_api_key_is_replaced_without_losing_its_campaigns(world, operate, refused):
    name = world.launch()
    old = world.marketer
    secret = operate("key", "create", "marketer", "marketer").strip()
    assert "apiKeys/3" in operate("key", "list")
    operate("key", "revoke", "apiKeys/2")
    world.marketer = MarketerServiceStub(world.channel(secret))
    assert world.marketer.GetCampaign(marketer_pb2.GetCampaignRequest(name=name)).campaign.name == name
    with refused("UNKNOWN_CREDENTIAL"):
        old.ListSegments(match_pb2.ListSegmentsRequest())
    with refused("LAST_OPERATOR_KEY"):
        operate("key", "revoke", "apiKeys/1")


def test_no_key_is_issued_for_a_file_that_cannot_be_written(world, operate, refused, tmp_path):
    with refused("NO_SUCH_FOLDER"):
        operate("key", "create", "marketer", "shop", "--out", tmp_path / "absent" / "shop.key")
    assert "shop" not in operate("key", "list")


def test_a_payout_exports_text_as_text_and_the_same_lines_each_time(world, operate, tmp_path):
    world.launch()
    codes = operate("device", "codes", "=1+1", "bo").split()
    phones = [sign_up(world.open_profile(f"phone-{n}"), code, "Tea") for n, code in enumerate(codes)]
    world.clock.advance(seconds=1)
    assert "Opened rounds/1" in operate("round", "results")
    assert [phone.sync().reported for phone in phones] == [["results"]] * 2
    with world.database.writing() as connection:  # A round of results earns no flat credit.
        pay.add_credits(connection, ["=1+1", "bo"], round_id=2, amount_minor=1)
    for _ in range(2):
        operate("payout", "export", "june", "--out", tmp_path / "june.csv")
        lines = (tmp_path / "june.csv").read_text().splitlines()
        assert lines == [
            "payout,payee,amount_minor,currency,share_minor",
            "june,'=1+1,1,EUR,0",
            "june,bo,1,EUR,0",
        ]
        operate("payout", "paid", "june")
    totals = json.loads(operate("accounts", "--json"))
    assert [totals[f"{part}_minor"] for part in ("earned", "owed", "in_payout", "paid")] == [2, 0, 0, 2]


def test_a_rollback_gives_phones_the_earlier_model_and_drops_the_round_on_the_later(learning, horoball):
    world, phones = learning
    phones[0].sync()
    first = phones[0].scores()
    phones[1].sync()
    world.settle()
    for phone in phones:
        phone.sync()
    assert phones[0].scores() != first

    horoball("model", "rollback", 1, "-d", world.deployment.folder)
    world.settle()
    phones[0].sync()
    assert phones[0].scores() == first
    status = world.status()
    assert (status.rounds[1].state, status.rounds[1].note) == (
        pb.Round.STATE_ABANDONED,
        "The model was rolled back.",
    )
    assert status.steps_done == 2  # Phones had paid for it, so it is not run again.
    assert "Rollback to version 1" in horoball("model", "list", "-d", world.deployment.folder)
