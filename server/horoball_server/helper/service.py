"""The helper's gRPC edge."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from horoball.clock import Clock
from horoball.credentials import Role
from horoball.v1 import helper_pb2 as pb
from horoball.wire.private_sum import key_to_proto, share_from_proto, terms_from_proto
from horoball_server.database import Database
from horoball_server.duties import Duties
from horoball_server.gate import Caller, Gate, Service
from horoball_server.helper.config import SIGNING_KEY_FILE, HelperConfig
from horoball_server.helper.helper import Helper
from horoball_server.helper.tables import MIGRATIONS
from horoball_server.helper.upkeep import prune
from horoball_server.keyring import ensure_key
from horoball_server.serving import listening
from horoball_server.settings import CONFIG_FILE
from horoball_server.upkeep import upkeep


class HelperService:
    def __init__(self, helper: Helper) -> None:
        self._helper = helper

    def GetKey(self, request: pb.GetKeyRequest, caller: Caller) -> pb.GetKeyResponse:
        return pb.GetKeyResponse(key=key_to_proto(self._helper.signed_key()))

    def Begin(self, request: pb.BeginRequest, caller: Caller) -> pb.BeginResponse:
        return pb.BeginResponse(helper_nonce=self._helper.begin(terms_from_proto(request.terms)))

    def Screen(self, request: pb.ScreenRequest, caller: Caller) -> pb.ScreenResponse:
        batch = [(seed.report_id, share_from_proto(seed.share)) for seed in request.seeds]
        outcomes = self._helper.screen(request.terms_digest, request.coordinator_nonce, batch)
        answer = pb.ScreenResponse.Answer
        return pb.ScreenResponse(
            answers=[
                answer(refusal=one) if isinstance(one, str) else answer(projections=one) for one in outcomes
            ]
        )

    def Release(self, request: pb.ReleaseRequest, caller: Caller) -> pb.ReleaseResponse:
        return pb.ReleaseResponse(
            noisy_share=self._helper.release(request.terms_digest, list(request.report_ids))
        )


@asynccontextmanager
async def serve_helper(folder: Path, clock: Clock) -> AsyncIterator[int]:
    """Serve the helper of this folder until the block ends. Yields its port."""
    config = HelperConfig.read(folder / CONFIG_FILE)
    signing_key = Ed25519PrivateKey.from_private_bytes((folder / SIGNING_KEY_FILE).read_bytes())

    def identify(token: str) -> Caller | None:
        # Read afresh, so that a token is issued or retired without a restart.
        return Caller(Role.COORDINATOR) if HelperConfig.read(folder / CONFIG_FILE).accepts(token) else None

    with closing(Database(config.database, folder)) as database:
        database.migrate(MIGRATIONS)
        with database.writing() as connection:
            ensure_key(connection, clock.now())
        helper = Helper(database, signing_key, clock, least_cohort=config.least_cohort)
        service = Service(
            pb.DESCRIPTOR.services_by_name["HelperService"], HelperService(helper), Role.COORDINATOR
        )
        async with listening(folder, config.listen, Gate(identify), [service]) as port:
            with Duties(upkeep(folder, config, database, clock, lambda: prune(database, clock))).running():
                yield port
