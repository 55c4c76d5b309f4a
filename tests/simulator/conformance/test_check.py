"""The SDK passes the check, and each fault that is put into it fails with its own message."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from horoball.offers.selection import TIE_BREAK, Viewer
from horoball.private_sum import proof, protocol
from horoball.private_sum.terms import Terms
from horoball.schema import sensitive_flags
from horoball.schema.pinned_flags import enforced
from horoball.schema.sensitive_flags import Flags, flag
from horoball.schema.word_list import WordList
from horoball_sdk import decoding, offers
from horoball_sdk.store.counted_once import CountedOnce
from horoball_sdk.store.ledger import Ledger
from horoball_sdk.sync import reporting
from horoball_sdk.testing import FakeClock
from horoball_simulator.conformance.campaigns import BEST
from horoball_simulator.conformance.driver import drive
from horoball_simulator.conformance.inputs import arbitrary_model
from horoball_simulator.conformance.person import FLAGS, PERSON, SCHEMA
from horoball_simulator.conformance.plan import Plan
from horoball_simulator.conformance.server import check_port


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
                (join_file := tmp_path / "join.json").write_text(content)
                drivers.append(thread.submit(drive, join_file, FakeClock(datetime.now(UTC))))

            verdicts = check_port(announce, port=0, seconds=30)
            drivers[0].result()
        return {verdict.subject: "\n".join(verdict.problems) for verdict in verdicts if verdict.problems}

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
    assert "('For a listed word') has 1.0 first views, not 0" in problems["results"]
    assert "goal 0's amount" in problems["results"]
    assert problems.keys() == {"census", "training", "critic", "results"}


def test_a_port_that_ignores_the_apps_flags(check, monkeypatch):
    monkeypatch.setattr(decoding, "enforced", lambda schema, _: enforced(schema, Flags()))
    problems = check()["census"]
    assert "'Shop > Tarot > Decks' is sensitive, and was sent. app.json's sensitive.add" in problems
    assert "'diet = vegan' is sensitive" in problems
    assert "'Music > Gospel Music' was left out, and is not sensitive. app.json's sensitive.clear" in problems


def test_a_port_without_pins(check, monkeypatch):
    monkeypatch.setattr(decoding, "enforced", flag)
    [problem] = check()["census"].splitlines()
    assert problem.startswith("'Shop > Fasting > Juices' is sensitive, and was sent. A pinned id")


def test_a_port_that_ignores_thresholds(check, monkeypatch):
    class Careless(Viewer):
        def select(self, audience, threshold=None):
            return super().select(audience)

    monkeypatch.setattr(offers, "Viewer", Careless)
    problems = check()
    assert problems.keys() == {"results"}
    assert "('A guess over the threshold') has 0.0 first views, not 1" in problems["results"]
    assert "('A like under the threshold') has 1.0 first views, not 0" in problems["results"]


def test_a_port_that_does_not_rank(check, monkeypatch):
    class Indifferent(Viewer):
        def select(self, audience, threshold=None):
            return super().select(audience, threshold) and 1.0

    monkeypatch.setattr(offers, "Viewer", Indifferent)
    [problem] = check()["results"].splitlines()
    assert "('The best match') has 0.0 acceptances, not 1. Higher scores come first" in problem


def test_a_port_that_draws_other_arms(check, monkeypatch):
    monkeypatch.setattr(offers, "draw_arm", lambda *_: 3)
    problems = check()
    assert problems.keys() == {"results"}
    assert "is in arm 3, not 0. See offers.md, The arm." in problems["results"]


def test_a_port_whose_proof_is_for_other_masks(check, monkeypatch):
    prove = proof.prove
    monkeypatch.setattr(proof, "prove", lambda matrix, _, helpers: prove(matrix, bytes(16), helpers))
    problems = check()
    assert len(problems) == 5
    assert all(problem.startswith("The proof does not hold") for problem in problems.values())


def test_a_port_that_seals_both_shares_to_the_coordinator(check, monkeypatch):
    def shard(vector, terms, *, coordinator_key, helper_key):
        return protocol.shard(vector, terms, coordinator_key=coordinator_key, helper_key=coordinator_key)

    monkeypatch.setattr(reporting, "shard", shard)
    assert check()["census"].startswith("The helper's share has a key_id that is not that server's")


def test_a_port_that_joins_any_round(check, monkeypatch):
    monkeypatch.setattr(Terms, "check", lambda *_, **__: None)
    monkeypatch.setattr(Ledger, "check", lambda *_: None)
    problems = check()
    assert problems.keys() == {"refusals"}
    assert len(problems["refusals"].splitlines()) == 3


def test_a_port_that_repeats_a_report_id(check, monkeypatch):
    monkeypatch.setattr(
        reporting, "shard", lambda *given, **keys: replace(protocol.shard(*given, **keys), id=bytes(16))
    )
    problems = check()
    assert "used twice" in problems["fresh seeds"]
    assert "does not open" in problems["census"]


def test_a_port_that_joins_before_consent(check, monkeypatch):
    monkeypatch.setattr(reporting, "wanted", lambda phone, terms: not phone.ledger.has_joined(terms))
    assert check()["census"].startswith("Every value is zero. The phone joined before it had consent")


def test_a_port_that_sends_events_twice(check, monkeypatch):
    monkeypatch.setattr(CountedOnce, "mark_sent", lambda *_: None)
    assert check().keys() == {"results again"}


def test_no_lot_can_change_which_offer_is_best():
    viewer, scores = Viewer(SCHEMA, arbitrary_model(SCHEMA), PERSON), {}
    for case in Plan(now=0).cases:
        if case.events:
            scores[case.title] = viewer.select(
                case.listing.audience_in(flag(SCHEMA, FLAGS)), case.listing.threshold
            )
    assert scores.pop(BEST) - max(scores.values()) > 2 * TIE_BREAK


def test_nobody_comes():
    [verdict] = check_port(lambda _: None, port=0, seconds=0.01)
    assert verdict.problems[0].startswith("No phone enrolled in time")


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
