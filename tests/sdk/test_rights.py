"""Export and erasure, against the real coordinator."""

import json
import secrets

from horoball.tasks.results import results_inputs
from horoball_sdk import Outcome
from horoball_sdk.testing import FakeCoordinator, FrequencyCap
from tests.harness import COFFEE, SCHEMA, sign_up


def test_an_export_has_what_the_phone_holds_and_infers_and_what_the_server_holds(make_world):
    world = make_world(start_cohort=2)
    phone = world.phone("Espresso")
    other = world.phone()
    phone.sync()
    other.sync()
    world.settle()
    phone.sync()
    exported = json.loads(phone.export())
    assert [interest["path"] for interest in exported["interests"]] == ["Food > Coffee > Espresso"]
    assert (len(exported["consents"]), len(exported["ledger"]), bool(exported["guesses"])) == (3, 1, True)
    assert [entry["task"] for entry in exported["coordinator"]["participations"]] == ["census"]
    world.stop_coordinator()
    assert "Cannot reach" in json.loads(phone.export())["coordinator"]["not_fetched"]


def test_after_an_erase_no_planted_string_is_left_in_any_file(fake, tmp_path):
    (folder := tmp_path / "phone").mkdir()
    planted = [f"planted-{number}-" + "x" * 400 for number in range(300)]
    with fake.profile(folder / "profile.db") as profile:
        sign_up(profile, code := fake.code(), "Espresso", *planted)
        profile.set_attribute("planted-name", "planted-value")
        profile.block_sponsor("planted-sponsor")
        profile.sync()
        profile.remove(*planted[::2])
        assert b"planted" in (folder / "profile.db").read_bytes()
        profile.erase()
        left = b"".join(path.read_bytes() for path in folder.iterdir())
        assert [text for text in (b"planted", b"xxxx", b"Espresso", code.encode()) if text in left] == []
        assert (profile.consents(), profile.interests()) == ({}, [])


def test_an_erased_ledger_does_not_show_how_many_offers_were_seen(fake, tmp_path):
    campaign = fake.add_campaign("Free cup", COFFEE)
    with fake.profile(tmp_path / "a.db") as active, fake.profile(tmp_path / "b.db") as idle:
        for profile in (active, idle):
            sign_up(profile, fake.code(), "Espresso").sync()
        active.accept(active.offers()[0])
        fake.open_round("results", results_inputs([campaign], [1], events=12), fraction=1)
        opened_at = fake.clock.now() + 60
        for profile in (active, idle):
            fake.clock.time = opened_at
            profile.sync()
        before = active.privacy()
        assert before != idle.privacy()
        for profile in (active, idle):
            profile.erase()
        assert active.privacy() == idle.privacy()
        assert active.privacy().epsilon_spent >= before.epsilon_spent


def test_the_servers_deletion_is_retried_until_confirmed(world):
    phone = world.phone("Espresso")
    phone.sync()
    world.stop_coordinator()
    phone.erase()
    assert (phone.sync().outcome, phone.erasure_pending) == (Outcome.FAILED, True)
    world.start_coordinator()
    assert world.status().phones == 1
    phone.close()
    world.clock.advance(seconds=60)
    [path] = world.folder.glob("*.db")
    restarted = world.open_profile(path.stem)
    assert (restarted.sync().erased, restarted.erasure_pending, world.status().phones) == (True, False, 0)


def test_erasing_during_a_round_does_not_spoil_it(make_world):
    world = make_world(start_cohort=2)
    phones = [world.phone("Espresso"), world.phone("Tea")]
    for phone in phones:
        phone.sync()
    world.settle()
    assert [phone.sync().reported for phone in phones] == [["census"]] * 2
    phones[0].erase()
    assert phones[0].sync().erased
    assert world.finish("rounds/1").noisy_sum


def test_an_erased_file_does_not_show_how_often_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "token_bytes", lambda size: b"\x01" * size)
    headers = []
    for views in 0, 20:
        fake = FakeCoordinator(SCHEMA)
        path = tmp_path / f"{views}.db"
        fake.add_campaign("Free cup", COFFEE, frequency_cap=FrequencyCap(20))
        with fake.profile(path) as profile:
            sign_up(profile, fake.code(), "Espresso").sync()
            [offer] = profile.offers()
            assert all(profile.mark_shown(offer) for _ in range(views))
            before = path.read_bytes()[:100]
            profile.erase()
        headers.append((before, path.read_bytes()[:100], path.stat().st_size))
    assert headers[0][0] != headers[1][0]
    assert headers[0][1:] == headers[1][1:]
