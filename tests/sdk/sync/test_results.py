"""What a phone sends to rounds of results, what it costs, and that each event is counted once."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from horoball.private_sum.policy import BudgetShare
from horoball.private_sum.rejections import Rejection
from horoball.tasks.results import EventKind, results_inputs
from horoball_sdk import Outcome, Purpose, UnavailableError
from tests.harness import COFFEE


def campaigns(fake, phone, count):
    """Launch campaigns, and return their offers in order."""
    for number in range(count):
        fake.add_campaign(f"Offer {number}", COFFEE)
    phone.sync()
    return sorted(phone.offers(count), key=lambda offer: offer.id)


def inputs_of(fake):
    ids = [listing.campaign_id for listing in fake.listings]
    return results_inputs(ids, [1] * len(ids), events=12)


def report(fake, phone):
    """Join a new round. Return its counts by campaign and kind, and whether the phone said that it ran out."""
    terms = fake.open_round("results", inputs := inputs_of(fake), fraction=1)
    assert phone.sync().reported[-1] == "results"
    values = list(fake.vectors.values())[-1] / terms.unit
    return np.rint(values[:-1].reshape(-1, len(EventKind)) / inputs["weights"]), bool(values[-1])


def totals(fake, phone):
    counts, ran_out = report(fake, phone)
    return counts.sum(axis=0).tolist(), ran_out


def abandon(fake, monkeypatch, *rounds):
    digests = [terms.digest for terms in rounds]
    check_in = partial(type(fake).check_in, fake)
    monkeypatch.setattr(fake, "check_in", lambda call: replace(check_in(call), abandoned_rounds=digests))


def charged(phone):
    return sum(entry["rho"] for entry in phone._phone.ledger.entries() if entry["share"] == "results")


NOTHING = [0, 0, 0, 0], False
ONE_ACCEPTANCE = [1, 1, 0, 0], False


def test_results_cost_by_the_event_and_a_spent_phone_says_so_until_its_budget_comes_back(fake, phone):
    offers = campaigns(fake, phone, 30)
    assert (totals(fake, phone), phone.privacy().epsilon_spent) == (NOTHING, 0)
    for offer in offers:
        phone.accept(offer)
    assert totals(fake, phone) == ([27, 0, 0, 0], True)  # Acceptances come first.
    assert totals(fake, phone) == ([0, 0, 0, 0], True)
    fake.open_round(fraction=0.999)
    assert phone.sync().reported == ["census"]  # The learning share is untouched.
    assert 3.9 < phone.privacy().epsilon_spent <= 4
    fake.clock.advance(days=90)
    assert totals(fake, phone) == ([3, 30, 0, 0], False)


def test_an_acceptance_after_six_dismissals_is_counted(fake, phone):
    *dismissed, accepted = campaigns(fake, phone, 7)
    for offer in dismissed:
        phone.dismiss(offer)
    assert totals(fake, phone) == ([0, 6, 6, 0], False)
    phone.accept(accepted)
    assert totals(fake, phone) == ONE_ACCEPTANCE


def test_no_number_of_dismissals_uses_up_the_budget_for_acceptances(fake, phone):
    *dismissed, accepted = campaigns(fake, phone, 120)
    with phone.batch():
        for offer in dismissed:
            phone.dismiss(offer)
    assert totals(fake, phone)[1]
    phone.accept(accepted)
    assert report(fake, phone)[0][-1, EventKind.ACCEPTED] == 1


def test_only_events_under_measurement_consent_are_counted(fake, phone):
    withdrawn, unconsented, counted = campaigns(fake, phone, 3)
    phone.mark_shown(withdrawn)
    phone.withdraw(Purpose.MEASUREMENT)
    phone.mark_shown(unconsented)
    phone.consent(Purpose.MEASUREMENT, notice_version="1")
    phone.mark_shown(counted)
    assert report(fake, phone)[0][:, EventKind.FIRST_VIEW].tolist() == [0, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_weights_and_the_lies_the_ledger_charges_what_was_sent_and_no_more_than_the_share(
    fake, phone, monkeypatch, seed
):
    random = np.random.default_rng(seed)
    cost = 0.0
    for offer in campaigns(fake, phone, 6):
        phone.accept(offer)
    for _ in range(12):
        fake.clock.advance(days=2)
        abandon(fake, monkeypatch, *fake.rounds)
        weights = {
            "weights": 10 ** random.uniform(-3, 0, (6, len(EventKind))),
            "ran_out_weight": np.array(10 ** random.uniform(-2, 0)),
        }
        terms = fake.open_round("results", inputs_of(fake) | weights, fraction=10 ** random.uniform(-1, 1))
        assert phone.sync().reported == ["results"]
        cost += np.square(list(fake.vectors.values())[-1].astype(float)).sum() / (2 * terms.noise_scale**2)
        assert charged(phone) == pytest.approx(cost)
    assert 0.5 < cost / fake.config.policy.budget(BudgetShare.RESULTS) <= 1


def test_the_events_of_an_abandoned_round_are_sent_once_more(fake, phone, monkeypatch):
    counted, lost = campaigns(fake, phone, 2)
    for offer in counted, lost:
        phone.accept(offer)
        assert totals(fake, phone) == ONE_ACCEPTANCE
    abandon(fake, monkeypatch, fake.rounds[-1])
    assert report(fake, phone)[0][:, EventKind.ACCEPTED].tolist() == [0, 1]
    assert totals(fake, phone) == NOTHING


@pytest.mark.parametrize(
    ("rejection", "next_round"),
    [
        (Rejection.ROUND_CLOSED, ONE_ACCEPTANCE),
        (Rejection.OUTDATED_KEY, ONE_ACCEPTANCE),
        (Rejection.INVALID_PROOF, ONE_ACCEPTANCE),
        (Rejection.ALREADY_REPORTED, NOTHING),
        (Rejection.REPORT_ID_TAKEN, NOTHING),
    ],
)
def test_the_events_of_a_rejected_report_are_sent_again_unless_a_copy_of_it_got_in(
    fake, phone, monkeypatch, rejection, next_round
):
    def reject(call, report):
        raise rejection.error()

    phone.accept(campaigns(fake, phone, 1)[0])
    rejected = fake.open_round("results", inputs_of(fake), fraction=1)
    with monkeypatch.context() as patch:
        patch.setattr(fake, "upload", reject)
        assert [refusal.reason for refusal in phone.sync().refusals] == [rejection]
    assert totals(fake, phone) == next_round
    if next_round is ONE_ACCEPTANCE:
        abandon(fake, monkeypatch, rejected)
    assert totals(fake, phone) == NOTHING


@pytest.mark.parametrize(
    "stop",
    [lambda phone: phone.withdraw(Purpose.MEASUREMENT), lambda phone: phone.declare_adult(False)],
    ids=["withdraw", "not an adult"],
)
def test_events_are_not_sent_again_once_sending_was_stopped(fake, phone, monkeypatch, stop):
    phone.accept(campaigns(fake, phone, 1)[0])
    assert totals(fake, phone) == ONE_ACCEPTANCE
    stop(phone)
    phone.consent(*Purpose, notice_version="1")
    phone.declare_adult()
    abandon(fake, monkeypatch, *fake.rounds)
    assert totals(fake, phone) == NOTHING


def test_once_declared_no_adult_a_queued_report_stays_here_and_no_link_is_given(
    fake, phone, monkeypatch, refused
):
    def cut(call, report):
        raise UnavailableError("UNREACHABLE", "Cut.")

    [offer] = campaigns(fake, phone, 1)
    phone.mark_shown(offer)
    fake.open_round("results", inputs_of(fake), fraction=1)
    with monkeypatch.context() as patch:
        patch.setattr(fake, "upload", cut)
        assert phone.sync().outcome is Outcome.FAILED
    phone.declare_adult(False)
    fake.clock.advance(seconds=60)
    assert (phone.sync().outcome, fake.vectors) == (Outcome.SYNCED, {})
    with refused("NOT_ADULT"):
        phone.accept(offer)
