"""The steps of a sync that fetch the published schema, model, catalog and pictures, and take them into use."""

import secrets
from dataclasses import dataclass

from horoball import limits
from horoball.errors import InvalidError
from horoball.tasks.registry import Purpose
from horoball.wire.public import digest_of
from horoball_sdk import decoding, pictures, wallet
from horoball_sdk.store.downloads import Download
from horoball_sdk.sync.result import LONGEST_WAIT_SECONDS, METERED_BYTES
from horoball_sdk.sync.session import EMPTY_CATALOG, SyncSession
from horoball_sdk.sync.transport import CheckIn

PICTURE_BYTES_PER_CATALOG_BYTE = 8
"""How many bytes of pictures take as long to tidy as one of a catalog, since they are never parsed. Chosen."""


@dataclass(frozen=True)
class Published:
    """A schema, a model and a catalog that were published together, and that have passed their checks."""

    schema: Download
    model: Download | None
    """The model, or None if it was left for another network or the phone cannot use it."""
    catalog: Download
    wants_offers: bool
    """Whether the person consented to offers. If not, the catalog is the empty one."""
    widest_goals: int


def fetch_published(session: SyncSession, check_in: CheckIn, *, metered: bool) -> Published | None:
    """Fetch and check what a check-in names. Return None if the schema is too large for a metered network.

    The catalog comes first and on any network, so that its takedowns hold even if the other two never arrive.
    """
    phone = session.phone
    store = phone.store
    flags = phone.config.sensitive

    def must_wait(digest: bytes, size_bytes: int) -> bool:
        return metered and size_bytes > METERED_BYTES and store.downloads.find(digest) is None

    with store.reading():
        wants_offers = store.consents.given(Purpose.OFFERS)
        lacks_schema = must_wait(check_in.schema_digest, check_in.schema_bytes)
        lacks_model = must_wait(check_in.model_digest, check_in.model_bytes)
        is_new_schema = check_in.schema_digest != store.state.schema
    catalog = session.fetch(
        check_in.catalog_digest if wants_offers else EMPTY_CATALOG, limits.MAX_CATALOG_DOWNLOAD_BYTES
    )
    session.result.upgrade_needed |= decoding.needs_upgrade(catalog)
    if takedowns := wallet.takedowns_in(catalog):
        with store.transaction():
            session.require_consent()
            store.takedowns.add(takedowns)
    if lacks_schema:
        return None
    schema = session.fetch(check_in.schema_digest, limits.MAX_SCHEMA_BYTES)
    model = None if lacks_model else session.fetch(check_in.model_digest)
    decoding.catalog_of(schema, flags, catalog)  # An invalid one fails the sync here.
    own_schema = decoding.own_schema(schema, flags)
    if is_new_schema:
        # This is built for everyone, or only those who have names to look up would wait for it.
        _ = own_schema.taxonomy.by_text
    if model and not _can_use(session, schema, model):
        model = None
    return Published(schema, model, catalog, wants_offers, decoding.widest_goals(schema, flags, catalog))


def adopt(session: SyncSession, check_in: CheckIn, published: Published) -> None:
    """Take a published schema, model and catalog into use together. The caller provides the transaction."""
    store = session.phone.store
    state = store.state
    is_new_schema = published.schema.digest != state.schema
    if published.model:
        state.model = published.model.digest
    elif is_new_schema:  # The last good model fits only its own schema.
        state.model = b""
    state.refused_model = b"" if published.model else check_in.model_digest
    state.resolving |= is_new_schema
    state.widest_goals = max(state.widest_goals, published.widest_goals)
    state.schema = published.schema.digest
    if published.catalog.digest != state.catalog:
        state.catalog_bytes_seen += published.catalog.size_bytes
    state.catalog = published.catalog.digest
    store.downloads.keep(filter(None, (published.schema, published.model, published.catalog)))
    state.lot_secret = state.lot_secret or secrets.token_bytes(16)
    state.catalog_at = session.started_at if published.wants_offers else 0
    state.catalog_seconds = min(check_in.catalog_lifetime_seconds, LONGEST_WAIT_SECONDS)


def fetch_pictures(session: SyncSession) -> None:
    """Fetch and store the pictures of the catalog in use that the phone lacks, for as long as the deadline allows.

    What is asked for follows from the catalog and from earlier syncs alone, so it says nothing of the person.
    """
    store = session.phone.store
    with store.reading():
        named = session.phone.catalog_pictures()
        held = store.pictures.digests() if named else set()
    missing = [bytes.fromhex(digest) for digest in named if digest not in held]
    for start in range(0, len(missing), limits.MAX_PICTURES_PER_CALL):
        if not session.slots.has_time_for(0):
            return
        digests = missing[start : start + limits.MAX_PICTURES_PER_CALL]
        contents = session.call(session.phone.transport.download_pictures, digests)
        session.result.downloaded_bytes += sum(map(len, contents))
        arrived = {digest: content for digest, content in zip(digests, contents, strict=False) if content}
        if not all(
            pictures.is_plain(content) and digest_of(content) == digest for digest, content in arrived.items()
        ):
            message = "The coordinator sent something other than the small WebP picture that it named."
            session.result.refusals.append(InvalidError("WRONG_PICTURE", message))
            return
        with store.transaction():
            session.require_consent()
            store.pictures.add({digest.hex(): content for digest, content in arrived.items()})
            store.state.catalog_bytes_seen += (
                sum(map(len, arrived.values())) // PICTURE_BYTES_PER_CATALOG_BYTE
            )


def _can_use(session: SyncSession, schema: Download, model: Download) -> bool:
    """Return whether a downloaded model is valid for a schema. If not, note the refusal in the sync's result."""
    try:
        decoding.model_of(schema, model)
    except InvalidError as refusal:
        session.result.refusals.append(refusal)
        return False
    return True
