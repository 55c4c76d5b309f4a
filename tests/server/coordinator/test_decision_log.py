"""The decision log's file by itself. `tests/operations/test_restores.py` has what a restore makes of it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from horoball.credentials import Role, hashed
from horoball_sdk.testing import FakeClock
from horoball_server.coordinator.store import credentials, decisions, publication, tables
from horoball_server.coordinator.store.decisions import DecisionLog
from horoball_server.coordinator.store.log_file import LogFile


@pytest.fixture
def log(tmp_path):
    return DecisionLog(LogFile(tmp_path / "revocations"), FakeClock())


@pytest.fixture
def connection():
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as connection:
        tables.metadata.create_all(connection)
        publication.create(connection)
        yield connection


@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_log_of_0_2_0_with_the_scars_of_crashes_loses_no_revocation(
    log, connection, monkeypatch, is_compacted
):
    monkeypatch.setattr(decisions, "HASHES_PER_QUERY", 2)
    monkeypatch.setattr(decisions, "LEAST_COMPACTED_BYTES", 0)
    kept, *revoked = (credentials.add_key(connection, Role.OPERATOR, "holder", 0)[1] for _ in range(6))
    lines = [f"\n{hashed(secret).hex()} 1700000000.".encode() + bytes(77) for secret in revoked]
    cut_short = f"\n{hashed(kept).hex()} 17".encode()
    log.file.path.write_bytes(cut_short + b"".join(lines))
    if is_compacted:
        log.compact(connection)
        assert b"\0" not in log.file.path.read_bytes()
    log.replay(connection)
    assert [secret for secret in (kept, *revoked) if credentials.identify_key(connection, secret)] == [kept]


def test_no_line_is_lost_that_is_added_while_the_file_is_rewritten(log):
    file = log.file

    def add(writer):
        for number in range(20):
            file.append([f"{writer} {number}"])
            file.rewrite(lambda: filter(None, map(bytes.strip, file.lines())))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, "abc"))
    assert len(set(file.path.read_text().split("\n")[1:])) == 60


def test_lines_of_any_length_are_read_backwards_whole(log):
    log.file.append("x" * length for length in (3, 50_000, 4_094, 0, 4_095, 7))
    assert list(log.file.lines_backwards()) == log.file.path.read_bytes().split(b"\n")[::-1]
