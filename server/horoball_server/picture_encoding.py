"""Turning a marketer's JPEG, PNG or WebP file into the small, plain picture that phones download.

Each file is decoded in a process of its own. So a decoder that crashes, spins or takes much memory costs one upload,
and the server neither waits for Python's lock nor keeps the memory.
"""

import io
import json
import os
import signal
import subprocess
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, ImageCms, ImageFile, ImageStat, UnidentifiedImageError

from horoball import limits
from horoball.errors import InvalidError, UnavailableError

FORMATS = ("JPEG", "PNG", "WEBP")
QUALITIES = (80, 65, 50)
"""The WebP qualities that are tried in turn, before a picture is made smaller. Chosen, not tuned."""
SHRINKING = 0.8
CPU_SECONDS = 15
"""The most CPU for one file. A JPEG with thousands of scans could otherwise take many minutes."""
NICENESS = 10
WHITE_LEVEL = 240
"""The mean brightness above which what is drawn on a clear ground is set on a dark one, where it shows."""
SCREEN_GAMMA = 2.2
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""The move that undoes each EXIF orientation. Pillow's `exif_transpose` also rewrites the tags, and fails on some."""


def encode_apart(file: bytes) -> tuple[bytes, int, int]:
    """Return what `encode` does, computed in a new process."""
    _check_bytes(file)
    done = subprocess.run([sys.executable, "-P", "-m", __name__], input=file, capture_output=True)
    if done.returncode < 0:
        raise _refusal("BAD_PICTURE", "The picture takes too much to decode. Save it again, smaller.")
    if done.returncode:
        cause = done.stderr.decode(errors="replace")
        raise UnavailableError("WORKER_STOPPED", "The picture's encoder failed.") from OSError(cause)
    answer = json.loads(done.stdout)
    if "reason" in answer:
        raise _refusal(**answer)
    return bytes.fromhex(answer["content"]), answer["width"], answer["height"]


def encode(file: bytes) -> tuple[bytes, int, int]:
    """Return a file's picture as an upright, opaque, still WebP in sRGB with no metadata, and its width and height.

    Raises:
        InvalidError: If the file is of another kind, too large or damaged.
    """
    _check_bytes(file)
    picture = decode(file, limits.MAX_PICTURE_SIDE)
    while True:
        for quality in QUALITIES:
            content = io.BytesIO()
            picture.save(content, "WEBP", quality=quality)
            if content.tell() <= limits.MAX_PICTURE_BYTES:
                return content.getvalue(), picture.width, picture.height
        side = int(SHRINKING * max(picture.size))
        picture.thumbnail((side, side), Image.Resampling.LANCZOS)


def decode(file: bytes, side: int) -> Image.Image:
    """Return a file's first frame as upright, opaque sRGB pixels that fit a square, and nothing else of the file.

    Raises:
        InvalidError: If the file is of another kind, has too many pixels or is damaged.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return _plain(_loaded(file, side), side)
    except InvalidError:
        raise
    except Exception as error:  # Pillow reads a damaged file until it fails, with an error of any kind.
        raise _refusal("BAD_PICTURE", "The picture is damaged or cut short. Save it again.") from error


def _check_bytes(file: bytes) -> None:
    if len(file) > limits.MAX_UPLOAD_BYTES:
        message = f"The picture has {len(file):,} bytes, and the limit is {limits.MAX_UPLOAD_BYTES:,}."
        raise _refusal("PICTURE_TOO_LARGE", message)


def _loaded(file: bytes, side: int) -> Image.Image:
    """Decode a file's first frame. A large JPEG is decoded at a fraction of its size, which is still above `side`."""
    source = _opened(file)
    source.draft(None, (2 * side, 2 * side))
    layout = source.tile[0].args if source.format == "PNG" else None
    source.load()
    # Pillow scales these pixels to 8 bits, but not the colour that the file marks as clear.
    clear = source.info.get("transparency")
    if clear and layout in ("L;2", "L;4"):
        source.info["transparency"] = clear * (85 if layout == "L;2" else 17)
    elif clear and layout == "RGB;16B":
        source.info["transparency"] = tuple(level >> 8 for level in clear)
    return source


def _plain(source: Image.Image, side: int) -> Image.Image:
    picture = _with_eight_bits(source)
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("1", "L", "LA") else "RGBA")
    elif picture.mode in ("1", "P"):  # These can be resized only by dropping pixels.
        picture = picture.convert("RGB")
    turn = _turn_of(source)
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    colours = _in_srgb(picture, source.info)
    opacity = picture.getchannel("A") if "A" in picture.getbands() else None
    is_white = opacity and opacity.getbbox() and min(ImageStat.Stat(colours, opacity).mean) > WHITE_LEVEL
    # Clear parts would show one thing to a reviewer and another on a dark screen. A new image also has no metadata.
    plain = Image.new("RGB", picture.size, "#202020" if is_white else "white")
    plain.paste(colours, mask=opacity)
    return plain if turn is None else plain.transpose(turn)


def _opened(file: bytes) -> ImageFile.ImageFile:
    """Read a file's header alone, and refuse the file if it is of another kind or has too many pixels."""
    too_many = (
        f"A JPEG can have {limits.MAX_JPEG_PIXELS // 10**6} million pixels, and a PNG or a WebP "
        f"{limits.MAX_UPLOAD_PIXELS // 10**6} million. This picture has more. Save it smaller."
    )
    try:
        source = Image.open(io.BytesIO(file), formats=FORMATS)
    except UnidentifiedImageError:
        raise _refusal("BAD_PICTURE", "The file is not a JPEG, PNG or WebP picture.") from None
    except Image.DecompressionBombError:
        raise _refusal("PICTURE_TOO_LARGE", too_many) from None
    is_jpeg = source.format in ("JPEG", "MPO")  # Many cameras add a second picture, and Pillow then says MPO.
    if source.width * source.height > (limits.MAX_JPEG_PIXELS if is_jpeg else limits.MAX_UPLOAD_PIXELS):
        raise _refusal("PICTURE_TOO_LARGE", too_many)
    return source


def _with_eight_bits(picture: Image.Image) -> Image.Image:
    """Scale 16-bit greys, which `convert` would clip to white. Pillow reads 16-bit colour as 8 bits by itself."""
    if not picture.mode.startswith("I"):
        return picture
    wide = picture.convert("I")
    grey = wide.point(lambda level: level / 257).convert("L")
    clear_level = grey.info.pop("transparency", None)
    if clear_level is not None:
        grey.putalpha(wide.point([0 if level == clear_level else 255 for level in range(2**16)], "L"))
    return grey


def _turn_of(source: Image.Image) -> Image.Transpose | None:
    with suppress(Exception):  # Damaged tags raise errors of any kind.
        return _TURNS.get(source.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _in_srgb(picture: Image.Image, metadata: Mapping[Any, Any]) -> Image.Image:
    """Return a picture's colours in sRGB. A profile that is damaged, or is for another kind of picture, is ignored."""
    colours = picture.convert(picture.mode.removesuffix("A"))
    if profile := metadata.get("icc_profile"):
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            converted = ImageCms.profileToProfile(
                colours, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            return converted or colours
    # A PNG can state a gamma in place of a profile, as those of renderers and scanners do.
    if metadata.get("gamma") and "srgb" not in metadata:
        power = 1 / (SCREEN_GAMMA * metadata["gamma"])
        colours = colours.point(lambda level: round(255 * (level / 255) ** power))
    return colours.convert("RGB")


def _refusal(reason: str, message: str) -> InvalidError:
    return InvalidError(reason, message, field="content")


def _main() -> None:
    """Encode the file on standard input, and write the picture or the refusal to standard output as JSON."""
    if sys.platform != "win32":
        os.nice(NICENESS)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # The signal's default action ends the process.
    try:
        content, width, height = encode(sys.stdin.buffer.read())
        json.dump({"content": content.hex(), "width": width, "height": height}, sys.stdout)
    except InvalidError as error:
        json.dump({"reason": error.reason, "message": str(error)}, sys.stdout)


if __name__ == "__main__":
    _main()
