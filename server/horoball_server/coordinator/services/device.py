"""DeviceService."""

from dataclasses import asdict
from functools import lru_cache

import sqlalchemy as sa

from horoball.errors import InvalidError
from horoball.private_sum.report import REPORT_ID_BYTES
from horoball.private_sum.sealing import KEY_ID_BYTES, OVERHEAD_BYTES
from horoball.private_sum.shares import SEED_BYTES
from horoball.private_sum.terms import DIGEST_BYTES
from horoball.v1 import device_pb2 as pb
from horoball.v1.private_sum_pb2 import SignedKey
from horoball.wire.catalog import timestamp
from horoball.wire.private_sum import report_from_proto, terms_to_proto
from horoball_server.coordinator import accounts, blobs, devices, publication
from horoball_server.coordinator.config import Environment
from horoball_server.coordinator.rounds import store as rounds
from horoball_server.coordinator.rounds.batching import Batcher
from horoball_server.coordinator.rounds.intake import Upload
from horoball_server.gate import Caller
from horoball_server.keyring import Keyring

CACHED_DOWNLOADS = 6
"""A schema, a model, a catalog and the inputs of each lane's round."""


class DeviceService:
    def __init__(self, environment: Environment, batcher: Batcher) -> None:
        self._config, self._database, self._clock = (
            environment.config,
            environment.database,
            environment.clock,
        )
        self._batcher = batcher
        self._download = lru_cache(CACHED_DOWNLOADS)(self._read_blob)

    def Enrol(self, request: pb.EnrolRequest, code: Caller) -> pb.EnrolResponse:
        with self._database.writing() as connection:
            devices.enrol(connection, code, request.credential, self._clock.now())
        return pb.EnrolResponse()

    def CheckIn(self, request: pb.CheckInRequest, device: Caller) -> pb.CheckInResponse:
        with self._database.reading() as connection:
            published = publication.read(connection)
            return pb.CheckInResponse(
                rounds=map(terms_to_proto, rounds.awaiting(connection, device.id, load=device.load)),
                coordinator_key=Keyring(connection).public_key,
                helper_key=SignedKey.FromString(published.helper_key),
                schema_digest=published.schema_digest,
                model_digest=published.model_digest,
                catalog_digest=published.catalog_digest,
                catalog_lifetime_seconds=self._config.catalog_seconds,
                next_sync_seconds=self._config.sync_seconds,
            )

    def Download(self, request: pb.DownloadRequest, device: Caller) -> pb.DownloadResponse:
        return self._download(request.digest)

    async def Upload(self, request: pb.UploadRequest, device: Caller) -> pb.UploadResponse:
        report = report_from_proto(request.report)
        share = report.helper_share
        # Checked here, since one oversized seed would spoil its whole batch's call to the helper.
        sizes = len(report.id), len(report.terms_digest), len(share.key_id), len(share.ciphertext)
        if sizes != (REPORT_ID_BYTES, DIGEST_BYTES, KEY_ID_BYTES, SEED_BYTES + OVERHEAD_BYTES):
            message = "The report's id, terms digest or helper share has the wrong length."
            raise InvalidError("MALFORMED_REPORT", message, field="report")
        await self._batcher.submit(Upload(device, report))
        return pb.UploadResponse()

    def GetStatement(self, request: pb.GetStatementRequest, device: Caller) -> pb.GetStatementResponse:
        with self._database.reading() as connection:
            return self._statement(connection, device)

    def ExportDevice(self, request: pb.ExportDeviceRequest, device: Caller) -> pb.ExportDeviceResponse:
        participation = pb.ExportDeviceResponse.Participation
        with self._database.reading() as connection:
            return pb.ExportDeviceResponse(
                name=f"devices/{device.id}",
                payee=device.holder,
                enrol_time=timestamp(devices.enrolled_at(connection, device.id)),
                participations=[
                    participation(
                        round_id=terms.round_id, task=terms.task, report_id=report_id, accepted=accepted
                    )
                    for terms, report_id, accepted in rounds.participations(connection, device.id)
                ],
                statement=self._statement(connection, device),
            )

    def DeleteDevice(self, request: pb.DeleteDeviceRequest, device: Caller) -> pb.DeleteDeviceResponse:
        with self._database.writing() as connection:
            devices.forget(connection, device.id)
        return pb.DeleteDeviceResponse()

    def _read_blob(self, digest: bytes) -> pb.DownloadResponse:
        with self._database.reading() as connection:
            return pb.DownloadResponse(content=blobs.get(connection, digest))

    def _statement(self, connection: sa.Connection, device: Caller) -> pb.GetStatementResponse:
        balance = accounts.balance(connection, device.holder)
        return pb.GetStatementResponse(
            currency=self._config.currency, owed_minor=balance.owed_minor, **asdict(balance)
        )
