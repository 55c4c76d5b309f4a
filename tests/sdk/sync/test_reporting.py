"""What a phone refuses, and what it sends when it agrees."""

import json
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from horoball.offers.selection import Threshold
from horoball.schema.sensitive_flags import Flags
from horoball.tasks.census import CensusTask
from horoball.wire.public import encode_arrays
from horoball_sdk import Outcome, Profile, Purpose
from horoball_sdk.interests import Interests
from horoball_sdk.testing import FakeCoordinator, schema_of
from tests.harness import COFFEE, DAY, SCHEMA, sign_up


def reasons(result):
    return [refusal.reason for refusal in result.refusals]


def sent(fake):
    return list(fake.vectors.values())[-1]


@pytest.fixture
def unread(monkeypatch):
    """Fails the test if personal data is read for a round."""
    reads = []
    monkeypatch.setattr(Interests, "person", lambda *given, **named: reads.append(given))
    yield
    assert not reads


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda terms: {"noise_scale": 1}, "BUDGET_EXHAUSTED"),
        (lambda terms: {"bound": 2**16, "greatest_cohort": 100}, "BUDGET_EXHAUSTED"),
        (lambda terms: {"least_cohort": 1}, "WEAK_TERMS"),
        (lambda terms: {"deployment": "another"}, "WRONG_DEPLOYMENT"),
        (lambda terms: {"protocol_version": terms.protocol_version + 1}, "UNKNOWN_PROTOCOL"),
        (lambda terms: {"closes_at": terms.closes_at + 90 * DAY}, "BAD_TERMS"),
        (lambda terms: {"opens_at": terms.opens_at + 3_600}, "OUTSIDE_WINDOW"),
        (lambda terms: {"task": "everything"}, "UNKNOWN_TASK"),
        (lambda terms: {"length": terms.length + 1}, "BAD_TERMS"),
        (lambda terms: {"schema_digest": bytes(32)}, "OTHER_SCHEMA"),
    ],
)
def test_weak_terms_are_refused_before_any_personal_data_is_read(fake, phone, unread, change, reason):
    terms = fake.open_round()
    fake.rounds = [replace(terms, **change(terms))]
    assert reasons(phone.sync()) == [reason]
    assert (fake.vectors, phone.privacy().epsilon_spent) == ({}, 0)


def test_a_swapped_helper_key_is_refused(fake, phone, unread):
    fake.open_round()
    fake.signing_key = Ed25519PrivateKey.generate()
    assert (reasons(phone.sync()), fake.vectors) == (["UNTRUSTED_HELPER_KEY"], {})


def test_a_model_with_a_nan_is_refused_and_the_last_good_one_stays(fake, phone):
    before = phone.scores()
    fake.model = {**fake.model, "points": np.full_like(fake.model["points"], np.nan)}
    result = phone.sync()
    assert (result.outcome, reasons(result)) == (Outcome.SYNCED, ["BAD_PUBLIC_INPUTS"])
    assert not result.upgrade_needed
    assert phone.scores() == before


def test_training_inputs_with_a_nan_in_one_row_are_refused(fake, phone, unread, training_inputs):
    terms = fake.open_round("training", training_inputs)
    points = training_inputs["points"].copy()
    points[SCHEMA.taxonomy.resolve("Opera")] = np.nan
    poisoned = fake.publish(encode_arrays({**training_inputs, "points": points}))
    fake.rounds = [replace(terms, inputs_digest=poisoned)]
    assert (reasons(phone.sync()), fake.vectors) == (["BAD_PUBLIC_INPUTS"], {})


@pytest.fixture
def training_inputs(fake):
    from horoball_server.learning.plan import training_plan
    from horoball_server.learning.step import ITEM_MODEL, Knowledge, RoundForecast

    return training_plan(1)[0].inputs(
        Knowledge(fake.schema, {ITEM_MODEL: fake.model}), RoundForecast(1_000, 4.0)
    )


def test_an_overdraft_is_refused_with_the_budget_its_amounts_and_its_renewal(fake, phone):
    for _ in range(3):
        fake.open_round(fraction=0.4)
    result = phone.sync()
    assert result.reported == ["census", "census"]
    assert str(result.refusals[0]) == (
        "The round would cost rho 0.1088 of the learning budget, which has 0.0544 left of 0.272. "
        "More comes back from 2030-04-01 12:00 UTC."
    )


@pytest.mark.parametrize("trick", ["erase", "consent again", "clock", "89 days"])
def test_nothing_refills_a_periods_budget(fake, phone, tmp_path, trick):
    fake.open_round(fraction=0.9)
    assert phone.sync().reported == ["census"]
    if trick == "erase":
        phone.erase()
    elif trick == "consent again":
        phone.withdraw()
    elif trick == "clock":
        fake.clock.advance(days=100)
        fake.open_round(fraction=0.9)
        assert phone.sync().reported == ["census"]
        fake.clock.advance(days=-100)
    else:
        fake.clock.advance(days=89)
    fake.rounds.clear()
    fake.open_round(fraction=0.9)
    with fake.profile(tmp_path / "phone.db") as again:
        again.consent(*Purpose, notice_version="1")
        again.enrol(fake.code(), afresh=True)
        assert reasons(again.sync()) == ["BUDGET_EXHAUSTED"]


def test_a_round_is_joined_once(fake, phone):
    fake.open_round()
    assert [phone.sync().reported for _ in range(2)] == [["census"], []]


@pytest.mark.parametrize(
    "result", [lambda length: 1 / 0, lambda length: np.full(length, np.nan), lambda length: np.ones(1)]
)
def test_a_task_that_fails_on_this_persons_data_sends_zeros_as_if_nothing_happened(
    fake, phone, monkeypatch, result
):
    monkeypatch.setattr(CensusTask, "vector", lambda task, person: result(task.length))
    fake.open_round()
    outcome = phone.sync()
    assert (outcome.outcome, outcome.reported, outcome.refusals) == (Outcome.SYNCED, ["census"], [])
    assert not sent(fake).any()
    assert phone.privacy().epsilon_spent > 0


def test_someone_not_declared_an_adult_sends_zeros_and_gets_no_offer(fake, phone):
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    phone.sync()
    assert (sent(fake).any(), len(phone.offers())) == (True, 1)
    phone.declare_adult(False)
    fake.open_round()
    assert phone.sync().reported == ["census"]
    assert (sent(fake).any(), phone.offers()) == (False, [])


def test_the_phone_keeps_out_what_is_sensitive_though_the_coordinator_flags_nothing(fake, phone):
    fake.schema = SCHEMA
    assert not SCHEMA.taxonomy.sensitive.any()
    fake.add_campaign("Test strips", replace(COFFEE, all_of=(("Diabetes",),)))
    phone.remove("Espresso")
    phone.like("Diabetes")
    phone.set_attribute("religion", "some")
    fake.open_round()
    assert phone.sync().reported == ["census"]
    assert (sent(fake).any(), phone.offers()) == (False, [])
    assert [interest.sensitive for interest in phone.interests()] == [True]


def test_a_sensitive_id_that_the_app_pins_stays_sensitive_under_any_name_and_parent(world, fake, tmp_path):
    renamed = schema_of(["Food > Cake"]).taxonomy
    fake.schema = replace(SCHEMA, taxonomy=replace(renamed, ids=("Food", "Health > Diabetes")))
    fake.model = FakeCoordinator(fake.schema).model
    fake.open_round()
    config = replace(fake.config, sensitive=world.app.sensitive)
    with Profile(tmp_path / "pinned.db", config, transport=fake, clock=fake.clock) as profile:
        assert sign_up(profile, fake.code(), "Health > Diabetes").sync().reported == ["census"]
    assert not sent(fake).any()


def test_a_schema_with_a_name_long_enough_to_time_is_refused(fake, phone):
    fake.schema = schema_of(["Food"], {"age": ["old", "x" * 501]})
    assert phone.sync().error.reason == "BAD_TAXONOMY"


def renamed(schema, **names):
    taxonomy = schema.taxonomy
    return replace(
        schema, taxonomy=replace(taxonomy, names=tuple(names.get(name, name) for name in taxonomy.names))
    )


WIDE = str.maketrans({code: code + 0xFEE0 for code in range(0x21, 0x7F)})


@pytest.mark.parametrize(
    ("schema", "pins", "like"),
    [
        (schema_of(["Tea"], {"creed".translate(WIDE): ["some"]}), Flags(add={"attribute:creed"}), "Tea"),
        (schema_of(["Tea"], {"religion".translate(WIDE): ["some"]}), Flags(), "Tea"),
        (renamed(schema_of(["Tea", "Diabetes"]), Diabetes="Cake"), Flags(), "Diabetes"),
        (renamed(schema_of(["Tea", "Cake"]), Cake="17"), Flags(add={"17"}), "17"),
        (schema_of(["Tea", "Religion > Candles"]), Flags(clear={"Religion > Candles"}), "Religion"),
        (schema_of(["Tea", "Glaube > Candles"]), Flags(clear={"Glaube > Candles"}), "Glaube"),
        (renamed(schema_of(["Tea", "Soap"]), Soap="HIV"), Flags(clear={"Soap"}), "HIV"),
        (schema_of(["Tea", "17 > Soap"]), Flags(add={"17"}, clear={"17 > Soap"}), "17"),
    ],
)
@pytest.mark.parametrize("synced_first", [False, True])
def test_no_disguise_gets_something_sensitive_into_a_report(tmp_path, schema, pins, like, synced_first):
    fake = FakeCoordinator(schema)
    fake.schema = schema
    fake.config = replace(fake.config, sensitive=Flags(frozenset(pins.add), frozenset(pins.clear)))
    with fake.profile(tmp_path / "new.db") as profile:
        sign_up(profile, fake.code(), "Tea")
        for name in ("creed", "religion"):
            profile.set_attribute(name, "some")
        if synced_first:
            profile.sync()
        profile.like(like)
        fake.open_round()
        assert profile.sync().reported == ["census"]
    assert np.flatnonzero(sent(fake)[:-1]).tolist() == [0]  # Tea alone.


def test_a_batch_cannot_roll_back_the_charge_for_a_report_that_has_left(fake, phone, refused):
    fake.open_round()
    for call in (phone.sync, phone.erase):
        with refused("INSIDE_BATCH"), phone.batch():
            call()
    assert (fake.vectors, len(phone.interests())) == ({}, 1)


@pytest.mark.parametrize(
    ("name", "entry", "relisted"),
    [
        ("Diabetes", "Diabetes", "Diabétes"),
        ("Diabetes", "Diabetes (health)", "Diabétes"),
        ("Kombucha", "Kombucha", "Kombuchá"),
        ("Kombucha", "Kombucha (drink)", "Kombuchá"),
    ],
)
def test_an_import_does_not_reach_a_pinned_category_that_is_listed_again(tmp_path, name, entry, relisted):
    fake = FakeCoordinator(schema_of(["Tea", relisted]))
    fake.schema = schema_of(["Tea", relisted])  # A dishonest coordinator flags nothing.
    fake.config = replace(fake.config, sensitive=Flags(add=frozenset({name})))
    fake.add_campaign("Relisted", replace(COFFEE, all_of=((relisted,),)))
    (tmp_path / "export").mkdir()
    (tmp_path / "export/ads_interests.json").write_text(json.dumps({"topics_v2": ["Tea", entry]}))
    with fake.profile(tmp_path / "new.db") as profile:
        sign_up(profile, fake.code()).sync()
        profile.import_interests(tmp_path / "export")
        fake.open_round()
        assert (profile.sync().reported, profile.offers()) == (["census"], [])
    assert np.flatnonzero(sent(fake)[:-1]).tolist() == [0]  # Tea alone.


def test_the_budget_holds_in_any_90_days_whenever_rounds_are_offered(fake, phone):
    joined = []
    fake.rounds = []
    for day in range(70, 270, 5):
        fake.clock.advance(days=5 if joined else day)
        fake.open_round(fraction=0.199)
        joined += [day] * len(phone.sync().reported)
        assert phone.privacy().epsilon_spent <= 4
    assert max(sum(start <= day < start + 90 for day in joined) for start in joined) == 5
    assert len(joined) > 10  # What leaves the window comes back.


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"task": "a newer task"}, "UNKNOWN_TASK"), ({"protocol_version": 3}, "UNKNOWN_PROTOCOL")],
)
def test_a_round_that_the_phone_does_not_know_is_refused_alone(fake, phone, change, reason):
    fake.add_campaign("Free cup", COFFEE)
    fake.rounds = [replace(fake.open_round(), **change), fake.open_round()]
    result = phone.sync()
    assert (result.outcome, reasons(result), result.reported) == (Outcome.SYNCED, [reason], ["census"])
    assert (result.upgrade_needed, len(phone.offers())) == (True, 1)


def test_under_an_unknown_objective_the_offers_that_need_no_model_go_on(fake, phone):
    fake.add_campaign("By rule", COFFEE)
    fake.add_campaign("By model", COFFEE, threshold=Threshold(0.0))
    assert not phone.sync().upgrade_needed
    assert len(phone.offers()) == 2
    terms = fake.open_round("training", fake.model)
    fake.model = {**fake.model, "objective": np.frombuffer(b"a newer objective", np.uint8)}
    fake.rounds = [replace(terms, inputs_digest=fake.publish(encode_arrays(fake.model))), fake.open_round()]
    result = phone.sync()
    assert (reasons(result), result.reported) == (["UNKNOWN_OBJECTIVE"] * 2, ["census"])
    assert (result.upgrade_needed, [offer.title for offer in phone.offers()]) == (True, ["By rule"])


@pytest.mark.parametrize(("version", "upgrade_needed"), [(0, False), (3, True)])
def test_under_another_protocol_a_phone_keeps_its_offers_and_pays_for_nothing(
    fake, phone, version, upgrade_needed
):
    fake.add_campaign("Free cup", COFFEE)
    fake.open_round()
    fake.protocol_version = version
    result = phone.sync()
    assert (reasons(result), result.upgrade_needed) == (["OTHER_PROTOCOL"], upgrade_needed)
    assert (len(phone.offers()), fake.vectors, phone.privacy().epsilon_spent) == (1, {}, 0)


def test_the_app_is_told_to_upgrade_even_if_a_newer_coordinator_fails_the_sync(fake, phone):
    fake.protocol_version += 1
    fake.schema = schema_of(["Food"], {"age": ["old", "x" * 501]})
    result = phone.sync()
    assert (result.outcome, result.upgrade_needed) == (Outcome.FAILED, True)
