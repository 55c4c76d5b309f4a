"""Fetching what the coordinator publishes, and taking it into use."""

import secrets

from horoball.errors import InvalidError
from horoball.tasks.registry import Purpose
from horoball.wire.public import digest_of
from horoball_sdk import decoding
from horoball_sdk.store.downloads import Download
from horoball_sdk.sync.result import LONGEST_WAIT_SECONDS, METERED_BYTES
from horoball_sdk.sync.session import Session
from horoball_sdk.sync.transport import CheckIn

_EMPTY = digest_of(b"")
"""The digest of a catalog with no campaigns."""


def adopt(session: Session, check_in: CheckIn, *, metered: bool) -> None:
    """Take up the published schema, model and catalog together, once each has passed its checks.

    On a metered network, a large schema or catalog leaves all three for later. A large model leaves only itself.
    """
    phone, store, state = session.phone, session.phone.store, session.phone.store.state

    def must_wait(digest: bytes, size_bytes: int) -> bool:
        return metered and size_bytes > METERED_BYTES and store.downloads.find(digest) is None

    with store.transaction():
        wants_offers = store.consents.given(Purpose.OFFERS)
        if must_wait(check_in.schema_digest, check_in.schema_bytes) or (
            wants_offers and must_wait(check_in.catalog_digest, check_in.catalog_bytes)
        ):
            return
        lacks_model = must_wait(published := check_in.model_digest, check_in.model_bytes)
    schema, models = (
        fetch(session, check_in.schema_digest),
        [] if lacks_model else [fetch(session, published)],
    )
    catalog = fetch(session, check_in.catalog_digest if wants_offers else _EMPTY)
    decoding.catalog_of(schema, phone.config.sensitive, catalog)
    own_schema = decoding.own_schema(schema, phone.config.sensitive)
    is_usable = any(_can_use(session, schema, model) for model in models)
    with store.transaction():
        session.require_consent()
        last_good = state.model if schema.digest == state.schema else b""
        state.model, state.refused_model = (published, b"") if is_usable else (last_good, published)
        state.resolving = resolving = state.resolving or schema.digest != state.schema
        state.schema, state.catalog = schema.digest, catalog.digest
        store.downloads.keep([schema, *models, catalog])
        state.lot_secret = state.lot_secret or secrets.token_bytes(16)
        state.catalog_at = session.started_at if wants_offers else 0
        state.catalog_seconds = min(check_in.catalog_lifetime_seconds, LONGEST_WAIT_SECONDS)
    if resolving:
        # The index of names is built first, whether or not this person's words will need it.
        with phone.padded_transaction(len(own_schema.taxonomy.by_text)):
            phone.interests().resolve_pending()
            state.resolving = False


def fetch(session: Session, digest: bytes) -> Download:
    store = session.phone.store
    with store.transaction():
        if found := store.downloads.find(digest):
            return found
    content = b"" if digest == _EMPTY else session.call(session.phone.transport.download, digest)
    session.result.downloaded_bytes += len(content)
    if digest_of(content) != digest:
        raise InvalidError(
            "WRONG_DOWNLOAD", "The coordinator sent bytes that do not have the digest it named."
        )
    return store.downloads.receive(digest, content)


def _can_use(session: Session, schema: Download, model: Download) -> bool:
    try:
        decoding.model_of(schema, model)
    except InvalidError as refusal:
        session.result.refusals.append(refusal)
        return False
    return True
