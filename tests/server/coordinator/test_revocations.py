import sqlalchemy as sa

from horoball.credentials import Role
from horoball_sdk.testing import FakeClock
from horoball_server.coordinator.store import credentials, tables
from horoball_server.coordinator.store.decisions import DecisionLog


def test_the_zeros_that_a_power_cut_leaves_of_a_later_line_spoil_no_revocation(tmp_path):
    log = DecisionLog(tmp_path / "revocations", FakeClock())
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).connect() as connection:
        tables.metadata.create_all(connection)
        _, secret = credentials.add_key(connection, Role.OPERATOR, "gone", 0)
        connection.commit()
        log.revoke(connection, tables.api_keys)
        connection.rollback()  # As a restore would.
        with log.path.open("ab") as file:
            file.write(bytes(77))
        assert credentials.identify_key(connection, secret)
        log.replay_revocations(connection)
        assert credentials.identify_key(connection, secret) is None
