"""A public file on its way to a phone, deflated if the phone accepts that. Its digest is of the file itself."""

import zlib

from horoball import limits
from horoball.errors import InvalidError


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
