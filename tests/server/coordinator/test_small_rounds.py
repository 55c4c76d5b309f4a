"""Small downloads, through both servers."""

from horoball.v1.device_pb2 import DownloadRequest
from horoball.wire.public import digest_of


def test_a_download_is_deflated_only_for_a_phone_that_asks(world):
    [phone] = world.raw_phones(1)
    digest = phone.check_in().model_digest
    plain, short = (
        world.transport.invoke("Download", DownloadRequest(digest=digest, accepts_deflated=asks), phone.call)
        for asks in (False, True)
    )
    assert digest_of(plain.content) == digest
    assert short.ByteSize() < plain.ByteSize()
    assert world.transport.download(phone.call, digest) == plain.content
