"""A phone's identity at its coordinator. The file keeps the hash of its credential, and the key store the secret."""

from contextlib import suppress

from horoball.credentials import Role, hashed, new_credential, role_of
from horoball.errors import ConflictError, InvalidError, RefusedError, UnavailableError
from horoball_sdk.key_store import CredentialList, KeyStore, unavailable
from horoball_sdk.store.store import Store


class Enrolment:
    """The rules for a profile's enrolment code, device credential and deployment. They use no network."""

    def __init__(self, store: Store, key_store: KeyStore, deployment: str) -> None:
        self._store = store
        self._state = store.state
        self._deployment = deployment
        self.credentials = CredentialList(key_store)

    def check_deployment(self) -> None:
        """Raise WRONG_DEPLOYMENT if the profile belongs to another deployment than the app's configuration names.

        Another coordinator would not know the credential, and so would seem to confirm an erasure.
        """
        with self._store.reading():
            own = self._state.deployment
        if own not in ("", self._deployment):
            message = (
                f"This profile belongs to the deployment {own}, and the app's configuration is for "
                f"{self._deployment}. Give each deployment a file of its own."
            )
            raise RefusedError("WRONG_DEPLOYMENT", message)

    def knows_deployment(self) -> bool:
        """Return whether the file names its deployment, without which a refused credential proves nothing."""
        with self._store.reading():
            return bool(self._state.deployment)

    def keep_code(self, code: str, *, afresh: bool) -> None:
        """Store an enrolment code for the next sync to spend. The caller provides the transaction."""
        state = self._state
        if role_of(code) is not Role.ENROLMENT:
            raise InvalidError("BAD_CODE", "That is not an enrolment code.", field="code")
        if state.enrolled and state.code_hash == hashed(code):
            return
        if afresh:
            # The credential is left to the phone that may still use it, unless it can finish an erasure.
            if not (state.erasing and self._find()):
                state.erasure_abandoned |= state.erasing
                state.credential = ""
                self._unenrol()
        elif state.enrolled and not state.code_hash:
            return  # With no hash to compare, the code may be the profile's own.
        elif state.enrolled:
            message = (
                "The profile is enrolled with another code. Give each person a file of their own, or erase this "
                "one first. For a profile restored from a backup, pass afresh=True."
            )
            raise ConflictError("ALREADY_ENROLLED", message, field="code")
        state.enrolment_code = code
        state.code_hash = hashed(code)
        state.deployment = self._deployment

    def credential(self) -> str:
        """Return the profile's device credential. A key store that lacks it counts as locked, which loses nothing."""
        if (found := self._find()) is None:
            raise unavailable("does not give this profile's credential")
        return found

    def create_credential(self) -> str:
        """Make a device credential and save it before it is sent, so that a retry or an erasure can use it."""
        credential = new_credential(Role.DEVICE)
        self.credentials.add(credential)
        with self._store.transaction():
            self._state.credential_hash = hashed(credential)
            self._state.deployment = self._deployment
        return credential

    def forget(self, credential: str) -> None:
        """Give up a credential that the coordinator no longer knows. Nothing is then left to erase there."""
        with self._store.transaction():
            if self._state.credential_hash == hashed(credential):
                self._unenrol()
        with suppress(
            UnavailableError
        ):  # The credential opens nothing now, so a locked key store may keep it.
            self.credentials.remove(credential)

    def refused(self, credential: str) -> None:
        """End the enrolment after a coordinator has refused its credential.

        The credential is kept if the file names no deployment, since the phone may have met the wrong coordinator.
        """
        if self.knows_deployment():
            self.forget(credential)
        else:
            with self._store.transaction():
                self._state.enrolled = False

    def _unenrol(self) -> None:
        self._state.credential_hash = b""
        self._state.enrolled = False
        self._state.erasing = False

    def _find(self) -> str | None:
        with self._store.reading():
            own = self._state.credential_hash
        return next((credential for credential in self.credentials.all() if hashed(credential) == own), None)
