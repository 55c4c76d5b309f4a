"""The phone's single values, each a typed attribute over one row of the `state` table."""

from collections.abc import Callable
from typing import Generic, TypeVar

from horoball_sdk.store.database import Database

Value = TypeVar("Value")


class _Stored(Generic[Value]):
    """Its type's empty value is stored as no row, and a value that is already there costs no write."""

    def __init__(self, kind: Callable[..., Value]) -> None:
        self._kind, self._default = kind, kind()

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, state: "State", owner: type | None = None) -> Value:
        found = state.database.rows("SELECT value FROM state WHERE name = ?", self._name)
        return self._kind(found[0][0]) if found else self._default

    def __set__(self, state: "State", value: Value) -> None:
        if value == self._default:
            state.database.run("DELETE FROM state WHERE name = ?", self._name)
        elif value != self.__get__(state):
            state.database.run("INSERT OR REPLACE INTO state (name, value) VALUES (?, ?)", self._name, value)


class State:
    """The attributes' names are those of the stored rows, so renaming one needs a migration."""

    adult = _Stored(bool)
    credential = _Stored(str)
    """Unused if the app has a key store of its own."""
    credential_hash = _Stored(bytes)
    """Tells this profile's credential from any other in the key store."""
    deployment = _Stored(str)
    enrolment_code = _Stored(str)
    """A code that has yet to be spent."""
    code_hash = _Stored(bytes)
    """Of the last code given, so that giving it again does no harm."""
    enrolled = _Stored(bool)
    erasing = _Stored(bool)
    """The coordinator has yet to confirm that it has forgotten this phone."""
    has_legacy_rounds = _Stored(bool)
    """The phone joined rounds of protocol version 1, and has yet to ask what became of them."""
    last_withdrawal = _Stored(str)
    """The id of the last line of the withdrawal log that has been made."""
    lot_secret = _Stored(bytes)
    """The key of the phone's random draws, which keeps each of them fixed."""

    # The digests of the downloads in use.
    schema = _Stored(bytes)
    model = _Stored(bytes)
    refused_model = _Stored(bytes)
    """The published model, if the phone lacks it or cannot use it. The catalog's thresholds are then of no use."""
    catalog = _Stored(bytes)
    catalog_at = _Stored(float)
    catalog_seconds = _Stored(int)
    """How long after `catalog_at` the catalog may be used."""
    resolving = _Stored(bool)
    """A new schema has arrived, and the names recorded before it have yet to be looked up."""

    # The two clocks at the last check-in.
    coordinator_time = _Stored(float)
    checked_in_at = _Stored(float)

    failures = _Stored(int)
    """Failed syncs since the last good one."""
    failed_at = _Stored(float)
    backoff_seconds = _Stored(float)
    was_offline = _Stored(bool)
    """The last failure was to reach the coordinator, so the network's return ends the wait."""

    def __init__(self, database: Database) -> None:
        self.database = database
