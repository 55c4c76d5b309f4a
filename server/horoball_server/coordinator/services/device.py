"""DeviceService: the calls that phones make."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

from horoball import limits
from horoball.errors import InvalidError, NotFoundError
from horoball.private_sum.protocol import REPORT_ID_BYTES
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import KEY_ID_BYTES, OVERHEAD_BYTES
from horoball.private_sum.shares import SEED_BYTES
from horoball.private_sum.terms import DIGEST_BYTES, PROTOCOL_VERSION
from horoball.sdk_levels import SDK_LEVEL, SdkLevel, round_level
from horoball.v1 import device_pb2 as pb
from horoball.v1.private_sum_pb2 import SignedKey, Terms
from horoball.wire.catalog import decode_needs, timestamp
from horoball.wire.downloads import download_reply
from horoball.wire.private_sum import report_from_proto, terms_to_proto
from horoball.wire.public import decode_arrays
from horoball_server.coordinator.rules.rounds import Lane, RoundState
from horoball_server.coordinator.store import devices, pay, pictures, publication, reports, rounds
from horoball_server.coordinator.store.devices import Device
from horoball_server.coordinator.store.transactions import Connection
from horoball_server.coordinator.workflows import access, uploads
from horoball_server.coordinator.workflows.coordinator import Coordinator
from horoball_server.runtime.batching import AnswerCache, Batcher

CACHED_DOWNLOADS = 16
"""How many replies are kept in memory: a schema, a model, a catalog and each lane's inputs, plain and deflated."""
DOWNLOAD_SECONDS = 60
"""How long a download is kept in memory."""
PICTURE_SECONDS = 5
"""How long a picture is kept in memory, and so how long one that was taken down can still be downloaded."""
MOST_LEVEL = 255
"""The highest SDK level that is recorded for a phone. It bounds what modified phones can add to `status`."""
CHECK_IN_SECONDS = 0.25
"""How long one answer to a check-in is given again, and so how long another replica's change may go unseen."""
ENROLMENT_LINGER_SECONDS = 0.1
"""How long an enrolment may wait for others to share its transaction."""
UPLOAD_LINGER_SECONDS = 0.25
"""How long an upload may wait for a full batch. No person is watching it."""


class DeviceService:
    """Answers phones. The calls of a sync are the same for every phone, so they are answered from memory."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store
        self._enrolments = Batcher[tuple[Device, str], None](
            "enrolments", partial(access.enrol, coordinator), linger_seconds=ENROLMENT_LINGER_SECONDS
        )
        self._uploads = Batcher[uploads.Upload, None](
            "uploads", partial(uploads.admit, coordinator), linger_seconds=UPLOAD_LINGER_SECONDS
        )
        self._check_ins = AnswerCache[pb.CheckInResponse](most=3, seconds=CHECK_IN_SECONDS)
        self._round_levels = AnswerCache[SdkLevel](most=CACHED_DOWNLOADS, seconds=DOWNLOAD_SECONDS)
        self._catalog_levels = AnswerCache[SdkLevel](most=CACHED_DOWNLOADS, seconds=DOWNLOAD_SECONDS)
        self._downloads = AnswerCache[pb.DownloadResponse](most=CACHED_DOWNLOADS, seconds=DOWNLOAD_SECONDS)
        self._pictures = AnswerCache[bytes](most=limits.MAX_PICTURES, seconds=PICTURE_SECONDS)

    async def Enrol(self, request: pb.EnrolRequest, code: Device) -> pb.EnrolResponse:
        await self._enrolments.submit((code, request.credential))
        return pb.EnrolResponse()

    async def CheckIn(self, request: pb.CheckInRequest, device: Device) -> pb.CheckInResponse:
        coordinator = self._coordinator
        spoken = request.protocol_versions or [1]
        level = request.sdk_level or min(max(spoken), SdkLevel.PROOFS)
        coordinator.presence.note(device, min(max(level, SdkLevel.OFFERS), MOST_LEVEL))
        lanes = device.lanes if PROTOCOL_VERSION in spoken else ()
        # A phone that is told no time goes by its own clock.
        server_time = None if coordinator.clock.doubt() else timestamp(coordinator.clock.now())
        reply = pb.CheckInResponse(server_time=server_time)
        key = lanes, coordinator.folder.database.commits
        reply.MergeFrom(await self._check_ins.get(key, partial(self._check_in, lanes)))
        if lanes and level < SDK_LEVEL:
            await self._cut_to_level(reply, level)
        return reply

    async def Download(self, request: pb.DownloadRequest, device: Device) -> pb.DownloadResponse:
        key = request.digest, request.accepts_deflated
        return await self._downloads.get(key, partial(self._download, request))

    async def DownloadPictures(
        self, request: pb.DownloadPicturesRequest, device: Device
    ) -> pb.DownloadPicturesResponse:
        if len(request.digests) > limits.MAX_PICTURES_PER_CALL:
            message = f"One call takes at most {limits.MAX_PICTURES_PER_CALL} digests."
            raise InvalidError("TOO_MANY_PICTURES", message, field="digests")
        response = pb.DownloadPicturesResponse()
        for digest in request.digests:
            try:
                response.contents.append(await self._pictures.get(digest, partial(self._picture, digest)))
            except NotFoundError:  # A refusal is not kept, so unknown digests crowd no picture out of memory.
                response.contents.append(b"")
        return response

    def room_for_Upload(self) -> None:  # noqa: N802
        self._uploads.check_room()

    async def Upload(self, request: pb.UploadRequest, device: Device) -> pb.UploadResponse:
        report = report_from_proto(request.report)
        share = report.helper_share
        # Checked here, since one oversized seed would spoil its whole batch's call to the helper.
        sizes = len(report.id), len(report.terms_digest), len(share.key_id), len(share.ciphertext)
        if sizes != (REPORT_ID_BYTES, DIGEST_BYTES, KEY_ID_BYTES, SEED_BYTES + OVERHEAD_BYTES):
            raise Rejection.MALFORMED_REPORT.error()
        size_bytes = len(report.coordinator_share.ciphertext) + len(report.coordinator_share.key_id)
        await self._uploads.submit(
            uploads.Upload(device, report), group=report.terms_digest, size_bytes=size_bytes
        )
        return pb.UploadResponse()

    def ListLegacyRounds(
        self, request: pb.ListLegacyRoundsRequest, device: Device
    ) -> pb.ListLegacyRoundsResponse:
        response = pb.ListLegacyRoundsResponse()
        with self._store.reading() as connection:
            for terms, counted in reports.legacy_rounds(connection, device.id):
                response.rounds.add(encoded_terms=terms, counted=counted)
        return response

    def GetStatement(self, request: pb.GetStatementRequest, device: Device) -> pb.GetStatementResponse:
        with self._store.reading() as connection:
            return self._statement(connection, device)

    def ExportDevice(self, request: pb.ExportDeviceRequest, device: Device) -> pb.ExportDeviceResponse:
        with self._store.reading() as connection:
            enrolled_at, seen_at = devices.dates(connection, device.id)
            response = pb.ExportDeviceResponse(
                name=f"devices/{device.id}",
                payee=device.holder,
                enrol_time=timestamp(enrolled_at),
                last_seen_day=timestamp(seen_at),
                statement=self._statement(connection, device),
            )
            for terms, attempt in reports.participations(connection, device.id):
                response.participations.add(
                    round_id=terms.round_id,
                    task=terms.task,
                    report_id=attempt.report_id,
                    accepted=not attempt.rejection,
                )
        return response

    def DeleteDevice(self, request: pb.DeleteDeviceRequest, device: Device) -> pb.DeleteDeviceResponse:
        access.erase_device(self._coordinator, device)
        return pb.DeleteDeviceResponse()

    def _check_in(self, lanes: Sequence[Lane]) -> pb.CheckInResponse:
        config = self._coordinator.config
        with self._store.reading() as connection:
            published = publication.read(connection)
            # In this order, a phone never meets a round without hearing that the one it replaces was abandoned.
            offered = [rounds.unfinished(connection, lane) for lane in lanes]
            abandoned = rounds.latest(connection, state=RoundState.ABANDONED)
            return pb.CheckInResponse(
                rounds=[
                    terms_to_proto(round_.terms)
                    for round_ in offered
                    if round_ and round_.state is RoundState.OPEN
                ],
                coordinator_key=self._store.keyring(connection).public_key,
                helper_key=SignedKey.FromString(published.helper_key),
                schema_digest=published.schema_digest,
                model_digest=published.model_digest,
                catalog_digest=published.catalog_digest,
                catalog_lifetime_seconds=config.catalog_seconds,
                next_sync_seconds=config.sync_seconds,
                protocol_version=PROTOCOL_VERSION,
                abandoned_rounds=[round_.terms.digest for round_ in abandoned if round_.lane.counts_events],
                schema_bytes=publication.blob_size(connection, published.schema_digest),
                model_bytes=publication.blob_size(connection, published.model_digest),
                catalog_bytes=publication.blob_size(connection, published.catalog_digest),
            )

    async def _cut_to_level(self, reply: pb.CheckInResponse, level: int) -> None:
        """Take from a reply the rounds that an older phone cannot join, and tell it if it is left out of anything."""
        known = []
        for terms in reply.rounds:
            key = terms.task, terms.inputs_digest
            if level >= await self._round_levels.get(key, partial(self._round_level, *key)):
                known.append(terms)
        digest = reply.catalog_digest
        catalog_level = await self._catalog_levels.get(digest, partial(self._catalog_level, digest))
        if len(known) < len(reply.rounds) or level < catalog_level:
            del reply.rounds[:]
            # The SDK of 0.2.0 asks for an upgrade only when it meets a round that it cannot read.
            reply.rounds.extend([*known, Terms()])

    def _round_level(self, task: str, inputs_digest: bytes) -> SdkLevel:
        with self._store.reading() as connection:
            return round_level(task, decode_arrays(publication.get_blob(connection, inputs_digest)))

    def _catalog_level(self, digest: bytes) -> SdkLevel:
        """Return the least level at which a phone sees all of a catalog, or can tell for itself that it does not."""
        with self._store.reading() as connection:
            has_needs = decode_needs(publication.get_blob(connection, digest))
        return SdkLevel.PURCHASES if has_needs else SdkLevel.PROOFS

    def _download(self, request: pb.DownloadRequest) -> pb.DownloadResponse:
        with self._store.reading() as connection:
            content = publication.get_blob(connection, request.digest)
        return download_reply(content, accepts_deflated=request.accepts_deflated)

    def _picture(self, digest: bytes) -> bytes:
        with self._store.reading() as connection:
            return pictures.get_listed(connection, digest)

    def _statement(self, connection: Connection, device: Device) -> pb.GetStatementResponse:
        balance = pay.balance(connection, payee=device.holder)
        currency = self._coordinator.config.currency
        return pb.GetStatementResponse(currency=currency, owed_minor=balance.owed_minor, **asdict(balance))
