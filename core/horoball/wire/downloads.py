"""A public file on its way to a phone, deflated if the phone accepts that. Its digest is of the file itself."""

import zlib

from horoball import limits
from horoball.errors import InvalidError
from horoball.v1.device_pb2 import DownloadResponse


def download_reply(content: bytes, *, accepts_deflated: bool) -> DownloadResponse:
    """Return the reply that carries a public file, in the shortest form that the caller accepts."""
    if accepts_deflated and len(stream := deflated(content)) < len(content):
        return DownloadResponse(deflated=stream)
    return DownloadResponse(content=content)


def content_of(reply: DownloadResponse) -> bytes:
    """Return the public file that an untrusted reply carries, or raise InvalidError."""
    stream = reply.deflated
    return inflated(stream) if stream else reply.content


def deflated(content: bytes) -> bytes:
    """Return a public file as a zlib stream."""
    return zlib.compress(content)


def inflated(stream: bytes) -> bytes:
    """Return the public file in an untrusted zlib stream, or raise InvalidError. It can be no longer than a reply."""
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(stream, limits.MAX_MESSAGE_BYTES)
    except zlib.error:
        raise _wrong_download() from None
    if not inflater.eof or inflater.unused_data:
        raise _wrong_download()
    return content


def _wrong_download() -> InvalidError:
    message = (
        f"The coordinator's download is not one zlib stream of at most {limits.MAX_MESSAGE_BYTES:,} bytes."
    )
    return InvalidError("WRONG_DOWNLOAD", message)
