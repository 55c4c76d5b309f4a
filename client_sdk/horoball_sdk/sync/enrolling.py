"""The steps of a sync that begin and end a phone's enrolment with the coordinator."""

from horoball.credentials import hashed
from horoball.errors import ConflictError, RefusedError, UnauthenticatedError
from horoball_sdk.sync.session import SyncSession


def finish_erasure(session: SyncSession) -> None:
    """Ask the coordinator to forget a phone whose profile was erased."""
    _delete(session, session.phone.enrolment.credential())
    session.result.erased = True


def enrol(session: SyncSession) -> None:
    """Give a sync the phone's credential, and first spend the enrolment code if the phone is not enrolled."""
    store = session.phone.store
    enrolment = session.phone.enrolment
    while True:
        with store.transaction():
            session.require_consent()
            is_enrolled = store.state.enrolled
            code = store.state.enrolment_code
            has_credential = bool(store.state.credential_hash)
            stops = store.sync_lock.stops
        credential = enrolment.credential() if has_credential else enrolment.create_credential()
        if is_enrolled:
            session.credential = credential
            return
        if not session.wait_for_slot(stops):
            continue
        try:
            _spend(session, code, credential)
        except ConflictError:
            if not has_credential:
                raise
            # An earlier code enrolled this credential, and the reply was lost. The code given last names the payee.
            _delete(session, credential)


def _spend(session: SyncSession, code: str, credential: str) -> None:
    """Enrol a credential with a code. Nothing is stored if the person erased, or the code changed, during the call."""
    store = session.phone.store
    try:
        session.slots.call(session.phone.transport.enrol, code, credential)
    except UnauthenticatedError:
        with store.transaction():
            if store.state.enrolment_code == code:
                store.state.enrolment_code = ""
        raise
    with store.transaction():
        if store.state.enrolment_code == code:
            store.state.enrolment_code = ""
            store.state.credential_hash = hashed(credential)
            store.state.enrolled = True


def _delete(session: SyncSession, credential: str) -> None:
    """Have the coordinator forget a credential, and then forget it on the phone."""
    session.slots.wait()
    try:
        session.slots.call(session.phone.transport.delete, credential)
    except UnauthenticatedError:  # An earlier request got through, unless this is another coordinator.
        if not session.phone.enrolment.knows_deployment():
            message = (
                "This coordinator does not know the profile. If it is the right one, enrol with a new code."
            )
            raise RefusedError("WRONG_DEPLOYMENT", message) from None
    session.phone.enrolment.forget(credential)
