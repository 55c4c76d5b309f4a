import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest

from horoball_sdk import HoroballError, Outcome, Profile, Purchase, Purpose, UnavailableError
from horoball_sdk.testing import FakeClock
from tests.harness import COFFEE, sign_up


def stored_rows(path):
    with closing(sqlite3.connect(path)) as database:
        return [
            line for line in database.iterdump() if line.startswith("INSERT") and "migrations" not in line
        ]


def test_before_consent_no_method_stores_or_sends_anything(fake, phone, tmp_path):
    fake.add_campaign("Free cup", COFFEE)
    phone.sync()
    [offer] = phone.offers()
    (tmp_path / "likes.csv").write_text("name\nTea\n")
    arguments = {
        **dict.fromkeys(["like", "dislike", "remove", "block_topic", "block_sponsor"], ("Tea",)),
        **dict.fromkeys(["mark_shown", "accept", "dismiss", "picture"], (offer,)),
        **dict.fromkeys(["record_purchase", "record_event"], ("tea",)),
        "record_receipt": ([("Tea", 1)],),
        "record_purchases": ([Purchase("a", [("Tea", 1)])],),
        "remove_purchase": ("a",),
        "offer": (offer.id,),
        "enrol": (fake.code(),),
        "set_attribute": ("age", "old"),
        "import_interests": (tmp_path / "likes.csv",),
    }
    named = {"record_purchase": {"amount_minor": 1, "id": "a"}, "record_receipt": {"id": "a"}}
    methods = [
        name for name, member in vars(Profile).items() if callable(member) and not name.startswith("_")
    ]
    assert len(methods) > 25
    fake.calls.clear()
    with fake.profile(tmp_path / "new.db") as profile:
        for name in set(methods) - {"consent", "close"}:
            with suppress(HoroballError):
                getattr(profile, name)(*arguments.get(name, ()), **named.get(name, {}))
            assert (name, stored_rows(tmp_path / "new.db"), fake.calls) == (name, [], [])


def test_what_was_tried_before_consent_never_appears(fake, tmp_path, refused):
    fake.open_round()
    with fake.profile(tmp_path / "new.db") as profile:
        with refused("NO_CONSENT"):
            profile.like("Tea")
        assert sign_up(profile, fake.code()).sync().reported == ["census"]
        assert profile.interests() == []
    assert not any(vector.any() for vector in fake.vectors.values())


def test_a_receipt_has_the_notice_and_the_time_of_agreeing_to_it(fake, phone):
    first = FakeClock().now()
    fake.clock.advance(days=1)
    phone.consent(Purpose.OFFERS, notice_version="1")
    phone.consent(Purpose.TRAINING, notice_version="2")
    receipts = {
        purpose: (receipt.notice_version, receipt.given_at) for purpose, receipt in phone.consents().items()
    }
    assert receipts == {
        "offers": ("1", first),
        "measurement": ("1", first),
        "training": ("2", fake.clock.now()),
    }


@pytest.mark.parametrize(
    ("purpose", "reported", "offers"),
    [("offers", [], 1), ("training", ["census"], 0), ("measurement", [], 0)],
)
def test_each_purpose_allows_only_its_own_work(fake, tmp_path, purpose, reported, offers):
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    with fake.profile(tmp_path / "new.db") as profile:
        assert sign_up(profile, fake.code(), "Espresso", purposes=[purpose]).sync().reported == reported
        assert len(profile.offers()) == offers


def test_withdrawal_works_offline_and_drops_queued_reports(fake, phone, monkeypatch):
    fake.open_round()

    def cut(call, report):
        raise UnavailableError("UNREACHABLE", "Cut.")

    with monkeypatch.context() as patch:
        patch.setattr(fake, "upload", cut)
        assert phone.sync().outcome is Outcome.FAILED
    fake.calls.clear()
    phone.withdraw()
    fake.clock.advance(seconds=60)
    assert (phone.sync().outcome, fake.calls) == (Outcome.NO_CONSENT, [])
    spent = phone.privacy().epsilon_spent
    phone.consent(*Purpose, notice_version="1")
    assert (phone.sync().reported, fake.vectors) == ([], {})
    assert phone.privacy().epsilon_spent == spent > 0


def test_withdrawal_during_a_download_stops_the_report(fake, phone, monkeypatch):
    fake.open_round("load", {"length": np.array(8)})
    download = fake.download

    def withdraw_meanwhile(call, digest):
        phone.withdraw(Purpose.TRAINING)
        return download(call, digest)

    monkeypatch.setattr(fake, "download", withdraw_meanwhile)
    assert (phone.sync().reported, fake.vectors) == ([], {})
    assert Purpose.TRAINING not in phone.consents()


def test_a_withdrawal_stands_when_the_profile_is_closed_inside_its_batch(fake, tmp_path, refused):
    phone = fake.profile(tmp_path / "closed.db")
    phone.consent(*Purpose, notice_version="1")
    with refused("CLOSED"), phone.batch():
        phone.withdraw()
        phone.close()
    with fake.profile(tmp_path / "closed.db") as reopened:
        assert not reopened.consents()
