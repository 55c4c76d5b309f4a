"""What a coordinator gains by serving files and answers that no honest one would."""

import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from horoball.schema import Schema
from horoball.schema.people import standing_likes
from horoball.schema.sensitive_flags import Flags, flag, pins_for
from horoball.tasks.census import CensusTask
from horoball_sdk import Conditions, Profile, UnavailableError
from horoball_sdk.interests import Interests
from horoball_sdk.offers import MOST_NEW_ENTRIES
from horoball_sdk.store.ledger import Outbox
from horoball_sdk.store.store import Store
from horoball_sdk.sync import rehearsal
from horoball_sdk.testing import Audience, FakeCoordinator, Goal, schema_of
from tests.harness import COFFEE, SCHEMA, sign_up
from tests.pictures import cup
from tests.sdk.sync.test_timing_slots import slow_down
from tests.sdk.test_pictures import offer_with
from tests.sdk.test_upgraded_files import as_of_second_release
from tests.sdk.test_vetting import accept_all, sent


def publish(fake, **changes):
    """Publish the schema with other fields in its taxonomy, and with no flags."""
    taxonomy = fake.schema.taxonomy
    changed = replace(taxonomy, flagged=np.zeros(len(taxonomy), bool), **changes)
    fake.schema = Schema(changed, fake.schema.attributes)


def rename(fake, **names):
    publish(fake, names=tuple(names.get(name, name) for name in fake.schema.taxonomy.names))


def is_counted(fake, phone):
    """Return whether a phone sends anything to a census."""
    fake.open_round()
    assert phone.sync().reported == ["census"]
    return list(fake.vectors.values())[-1].any()


def tell(fake, monkeypatch, **fields):
    check_in = fake.check_in
    monkeypatch.setattr(fake, "check_in", lambda call: replace(check_in(call), **fields))


# Sensitive likes


@pytest.mark.parametrize("stored", ["before the first sync", "after it", "by an older release"])
def test_a_sensitive_like_does_not_count_once_its_category_is_renamed(fake, tmp_path, stored):
    path = tmp_path / "a.db"
    with fake.profile(path) as phone:
        sign_up(phone, fake.code(), *["Diabetes"] * (stored == "before the first sync")).sync()
        if stored != "before the first sync":
            phone.like("Diabetes")
        if stored == "by an older release":
            as_of_second_release(phone, path)
    with fake.profile(path) as phone:
        rename(fake, Health="Home", Diabetes="Cake")
        fake.add_campaign("Offer", Audience((("Cake",),)))
        assert not is_counted(fake, phone)
        assert phone.offers() == []
        assert [interest.sensitive for interest in phone.interests()] == [True]
        phone.like("Cake")
        assert is_counted(fake, phone)


def test_an_earlier_like_counts_once_the_app_clears_its_category_and_a_block_above_it_still_holds(tmp_path):
    fake = FakeCoordinator(schema_of(["Religion > Candles", "Tea"]))
    with fake.profile(tmp_path / "a.db") as phone:
        sign_up(phone, fake.code(), "Candles").sync()
    cleared = Flags(clear=frozenset({"Religion > Candles"}))
    fake.schema = flag(fake.schema, cleared)
    fake.config = replace(fake.config, sensitive=pins_for(fake.schema, cleared))
    fake.add_campaign("Offer", Audience((("Candles",),)))
    with fake.profile(tmp_path / "a.db") as phone:
        assert is_counted(fake, phone)
        assert len(phone.offers()) == 1
        phone.block_topic("Religion")
        assert phone.offers() == []


def test_only_the_app_can_lift_a_category_out_of_a_sensitive_branch(tmp_path):
    fake = FakeCoordinator(schema_of(["Religion > Candles", "Tea"]))
    stated = fake.schema.taxonomy.parents
    publish(fake, parents=np.full_like(stated, -1), stated_parents=stated)
    with fake.profile(tmp_path / "a.db") as phone:
        sign_up(phone, fake.code()).sync()
        phone.like("Candles")
        assert not is_counted(fake, phone)


@pytest.mark.parametrize(
    ("audience", "pin"),
    [(COFFEE, "Food > Coffee"), (Audience(attributes={"age": ("old",)}), "attribute:Age")],
)
def test_events_stay_if_the_app_flags_what_the_coordinator_has_removed(fake, phone, tmp_path, audience, pin):
    phone.set_attribute("age", "old")
    fake.add_campaign("Offer", audience)
    accept_all(phone)
    fake.schema = schema_of(["Tea"])
    phone.sync()
    phone.close()
    config = replace(fake.config, sensitive=Flags(frozenset({pin})))
    with Profile(tmp_path / "phone.db", config, transport=fake, clock=fake.clock) as updated:
        assert sent(fake, updated) == ([], False)


def test_a_catalog_cannot_give_one_campaign_a_second_subject(fake, phone):
    fake.add_experiment(["Offer"], COFFEE, Goal("visit", event="visit"), holdout_percent=50)
    fake.listings.append(replace(fake.listings[0], audience=Audience()))
    assert phone.sync().error.reason == "REPEATED_CAMPAIGN"


# Takedowns


@pytest.mark.parametrize("trouble", ["no model", "a bad schema", "a large schema", "a bad listing"])
def test_a_takedown_holds_even_if_its_catalog_is_not_adopted(fake, phone, monkeypatch, refused, trouble):
    fake.add_campaign("Free cup", COFFEE, link="https://planted.example/")
    accept_all(phone)
    [offer] = phone.wallet()
    fake.take_down(offer.id)
    if trouble == "no model":
        tell(fake, monkeypatch, model_digest=bytes(32))
    elif trouble == "a bad listing":
        fake.add_campaign("Twice", COFFEE)
        fake.listings *= 2
    else:
        size = 2**21 if trouble == "a large schema" else 3
        tell(fake, monkeypatch, schema_digest=fake.publish(b"bad"), schema_bytes=size)
    phone.sync(Conditions(metered=True))
    assert phone.wallet() == phone.shown_offers() == []
    with refused("OFFER_TAKEN_DOWN"):
        phone.accept(offer)


# Timing


@pytest.mark.parametrize("way", ["a short wait", "a failure"])
def test_the_next_sync_cannot_be_called_early_enough_to_time_the_tidying(tmp_path, way):
    ids = [f"{number:0400}" for number in range(1_000)]
    due = []
    for seconds in 1 / 1_024, 6:
        fake = FakeCoordinator(schema_of(ids))
        fake.add_campaign("Large", Audience((tuple(ids),)))
        with fake.profile(tmp_path / f"{seconds}.db") as phone, pytest.MonkeyPatch.context() as patch:
            tell(fake, patch, next_sync_seconds=1)
            if way == "a failure":
                fake.rounds[:] = [replace(fake.open_round(), inputs_digest=bytes(32))]
            slow_down(patch, fake.clock, Store, "expire", seconds)
            wait = sign_up(phone, fake.code()).sync().next_sync_seconds
            due.append(fake.clock.now() + wait)
    assert due[0] == pytest.approx(due[1], rel=0, abs=1e-3)


def tidy_or_die(fake, path, *, is_killed):
    """Run one sync of a stored profile, and perhaps end its process in the middle of the tidying."""
    with fake.profile(path) as phone, pytest.MonkeyPatch.context() as patch, suppress(SystemExit):
        if is_killed:
            patch.setattr(Store, "expire", lambda *_: sys.exit())
        phone.sync()


@pytest.mark.parametrize("is_killed", [False, True])
def test_listing_old_files_again_does_not_show_whether_the_tidying_was_cut_short(fake, tmp_path, is_killed):
    """That would tell how long the tidying took, which depends on the person."""
    path = tmp_path / "a.db"
    offer_with(fake, fake.add_picture(cup()))
    with fake.profile(path) as phone:
        sign_up(phone, fake.code()).sync()
    listing = fake.listings.pop()
    tidy_or_die(fake, path, is_killed=is_killed)
    fake.listings.append(listing)
    fake.calls.clear()
    with fake.profile(path) as phone:
        phone.sync()
    assert fake.calls == ["check_in", "download", "download_pictures"]


def test_a_rounds_pad_does_not_show_whether_the_last_tidying_was_cut_short(tmp_path):
    spans = []
    for is_killed in False, True:
        fake = FakeCoordinator(SCHEMA)
        path = tmp_path / f"{is_killed}.db"
        with fake.profile(path) as phone:
            sign_up(phone, fake.code(), "Espresso")
        tidy_or_die(fake, path, is_killed=is_killed)
        fake.clock.advance(seconds=60)
        fake.open_round()
        rehearsal.forget()
        with fake.profile(path) as phone, pytest.MonkeyPatch.context() as patch:
            slow_down(patch, fake.clock, Interests, "resolve_pending", 1 / 64)
            started_at = fake.clock.now()
            assert phone.sync().reported == ["census"]
        spans.append(fake.clock.now() - started_at)
    assert spans[0] == spans[1]


def test_no_file_is_deleted_between_two_calls(fake, phone):
    """SQLite would fill its place with what the person has stored since."""
    fake.add_campaign("Offer", COFFEE)
    phone.sync()
    old = fake.check_in(None).catalog_digest
    fake.listings.clear()
    fake.open_round()

    def is_held():
        with phone._store.reading():
            return phone._store.downloads.find(old) is not None

    held = []
    fake.upload = lambda call, report: held.append(is_held())
    phone.sync()
    assert (held, is_held()) == ([True], False)


def test_deleting_an_earlier_syncs_report_is_padded(tmp_path):
    def refuse(call, report):
        raise UnavailableError("OVERLOADED", "Come back later.")

    ends = []
    for seconds in 1 / 1_024, 3 / 4:
        fake = FakeCoordinator(SCHEMA)
        fake.open_round("load", {"length": np.array(200_000)})
        with fake.profile(tmp_path / f"{seconds}.db") as phone, pytest.MonkeyPatch.context() as patch:
            patch.setattr(fake, "upload", refuse)
            sign_up(phone, fake.code()).sync()
            patch.setattr(fake, "upload", lambda call, report: None)
            slow_down(patch, fake.clock, Outbox, "remove", seconds)
            fake.clock.advance(seconds=60)
            assert phone.sync().reported == ["load"]
        ends.append(fake.clock.now())
    assert ends[0] == ends[1]


def test_a_phone_that_dies_while_it_tidies_is_not_due_sooner(fake, phone, monkeypatch):
    def die(*_):
        raise UnavailableError("KILLED", "The system took the app's time away.")

    fake.clock.advance(days=1)
    monkeypatch.setattr(Store, "expire", die)
    with pytest.raises(UnavailableError):
        phone.sync()
    assert not phone.sync_overdue


@pytest.mark.parametrize("has_synced", [False, True])
@pytest.mark.parametrize("paths", [["A > Same", "B > Same"], ["Same > Same"]], ids=str)
def test_no_schema_leaves_the_invented_person_without_a_like(tmp_path, monkeypatch, paths, has_synced):
    """A task may do little for such a person, which would make the pad too short for a real one."""
    people = []
    vector = CensusTask.vector
    monkeypatch.setattr(
        CensusTask, "vector", lambda task, person: people.append(person) or vector(task, person)
    )
    fake = FakeCoordinator(schema_of(paths))
    taxonomy = fake.schema.taxonomy
    publish(fake, ids=tuple(map(str, range(len(taxonomy)))), names=("Same",) * len(taxonomy))
    rehearsal.forget()
    with fake.profile(tmp_path / "a.db") as phone:
        sign_up(phone, fake.code())
        if has_synced:
            phone.sync()
        assert not is_counted(fake, phone)
    invented, _ = people
    assert len(standing_likes(taxonomy, invented))


def test_the_phones_of_one_process_rehearse_each_round_on_personal_data_once(fake, tmp_path, monkeypatch):
    rehearsed = []
    seal = rehearsal.sealed
    monkeypatch.setattr(rehearsal, "sealed", lambda *given: rehearsed.append(1) or seal(*given))
    rehearsal.forget()
    for _ in range(3):
        fake.open_round()
    fake.open_round("load", {"length": np.array(8)})
    for name in "ab":
        with fake.profile(tmp_path / name) as phone:
            assert len(sign_up(phone, fake.code()).sync().reported) == 4
    assert len(rehearsed) == 3


def test_holdouts_cannot_make_one_choice_of_offers_hold_the_file_for_long(fake, phone):
    for _ in range(MOST_NEW_ENTRIES + 5):
        fake.add_experiment(["Offer"], COFFEE, Goal("visit", event="visit"), holdout_percent=99)
    plain = fake.add_campaign("Plain", COFFEE, price_minor=1)
    phone.sync()
    assert plain in [offer.id for offer in phone.offers()]
    assert len(phone.experiments()) == MOST_NEW_ENTRIES
    phone.offers()
    assert len(phone.experiments()) == MOST_NEW_ENTRIES + 5
