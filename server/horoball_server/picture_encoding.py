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
from contextlib import suppress

from PIL import ExifTags, Image, ImageCms, ImageStat, UnidentifiedImageError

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
    try:
        picture = _decoded(file)
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise _refusal("BAD_PICTURE", "The picture is damaged or cut short. Save it again.") from error
    while True:
        for quality in QUALITIES:
            content = io.BytesIO()
            picture.save(content, "WEBP", quality=quality)
            if content.tell() <= limits.MAX_PICTURE_BYTES:
                return content.getvalue(), picture.width, picture.height
        side = int(SHRINKING * max(picture.size))
        picture.thumbnail((side, side), Image.Resampling.LANCZOS)


def _check_bytes(file: bytes) -> None:
    if len(file) > limits.MAX_UPLOAD_BYTES:
        message = f"The picture has {len(file):,} bytes, and the limit is {limits.MAX_UPLOAD_BYTES:,}."
        raise _refusal("PICTURE_TOO_LARGE", message)


def _decoded(file: bytes) -> Image.Image:
    """Return the first frame of a file as RGB pixels of the size that phones show, and nothing else of it."""
    source = _opened(file)
    side = limits.MAX_PICTURE_SIDE
    source.draft(None, (2 * side, 2 * side))  # A JPEG is decoded at a fraction of its size.
    source.load()
    picture = _with_eight_bits(source)
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("1", "L", "LA") else "RGBA")
    elif picture.mode in ("1", "P"):  # These can be resized only by dropping pixels.
        picture = picture.convert("RGB")
    turn = _turn_of(source)
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    colours = _in_srgb(picture, source.info.get("icc_profile"))
    opacity = picture.getchannel("A") if "A" in picture.getbands() else None
    is_white = opacity and opacity.getbbox() and min(ImageStat.Stat(colours, opacity).mean) > WHITE_LEVEL
    # Clear parts would show one thing to a reviewer and another on a dark screen. A new image also has no metadata.
    plain = Image.new("RGB", picture.size, "#202020" if is_white else "white")
    plain.paste(colours, mask=opacity)
    return plain if turn is None else plain.transpose(turn)


def _opened(file: bytes) -> Image.Image:
    """Read a file's header alone, and refuse the file if it is of another kind or has too many pixels."""
    too_many = (
        f"A JPEG can have {limits.MAX_JPEG_PIXELS // 10**6} million pixels, and a PNG or a WebP "
        f"{limits.MAX_UPLOAD_PIXELS // 10**6} million. This picture has more. Save it smaller."
    )
    try:
        with warnings.catch_warnings(action="ignore"):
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
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
    ):  # Damaged tags raise errors of any kind.
        return _TURNS.get(source.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    """Return a picture's colours in sRGB. A profile that is damaged, or is for another kind of picture, is ignored."""
    colours = picture.convert(picture.mode.removesuffix("A"))
    if profile:
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            converted = ImageCms.profileToProfile(
                colours, source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            return converted or colours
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
