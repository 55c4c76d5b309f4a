"""Where the device credential is kept."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from horoball.errors import UnavailableError
from horoball_sdk.store.errors import StorageError
from horoball_sdk.store.store import Store

KEY_STORE_UNAVAILABLE = "KEY_STORE_UNAVAILABLE"
_MARK = "+"
_CHANGING = threading.Lock()
"""Profiles may share a key store, and each change of it is a load and then a save."""


class KeyStore(Protocol):
    """One secret string. A host app backs this with the Android Keystore or the iOS Keychain.

    While the store is locked, its methods should raise. Any exception will do. A store that several profiles share
    must return None only when it is empty.
    """

    def load(self) -> str | None: ...

    def save(self, credential: str) -> None:
        """Return only once the string would survive a crash."""

    def delete(self) -> None: ...


class DatabaseKeyStore:
    """The default: the profile's own file, which only its owner can read."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def load(self) -> str | None:
        with self._store.reading():
            return self._store.state.credential or None

    def save(self, credential: str) -> None:
        with self._store.transaction():
            self._store.state.credential = credential

    def delete(self) -> None:
        self.save("")


class Keyring:
    """A key store's string, read as credentials with spaces between them.

    A key store can outlast a profile's file, or serve several. So a profile changes only its own credential.
    """

    def __init__(self, key_store: KeyStore) -> None:
        self._key_store = key_store
        self._changing = threading.Lock() if isinstance(key_store, DatabaseKeyStore) else _CHANGING

    def all(self) -> list[str]:
        return [one.removeprefix(_MARK) for one in self._held()]

    def unmarked(self) -> str | None:
        """Return the credential that 0.1.0 stored, whose file has no hash to know it by."""
        return next((one for one in self._held() if not one.startswith(_MARK)), None)

    def add(self, credential: str) -> None:
        with self._changing:
            self._replace([*self._held(), _MARK + credential])
            if credential not in self.all():
                raise unavailable("did not keep the credential")

    def remove(self, credential: str) -> None:
        with self._changing:
            if credential in self.all():
                self._replace([one for one in self._held() if one.removeprefix(_MARK) != credential])

    def _held(self) -> list[str]:
        with _typed_errors():
            return (self._key_store.load() or "").split()

    def _replace(self, credentials: list[str]) -> None:
        with _typed_errors():
            if credentials:
                self._key_store.save(" ".join(credentials))
            else:
                self._key_store.delete()


def unavailable(problem: str) -> UnavailableError:
    return UnavailableError(KEY_STORE_UNAVAILABLE, f"The key store {problem}. Try again when it is unlocked.")


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:  # The app's own code, which may raise anything.
        raise unavailable(f"raised {type(error).__name__}") from error
