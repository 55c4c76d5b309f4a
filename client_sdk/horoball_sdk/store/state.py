"""The phone's single stored values, each a typed attribute over one row of the `state` table."""

from collections.abc import Callable
from typing import Generic, TypeVar

from horoball_sdk.store.database import PhoneTable

Value = TypeVar("Value")


class StoredValue(Generic[Value]):
    """A descriptor that reads and writes the row of the `state` table that has the attribute's name.

    The type's empty value is stored as no row, and setting the value that is already there costs no write.
    """

    def __init__(self, kind: Callable[..., Value]) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, table: PhoneTable, owner: type | None = None) -> Value:
        stored = table._database.state().get(self._name)
        return self._kind() if stored is None else self._kind(stored)

    def __set__(self, table: PhoneTable, value: Value) -> None:
        database = table._database
        state = database.state()
        if value and value != state.get(self._name):
            database.run("INSERT OR REPLACE INTO state (name, value) VALUES (?, ?)", self._name, value)
            state[self._name] = value
        elif not value and self._name in state:
            database.run("DELETE FROM state WHERE name = ?", self._name)
            del state[self._name]


class PhoneState(PhoneTable):
    """The phone's single stored values. Each attribute names a stored row, so renaming one needs a migration."""

    adult = StoredValue(bool)
    lot_secret = StoredValue(bytes)
    """The secret key of the phone's random draws, which keeps its draw for each campaign fixed."""
    history_days = StoredValue(int)
    """How many days of purchases the app stated when the person last agreed to a new notice."""
    withdrawn_notice = StoredValue(str)
    """The version of the notice whose consent the person last withdrew. Agreeing to it again changes no days."""
    recording_since = StoredValue(float)
    """The moment from which the stored purchases are complete, or zero if the app has stated none."""
    purchase_lines = StoredValue(int)
    """The number of lines in all the stored purchases."""

    credential = StoredValue(str)
    """The default key store's secret string. It stays empty if the app has a key store of its own."""
    credential_hash = StoredValue(bytes)
    """The hash of this profile's device credential, which tells it from any other in the key store."""
    deployment = StoredValue(str)
    """The id of the deployment that the profile belongs to, or empty while that is not known."""
    enrolment_code = StoredValue(str)
    """The enrolment code that the app gave, until a sync spends it."""
    code_hash = StoredValue(bytes)
    """The hash of the last enrolment code, by which an enrolled profile knows its own code when given it again."""
    enrolled = StoredValue(bool)
    erasing = StoredValue(bool)
    """True from an erasure until the coordinator confirms that it has forgotten this phone."""
    erasure_abandoned = StoredValue(bool)
    """True if the profile enrolled afresh without the credential that a pending erasure needed."""

    # The digests of the three downloads in use.
    schema = StoredValue(bytes)
    model = StoredValue(bytes)
    catalog = StoredValue(bytes)
    refused_model = StoredValue(bytes)
    """The published model's digest if the phone lacks it or cannot use it. Offers that need it are then left out."""
    catalog_at = StoredValue(float)
    """The phone's clock at the start of the last sync that adopted or confirmed the catalog."""
    catalog_seconds = StoredValue(int)
    """How long the catalog may be used after the sync that adopted or confirmed it."""
    resolving = StoredValue(bool)
    """True from the arrival of a new schema until the person's unresolved interests have been looked up in it."""
    widest_goals = StoredValue(int)
    """The bytes of the largest goals in any catalog adopted: a public bound on those of the outcomes to be sent."""
    catalog_bytes_seen = StoredValue(int)
    """The bytes of all catalogs adopted, and a part of their pictures': a public bound on the work of tidying."""

    # The coordinator's clock and the phone's, at the last check-in.
    coordinator_time = StoredValue(float)
    checked_in_at = StoredValue(float)

    hung_up_at = StoredValue(float)
    """The phone's clock at the end of the calls of the last sync that tidied."""
    next_sync_at = StoredValue(float)
    """The phone's clock when the next sync is due, or zero if it is due now."""
    failures = StoredValue(int)
    """The number of syncs that have failed since the last one that worked."""
    failed_at = StoredValue(float)
    backoff_seconds = StoredValue(float)
    was_offline = StoredValue(bool)
    """True if the last failed sync did not reach the coordinator, so that the network's return ends the backoff."""
