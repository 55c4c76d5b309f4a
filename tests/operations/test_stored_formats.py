"""What earlier versions stored still opens, and the migrations make the tables that the code expects."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from horoball.app_config import AppConfig
from horoball.credentials import Role
from horoball.tasks.results import EventKind
from horoball.v1 import marketer_pb2, match_pb2
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball.wire.catalog import audience_to_proto
from horoball_sdk.sync import reporting
from horoball_server.admin.rotation import replace_operator_key
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.bills import Bill
from horoball_server.coordinator.store import bills, divisions, pay
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.helper.folder import HelperFolder
from horoball_server.keys.vault import LINK_FILE
from horoball_server.runtime.database import Database
from tests.harness import COFFEE, DAY
from tests.operations.faults.thawing import RELEASES, copy_log, load, move_to_postgres
from tests.operations.frozen.freeze import SETTINGS, databases, held


@pytest.mark.parametrize("server", [CoordinatorFolder, HelperFolder], ids=["coordinator", "helper"])
def test_the_migrations_make_exactly_the_declared_tables(tmp_path, new_database, server):
    with closing(Database(new_database(), tmp_path)) as database:
        database.migrate(server.migrations)
        with database.reading() as connection:
            assert compare_metadata(MigrationContext.configure(connection), server.metadata) == []


def test_a_database_from_a_later_version_is_left_alone(tmp_path, refused):
    with closing(Database("sqlite:///server.db", tmp_path)) as database:
        database.migrate(HelperFolder.migrations)
        with database.writing() as connection:
            connection.execute(sa.text("UPDATE alembic_version SET version_num = 'helper_999'"))
        with refused("UNKNOWN_DATABASE_VERSION"):
            database.migrate(HelperFolder.migrations)


@pytest.mark.parametrize("release", RELEASES[:2], ids=lambda path: path.name)
def test_old_bills_and_earnings_stay_as_they_are(tmp_path, new_database, release):
    with closing(sqlite3.connect(load(release, "coordinator", tmp_path / "old.db"))) as old, old:
        old.execute("INSERT INTO credits VALUES (900, 'erased', 1, 3), (901, 'erased', 900, 4)")
        [(campaign_id, marketer)] = old.execute(
            "SELECT id, marketer FROM campaigns WHERE id NOT IN (SELECT campaign_id FROM bills) LIMIT 1"
        )
        old.execute("INSERT INTO bills VALUES (?, ?, 30, 1)", [campaign_id, marketer])
        amounts = dict(old.execute("SELECT campaign_id, amount_minor FROM bills"))
        [(uninvoiced_minor,)] = old.execute(
            "SELECT sum(amount_minor) FROM bills WHERE campaign_id NOT IN (SELECT campaign_id FROM invoice_lines)"
            if release.name != "0.1.0"
            else "SELECT sum(amount_minor) FROM bills"
        )
        earnings = old.execute(
            "SELECT payee, count(*), sum(amount_minor) FROM credits GROUP BY payee"
        ).fetchall()
    url = new_database()
    config = SimpleNamespace(database="sqlite:///old.db")
    if url.startswith("sqlite"):
        url = config.database
    else:
        move_to_postgres(
            SimpleNamespace(config=config, path=tmp_path, migrations=CoordinatorFolder.migrations), url
        )
    with closing(Database(url, tmp_path)) as database:
        database.migrate(CoordinatorFolder.migrations)
        with database.reading() as connection:
            assert bills.bills_of(connection, list(amounts)) == {id_: Bill(amounts[id_]) for id_ in amounts}
            totals = bills.billed(connection).values()
            assert sum(total.total_minor for total in totals) == sum(amounts.values())
            assert sum(total.uninvoiced_minor for total in totals) == uninvoiced_minor
            assert (bills.carries(connection), divisions.held_minor(connection)) == ({}, 0)
            assert pay.everyones_balance(connection).earned_minor == sum(row[2] for row in earnings)
            for payee, reports, earned_minor in earnings:
                balance = pay.balance(connection, payee=payee)
                assert (balance.reports, balance.earned_minor, balance.share_minor) == (
                    reports,
                    earned_minor,
                    0,
                )
            assert connection.scalar(sa.text("SELECT count(*) FROM credits WHERE payee = 'erased'")) == 0


def test_the_settings_of_an_earlier_release_give_people_no_share(world):
    path = world.deployment.coordinator / "config.toml"
    path.write_text(path.read_text().replace("people_share_percent = 50\n", ""))
    assert (world.config.people_share_percent, CoordinatorConfig.read(path).people_share_percent) == (50, 0)


def thaw(world, release):
    """Put a release's databases under the world's own certificates and ports, and return its facts."""
    facts = json.loads((release / "facts.json").read_text())
    world.stop_coordinator()
    world.stop_helper()
    for role, path in databases(world).items():
        for file in [*path.parent.glob(f"{path.name}*"), *path.parent.glob(LINK_FILE)]:
            file.unlink()
        load(release, role, path)
    world.clock.time = facts["time"]
    path = world.deployment.coordinator / "config.toml"
    # Every thawed copy has the same name, and would otherwise share one decision log.
    settings = {"deployment": facts["deployment"], "revocation_log": world.folder / "decisions.log"}
    CoordinatorConfig.read(path).model_copy(update=settings).write(path)
    copy_log(release, settings["revocation_log"])
    world.app = replace(world.app, deployment=facts["deployment"])
    replace_operator_key(world.deployment)
    with closing(sqlite3.connect(databases(world)["coordinator"])) as database, database:
        # A migration takes every phone to be there on the real day, which the world's clock does not follow.
        database.execute("UPDATE devices SET last_seen_day = ?", [int(facts["time"] // DAY)])
    world.start_helper()
    world.start_coordinator()
    world.settle()
    key = world.operator.CreateApiKey(pb.CreateApiKeyRequest(role=Role.MARKETER, holder="marketer")).secret
    world.marketer = MarketerServiceStub(world.channel(key))
    return facts


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def thawed(make_world, request):
    """A world, its phone and its facts, from a release that was frozen in mid-round."""
    world = make_world(**SETTINGS)
    facts = thaw(world, request.param)
    return world, world.open_profile("phone"), facts


FIRST_RELEASE = pytest.mark.parametrize("thawed", RELEASES[:1], ids=["0.1.0"], indirect=True)


def test_a_frozen_release_opens_whole(thawed):
    world, phone, facts = thawed
    stated = [interest.path for interest in phone.interests() if interest.source != "purchase"]
    assert stated == ["Food > Coffee > Espresso", "Music > Jazz"]
    assert (phone.attributes(), [offer.accepted for offer in phone.shown_offers()]) == (
        {"age": "young"},
        [True],
    )
    assert phone.privacy().epsilon_spent == pytest.approx(facts["epsilon_spent"])
    assert world.operator.GetAccounts(pb.GetAccountsRequest()).earned_minor == facts["earned_minor"]
    matched = world.marketer.Match(match_pb2.MatchRequest(audience=audience_to_proto(COFFEE)))
    assert matched.state != match_pb2.REACH_STATE_MODEL_NOT_READY


@pytest.mark.parametrize("thawed", RELEASES[1:], ids=lambda path: path.name, indirect=True)
def test_a_later_release_keeps_its_money_campaigns_wallet_and_experiments(thawed):
    world, phone, facts = thawed
    assert all(facts["held"].values())
    found = held(world, phone)
    assert {name: found[name] for name in facts["held"]} == facts["held"]


def test_a_frozen_release_goes_on_learning(thawed):
    world, phone, _ = thawed
    world.clock.advance(days=94)
    phones = [phone, world.phone("Tea")]
    for member in phones:
        member.sync()
    for done, task in enumerate(["census", "training"], 1):  # Each reads the stored evidence.
        world.settle()
        assert all(task in member.sync().reported for member in phones)
        world.settle()
        assert world.status().steps_done == done


@FIRST_RELEASE
def test_a_round_that_was_open_under_protocol_1_is_abandoned_and_its_events_are_counted_once(
    thawed, monkeypatch
):
    world, phone, facts = thawed
    old = world.operator.GetRound(pb.GetRoundRequest(name=facts["round"])).round
    assert (old.state, old.note) == (pb.Round.STATE_ABANDONED, "The coordinator was upgraded.")
    world.clock.advance(seconds=60)
    other = world.phone()
    sent = []
    sealed = reporting.sealed
    monkeypatch.setattr(reporting, "sealed", lambda *given: sent.append(given[-1]) or sealed(*given))
    for _ in range(2):
        name = world.open_results()
        assert [member.sync().reported for member in (phone, other)] == [["results"]] * 2
        assert world.finish(name).round.cohort == 2
    assert [vector.nonzero()[0].tolist() for vector in sent] == [
        [EventKind.ACCEPTED, EventKind.FIRST_VIEW],
        [],
        [],
        [],
    ]
    assert len(world.marketer.GetResults(marketer_pb2.GetResultsRequest(name=facts["campaign"])).periods) == 2


@FIRST_RELEASE
def test_an_old_ledger_is_dated_so_that_no_90_days_pass_the_budget(thawed):
    world, phone, facts = thawed
    period_end = facts["first_period_start"] + 90 * DAY
    assert phone.privacy().renews_at == period_end + 90 * DAY  # As late as it could be, until the first sync.
    world.clock.advance(seconds=60)
    phones = [phone, world.phone("Tea")]
    for member in phones:
        member.sync()
    assert period_end < phone.privacy().renews_at <= period_end + 3 * DAY + 60
    for days, learns, least, most in (89, False, facts["epsilon_spent"], 4), (5, True, 0.1, 2):
        world.clock.advance(days=days)
        world.settle()
        result, _ = (member.sync() for member in phones)
        assert ("census" in result.reported, result.refusals) == (learns, [])
        assert least - 1e-9 <= phone.privacy().epsilon_spent <= most


@FIRST_RELEASE
def test_files_of_settings_from_the_first_release_still_load(thawed, tmp_path):
    world, _, facts = thawed
    stated = json.loads(world.app.to_json())
    stated["policy"]["first_period_start"] = facts["first_period_start"]
    (tmp_path / "old.json").write_text(json.dumps(stated))
    assert AppConfig.load(tmp_path / "old.json") == world.app
    path = world.deployment.coordinator / "config.toml"
    old = path.read_text().replace(
        "[policy]\n", f"[policy]\nfirst_period_start = {facts['first_period_start']}\n"
    )
    path.write_text(old)
    assert ("first_period_start" in old, CoordinatorConfig.read(path).policy) == (True, world.app.policy)
