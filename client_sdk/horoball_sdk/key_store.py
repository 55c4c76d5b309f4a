"""Where a phone keeps its device credential: in the app's own key store, or by default in the profile's file."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from horoball.errors import UnavailableError
from horoball_sdk.store.errors import StorageError
from horoball_sdk.store.store import Store

KEY_STORE_UNAVAILABLE = "KEY_STORE_UNAVAILABLE"
MARK = "+"
"""The character that the SDK writes before each credential in a key store's string."""
_CHANGING = threading.Lock()
"""The lock around a change to an app's key store, which profiles may share. A change is a load and then a save."""


class KeyStore(Protocol):
    """A place for one secret string, which an app backs with the Android Keystore or the iOS Keychain.

    The SDK keeps device credentials in the string, and several profiles may share it. While the store is locked, its
    methods should raise. The SDK turns any exception into an UnavailableError with the reason KEY_STORE_UNAVAILABLE.
    """

    def load(self) -> str | None:
        """Read the key store's secret string.

        Returns:
            The string that was last saved. A store that several profiles share must return None only when it is empty.
        """

    def save(self, credential: str) -> None:
        """Replace the key store's secret string, and return only once the new one would survive a crash.

        Args:
            credential: The string to keep, which holds one or more credentials.
        """

    def delete(self) -> None:
        """Remove the key store's secret string, so that `load` returns None."""


class DatabaseKeyStore:
    """The default key store, which keeps its string in the profile's own file. Only the file's owner can read it."""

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


class CredentialList:
    """The device credentials in a key store's one string, which has spaces between them.

    A key store can outlast a profile's file, or serve several. So a profile changes only its own credential.
    """

    def __init__(self, key_store: KeyStore) -> None:
        self._key_store = key_store
        self._changing = threading.Lock() if isinstance(key_store, DatabaseKeyStore) else _CHANGING

    def all(self) -> list[str]:
        return [word.removeprefix(MARK) for word in self.words()]

    def add(self, credential: str) -> None:
        with self._changing:
            self._replace([*self.words(), MARK + credential])
            if credential not in self.all():
                raise unavailable("did not keep the credential")

    def remove(self, credential: str) -> None:
        with self._changing:
            if credential in self.all():
                self._replace([word for word in self.words() if word.removeprefix(MARK) != credential])

    def words(self) -> list[str]:
        """Return the credentials just as the key store's string has them, with their marks."""
        with _typed_errors():
            return (self._key_store.load() or "").split()

    def _replace(self, credentials: list[str]) -> None:
        with _typed_errors():
            if credentials:
                self._key_store.save(" ".join(credentials))
            else:
                self._key_store.delete()


def unavailable(problem: str) -> UnavailableError:
    """Return the error for a key store that seems to be locked. `problem` says what the key store did."""
    return UnavailableError(KEY_STORE_UNAVAILABLE, f"The key store {problem}. Try again when it is unlocked.")


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:  # The app's own code, which may raise anything.
        raise unavailable(f"raised {type(error).__name__}") from error
