"""Who the phone is to its coordinator. The file keeps the hash of its own credential, and the key store the secret."""

from contextlib import suppress

from horoball.credentials import Role, hashed, new_credential, role_of
from horoball.errors import ConflictError, InvalidError, RefusedError, UnavailableError
from horoball_sdk.key_store import Keyring, KeyStore, unavailable
from horoball_sdk.store.store import Store

_UNRECORDED = b"\0"
"""In place of a hash that 0.1.0 did not keep."""


class Enrolment:
    def __init__(self, store: Store, key_store: KeyStore, deployment: str) -> None:
        self._store, self._state = store, store.state
        self._keyring, self._deployment = Keyring(key_store), deployment

    def check_deployment(self) -> None:
        """Another coordinator would not know the credential, and so would seem to confirm an erasure.

        A file from 0.1.0 names no deployment until one has shown that it knows the phone.
        """
        with self._store.reading():
            own = self._state.deployment
        if own not in ("", self._deployment):
            message = (
                f"This profile belongs to the deployment {own}, and the app's configuration is for "
                f"{self._deployment}. Give each deployment a file of its own."
            )
            raise RefusedError("WRONG_DEPLOYMENT", message)

    def keep_code(self, code: str, *, afresh: bool) -> None:
        """Runs inside a transaction."""
        state = self._state
        if role_of(code) is not Role.ENROLMENT:
            raise InvalidError("BAD_CODE", "That is not an enrolment code.", field="code")
        if state.enrolled and state.code_hash == hashed(code):
            return
        if afresh:
            self._let_go()
        elif state.enrolled and state.code_hash == _UNRECORDED:
            return  # It may be the profile's own, which apps for 0.1.0 could repeat.
        elif state.enrolled:
            message = (
                "The profile is enrolled with another code. Give each person a file of their own, or erase this "
                "one first. For a profile restored from a backup, pass afresh=True."
            )
            raise ConflictError("ALREADY_ENROLLED", message, field="code")
        state.enrolment_code, state.code_hash, state.deployment = code, hashed(code), self._deployment

    def credential(self) -> str:
        """Return the profile's own. A key store that lacks it is taken to be locked, since that loses nothing."""
        if (found := self._find()) is None:
            raise unavailable("does not give this profile's credential")
        return found

    def create_credential(self) -> str:
        """It is saved before it is sent, so that a lost reply can be repeated and an erasure can name it."""
        self._keyring.add(credential := new_credential(Role.DEVICE))
        with self._store.transaction():
            self._state.credential_hash, self._state.deployment = hashed(credential), self._deployment
        return credential

    def forget(self, credential: str) -> None:
        """Give up a credential that the coordinator no longer knows. Nothing is then left to erase there."""
        with self._store.transaction():
            if self._state.credential_hash in (hashed(credential), _UNRECORDED):
                self._state.credential_hash, self._state.enrolled, self._state.erasing = b"", False, False
        with suppress(UnavailableError):  # It opens nothing now, so it may stay in a locked key store.
            self._keyring.remove(credential)

    def refused(self, credential: str) -> None:
        """A revoked phone needs a new credential. One from 0.1.0 may only have met the wrong coordinator."""
        with self._store.transaction():
            if not self._state.deployment:
                self._state.enrolled = False
                return
        self.forget(credential)

    def _let_go(self) -> None:
        """Leave the credential to the phone that may still use it, unless an erasure can be finished with it."""
        state = self._state
        if not (state.erasing and self._find()):
            state.credential, state.credential_hash, state.enrolled, state.erasing = "", b"", False, False

    def _find(self) -> str | None:
        with self._store.reading():
            own = self._state.credential_hash
        if own == _UNRECORDED:
            return self._keyring.unmarked()
        return next((one for one in self._keyring.all() if hashed(one) == own), None)
