"""Metered networks, networks that return, and connections."""

from dataclasses import replace

import grpc
import pytest

from horoball.errors import ExhaustedError
from horoball.offers.selection import Threshold
from horoball.tasks.results import EventKind
from horoball_sdk import Conditions, Outcome, UnavailableError
from horoball_sdk.sync.result import METERED_BYTES
from tests.harness import COFFEE, sign_up


@pytest.mark.parametrize(
    ("large", "titles"),
    [
        ("", ["By model", "By rule"]),
        ("model", ["By rule"]),
        ("catalog", ["By model", "By rule"]),
        ("schema", []),
    ],
)
def test_a_metered_sync_enrols_and_leaves_a_large_schema_or_model(fake, tmp_path, monkeypatch, large, titles):
    fake.add_campaign("By rule", COFFEE)
    fake.add_campaign("By model", COFFEE, threshold=Threshold(0.0))
    fake.open_round()
    check_in = fake.check_in
    sizes = {f"{large}_bytes": METERED_BYTES + 1} if large else {}
    monkeypatch.setattr(fake, "check_in", lambda call: replace(check_in(call), **sizes))
    with fake.profile(tmp_path / "new.db") as profile:
        result = sign_up(profile, fake.code(), "Espresso").sync(Conditions(metered=True))
        assert (result.outcome, profile.enrolled, fake.vectors) == (Outcome.METERED, True, {})
        assert sorted(offer.title for offer in profile.offers()) == titles
        assert profile.sync().reported == ["census"]
        fake.clock.advance(days=2)
        profile.sync(Conditions(metered=True))  # What is large is on the phone by now.
        assert len(profile.offers()) == 2


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        (UnavailableError("UNREACHABLE", "Offline."), Outcome.SYNCED),
        (ExhaustedError("OVERLOADED", "Busy.", retry_seconds=600), Outcome.BACKING_OFF),
    ],
)
def test_the_networks_return_ends_a_wait_unless_the_server_asked_for_it(fake, phone, failure, outcome):
    fake.failure = failure
    phone.sync()
    fake.failure = None
    assert phone.sync().outcome is Outcome.BACKING_OFF
    assert phone.sync(Conditions(network_returned=True)).outcome is outcome


def test_no_connection_outlives_its_call(world, monkeypatch):
    phone = world.phone()
    channels = []
    connect = grpc.secure_channel
    monkeypatch.setattr(
        grpc, "secure_channel", lambda *given: channels.append(connect(*given)) or channels[-1]
    )
    phone.sync()
    phone.statement()
    phone.export()
    world.stop_coordinator()
    assert (phone.sync().outcome, len(channels)) == (Outcome.FAILED, 4)
    for channel in channels:
        with pytest.raises(ValueError, match="closed"):
            channel.unary_unary("/any")(b"", timeout=1)


def test_a_phone_that_is_always_metered_has_its_acceptances_counted_and_joins_no_other_round(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync(Conditions(metered=True))
    phone.accept(*phone.offers())
    fake.open_round()
    fake.open_results()
    result = phone.sync(Conditions(metered=True))
    [vector] = fake.vectors.values()
    assert (result.outcome, result.reported, vector[EventKind.ACCEPTED] > 0) == (
        Outcome.METERED,
        ["results"],
        True,
    )


def test_a_metered_phone_leaves_a_large_round_of_results_and_a_queued_learning_report(
    fake, phone, monkeypatch
):
    def offline(call, report):
        raise UnavailableError("UNREACHABLE", "Offline.")

    fake.open_round()
    with monkeypatch.context() as patch:
        patch.setattr(fake, "upload", offline)
        phone.sync()
    fake.add_campaign("Free cup", COFFEE)
    fake.rounds.append(replace(fake.open_results(), length=METERED_BYTES // 8))
    result = phone.sync(Conditions(metered=True, network_returned=True))
    assert (result.reported, result.refusals) == (["results"], [])
    assert phone.sync().reported == ["census"]
