"""What is stored or worked out ahead, to spare a scan or a lock, agrees with the rows that it stands for."""

from dataclasses import replace

import pytest
import sqlalchemy as sa

from horoball.v1 import marketer_pb2, operator_pb2
from horoball_server.coordinator.store import campaigns, devices, tables
from horoball_server.coordinator.workflows import billing, catalog, results
from horoball_server.coordinator.workflows.revising import BulkChange
from tests.harness import DAY
from tests.operations.test_restores import CrashError, back_up, listed, restore, stored, take_down


@pytest.mark.slow
def test_the_counts_of_phones_follow_every_way_in_which_phones_come_and_go(make_world, new_database):
    world = make_world(database=new_database())

    def check(expected):
        world.settle()
        by_day = sa.select(tables.devices.c.last_seen_day, sa.func.count()).filter_by(load=False)
        with world.store.reading() as connection:
            scanned = dict(connection.execute(by_day.group_by("last_seen_day")).all())
            assert devices.fleet(connection, world.clock.now()).everyone.last_seen == scanned
        assert world.status().phones == expected

    world.raw_phones(2, load=True)
    phones = world.raw_phones(3, load=False)
    leaver = world.phone()
    leaver.sync()
    check(4)
    world.clock.advance(days=2)
    phones[0].check_in()
    check(4)
    backup = back_up(world)
    leaver.erase()
    assert leaver.sync().erased
    check(3)
    restore(world, backup, new_database())
    check(3)
    world.clock.advance(days=365)
    check(1)


def test_a_bulk_change_does_not_undo_what_was_changed_while_it_was_worked_out(world):
    paused, ended, untouched = (world.launch() for _ in range(3))
    with world.store.reading() as connection:
        bulk = BulkChange(connection)
    store = bulk.prepare(lambda campaign, _: replace(campaign, most_reach=77))
    world.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=paused))
    world.marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=ended))
    newcomer = world.launch()
    with world.store.exclusive("change all") as transaction:
        store(transaction, world.clock.now())
    found = [stored(world, name) for name in (paused, ended, untouched, newcomer)]
    assert [campaign.state for campaign in found] == ["paused", "ended", "active", "active"]
    assert {campaign.most_reach for campaign in found} == {77}


def test_a_campaign_is_due_sooner_once_the_usual_gap_is_shorter(world):
    world.launch()
    world.clock.advance(seconds=DAY // 2)
    world.settle()
    assert not world.status().rounds
    world.coordinator.config = world.config.model_copy(update={"results_seconds": DAY // 4})
    world.settle()
    assert [round_.task for round_ in world.status().rounds] == ["results"]


@pytest.mark.slow
def test_a_crash_between_the_bills_of_one_round_counts_and_bills_each_campaign_once(world, monkeypatch):
    monkeypatch.setattr(results, "CAMPAIGNS_AT_ONCE", 1)
    names = [world.launch() for _ in range(3)]
    phones = [world.phone("Espresso") for _ in range(2)]

    def report():
        for phone in phones:
            phone.sync()

    report()
    world.clock.advance(days=11)
    world.settle()
    world.clock.advance(seconds=3_600)
    report()
    bill = billing.bill

    def bill_only_one(*arguments):
        monkeypatch.setattr(billing, "bill", crash)
        bill(*arguments)

    def crash(*_):
        raise CrashError

    monkeypatch.setattr(billing, "bill", bill_only_one)
    with pytest.raises(CrashError):
        world.settle()
    assert [stored(world, name).state == "settled" for name in names] == [True, False, False]
    monkeypatch.setattr(billing, "bill", bill)
    world.settle()
    with world.store.reading() as connection:
        assert [len(campaigns.batches(connection, stored(world, name))) for name in names] == [1, 1, 1]
        assert len(connection.execute(tables.bills.select()).all()) == 3
    assert {round_.state for round_ in world.status().rounds} == {operator_pb2.Round.STATE_DONE}


@pytest.mark.slow
def test_a_takedown_or_a_pause_reaches_a_catalog_that_is_left_to_the_job(world, monkeypatch):
    monkeypatch.setattr(catalog, "SMALL_BYTES", -1)
    names = [world.launch() for _ in range(4)]
    world.settle()
    backup = back_up(world)
    take_down(world, names[0])
    assert listed(world) == set(names[1:])
    world.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=names[1]))
    world.settle()
    assert listed(world) == set(names[2:])
    world.marketer.PauseCampaign(marketer_pb2.PauseCampaignRequest(name=names[2]))
    world.restart_coordinator()
    assert listed(world) == {names[3]}
    restore(world, backup)
    assert listed(world) == {names[3]}
