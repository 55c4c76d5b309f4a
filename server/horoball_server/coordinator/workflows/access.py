"""Who may call the coordinator: issuing and revoking API keys and enrolment codes, and enrolling and erasing phones."""

from collections.abc import Sequence

from horoball import limits
from horoball.credentials import Role, role_of
from horoball.errors import (
    ConflictError,
    HoroballError,
    InvalidError,
    NotFoundError,
    RefusedError,
    UnauthenticatedError,
)
from horoball.text import check_stored_text, check_text, text_problem
from horoball_server.coordinator.rules.marketers import check_new_holder
from horoball_server.coordinator.store import credentials, devices, marketers, pay
from horoball_server.coordinator.store.credentials import ApiKey
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.store.transactions import Transaction
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.coordinator.workflows.folder import CoordinatorFolder
from horoball_server.runtime.gate import Caller


def identify(coordinator: Coordinator, secrets: Sequence[str]) -> list[Caller | None]:
    """Return the phone, enrolment code, marketer or operator that each credential belongs to, if any."""
    with coordinator.store.reading() as connection:
        phones = devices.identify(
            connection, [secret for secret in secrets if role_of(secret) is Role.DEVICE]
        )

        def caller_of(secret: str) -> Caller | None:
            match role_of(secret):
                case Role.DEVICE:
                    return phones.get(secret)
                case Role.ENROLMENT:
                    return devices.identify_code(connection, secret, coordinator.clock.now())
                case _:
                    return credentials.identify_key(connection, secret)

        return list(map(caller_of, secrets))


def issue_key(coordinator: Coordinator, role: str, holder: str) -> tuple[ApiKey, str]:
    """Make an API key, and return it with its secret. A marketer's first key also opens their account."""
    if role not in (Role.MARKETER, Role.OPERATOR):
        raise InvalidError("BAD_ROLE", "role must be marketer or operator.", field="role")
    check_stored_text(holder, field="holder", limit=limits.MAX_TITLE_CHARACTERS)
    with coordinator.store.exclusive("issue key") as transaction:
        # A name that is already stored is an identity, with campaigns, and is not held to the rule for new text.
        if not credentials.is_known_holder(transaction, holder):
            check_text(holder, field="holder", limit=limits.MAX_TITLE_CHARACTERS)
        if role == Role.MARKETER:
            holders = [marketer.holder for marketer in marketers.by_name(transaction)]
            if holder not in holders:
                check_new_holder(holder, holders)
            marketers.register(transaction, holder)
        return credentials.add_key(transaction, Role(role), holder, coordinator.clock.now())


def revoke_key(coordinator: Coordinator, key_id: int) -> None:
    """Revoke an API key, unless it is the last operator's."""
    with coordinator.store.exclusive("revoke key") as transaction:
        operators_keys = credentials.keys_in_force(transaction, limit=2, role=Role.OPERATOR)
        if [key.id for key in operators_keys] == [key_id]:
            raise RefusedError("LAST_OPERATOR_KEY", "Create another operator key before revoking the last.")
        if not credentials.delete_key(transaction, key_id, coordinator.store.log):
            raise NotFoundError("UNKNOWN_API_KEY", f"There is no apiKeys/{key_id}.", field="name")


def replace_operator_key(folder: CoordinatorFolder, old_secret: str) -> str:
    """Make a new operator's key and return its secret. The old key is revoked, if it is still in force."""
    with folder.store.exclusive("replace operator key") as transaction:
        old = credentials.identify_key(transaction, old_secret)
        holder = old.holder if old else Role.OPERATOR
        _, secret = credentials.add_key(transaction, Role.OPERATOR, holder, folder.clock.now())
        if old:
            credentials.delete_key(transaction, old.id, folder.store.log)
    return secret


def issue_codes(coordinator: Coordinator, payees: Sequence[str], *, load: bool) -> tuple[list[str], int]:
    """Make an enrolment code for each payee. Return the codes, and the time at which they expire."""
    expires_at = int(coordinator.clock.checked_now()) + limits.ENROLMENT_CODE_SECONDS
    _check_payees(payees)
    with coordinator.store.transaction("issue codes") as transaction:
        for index, payee in enumerate(payees):
            # A name that is already stored is an identity, with earnings, and is not held to the rule for new text.
            breaks_rule = text_problem(payee, limit=limits.MAX_TITLE_CHARACTERS)
            if breaks_rule and not devices.known_payees(transaction, [payee]):
                check_text(payee, field=f"payees[{index}]", limit=limits.MAX_TITLE_CHARACTERS)
        return credentials.add_codes(transaction, payees, load=load, expires_at=expires_at), expires_at


def enrol(coordinator: Coordinator, batch: Sequence[tuple[Device, str]]) -> list[HoroballError | None]:
    """Enrol a batch of phones, each given as its code and its new credential. Return each one's refusal, or None."""
    with coordinator.store.transaction("enrol") as transaction:
        return [_enrol(transaction, code, credential, coordinator.clock.now()) for code, credential in batch]


def erase_device(coordinator: Coordinator, device: Device) -> None:
    """Delete a phone at its own request. If it was its payee's last, only the total of their credits is kept."""
    with coordinator.store.exclusive("erase phone") as transaction:
        devices.delete(transaction, device.id, coordinator.store.log)
        if not devices.has_phone(transaction, device.holder):
            pay.fold_credits(transaction, payee=device.holder)


def revoke_payees(coordinator: Coordinator, payees: Sequence[str]) -> tuple[int, list[str]]:
    """Delete these payees' phones and codes. Return the number of phones, and the payees that were not on record."""
    _check_payees(payees)
    revoked = 0
    known: set[str] = set()
    with coordinator.store.transaction("revoke phones") as transaction:
        for start in range(0, len(payees), pay.PAYEES_PER_QUERY):
            some = payees[start : start + pay.PAYEES_PER_QUERY]
            known |= devices.known_payees(transaction, some)
            revoked += devices.delete_of_payees(transaction, some, coordinator.store.log)
    return revoked, [payee for payee in dict.fromkeys(payees) if payee not in known]


def _enrol(transaction: Transaction, code: Device, credential: str, now: float) -> HoroballError | None:
    if role_of(credential) is not Role.DEVICE:
        message = "credential must be 'device_' and 32 random bytes in unpadded URL-safe base64."
        return InvalidError("BAD_CREDENTIAL", message, field="credential")
    is_unspent, spent_by = devices.lock_code(transaction, code)
    enrolled = devices.identify(transaction, [credential]).get(credential)
    if enrolled and enrolled.id == spent_by:
        return None  # The phone is trying again, because the reply was lost.
    if not is_unspent:
        return UnauthenticatedError("CODE_SPENT", "Another phone has used this enrolment code.")
    if enrolled:
        return ConflictError("ALREADY_ENROLLED", "This credential is already enrolled.", field="credential")
    devices.add(transaction, code, credential, now)
    return None


def _check_payees(payees: Sequence[str]) -> None:
    if not 0 < len(payees) <= limits.MAX_CODES_PER_CALL:
        message = f"payees must have 1 to {limits.MAX_CODES_PER_CALL:,} entries, not {len(payees):,}."
        raise InvalidError("BAD_PAYEES", message, field="payees")
    for index, payee in enumerate(payees):
        check_stored_text(payee, field=f"payees[{index}]", limit=limits.MAX_TITLE_CHARACTERS)
