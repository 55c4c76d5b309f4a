"""The step of a sync that fetches the published schema, model and catalog, and takes them into use."""

import secrets

from horoball import limits
from horoball.errors import InvalidError
from horoball.tasks.registry import Purpose
from horoball_sdk import decoding, wallet
from horoball_sdk.store.downloads import Download
from horoball_sdk.sync.result import LONGEST_WAIT_SECONDS, METERED_BYTES
from horoball_sdk.sync.session import EMPTY_CATALOG, SyncSession
from horoball_sdk.sync.transport import CheckIn


def adopt(session: SyncSession, check_in: CheckIn, *, metered: bool) -> None:
    """Take up the published schema, model and catalog together, once each has passed its checks.

    On a metered network, a large schema leaves all three for later, and a large model only itself. The catalog comes
    first and on any network, so that its takedowns hold even if the other two never arrive.
    """
    phone = session.phone
    store = phone.store
    state = store.state

    def must_wait(digest: bytes, size_bytes: int) -> bool:
        return metered and size_bytes > METERED_BYTES and store.downloads.find(digest) is None

    with store.transaction():
        wants_offers = store.consents.given(Purpose.OFFERS)
        lacks_schema = must_wait(check_in.schema_digest, check_in.schema_bytes)
        lacks_model = must_wait(check_in.model_digest, check_in.model_bytes)
    catalog = session.fetch(
        check_in.catalog_digest if wants_offers else EMPTY_CATALOG, limits.MAX_CATALOG_DOWNLOAD_BYTES
    )
    with store.transaction():
        session.require_consent()
        wallet.note_takedowns(phone, catalog)
    if lacks_schema:
        return
    schema = session.fetch(check_in.schema_digest, limits.MAX_SCHEMA_BYTES)
    model = None if lacks_model else session.fetch(check_in.model_digest)
    decoding.catalog_of(schema, phone.config.sensitive, catalog)  # An invalid one fails the sync here.
    widest_goals = decoding.widest_goals(schema, phone.config.sensitive, catalog)
    own_schema = decoding.own_schema(schema, phone.config.sensitive)
    has_usable_model = model is not None and _can_use(session, schema, model)
    with store.transaction():
        session.require_consent()
        is_new_schema = schema.digest != state.schema
        if has_usable_model:
            state.model = check_in.model_digest
        elif is_new_schema:  # The last good model fits only its own schema.
            state.model = b""
        state.refused_model = b"" if has_usable_model else check_in.model_digest
        must_resolve = state.resolving or is_new_schema
        state.resolving = must_resolve
        state.widest_goals = max(state.widest_goals, widest_goals)
        state.schema = schema.digest
        if catalog.digest != state.catalog:
            state.catalog_bytes_seen += catalog.size_bytes
        state.catalog = catalog.digest
        store.downloads.keep(filter(None, (schema, model, catalog)))
        state.lot_secret = state.lot_secret or secrets.token_bytes(16)
        state.catalog_at = session.started_at if wants_offers else 0
        state.catalog_seconds = min(check_in.catalog_lifetime_seconds, LONGEST_WAIT_SECONDS)
    if must_resolve:
        # This is built for everyone, or only those who have names to look up would wait for it.
        _ = own_schema.taxonomy.by_text


def _can_use(session: SyncSession, schema: Download, model: Download) -> bool:
    """Return whether a downloaded model is valid for a schema. If not, note the refusal in the sync's result."""
    try:
        decoding.model_of(schema, model)
    except InvalidError as refusal:
        session.result.refusals.append(refusal)
        return False
    return True
