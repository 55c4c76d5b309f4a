"""The calls that begin and end an enrolment."""

from horoball.credentials import hashed
from horoball.errors import ConflictError, RefusedError, UnauthenticatedError
from horoball_sdk.sync.session import Session


def finish_erasure(session: Session) -> None:
    with session.phone.store.transaction():
        if not session.phone.store.state.erasing:
            return
    _delete(session, session.phone.enrolment.credential())
    session.result.erased = True


def enrol(session: Session) -> None:
    """Give the session its credential, and spend the code if the phone is not enrolled."""
    store, state, enrolment = session.phone.store, session.phone.store.state, session.phone.enrolment
    while True:
        with store.transaction():
            session.require_consent()
            is_enrolled, code, has_credential = state.enrolled, state.enrolment_code, state.credential_hash
            stops = session.stops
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
            # The reply to an earlier code was lost. The payee is the one whose code was given last.
            _delete(session, credential)


def _spend(session: Session, code: str, credential: str) -> None:
    """Its writes are left out if the person has erased, or the app has given another code, meanwhile."""
    store, state = session.phone.store, session.phone.store.state
    try:
        session.pacer.call(session.phone.transport.enrol, code, credential)
    except UnauthenticatedError:
        with store.transaction():
            if state.enrolment_code == code:
                state.enrolment_code = ""
        raise
    with store.transaction():
        if state.enrolment_code == code:
            state.enrolment_code, state.credential_hash, state.enrolled = "", hashed(credential), True


def _delete(session: Session, credential: str) -> None:
    session.pacer.wait()
    try:
        session.pacer.call(session.phone.transport.delete, credential)
    except UnauthenticatedError:  # An earlier request got through, unless this is another coordinator.
        with session.phone.store.reading():
            if not session.phone.store.state.deployment:
                message = "This coordinator does not know the profile. If it is the right one, enrol with a new code."
                raise RefusedError("WRONG_DEPLOYMENT", message) from None
    session.phone.enrolment.forget(credential)
