"""Offers' pictures as an app sees them, and the check that a download is a picture that is safe to decode."""

import struct
from dataclasses import dataclass

from horoball import limits

_HEADER = struct.Struct("<4sI8sI3x3sHH")
"""The start of a still, lossy WebP file: the container's header, its one chunk's, and the frame's (RFC 9649, 6386)."""
HEADER_BYTES = _HEADER.size


@dataclass(frozen=True)
class Picture:
    """An offer's picture, which is on the phone. `Profile.picture` gives its bytes.

    Attributes:
        digest: A name for these very bytes, by which an app can keep the picture once it is decoded.
        width: The picture's width in pixels, at most 800.
        height: The picture's height in pixels, at most 800.
        alt_text: What the picture shows, in the offer's language, for people who cannot see it.
    """

    digest: str
    width: int
    height: int
    alt_text: str


def size_of(header: bytes) -> tuple[int, int]:
    """Return the width and height in the first bytes of a picture that `is_plain` has passed."""
    *_, width, height = _HEADER.unpack_from(header)
    return width, height


def is_plain(content: bytes) -> bool:
    """Return whether a file is one still WebP frame and nothing else, within the limits on bytes and pixels."""
    if not HEADER_BYTES <= len(content) <= limits.MAX_PICTURE_BYTES:
        return False
    container, _, chunk, frame_bytes, start_code, width, height = _HEADER.unpack_from(content)
    is_webp = (container, chunk, start_code) == (b"RIFF", b"WEBPVP8 ", b"\x9d\x01\x2a")
    is_one_frame = len(content) - frame_bytes in (
        20,
        21,
    )  # The two headers, and a byte that pads an odd length.
    return is_webp and is_one_frame and all(0 < side <= limits.MAX_PICTURE_SIDE for side in (width, height))
