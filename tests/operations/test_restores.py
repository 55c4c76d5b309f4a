"""Nothing that an operator did for safety or money is undone by a restore."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from horoball.app_config import AppConfig
from horoball.clock import DAY_SECONDS
from horoball.credentials import Role
from horoball.deployment import Deployment
from horoball.offers.audience import Audience
from horoball.schema import Schema
from horoball.schema.sensitive_flags import sensitive_names, with_flags
from horoball.v1 import marketer_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.wire.catalog import decode_catalog, timestamp
from horoball.wire.public import encode_schema
from horoball_cli import connection as cli_connection
from horoball_sdk.testing import schema_of
from horoball_server.admin import backups
from horoball_server.coordinator.rules.campaign import CampaignState, Review
from horoball_server.coordinator.rules.rounds import Lane, RoundState
from horoball_server.coordinator.store import (
    campaigns,
    decisions,
    marketers,
    models,
    publication,
    rounds,
    tables,
)
from horoball_server.coordinator.store.decisions import DecisionLog, keep
from horoball_server.coordinator.store.log_file import LogFile
from horoball_server.coordinator.workflows import catalog, terms, upkeep
from horoball_server.coordinator.workflows.access import replace_operator_key
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.coordinator.workflows.marketers import assign_sponsor, set_least_price
from horoball_server.coordinator.workflows.rounds import release_round
from horoball_server.runtime.launcher import started
from tests.harness import SCHEMA
from tests.operations import books
from tests.server.coordinator.test_fair_market import accept_all, call, enrolled, pass_days, update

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


def in_days(world, days):
    return timestamp(world.clock.now() + days * DAY_SECONDS)


def compact(world, monkeypatch):
    monkeypatch.setattr(decisions, "LEAST_COMPACTED_BYTES", 0)
    upkeep.compact_log(world.coordinator)


def end(marketer, name):
    marketer.EndCampaign(marketer_pb2.EndCampaignRequest(name=name))


def set_schema(world, schema):
    world.operator.UpdateSchema(pb.UpdateSchemaRequest(schema=encode_schema(schema), allow_renaming=True))


def category_id(name):
    return SCHEMA.taxonomy.ids[SCHEMA.taxonomy.names.index(name)]


def least_price(world):
    return read(world, marketers.least_price_minor)


def test_every_kind_of_decision_outlasts_two_restores_and_no_id_is_used_again(
    make_world, new_database, monkeypatch
):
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
        compact(world, monkeypatch)


@pytest.mark.parametrize("backed_up_when", ["running", "carried"])
def test_a_carried_sum_is_billed_once_across_restores(
    make_world, new_database, refused, monkeypatch, backed_up_when
):
    world = make_world(database=new_database())
    name = world.launch()
    back_up(world, "running")
    books.settle(world, name, 7)
    back_up(world, "carried")
    request = pb.BillCarriedSumRequest(marketer="marketer", amount_minor=70)
    world.operator.BillCarriedSum(request)
    for invoices in ["invoices/1"], []:
        compact(world, monkeypatch)
        restore(world, world.folder / f"{backed_up_when}.tar", new_database())
        with refused("NOTHING_CARRIED"):
            world.operator.BillCarriedSum(request)
        assert books.invoice(world) == invoices
        accounts = books.checked_accounts(world)
        assert (accounts.due_minor, sum(accounts.carried_minor.values())) == (70, 0)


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
    world.operator.ApproveCampaign(pb.ApproveCampaignRequest(name=name, etag=stored(world, name).review_etag))
    end(newcomer, name)
    owner_tags = read(world, marketers.owner_tags)
    restore(world, backup)
    assert read(world, marketers.owner_tags) == owner_tags
    assert read(world, marketers.sponsor_owners) == {"Tearoom": "newcomer"}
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
        set_least_price(world.coordinator, 7)
    monkeypatch.undo()
    if restarts:
        world.restart_coordinator()
    else:
        assign_sponsor(world.coordinator, "Roastery", "marketer")
    append_to_log(world, b'\ndecision 12 after 0 {"writes": [' + bytes(50))
    restore(world, backup, new_database())
    assert (least_price(world), read(world, marketers.get, "marketer").trusted) == (7, True)


def test_a_late_log_is_replayed_beside_the_pay_that_came_meanwhile(make_world, new_database):
    world = make_world(database=new_database())
    books.enrolable(world, "ann")
    backup = back_up(world)
    name = world.launch()
    books.settle(world, name, 100)
    books.credit(world, "ann", amount_minor=5)
    assert books.pay_out(world, "first") == {"ann": 5}
    old_log = take_log_away(world)
    restore(world, backup, new_database())
    books.credit(world, "ann", amount_minor=2)
    append_to_log(world, old_log)
    world.settle()
    assert stored(world, name).state is CampaignState.SETTLED
    assert books.checked_accounts(world).billed_minor == {"marketer": 1_000}
    assert books.pay_out(world, "second") == {"ann": 2}


@pytest.mark.parametrize("keeps_new_lines", [True, False], ids=["joined", "overwritten"])
def test_a_log_that_comes_after_new_decisions_is_refused_until_one_history_is_chosen(
    world, refused, keeps_new_lines
):
    books.enrolable(world, "ann")
    books.credit(world, "ann", amount_minor=5)
    backup = back_up(world)
    set_least_price(world.coordinator, 7)
    old_log = take_log_away(world)
    restore(world, backup)
    for price in 8, 9:
        set_least_price(world.coordinator, price)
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
        set_least_price(world.coordinator, price)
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
    set_least_price(world.coordinator, 7)
    backup = back_up(world)
    world.stop_coordinator()
    world.stop_helper()
    shutil.rmtree(world.deployment.folder)
    assert "log" not in horoball("restore", backup, "--out", tmp_path / "with").replace(str(tmp_path), "")
    take_log_away(world)
    assert "Copy the old host's log" in horoball("restore", backup, "--out", world.deployment.folder)
    world.start_helper()
    world.start_coordinator()
    set_least_price(world.coordinator, 8)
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


def test_phones_refits_and_restarts_add_nothing_to_the_log(world):
    name = world.launch()
    before = log_of(world).read_bytes()
    fitted = stored(world, name)
    for _ in range(2):
        world.phone("Espresso").sync()
    world.settle()
    world.restart_coordinator()
    assert stored(world, name) != fitted
    assert log_of(world).read_bytes() == before


@pytest.mark.parametrize("waits", [False, True], ids=["listed at once", "listed later"])
def test_a_campaign_launched_after_the_backup_can_be_taken_out_of_wallets(world, waits):
    [phone] = enrolled(world, 1)
    backup = back_up(world)
    name = world.launch(start_time=in_days(world, 2 if waits else 0), end_time=in_days(world, 700))
    world.clock.advance(days=2)
    catalog.publish_waiting(world.coordinator)
    accept_all([phone])
    launched = stored(world, name)
    restore(world, backup)
    assert stored(world, name).without_pacing() == launched.without_pacing()
    phone.sync()
    assert phone.wallet()
    take_down(world, name)
    phone.sync()
    assert not phone.wallet()


def test_a_campaign_that_was_listed_and_ended_since_the_backup_is_still_measured(world):
    name = world.launch(start_time=in_days(world, 2), end_time=in_days(world, 4))
    backup = back_up(world)
    world.clock.advance(days=2)
    catalog.publish_waiting(world.coordinator)
    world.clock.advance(days=3)
    restore(world, backup)
    assert stored(world, name).was_listed


def test_a_marketers_changes_outlast_a_restore_and_a_repeated_request_makes_no_copy(world):
    paused, resumed, cut, reworded = (world.launch() for _ in range(4))
    call(world, "Pause", resumed)
    backup = back_up(world)
    call(world, "Pause", paused)
    call(world, "Resume", resumed)
    update(world, cut, budget_minor=500_000, end_time=in_days(world, 3))
    update(world, reworded, creative={"title": "No longer free"})
    request = marketer_pb2.CreateCampaignRequest(campaign=world.draft(), request_id="once")
    later = world.marketer.CreateCampaign(request).campaign.name
    names = paused, resumed, cut, reworded, later
    before = [stored(world, name).without_pacing() for name in names]
    restore(world, backup)
    assert [stored(world, name).without_pacing() for name in names] == before
    assert world.marketer.CreateCampaign(request).campaign.name == later
    assert listed(world) == {resumed, cut, reworded, later}


def test_a_campaign_for_a_category_that_the_backup_lacks_comes_back_paused(world):
    world.phone("Espresso").sync()
    backup = back_up(world)
    set_schema(world, Schema(schema_of(["Food > Tea", "Food > Cake", "Music > Jazz"]).taxonomy, ()))
    world.settle()
    name = world.launch(Audience(all_of=(("Cake",),)))
    restore(world, backup)
    assert (stored(world, name).state, listed(world)) == (CampaignState.PAUSED, set())


@pytest.mark.parametrize("backed_up_when", ["unopened", "open", "released"])
def test_acceptances_that_were_counted_after_the_backup_are_billed_once(exact_world, backed_up_when):
    world = exact_world()
    phones = enrolled(world, 3)
    back_up(world, "unopened")
    name = world.launch()
    accept_all(phones[:2])
    round_name = world.open_results()
    for phone in phones:
        phone.sync()
    back_up(world, "open")
    world.operator.CloseRound(pb.CloseRoundRequest(name=round_name))
    release_round(world.coordinator, read(world, rounds.unfinished, Lane.RESULTS))
    back_up(world, "released")
    world.settle()
    restore(world, world.folder / f"{backed_up_when}.tar")
    for round_ in world.status().rounds:
        assert world.operator.GetRound(pb.GetRoundRequest(name=round_.name)).round.state == round_.STATE_DONE
    accept_all(phones[2:])
    end(world.marketer, name)
    pass_days(world, phones, 2)
    assert books.checked_accounts(world).billed_minor == {"marketer": 30}


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_trial_has_the_live_servers_decisions_and_gives_it_none(world, horoball, is_running):
    trial = Deployment(world.folder / "trial")
    backup = back_up(world)
    set_least_price(world.coordinator, 7)
    if not is_running:
        world.stop_coordinator()
    live_log = log_of(world).read_bytes()
    assert "this is a trial" in horoball("restore", backup, "--out", trial.folder)
    with CoordinatorFolder(trial.coordinator, world.clock) as folder:
        folder.replay_decisions()
        with folder.store.exclusive("try") as transaction:
            assert marketers.least_price_minor(transaction) == 7
            marketers.save_least_price(transaction, 8)
        replace_operator_key(folder, trial.key(Role.OPERATOR))
        assert folder.log_path.stat().st_mode & 0o077 == 0
    assert log_of(world).read_bytes() == live_log


def test_a_restore_beside_a_running_server_whose_folder_is_out_of_sight_is_a_trial(world):
    backup = back_up(world)
    hidden = world.deployment.folder.rename(world.folder / "on another host")
    backups.restore(backup, world.folder / "trial")
    assert Deployment(world.folder / "trial").is_trial
    world.stop_coordinator()
    backups.restore(backup, world.folder / "replacement")
    assert not Deployment(world.folder / "replacement").is_trial
    hidden.rename(world.deployment.folder)


def test_commands_on_a_trial_never_reach_the_running_original(world, horoball):
    trial = world.folder / "trial"
    assert cli_connection.answers(world.deployment.app().coordinator)
    name = world.launch()
    horoball("restore", back_up(world), "--out", trial)
    assert "Took down" in horoball("review", "take-down", name, "--reason", "A rehearsal", "-d", trial)
    assert "taken down" in horoball("review", "list", "--all", "-d", trial)
    assert stored(world, name).state is CampaignState.ACTIVE
    assert "Ship" not in horoball("schema", "update", "--flag", "Chess", "--flags-reviewed", "-d", trial)
    assert category_id("Chess") not in sensitive_names(read(world, publication.schema))
    assert not cli_connection.answers(AppConfig.load(trial / "app.json").coordinator)


def test_a_trial_begins_no_round_at_the_live_helper(world, horoball, refused, query):
    enrolled(world, 3)
    world.launch()
    trial = world.folder / "trial"
    backups.restore(back_up(world), trial)
    before = query(world, "helper", "SELECT digest FROM rounds")
    with refused("HELPER_UNAVAILABLE"):
        horoball("round", "results", "-d", trial)
    assert query(world, "helper", "SELECT digest FROM rounds") == before
    [problem] = json.loads(horoball("status", "--json", "-d", trial))["problems"]
    assert problem.startswith("This is a trial.")


def test_a_trial_is_never_served_or_backed_up(world, horoball, refused):
    trial = Deployment(world.folder / "trial")
    backups.restore(back_up(world), trial.folder)
    with refused("TRIAL_FOLDER"):
        horoball("serve", trial.folder)
    for role, folder in ("coordinator", trial.coordinator), ("helper", trial.helper):
        with refused("TRIAL_FOLDER"), started(role, folder):
            pass
    with refused("TRIAL_FOLDER"):
        horoball("backup", trial.folder, "--out", world.folder / "trial.tar")


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_plain_copy_is_recovered_only_once_its_original_has_gone(world, horoball, refused, is_running):
    world.stop_coordinator()
    copy = Deployment(shutil.copytree(world.deployment.folder, world.folder / "copy"))
    if is_running:
        world.start_coordinator()
    secret = (copy.coordinator / "vault.secret").read_bytes()
    with refused("ORIGINAL_STILL_THERE"):
        horoball("recover", copy.folder)
    assert (copy.coordinator / "vault.secret").read_bytes() == secret
    if is_running:
        world.stop_coordinator()
    old = world.deployment.folder.rename(world.folder / "old")
    horoball("recover", copy.folder)
    old.rename(world.deployment.folder)
    assert not copy.is_trial


def test_a_restored_helper_is_not_to_be_served_beside_its_original(world, horoball):
    backups.back_up(world.deployment.helper, world.folder / "helper.tar")
    said = horoball("restore", world.folder / "helper.tar", "--out", world.folder / "second helper")
    assert "only once the original has stopped" in said


def test_compaction_keeps_one_state_of_a_campaign_and_any_backup_still_fits(world, monkeypatch):
    all_backups = [back_up(world, "first")]
    name = world.launch()
    for step in range(30):
        update(world, name, budget_minor=2_000_000 + step)
        if step == 10:
            all_backups.append(back_up(world, "second"))
    with monkeypatch.context() as patch:
        patch.setattr(DecisionLog, "confirm", lambda *_: None)
        call(world, "Pause", name)
    before = log_of(world).stat().st_size
    compact(world, monkeypatch)
    compacted = log_of(world).stat()
    assert compacted.st_size < before / 8
    assert compacted.st_mode & 0o077 == 0
    compact(world, monkeypatch)
    assert log_of(world).stat().st_ino == compacted.st_ino
    for backup in all_backups:
        restore(world, backup)
        campaign = stored(world, name)
        assert (campaign.budget_minor, campaign.state) == (2_000_029, CampaignState.PAUSED)


def test_a_start_after_a_recovery_reads_the_log_once(world, monkeypatch):
    backup = back_up(world)
    world.launch()
    passes = []
    lines = LogFile.lines
    monkeypatch.setattr(LogFile, "lines", lambda file: passes.append(file) or lines(file))
    restore(world, backup)
    upkeep.recover(world.coordinator)
    assert len(passes) == 1
