"""Nothing that an operator did for safety or money is undone by a restore."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from horoball.schema import Schema
from horoball.schema.sensitive_flags import sensitive_names, with_flags
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import decode_catalog
from horoball.wire.public import encode_schema
from horoball_sdk.testing import schema_of
from horoball_server.admin import backups
from horoball_server.coordinator.rules.campaign import CampaignState, Review
from horoball_server.coordinator.rules.rounds import Lane, RoundState
from horoball_server.coordinator.store import campaigns, marketers, models, publication, rounds, tables
from horoball_server.coordinator.store.decisions import DecisionLog, keep
from horoball_server.coordinator.workflows import marketers as terms
from horoball_server.coordinator.workflows import upkeep
from horoball_server.coordinator.workflows.rounds import release_round
from tests.harness import SCHEMA
from tests.operations import books

pytestmark = pytest.mark.slow


class CrashError(Exception):
    pass


def back_up(world, name="backup"):
    backups.back_up(world.deployment.folder, world.folder / f"{name}.tar")
    return world.folder / f"{name}.tar"


def restore(world, backup, database=None):
    world.stop_coordinator()
    world.stop_helper()
    shutil.rmtree(world.deployment.folder)
    backups.restore(backup, world.deployment.folder, database=database)
    world.start_helper()
    world.start_coordinator()


def log_of(world):
    return world.coordinator.folder.log_path


def take_log_away(world):
    content = log_of(world).read_bytes()
    log_of(world).unlink()
    return content


def append_to_log(world, content):
    with log_of(world).open("ab") as file:
        file.write(content)


def read(world, function, *arguments):
    with world.store.reading() as connection:
        return function(connection, *arguments)


def stored(world, name):
    return read(world, campaigns.get, None, int(name.removeprefix("campaigns/")))


def listed(world):
    content = read(world, publication.get_blob, read(world, publication.read).catalog_digest)
    return {f"campaigns/{listing.campaign_id}" for listing in decode_catalog(content)}


def take_down(world, name):
    world.operator.TakeDownCampaign(pb.TakeDownCampaignRequest(name=name, reason="Phishing"))


def end(marketer, name):
    marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=name))


def set_schema(world, schema):
    world.operator.UpdateSchema(pb.UpdateSchemaRequest(schema=encode_schema(schema), allow_renaming=True))


def category_id(name):
    return SCHEMA.taxonomy.ids[SCHEMA.taxonomy.names.index(name)]


def least_price(world):
    return read(world, marketers.least_price_minor)


def test_every_kind_of_decision_outlasts_two_restores_and_no_id_is_used_again(make_world, new_database):
    world = make_world(database=new_database())
    books.enrolable(world, "ann", "bob")
    books.credit(world, "ann", "bob", amount_minor=5)
    running, ended, billed, harmful = (world.launch() for _ in range(4))
    backup = back_up(world)

    later_billed, later_carried, later_harmful = (world.launch() for _ in range(3))
    end(world.marketer, ended)
    for name, accepted in (billed, 100), (later_billed, 50), (later_carried, 7):
        books.settle(world, name, accepted)
    take_down(world, harmful)
    take_down(world, later_harmful)
    world.set_terms("marketer", credit_limit_minor=10**8)
    set_schema(world, with_flags(read(world, publication.schema), [category_id("Chess")]))
    world.settle()
    books.credit(world, "ann", amount_minor=3)  # The backup never sees this credit.
    [first_invoice] = books.invoice(world)
    books.receive(world, first_invoice)
    assert books.pay_out(world, "first") == {"ann": 8 + 500, "bob": 5 + 250}

    for invoice_name in "invoices/2", "invoices/3":
        before = books.checked_accounts(world), books.invoices(world), books.payouts(world)
        restore(world, backup, new_database())
        assert (books.checked_accounts(world), books.invoices(world), books.payouts(world)) == before
        assert before[0].carried_minor == {"marketer": 70}
        assert listed(world) == {running}
        assert stored(world, ended).state is CampaignState.ENDED
        assert {stored(world, name).review for name in (harmful, later_harmful)} == {Review.TAKEN_DOWN}
        marketer = read(world, marketers.get, "marketer")
        assert (marketer.trusted, marketer.credit_limit_minor) == (False, 10**8)
        assert category_id("Chess") in sensitive_names(read(world, publication.schema))

        assert books.pay_out(world, f"nothing before {invoice_name}") == {}
        books.credit(world, "ann", amount_minor=2)
        assert books.pay_out(world, f"after {invoice_name}") == {"ann": 2}
        books.settle(world, world.launch(), 100)
        assert books.invoice(world) == [invoice_name]


def test_a_flag_outlasts_a_restore_though_a_later_schema_dropped_its_category(world):
    backup = back_up(world)
    set_schema(world, with_flags(read(world, publication.schema), [category_id("Chess")]))
    set_schema(world, Schema(schema_of(["Food > Tea", "Food > Bread", "Music > Jazz"]).taxonomy, ()))
    restore(world, backup)
    assert category_id("Chess") in sensitive_names(read(world, publication.schema))


def test_a_rollback_outlasts_a_restore_and_no_released_sum_brings_the_dropped_model_back(learning):
    world, phones = learning
    good = read(world, models.latest_version)
    for phone in phones:
        phone.sync()
    world.settle()
    assert read(world, models.artefact_digests, good + 1) != read(world, models.artefact_digests, good)
    for phone in phones:
        phone.sync()
    world.operator.CloseRound(pb.CloseRoundRequest(name=world.status().rounds[0].name))
    release_round(world.coordinator, read(world, rounds.unfinished, Lane.LEARNING))
    assert read(world, rounds.unfinished, Lane.LEARNING).state is RoundState.RELEASED
    backup = back_up(world)
    world.operator.RollBackModel(pb.RollBackModelRequest(version=good))
    restore(world, backup)
    world.settle()
    published = read(world, publication.read).model_version
    assert read(world, models.artefact_digests, published) == read(world, models.artefact_digests, good)


def test_the_ended_campaign_of_a_marketer_who_came_after_the_backup_is_billed(world):
    backup = back_up(world)
    newcomer = world.new_marketer("newcomer")
    name = world.launch(by=newcomer, sponsor="Tearoom")
    world.operator.ApproveCampaign(pb.ApproveCampaignRequest(name=name, etag=stored(world, name).etag))
    end(newcomer, name)
    restore(world, backup)
    books.settle(world, name, 100)
    assert books.checked_accounts(world).billed_minor["newcomer"] == 1_000


@pytest.mark.parametrize("restarts", [False, True], ids=["goes on", "restarts"])
def test_a_crash_before_a_commit_decides_nothing_and_one_after_it_loses_nothing(
    make_world, new_database, monkeypatch, restarts
):
    world = make_world(database=new_database())
    backup = back_up(world)
    record = DecisionLog.record

    def crash(*_):
        raise CrashError

    monkeypatch.setattr(DecisionLog, "record", lambda *arguments: crash(record(*arguments)))
    with pytest.raises(CrashError):
        terms.change_terms(world.coordinator, "marketer", trusted=False)
    monkeypatch.undo()
    monkeypatch.setattr(DecisionLog, "confirm", crash)
    with pytest.raises(CrashError):
        terms.set_least_price(world.coordinator, 7)
    monkeypatch.undo()
    if restarts:
        world.restart_coordinator()
    else:
        terms.assign_sponsor(world.coordinator, "Roastery", "marketer")
    append_to_log(world, b'\ndecision 12 after 0 {"writes": [' + bytes(50))
    restore(world, backup, new_database())
    assert (least_price(world), read(world, marketers.get, "marketer").trusted) == (7, True)


def test_a_late_log_is_replayed_beside_the_campaigns_and_the_pay_that_came_meanwhile(
    make_world, new_database
):
    world = make_world(database=new_database())
    books.enrolable(world, "ann")
    backup = back_up(world)

    def launch():
        request = marketer_pb2.CreateCampaignRequest(campaign=world.draft(), request_id="the same")
        return world.marketer.CreateCampaign(request).campaign.name

    old = launch()
    books.settle(world, old, 100)
    books.credit(world, "ann", amount_minor=5)
    assert books.pay_out(world, "first") == {"ann": 5}
    old_log = take_log_away(world)
    restore(world, backup, new_database())
    new = launch()
    books.credit(world, "ann", amount_minor=2)
    append_to_log(world, old_log)
    world.settle()
    assert (stored(world, old).state, listed(world)) == (CampaignState.SETTLED, {new})
    assert books.checked_accounts(world).billed_minor == {"marketer": 1_000}
    assert books.pay_out(world, "second") == {"ann": 2}


@pytest.mark.parametrize("keeps_new_lines", [True, False], ids=["joined", "overwritten"])
def test_a_log_that_comes_after_new_decisions_is_refused_until_one_history_is_chosen(
    world, refused, keeps_new_lines
):
    backup = back_up(world)
    terms.set_least_price(world.coordinator, 7)
    old_log = take_log_away(world)
    restore(world, backup)
    for price in 8, 9:
        terms.set_least_price(world.coordinator, price)
    if not keeps_new_lines:
        take_log_away(world)
    append_to_log(world, old_log)
    with refused("ROLLED_BACK"):
        books.pay_out(world, "first")
    with refused("LOG_DOES_NOT_FIT"):
        upkeep.start(world.coordinator)
    log_of(world).write_bytes(old_log)
    restore(world, backup)
    assert least_price(world) == 7


def test_the_logs_of_replicas_are_refused_alone_and_replayed_when_joined_in_any_order(
    make_world, new_database, refused
):
    world = make_world(database=new_database())
    backup = back_up(world)
    parts = []
    for price in 7, 8, 9, 10:
        terms.set_least_price(world.coordinator, price)
        parts.append(take_log_away(world))
    append_to_log(world, parts[0] + parts[2])
    world.restart_coordinator()  # A replica needs no other's log while the database is whole.
    with refused("LOG_DOES_NOT_FIT"):
        restore(world, backup, new_database())
    world.stop_coordinator()
    log_of(world).write_bytes(parts[1] + parts[3] + parts[0] + parts[2] + parts[0])
    world.start_coordinator()
    assert least_price(world) == 10


def test_a_database_put_back_under_a_running_server_pays_nobody_twice(world, refused):
    books.enrolable(world, "ann")
    books.credit(world, "ann", amount_minor=5)
    path = world.deployment.coordinator / "coordinator.db"
    with closing(sqlite3.connect(path)) as database, closing(sqlite3.connect(":memory:")) as copy:
        database.backup(copy)
        assert books.pay_out(world, "first") == {"ann": 5}
        copy.backup(database)  # No key has changed since, so the vault notices nothing.
    append_to_log(world, b"".join(b"\n%064x 1." % number for number in range(1_000)))
    with refused("ROLLED_BACK"):
        books.pay_out(world, "second")
    world.settle()
    assert books.pay_out(world, "second") == {}
    assert books.checked_accounts(world).paid_minor == 5


def test_a_restore_without_the_log_says_what_is_at_stake_and_still_starts(world, horoball, tmp_path):
    terms.set_least_price(world.coordinator, 7)
    backup = back_up(world)
    assert "Copy the old host's log" not in horoball("restore", backup, "--out", tmp_path / "with")
    take_log_away(world)
    assert "Copy the old host's log" in horoball("restore", backup, "--out", tmp_path / "without")
    restore(world, backup)
    terms.set_least_price(world.coordinator, 8)
    restore(world, backup)
    assert least_price(world) == 8


def test_logged_rows_outlast_a_migration_that_drops_one_column_and_adds_another(world):
    backup = back_up(world)
    with world.store.exclusive("change terms") as transaction:
        transaction.execute(sa.update(tables.marketers).values(credit_limit_minor=3, carry_limit_minor=4))
        keep(transaction, tables.marketers, holder="marketer")
    append_to_log(world, take_log_away(world).replace(b"carry_limit_minor", b"dropped_since"))
    restore(world, backup)
    marketer = read(world, marketers.get, "marketer")
    assert (marketer.credit_limit_minor, marketer.carry_limit_minor) == (3, None)


def test_an_erasure_logs_only_hashes_and_its_credits_are_folded_again_after_a_restore(world, query):
    phone = world.phone("Espresso")
    phone.sync()
    [(payee,)] = query(world, "coordinator", "SELECT payee FROM devices")
    books.credit(world, payee, amount_minor=5)
    backup = back_up(world)
    phone.erase()
    assert phone.sync().erased
    assert [len(line.split()[0]) for line in log_of(world).read_text().split("\n")[1:]] == [64, 64]
    assert payee not in log_of(world).read_text()
    restore(world, backup)
    world.settle()
    assert query(world, "coordinator", "SELECT * FROM credits") == []
    assert books.pay_out(world, "last") == {payee: 5}


def test_phones_rounds_launches_and_restarts_add_nothing_to_the_log(world):
    terms.set_least_price(world.coordinator, 7)
    before = log_of(world).read_bytes()
    world.launch()
    name = world.open_results()
    for _ in range(2):
        world.phone("Espresso").sync()
    world.finish(name)
    world.restart_coordinator()
    assert log_of(world).read_bytes() == before
