"""Files as cameras and design tools save them, and what phones are given for each."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps, PngImagePlugin

from horoball import limits
from horoball.errors import InvalidError
from horoball_server.picture_encoding import encode, encode_apart
from tests.pictures import cup, opened, plain, saved

RED = (200, 30, 30)
BLUE = (30, 30, 200)


def shown(file):
    return opened(encode(file)[0])


def has_colour(picture, colour, at=(5, 5)):
    return np.abs(np.subtract(picture.getpixel(at), colour)).max() <= 10


def refusal(file, encoder=encode):
    with pytest.raises(InvalidError) as caught:
        encoder(file)
    assert caught.value.field == "content"
    return caught.value.reason


def chunks_of(webp):
    place = 12
    while place < len(webp):
        name, size = struct.unpack_from("<4sI", webp, place)
        yield name
        place += 8 + size + size % 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_upright_and_keeps_no_metadata(kind, orientation):
    image = Image.new("RGB", (96, 64), BLUE)
    image.paste(RED, (0, 0, 48, 32))
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "A camera's maker"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    file = saved(image, kind, exif=exif, icc_profile=profile, comment="At home", xmp=b"<place/>")
    content, width, height = encode(file)
    upright = ImageOps.exif_transpose(opened(file)).convert("RGB")
    assert (width, height) == upright.size
    assert np.abs(np.asarray(opened(content), int) - np.asarray(upright)).mean() < 5
    assert list(chunks_of(content)) == [b"VP8 "]


def test_damaged_tags_and_profiles_are_ignored():
    image = Image.new("RGB", (20, 20), RED)
    for kind in "JPEG", "PNG", "WEBP":
        assert has_colour(shown(saved(image, kind, exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")), RED)


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    for mode in "RGB", "RGBA":
        assert has_colour(shown(saved(Image.new(mode, (20, 20), RED), icc_profile=swapped)), BLUE)


@pytest.mark.parametrize(
    ("mode", "stored", "kind", "colour"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("L", 100, "JPEG", (100, 100, 100)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("P", RED, "PNG", RED),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
        ("RGBA", (*RED, 0), "PNG", (255, 255, 255)),
        ("RGBA", (0, 0, 0, 128), "WEBP", (127, 127, 127)),
    ],
)
def test_every_kind_of_pixel_keeps_its_colour(mode, stored, kind, colour):
    picture = shown(saved(Image.new(mode, (20, 20), stored), kind))
    assert picture.mode == "RGB"
    assert has_colour(picture, colour)


@pytest.mark.parametrize(("mode", "stored", "clear"), [("P", RED, 0), ("RGB", RED, RED), ("I;16", 900, 900)])
def test_a_colour_that_is_marked_as_clear_is_white(mode, stored, clear):
    assert has_colour(shown(saved(Image.new(mode, (20, 20), stored), transparency=clear)), (255, 255, 255))


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


def png_of_one_pixel(depth, colour_type, pixel, before=b"", after=b""):
    """Write by hand a PNG that Pillow cannot, with more chunks before and after its pixel."""
    header = png_chunk(b"IHDR", struct.pack(">IIBB3x", 1, 1, depth, colour_type))
    data = png_chunk(b"IDAT", zlib.compress(b"\0" + pixel))
    return b"\x89PNG\r\n\x1a\n" + header + before + data + after + png_chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("depth", "colour_type", "pixel", "clear"),
    [(2, 0, b"\x40", b"\0\1"), (4, 0, b"\x50", b"\0\5"), (16, 2, b"\x40\x10" * 3, b"\x40\x10" * 3)],
)
def test_a_clear_colour_is_found_at_every_depth(depth, colour_type, pixel, clear):
    file = png_of_one_pixel(depth, colour_type, pixel, before=png_chunk(b"tRNS", clear))
    assert has_colour(shown(file), (255, 255, 255), at=(0, 0))


@pytest.mark.parametrize(
    ("gamma", "more", "level"), [(100_000, b"", 136), (45_455, b"", 64), (100_000, b"sRGB", 64)]
)
def test_a_pngs_gamma_is_applied_unless_it_says_srgb(gamma, more, level):
    chunks = png_chunk(b"gAMA", struct.pack(">I", gamma)) + (more and png_chunk(more, b"\0"))
    assert has_colour(shown(png_of_one_pixel(8, 2, bytes([64] * 3), chunks)), (level,) * 3, at=(0, 0))


@pytest.mark.parametrize("name", [b"cHRM", b"iCCP"])
def test_a_damaged_chunk_after_the_pixels_is_the_files_fault_and_not_the_servers(name):
    assert refusal(png_of_one_pixel(8, 0, b"\0", after=png_chunk(name, b"\0"))) == "BAD_PICTURE"


def test_a_white_logo_on_a_clear_ground_still_shows():
    logo = Image.new("RGBA", (64, 64))
    logo.paste("white", (16, 16, 48, 48))
    picture = shown(saved(logo))
    assert has_colour(picture, (32, 32, 32))
    assert has_colour(picture, (255, 255, 255), at=(32, 32))


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "MPO"])
def test_only_the_first_frame_is_kept(kind):
    first, second = (Image.new("RGB", (20, 20), colour) for colour in (RED, BLUE))
    picture = shown(saved(first, kind, save_all=True, append_images=[second]))
    assert picture.n_frames == 1
    assert has_colour(picture, RED)


def test_even_noise_fits_the_limit_and_a_strip_keeps_a_pixel():
    noise = np.random.default_rng(1).integers(0, 256, (600, 900, 3), np.uint8)
    content, width, height = encode(saved(Image.fromarray(noise)))
    assert len(content) <= limits.MAX_PICTURE_BYTES
    assert width / height == pytest.approx(1.5, abs=0.02)
    assert encode(saved(Image.new("RGB", (20_000, 1))))[1:] == (limits.MAX_PICTURE_SIDE, 1)


def test_other_files_are_refused():
    files = [plain("red", kind) for kind in ("GIF", "TIFF", "BMP", "PDF", "EPS", "ICO")]
    files += [b"", b"<svg xmlns='http://www.w3.org/2000/svg'/>", b"\x89PNG\r\n\x1a\n"]
    files += [cup()[:5_000], plain("red")[:60], plain("red", "WEBP")[:-10]]
    text = PngImagePlugin.PngInfo()
    text.add_text("comment", "x" * 2**21, zip=True)
    files.append(saved(Image.new("L", (9, 9)), pnginfo=text))
    assert set(map(refusal, files)) == {"BAD_PICTURE"}


@pytest.mark.parametrize("side", [5_001, 11_000, 60_000])
def test_what_is_too_large_is_refused_before_it_is_decoded(side, monkeypatch):
    file = plain("red")
    header = b"IHDR" + struct.pack(">II", side, side) + file[24:29]
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("It was decoded."))
    assert (
        refusal(file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]) == "PICTURE_TOO_LARGE"
    )
    assert refusal(file + bytes(limits.MAX_UPLOAD_BYTES)) == "PICTURE_TOO_LARGE"


def test_another_process_gives_the_same_pictures_and_refusals():
    assert encode_apart(cup()) == encode(cup())
    assert refusal(b"text", encode_apart) == "BAD_PICTURE"
