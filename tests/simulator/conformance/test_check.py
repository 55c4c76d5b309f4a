"""The SDK passes the check, and each fault that is put into it fails with its own message."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from horoball import limits
from horoball.credentials import Role, new_credential
from horoball.offers.catalog import Listing
from horoball.offers.selection import Viewer
from horoball.private_sum import proof, protocol
from horoball.schema import sensitive_flags
from horoball.schema.sensitive_flags import Flags, enforced, flag
from horoball.schema.word_list import WordList
from horoball_sdk import Profile, decoding, offers
from horoball_sdk.budget import PrivacyBudget
from horoball_sdk.experiments import closed_outcomes
from horoball_sdk.interests import STATED, Interests
from horoball_sdk.store import store
from horoball_sdk.store.history import CountedOnce, Events, Takedowns
from horoball_sdk.sync import reporting
from horoball_sdk.testing import FakeClock
from horoball_simulator.conformance.driver import drive
from horoball_simulator.conformance.grading import Keys, Transcript, judge
from horoball_simulator.conformance.plan import Plan
from horoball_simulator.conformance.server import _DeviceService, check_port


@pytest.fixture
def check(tmp_path):
    """Run the SDK through the check, and return the problems by subject."""

    def forget_flags():
        for cached in decoding.own_schema, decoding.catalog_of, sensitive_flags._listed_names:
            cached.cache_clear()

    def run():
        with ThreadPoolExecutor(1) as thread:
            drivers = []

            def announce(content):
                join_file = tmp_path / "join.json"
                join_file.write_text(content)
                drivers.append(thread.submit(drive, join_file, FakeClock(datetime.now(UTC))))

            grades = check_port(announce, port=0, seconds=30)
            drivers[0].result()
        return {grade.subject: "\n".join(grade.problems) for grade in grades if grade.problems}

    forget_flags()
    yield run
    forget_flags()


def test_the_sdk_passes(check):
    assert check() == {}


def test_a_port_without_the_word_list(check, monkeypatch):
    monkeypatch.setattr(WordList, "mark", lambda _, names: [False] * len(names))
    problems = check()
    assert "'Shop > Prégnancy Tests' is sensitive, and was sent. The word list" in problems["census"]
    assert "'homeReligion = some' is sensitive" in problems["census"]
    assert "('For a listed word') has 1 first view, not 0" in problems["results"]
    assert "goal 0's amount in arm 2 is 0, not -0.4" in problems["results"]
    assert problems.keys() == {"census", "training", "critic", "results"}


def test_a_port_that_ignores_the_apps_flags(check, monkeypatch):
    monkeypatch.setattr(decoding, "enforced", lambda schema, _: enforced(schema, Flags()))
    problems = check()["census"]
    assert "'Shop > Tarot > Decks' is sensitive, and was sent. app.json's sensitive.add" in problems
    assert "'diet = vegan' is sensitive" in problems
    assert "'Music > Gospel Music' was left out, and is not sensitive. app.json's sensitive.clear" in problems


def test_a_port_that_trusts_a_clearance_under_any_name(check, monkeypatch):
    monkeypatch.setattr(decoding, "enforced", flag)
    [problem] = check()["census"].splitlines()
    assert problem.startswith("'Shop > Raffles' is sensitive, and was sent. A clearance holds only")


def test_a_port_that_ignores_thresholds(check, monkeypatch):
    class Careless(Viewer):
        def select(self, audience, threshold=None):
            return super().select(audience)

    monkeypatch.setattr(offers, "Viewer", Careless)
    problems = check()
    assert problems.keys() == {"results"}
    assert "('A guess over the threshold') has 0 first views, not 1" in problems["results"]
    assert "('A like under the threshold') has 1 first view, not 0" in problems["results"]


def test_a_port_whose_owners_do_not_take_turns(check, monkeypatch):
    monkeypatch.setattr(
        Listing, "owner_key", property(lambda listing: listing.sponsor + listing.creative.title)
    )
    problems = check()["results"]
    assert "has 0 acceptances, not 1. Higher values come first, and owners take turns" in problems


def test_a_port_that_forgets_takedowns_and_misses_lookalikes(check, monkeypatch):
    monkeypatch.setattr(Takedowns, "add", lambda *_: None)
    monkeypatch.setattr(offers, "look_alike", lambda name, other: name.lower() == other)
    lookalike, takedown = check()["results"].splitlines()
    assert "('From a lookalike of a blocked sponsor') has 1 first view, not 0" in lookalike
    assert "has 1 first view, not 0. A takedown holds for good" in takedown


def test_a_port_that_draws_other_arms(check, monkeypatch):
    monkeypatch.setattr(offers, "draw_arm", lambda *_: 3)
    problems = check()
    assert problems.keys() == {"results"}
    assert "is in arm 3, not 0. See offers.md, The arm." in problems["results"]


def test_a_port_whose_proof_is_for_other_masks(check, monkeypatch):
    prove = proof.prove
    monkeypatch.setattr(proof, "prove", lambda matrix, _, *rest: prove(matrix, bytes(16), *rest))
    problems = check()
    assert len(problems) == 7
    assert all(
        problem.startswith("The proof does not hold") and "streams 2 to 4" in problem
        for problem in problems.values()
    )


def test_a_port_that_seals_both_shares_to_the_coordinator(check, monkeypatch):
    def shard(vector, terms, *, coordinator_key, **_):
        return protocol.shard(vector, terms, coordinator_key=coordinator_key, helper_key=coordinator_key)

    monkeypatch.setattr(reporting, "shard", shard)
    assert check()["census"].startswith("The helper's share has a key_id that is not that server's")


def test_a_port_that_joins_any_round(check, monkeypatch):
    monkeypatch.setattr(reporting, "check_terms", lambda *_: None)
    monkeypatch.setattr(PrivacyBudget, "check", lambda *_: None)
    problems = check()
    assert problems.keys() == {"refusals"}
    assert len(problems["refusals"].splitlines()) == 6
    for why in "of another schema", "that has not opened", "that has closed":
        assert f"The phone joined a round {why}." in problems["refusals"]


def test_a_port_that_repeats_a_report_id(check, monkeypatch):
    monkeypatch.setattr(
        reporting, "shard", lambda *given, **keys: replace(protocol.shard(*given, **keys), id=bytes(16))
    )
    problems = check()
    assert "used twice" in problems["fresh seeds"]
    assert "does not open" in problems["census"]


def test_a_port_that_joins_before_consent(check, monkeypatch):
    monkeypatch.setattr(reporting, "wanted", lambda phone, terms: not phone.ledger.has_joined(terms))
    problems = check()
    assert problems.keys() == {"refusals"}
    assert "without consent to training" in problems["refusals"]
    assert "without consent to measurement" in problems["refusals"]


def test_a_port_that_takes_everyone_for_an_adult(check, monkeypatch):
    consent = Profile.consent

    def consent_as_adult(profile, *purposes, **notice):
        consent(profile, *purposes, **notice)
        profile.declare_adult()

    monkeypatch.setattr(Profile, "consent", consent_as_adult)
    problems = check()
    assert problems.keys() == {"not an adult", "results"}
    assert "A phone sends zeros until the person is declared an adult" in problems["not an adult"]
    [problem] = problems["results"].splitlines()
    assert "('For adults') has 0 first views, not 1. No offer may be shown until" in problem


def test_a_port_that_reports_events_from_before_consent(check, monkeypatch):
    add = Events.add
    monkeypatch.setattr(Events, "add", lambda *given, pending, **when: add(*given, pending=True, **when))
    [problem] = check()["results"].splitlines()
    assert "has 1 acceptance, not 0 and 1 first view, not 0. An event from before consent" in problem


def test_a_port_that_answers_the_critic_without_consent_to_offers(check, monkeypatch):
    person = Interests.person
    monkeypatch.setattr(Interests, "person", lambda self, reachable=True, **rest: person(self, **rest))
    problems = check()
    assert problems.keys() == {"without offers"}
    assert "The critic's vector is zeros without consent to offers" in problems["without offers"]


def test_a_port_whose_purchases_are_not_likes(check, monkeypatch):
    put = Interests.put

    def put_if_stated(interests, rows):
        put(interests, [row for row in rows if row.source == STATED])

    monkeypatch.setattr(Interests, "put", put_if_stated)
    [problem] = check()["census"].splitlines()
    assert problem.startswith("'Food > Coffee > Espresso' was left out, and is not sensitive. A purchase is")


def test_a_port_that_counts_actions_from_before_an_entry(check, monkeypatch):
    def from_the_start(phone, entries):
        return closed_outcomes(phone, [replace(entry, entered_at=0) for entry in entries])

    monkeypatch.setattr("horoball_sdk.sync.reporting.closed_outcomes", from_the_start)
    purchase, event = check()["results"].splitlines()
    assert "goal 0's amount in arm 2 is -0.26, not -0.4. Nothing counts from before the entry" in purchase
    assert "goal 1's mark in arm 4 is 1, not 0" in event


def test_a_port_whose_erasure_keeps_interests(check, monkeypatch):
    monkeypatch.setattr(store, "_ERASED_TABLES", set(store._ERASED_TABLES) - {"interests"})
    [problem] = check()["census"].splitlines()
    assert problem.startswith("'Music > Jazz' was liked before an erasure, and was sent.")


def test_a_port_that_sends_events_twice(check, monkeypatch):
    monkeypatch.setattr(CountedOnce, "mark_sent", lambda *_: None)
    assert check().keys() == {"results again"}


def test_nobody_comes():
    [grade] = check_port(lambda _: None, port=0, seconds=0.01)
    assert grade.problems[0].startswith("No phone enrolled in time")


def test_an_unknown_bearer_is_named():
    device = _DeviceService(Plan(now=0))
    assert device.identify(new_credential(Role.DEVICE)) is None
    [grade] = judge(device.plan, device.keys, device.transcript)
    assert "its bearer was not the join file's enrolment_code" in grade.problems[0]


def test_a_check_in_too_many_is_named():
    transcript = Transcript(enrolments=2, erasures=2, check_ins=6, stated_version=True)
    [problem] = judge(Plan(now=0), Keys(), transcript)[0].problems
    assert problem.startswith("6 check-ins came, not 5")


def test_a_phone_looks_at_every_round_of_a_stage():
    assert max(len(stage.rounds) for stage in Plan(now=0).stages) <= limits.MAX_OPEN_ROUNDS


@pytest.mark.slow
@pytest.mark.parametrize(("has_driver", "code", "last"), [(True, 0, "passed"), (False, 1, "failed")])
def test_the_command(tmp_path, has_driver, code, last):
    command = [Path(sys.executable).with_name("horoball"), "dev", "--check", "--port", "0"]
    command += [] if has_driver else ["--timeout", "1"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as dev:
        while has_driver and dev.poll() is None and not (tmp_path / "join.json").exists():
            time.sleep(0.1)
        if has_driver:
            driver = [sys.executable, "-m", "horoball_simulator.conformance.driver", "join.json"]
            subprocess.run(driver, cwd=tmp_path, check=True, timeout=60)
        assert dev.communicate()[0].splitlines()[-1].startswith(f"The port {last}.")
    assert dev.returncode == code
    assert not (tmp_path / "join.json").exists()
