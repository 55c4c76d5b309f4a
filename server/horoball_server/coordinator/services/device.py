"""DeviceService."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

import sqlalchemy as sa

from horoball.errors import HoroballError, UnavailableError
from horoball.private_sum.protocol import REPORT_ID_BYTES
from horoball.private_sum.rejections import Rejection
from horoball.private_sum.sealing import KEY_ID_BYTES, OVERHEAD_BYTES
from horoball.private_sum.shares import SEED_BYTES
from horoball.private_sum.terms import DIGEST_BYTES, PROTOCOL_VERSION
from horoball.v1 import device_pb2 as pb
from horoball.v1.private_sum_pb2 import SignedKey
from horoball.wire.catalog import timestamp
from horoball.wire.private_sum import report_from_proto, terms_to_proto
from horoball_server.coordinator import tables
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.access.devices import Device
from horoball_server.coordinator.access.presence import PresenceTracker
from horoball_server.coordinator.billing import accounts
from horoball_server.coordinator.environment import Component, Environment
from horoball_server.coordinator.published import blobs, publication
from horoball_server.coordinator.rounds import reports
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.intake import Intake, Upload
from horoball_server.coordinator.rounds.round import Lane, RoundState
from horoball_server.runtime.batching import Batcher
from horoball_server.runtime.cache import AnswerCache

CACHED_DOWNLOADS = 8
"""A schema, a model, a catalog and the inputs of each lane's round, with room for those being replaced."""
DOWNLOAD_SECONDS = 60
MOST_VERSION = 255
"""Bounds the kinds of phone that `status` lists, whatever modified ones say."""
CHECK_IN_SECONDS = 0.25
"""How long another replica's change may go unseen."""
ENROLMENT_LINGER_SECONDS = 0.1
UPLOAD_LINGER_SECONDS = 0.25
"""Nobody watches an upload, so it can wait for a full batch."""


class DeviceService(Component):
    """The calls of a sync are the same for every phone, so they are answered from memory."""

    def __init__(self, environment: Environment, intake: Intake, presence: PresenceTracker) -> None:
        super().__init__(environment)
        self._presence = presence
        self._enrolments = Batcher[tuple[Device, str], None](
            "enrolments", self._enrol, linger_seconds=ENROLMENT_LINGER_SECONDS
        )
        self._uploads = Batcher[Upload, None]("uploads", intake.admit, linger_seconds=UPLOAD_LINGER_SECONDS)
        self._check_ins = AnswerCache[pb.CheckInResponse](most=3, seconds=CHECK_IN_SECONDS)
        self._downloads = AnswerCache[pb.DownloadResponse](most=CACHED_DOWNLOADS, seconds=DOWNLOAD_SECONDS)

    async def Enrol(self, request: pb.EnrolRequest, code: Device) -> pb.EnrolResponse:
        await self._enrolments.submit((code, request.credential))
        return pb.EnrolResponse()

    async def CheckIn(self, request: pb.CheckInRequest, device: Device) -> pb.CheckInResponse:
        spoken = request.protocol_versions or [1]
        self._presence.note(device, min(max(*spoken, 1), MOST_VERSION))
        lanes = device.lanes if PROTOCOL_VERSION in spoken else ()
        reply = pb.CheckInResponse()
        with suppress(UnavailableError):  # Without it, a phone goes by its own clock.
            reply.server_time.CopyFrom(timestamp(self._clock.certain()))
        reply.MergeFrom(
            await self._check_ins.get((lanes, self._database.writes), partial(self._check_in, lanes))
        )
        return reply

    async def Download(self, request: pb.DownloadRequest, device: Device) -> pb.DownloadResponse:
        return await self._downloads.get(request.digest, partial(self._download, request.digest))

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
        await self._uploads.submit(Upload(device, report), group=report.terms_digest, size_bytes=size_bytes)
        return pb.UploadResponse()

    def ListLegacyRounds(
        self, request: pb.ListLegacyRoundsRequest, device: Device
    ) -> pb.ListLegacyRoundsResponse:
        with self._database.reading() as connection:
            found = reports.legacy_rounds(connection, device.id)
        kind = pb.ListLegacyRoundsResponse.Round
        return pb.ListLegacyRoundsResponse(
            rounds=[kind(encoded_terms=terms, counted=counted) for terms, counted in found]
        )

    def GetStatement(self, request: pb.GetStatementRequest, device: Device) -> pb.GetStatementResponse:
        with self._database.reading() as connection:
            return self._statement(connection, device)

    def ExportDevice(self, request: pb.ExportDeviceRequest, device: Device) -> pb.ExportDeviceResponse:
        participation = pb.ExportDeviceResponse.Participation
        with self._database.reading() as connection:
            enrolled_at, seen_at = devices.dates(connection, device.id)
            return pb.ExportDeviceResponse(
                name=f"devices/{device.id}",
                payee=device.holder,
                enrol_time=timestamp(enrolled_at),
                last_seen_day=timestamp(seen_at),
                participations=[
                    participation(
                        round_id=terms.round_id, task=terms.task, report_id=report_id, accepted=accepted
                    )
                    for terms, report_id, accepted in reports.participations(connection, device.id)
                ],
                statement=self._statement(connection, device),
            )

    def DeleteDevice(self, request: pb.DeleteDeviceRequest, device: Device) -> pb.DeleteDeviceResponse:
        with self._database.writing() as connection:
            devices.forget(connection, device.id, self._environment.revocations)
        return pb.DeleteDeviceResponse()

    def _enrol(self, batch: Sequence[tuple[Device, str]]) -> list[HoroballError | None]:
        with self._database.writing() as connection:
            return [
                devices.enrol(connection, code, credential, self._clock.now()) for code, credential in batch
            ]

    def _check_in(self, lanes: Sequence[Lane]) -> pb.CheckInResponse:
        with self._database.reading() as connection:
            published = publication.read(connection)
            # In this order, a phone never meets a round without hearing that the one it replaces was abandoned.
            offered = rounds.open_terms(connection, lanes)
            abandoned = rounds.latest(connection, state=RoundState.ABANDONED)
            return pb.CheckInResponse(
                rounds=map(terms_to_proto, offered),
                coordinator_key=self._environment.vault.read(connection).public_key,
                helper_key=SignedKey.FromString(published.helper_key),
                schema_digest=published.schema_digest,
                model_digest=published.model_digest,
                catalog_digest=published.catalog_digest,
                catalog_lifetime_seconds=self._config.catalog_seconds,
                next_sync_seconds=self._config.sync_seconds,
                protocol_version=PROTOCOL_VERSION,
                abandoned_rounds=[round_.terms.digest for round_ in abandoned if round_.lane.counts_events],
                schema_bytes=_size(connection, published.schema_digest),
                model_bytes=_size(connection, published.model_digest),
                catalog_bytes=_size(connection, published.catalog_digest),
            )

    def _download(self, digest: bytes) -> pb.DownloadResponse:
        with self._database.reading() as connection:
            return pb.DownloadResponse(content=blobs.get(connection, digest))

    def _statement(self, connection: sa.Connection, device: Device) -> pb.GetStatementResponse:
        balance = accounts.balance(connection, device.holder)
        return pb.GetStatementResponse(
            currency=self._config.currency, owed_minor=balance.owed_minor, **asdict(balance)
        )


def _size(connection: sa.Connection, digest: bytes) -> int:
    query = sa.select(sa.func.length(tables.blobs.c.content)).where(tables.blobs.c.digest == digest)
    return connection.scalar(query) or 0
