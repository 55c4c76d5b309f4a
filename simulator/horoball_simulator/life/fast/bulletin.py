"""What the coordinator tells every phone on one day, fetched and decoded once for all."""

import asyncio
from dataclasses import dataclass
from typing import Any

import numpy as np

from horoball.app_config import AppConfig
from horoball.private_sum.protocol import shard
from horoball.private_sum.terms import PROTOCOL_VERSION, Terms
from horoball.tasks.registry import Task
from horoball.v1 import device_pb2 as pb
from horoball.wire.private_sum import key_from_proto, report_to_proto, terms_from_proto
from horoball.wire.public import digest_of
from horoball_sdk import decoding
from horoball_sdk.store.downloads import Download
from horoball_server.coordinator.services.device import DeviceService
from horoball_server.coordinator.store.devices import Device

_CHECK_IN = pb.CheckInRequest(protocol_versions=[PROTOCOL_VERSION])


@dataclass(frozen=True)
class OpenRound:
    terms: Terms
    task: Task[Any]
    report_bytes: int
    """What a real phone would upload."""


class Bulletin:
    def __init__(self, service: DeviceService, device: Device, app: AppConfig, now: float) -> None:
        """Any device will do, since all are told the same."""
        self._service, self._device, self.now = service, device, now
        self.check_in = check_in = asyncio.run(service.CheckIn(_CHECK_IN, device))
        self.check_in_bytes = _CHECK_IN.ByteSize() + check_in.ByteSize()
        self.abandoned = frozenset(check_in.abandoned_rounds)
        self.contents = {digest_of(b""): b""}
        schema = self._fetch(check_in.schema_digest)
        self.schema = decoding.own_schema(schema, app.sensitive)
        self.model_digest = check_in.model_digest
        self.model = decoding.model_of(schema, self._fetch(check_in.model_digest))
        catalog = decoding.catalog_of(schema, app.sensitive, self._fetch(check_in.catalog_digest))
        self.showing = [entry for entry in catalog if entry[0].starts_at <= now < entry[0].ends_at]
        self.rounds = [
            OpenRound(
                terms,
                decoding.task_of(terms.task, schema, self._fetch(terms.inputs_digest)),
                self._report_bytes(terms),
            )
            for terms in map(terms_from_proto, check_in.rounds)
            if now < terms.closes_at
        ]

    def _fetch(self, digest: bytes) -> Download:
        if digest not in self.contents:
            reply = asyncio.run(self._service.Download(pb.DownloadRequest(digest=digest), self._device))
            self.contents[digest] = reply.content
        content = self.contents[digest]
        return Download(digest, lambda: content)

    def _report_bytes(self, terms: Terms) -> int:
        report = shard(
            np.zeros(terms.length, np.int64),
            terms,
            coordinator_key=self.check_in.coordinator_key,
            helper_key=key_from_proto(self.check_in.helper_key).public_key,
        )
        return pb.UploadRequest(report=report_to_proto(report)).ByteSize()
