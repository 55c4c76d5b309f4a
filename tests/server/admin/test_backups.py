"""Backup, restore and pruning: nothing that is owed is lost, and no round is released twice."""

import io
import shutil
import tarfile
from contextlib import closing

import numpy as np
import pytest

from horoball.credentials import Role
from horoball.private_sum.rejections import Rejection
from horoball.v1 import operator_pb2 as pb
from horoball.v1.marketer_pb2 import ListCampaignsRequest
from horoball.v1.marketer_pb2_grpc import MarketerServiceStub
from horoball_server.coordinator.jobs.timetable import HELPER_SECONDS
from horoball_server.coordinator.main import serve_coordinator
from horoball_server.coordinator.store import upkeep
from horoball_server.coordinator.workflows.helper_client import HelperClient
from horoball_server.helper.folder import HelperFolder
from horoball_server.keys.vault import LINK_FILE
from horoball_simulator.rig import in_background


@pytest.fixture
def restore(horoball):
    def run(backup, folder, *options):
        shutil.rmtree(folder)
        horoball("restore", backup, "--out", folder, *options)

    return run


def helper_of(world):
    return world.enter_context(closing(HelperClient(world.config.helper)))


def verified_reports(world, count):
    """Return the terms of an open round, and reports whose seeds the helper holds."""
    world.open_load_round()
    phones = world.raw_phones(count)
    return phones[0].check_in().rounds[0], [phone.report(np.zeros(16)) for phone in phones]


def test_a_restored_deployment_keeps_its_phones_model_campaigns_and_accounts(
    make_world, new_database, horoball, restore
):
    world = make_world(database=new_database(), start_cohort=2, target_cohort=2, training_only_rounds=4)
    phones = [world.phone("Espresso", "Jazz", "Chess"), world.phone("Tea", "Opera")]
    for phone in phones:
        phone.sync()
    world.settle()
    world.launch()
    for phone in phones:
        phone.sync()
    world.settle()
    phones[0].sync()
    scores = phones[0].scores()
    backup = world.folder / "backup.tar"
    horoball("backup", world.deployment.folder, "--out", backup)
    world.stop_coordinator()
    world.stop_helper()
    restore(backup, world.deployment.folder, "--database", new_database())
    world.start_helper()
    world.start_coordinator()
    world.settle()

    phone = world.phone("Espresso", "Jazz", "Chess")
    assert phone.sync().reported == ["training"]
    assert (phone.scores(), len(phone.offers())) == (scores, 1)
    assert world.operator.GetAccounts(pb.GetAccountsRequest()).owed_minor == 4
    assert world.status().rounds[1].note == "The coordinator was restored from a backup."
    assert world.status().phones == 3


def test_erasures_and_revocations_outlast_a_restore_from_an_older_backup(world, horoball, restore, refused):
    erased = world.phone("Espresso")
    kept = world.phone("Tea")
    for phone in erased, kept:
        phone.sync()
    key = world.operator.CreateApiKey(pb.CreateApiKeyRequest(role=Role.MARKETER, holder="leaver"))
    world.operator.CreateEnrolmentCodes(pb.CreateEnrolmentCodesRequest(payees=["cheat"]))
    horoball("backup", world.deployment.folder, "--out", backup := world.folder / "backup.tar")
    erased.erase()
    assert erased.sync().erased
    world.operator.RevokeApiKey(pb.RevokeApiKeyRequest(name=key.api_key.name))
    world.operator.RevokeDevices(pb.RevokeDevicesRequest(payees=["cheat"]))
    world.stop_coordinator()
    world.stop_helper()
    restore(backup, world.deployment.folder)
    world.start_helper()
    world.start_coordinator()
    assert world.status().phones == 1
    with world.database.reading() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM enrolment_codes").scalar() == 1
    with refused("UNKNOWN_CREDENTIAL"):
        MarketerServiceStub(world.channel(key.secret)).ListCampaigns(ListCampaignsRequest())


def test_a_backup_is_private_and_opens_no_report(world, horoball, query):
    world.open_load_round()
    world.raw_phones(1)[0].report(np.zeros(16))
    horoball("backup", world.deployment.folder, "--out", backup := world.folder / "backup.tar")
    secrets = [
        *query(world, "helper", "SELECT seed FROM seeds UNION SELECT keyring FROM vault"),
        *query(world, "coordinator", "SELECT words FROM partial_sums UNION SELECT keyring FROM vault"),
        *((path.read_bytes()[-32:],) for path in world.deployment.folder.rglob(LINK_FILE)),
    ]
    assert len(secrets) == 6
    assert not any(secret in backup.read_bytes() for (secret,) in secrets)
    assert backup.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("means", ["backup", "disk snapshot"])
def test_a_helper_put_back_to_before_a_release_cannot_be_made_to_release_again(
    world, horoball, restore, refused, means
):
    terms, reports = verified_reports(world, 3)
    folder = world.deployment.helper
    ids = [sorted(report.id for report in reports)]
    horoball("backup", folder, "--out", world.folder / "helper.tar")
    shutil.copytree(folder, world.folder / "snapshot")
    helper_of(world).release(terms, ids, cohort=3)
    world.stop_helper()
    if means == "backup":
        restore(world.folder / "helper.tar", folder)
    else:
        shutil.rmtree(folder)
        horoball("recover", shutil.copytree(world.folder / "snapshot", folder))
    world.start_helper()
    helper = helper_of(world)
    with refused("UNKNOWN_ROUND"):
        helper.release(terms, ids, cohort=3)
    helper.begin(terms)
    assert helper.verify(terms, reports) == [Rejection.OUTDATED_KEY] * 3


def test_the_coordinator_gives_up_a_round_that_a_restored_helper_has_lost(learning):
    world, phones = learning
    with HelperFolder(world.deployment.helper, world.clock) as replica:
        replica.recover(force=True)
    world.clock.advance(seconds=HELPER_SECONDS)
    world.settle()
    assert [round_.note for round_ in world.status().rounds] == [
        "",
        "The helper has lost its record of the round.",
    ]
    assert phones[0].sync().reported == ["training"]


def test_a_damaged_backup_or_a_used_database_restores_nothing(world, horoball, refused, tmp_path):
    horoball("backup", world.deployment.folder, "--out", whole := tmp_path / "whole.tar")
    (tmp_path / "cut.tar").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    tarfile.open(tmp_path / "empty.tar", "w").close()
    for name in "cut.tar", "empty.tar":
        with refused("BAD_BACKUP"):
            horoball("restore", tmp_path / name, "--out", tmp_path / "new")
    used = f"sqlite:///{world.deployment.coordinator / 'coordinator.db'}"
    with refused("DATABASE_IN_USE"):
        horoball("restore", whole, "--out", tmp_path / "new", "--database", used)
    assert not (tmp_path / "new").exists()


def _with_member(backup, out, name, content=b"", **fields):
    """Copy a backup, with one member added or replaced."""
    with tarfile.open(backup) as old, tarfile.open(out, "w") as new:
        member = tarfile.TarInfo(name)
        for field, value in {"size": len(content), **fields}.items():
            setattr(member, field, value)
        new.addfile(member, io.BytesIO(content))
        for other in old:
            if other.name != name:
                new.addfile(other, old.extractfile(other))
    return out


def test_no_backup_writes_outside_the_new_folder(world, horoball, refused, tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # Before Python 3.11.4 it has no filter.
    horoball("backup", world.deployment.folder, "--out", whole := tmp_path / "whole.tar")
    (outside := tmp_path / "outside").mkdir()
    for name, fields in (
        ("../outside/file", {}),
        ("../file", {}),
        (str(outside / "file"), {}),
        ("coordinator", {"type": tarfile.SYMTYPE, "linkname": str(outside)}),
        ("coordinator/vault.secret", {"type": tarfile.LNKTYPE, "linkname": str(whole)}),
        ("pipe", {"type": tarfile.FIFOTYPE}),
        ("coordinator", {}),
    ):
        with refused("BAD_BACKUP"):
            horoball(
                "restore",
                _with_member(whole, tmp_path / "bad.tar", name, **fields),
                "--out",
                tmp_path / "new",
            )
    assert not [*tmp_path.glob("*new*"), *tmp_path.glob("file")]

    config = (world.deployment.helper / "config.toml").read_text()
    moved = config.replace("sqlite:///helper.db", f"sqlite:///{outside / 'helper.db'}").encode()
    horoball(
        "restore",
        _with_member(whole, tmp_path / "moved.tar", "helper/config.toml", moved),
        "--out",
        tmp_path / "new",
    )
    assert (tmp_path / "new/helper/helper.db").exists()
    assert list(outside.iterdir()) == []
    assert (tmp_path / "new/operator.key").stat().st_mode & 0o077 == 0


def test_recover_changes_neither_server_while_one_is_running(world, horoball, refused):
    name = world.open_load_round()
    for folder in world.deployment.folder, world.deployment.helper:
        with refused("SERVER_RUNNING"):
            horoball("recover", folder)
    assert [(round_.name, round_.state) for round_ in world.status().rounds] == [(name, pb.Round.STATE_OPEN)]
    world.stop_helper()
    with (
        in_background(
            serve_coordinator(world.deployment.coordinator, world.clock, listen="127.0.0.1:0", idle=True)
        ),
        refused("SERVER_RUNNING"),
    ):
        horoball("recover", world.deployment.folder)
    world.stop_coordinator()
    horoball("recover", world.deployment.folder)
    world.start_coordinator()
    assert world.status().rounds[0].state == pb.Round.STATE_ABANDONED


def test_recover_sees_a_replica_on_another_host(make_world, new_postgres, horoball, refused, tmp_path):
    world = make_world(database=new_postgres())
    world.stop_helper()
    copy = shutil.copytree(world.deployment.folder, tmp_path / "other host")
    with world.database.reading() as connection, refused("SERVER_RUNNING"):
        connection.exec_driver_sql("SELECT 1")
        horoball("recover", copy)


@pytest.mark.slow
def test_years_of_rounds_leave_the_coordinator_no_larger(make_world, new_database, monkeypatch):
    monkeypatch.setattr(upkeep, "REPORTS_AT_ONCE", 1)
    world = make_world(database=new_database(), start_cohort=2, target_cohort=2, training_only_rounds=1)
    phones = [world.phone("Espresso", "Jazz"), world.phone("Tea", "Chess")]
    sizes = []
    for phone in phones:
        phone.sync()
    world.settle()
    for _ in range(8):
        assert [phone.sync().reported for phone in phones] == [["training"]] * 2
        world.codes(3)
        world.settle()
        world.clock.advance(days=91)
        world.settle()
        tables = "rounds", "reports", "models", "blobs", "schedule", "enrolment_codes"
        with world.database.reading() as connection:
            sizes.append(
                [connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables]
                + [len(world.coordinator.folder.vault.read(connection).to_bytes())]
            )
    assert sizes[-1] == sizes[3]
    assert phones[0].statement().earned_minor == 8
    oldest = world.operator.ListModels(pb.ListModelsRequest()).models[-1].version
    world.operator.RollBackModel(pb.RollBackModelRequest(version=oldest))
    world.settle()


def test_the_helper_forgets_a_round_only_after_the_keys_to_its_seeds(world, query):
    verified_reports(world, 2)
    world.stop_helper()
    kept = "SELECT (SELECT count(*) FROM rounds), (SELECT count(*) FROM seeds)"
    with HelperFolder(world.deployment.helper, world.clock) as helper:
        for expected in (1, 2), (0, 0):
            world.clock.advance(days=365)
            with helper.vault.changing() as (_, keyring):
                keyring.rotate(world.clock.now(), world.clock.now())
            while helper.prune():
                pass
            assert query(world, "helper", kept) == [expected]
