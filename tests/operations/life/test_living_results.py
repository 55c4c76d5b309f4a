"""Results and bills while phones come and go."""

import numpy as np
import pytest

from horoball.v1 import campaign_pb2, marketer_pb2, operator_pb2
from horoball.wire.catalog import timestamp
from tests.harness import DAY
from tests.operations.life.days import Days, accept, holds

pytestmark = pytest.mark.slow


def week(world, **fields):
    return world.launch(end_time=timestamp(world.clock.now() + 7 * DAY), **fields)


def accept_later(phone):
    phone.sync()
    phone.accept(phone.shown_offers()[0])


def test_a_week_has_figures_within_days_and_settles_after_its_stragglers(exact_world):
    days = Days(exact_world(), act=accept)
    name = week(days.world)
    regulars, stragglers = days.enrol(15, "Espresso"), days.enrol(5, "Espresso")
    days.phones = regulars
    days.live(3)
    first = days.results(name)
    assert (first.periods[0].accepted.estimate, first.share_heard) == (15, 0.75)
    assert (first.total.accepted.low, first.total.accepted.estimate) == (15, 20)

    days.live(8)
    assert days.results(name).campaign.state == campaign_pb2.Campaign.STATE_ENDED
    days.phones += stragglers
    assert days.settled(name, within=3).campaign.billed_minor == 20 * 10


def test_a_campaign_whose_phones_have_left_settles_on_what_was_counted_and_its_interval_allows_for_them(
    exact_world,
):
    days = Days(exact_world(), act=accept)
    name = week(days.world)
    days.phones = days.enrol(20, "Espresso")[:16]
    final = days.settled(name, within=7 + 16)
    assert final.campaign.billed_minor == 16 * 10
    assert holds(final.total.accepted, 20)


def test_ten_offers_a_month_are_counted_all_through_the_window(exact_world):
    accepted = {}

    def sometimes(phone, offer):
        if days.random.random() < 0.3:
            phone.accept(offer)
            accepted[offer.sponsor] += 1

    days, names = Days(exact_world(), act=sometimes), {}
    days.enrol(4, "Espresso")
    for number in map(str, range(30)):
        accepted[number], names[number] = 0, week(days.world, sponsor=number)
        days.live(3)
    final = {number: days.settled(name).total for number, name in names.items()}
    assert {number: total.accepted.estimate for number, total in final.items()} == accepted
    assert {total.reached.estimate for total in final.values()} == {4}


def test_where_phones_run_out_the_interval_says_so_even_when_they_can_no_longer(exact_world):
    days = Days(exact_world(events_per_period=1), act=accept)
    days.enrol(6, "Espresso")
    for _ in range(4):
        name = days.world.launch(end_time=timestamp(days.world.clock.now() + 2 * DAY))
        days.live(5)
    last = days.settled(name)
    assert (last.phones_ran_out, last.campaign.billed_minor) == (True, 0)
    assert holds(last.total.accepted, 6)


def test_newcomers_do_not_close_a_round_on_the_others(exact_world):
    days = Days(exact_world(), act=accept)
    name = week(days.world)
    others = days.enrol(6, "Espresso")
    round_name = days.world.open_results()
    days.enrol(12, "Tea")
    days.world.settle()
    assert [(round_.name, round_.state) for round_ in days.world.status().rounds] == [
        (round_name, operator_pb2.Round.STATE_OPEN)
    ]
    for phone in others:
        phone.sync()
    days.world.settle()
    assert days.results(name).periods[0].accepted.estimate == 6


def test_more_phones_than_a_round_holds_are_all_counted(exact_world, monkeypatch):
    monkeypatch.setattr("horoball.limits.MAX_COHORT", 8)
    days = Days(exact_world(target_cohort=8), act=accept)
    name = week(days.world)
    days.enrol(20, "Espresso")
    assert days.settled(name, within=7 + 16).campaign.billed_minor == 20 * 10
    assert max(round_.cohort for round_ in days.world.status().rounds) == 8


def test_a_budget_cannot_go_below_what_may_be_owed(exact_world, refused):
    days = Days(exact_world(), act=accept)
    name = week(days.world)
    days.enrol(10, "Espresso")
    days.live(2)

    def cut(budget_minor):
        campaign = campaign_pb2.Campaign(name=name, budget_minor=budget_minor)
        request = marketer_pb2.UpdateCampaignRequest(
            campaign=campaign, update_mask={"paths": ["budget_minor"]}
        )
        return days.world.marketer.UpdateCampaign(request).campaign.budget_minor

    with refused("BUDGET_ALREADY_SPENT", field="budget_minor"):
        cut(90)
    assert cut(200) == 200


def test_phones_heard_early_and_not_at_the_end_are_waited_for(exact_world):
    days = Days(exact_world())
    name = week(days.world)
    everyone = days.enrol(10, "Espresso")
    days.live(3)
    for phone in everyone:
        accept_later(phone)
    days.phones = everyone[:3]
    days.live(6)
    waiting = days.results(name)
    assert not waiting.campaign.HasField("billed_minor")
    assert holds(waiting.total.accepted, 10)

    [settlement] = [round_ for round_ in days.world.status().rounds if round_.state == round_.STATE_OPEN]
    days.world.finish(settlement.name)  # Closing it early must not make the bill.
    days.phones = everyone
    assert days.settled(name).campaign.billed_minor == 10 * 10


def test_an_old_release_does_not_hide_what_heard_phones_have_done_since(exact_world):
    days = Days(exact_world())
    name, phones = week(days.world), days.enrol(8, "Espresso")
    for today in phones[:2], [], phones[2:4], phones[4:6], phones[6:]:
        for phone in today:
            accept_later(phone)
        days.live()
    found = days.results(name)
    assert (found.periods[0].accepted.estimate, holds(found.total.accepted, 8)) == (2, True)


def test_rounds_that_too_few_join_come_ever_less_often(make_world):
    days = Days(make_world(least_cohort=5))
    week(days.world)
    days.enrol(2, "Espresso")
    days.live(35)
    deadlines = sorted(round_.deadline.seconds // DAY for round_ in days.world.status().rounds)
    assert np.diff(deadlines).tolist() == [3, 6, 9, 12]
