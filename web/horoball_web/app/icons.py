"""The app's icons for a home screen, made from the brand's picture or else from Horoball's mark."""

from pathlib import Path

from PIL import Image, ImageDraw

from horoball.errors import InvalidError
from horoball_server.picture_encoding import decode
from horoball_web.app.brand import Brand
from horoball_web.app.palette import text_on

SIDES = (192, 512)
"""The sides, in pixels, that a browser wants before it offers to install an app."""
_MASKABLE_SIDE = 640
"""The side of the icon that Android crops to its own shape. The picture fills the middle four fifths."""
_DRAWN_SIDE = 2_048


def write_icons(out: Path, brand: Brand) -> list[dict[str, str]]:
    """Write a brand's icons into a folder, and return their entries for the manifest, smallest first."""
    picture = _read_picture(Path(brand.icon)) if brand.icon else _draw_mark(brand.colour)
    icons = [("any", picture.resize((side, side), Image.Resampling.LANCZOS)) for side in SIDES]
    maskable = Image.new("RGB", (_MASKABLE_SIDE, _MASKABLE_SIDE), picture.getpixel((0, 0)))
    margin = (_MASKABLE_SIDE - SIDES[-1]) // 2
    maskable.paste(icons[-1][1], (margin, margin))
    entries = []
    for purpose, icon in [*icons, ("maskable", maskable)]:
        name = f"icon-{icon.width}.png"
        icon.save(out / name)
        sizes = f"{icon.width}x{icon.height}"
        entries.append({"src": name, "sizes": sizes, "type": "image/png", "purpose": purpose})
    return entries


def _read_picture(path: Path) -> Image.Image:
    """Read a square picture as an offer's is read: upright, in sRGB, and on an opaque ground."""
    wanted = f"The icon must be a square PNG, JPEG or WebP picture, at least {SIDES[0]} pixels wide."
    try:
        picture = decode(path.read_bytes(), _DRAWN_SIDE)
    except (OSError, InvalidError):
        raise InvalidError("BAD_BRAND", f"Cannot read {path} as a picture. {wanted}") from None
    if picture.width != picture.height or picture.width < SIDES[0]:
        raise InvalidError("BAD_BRAND", f"{path} is {picture.width} by {picture.height}. {wanted}")
    return picture


def _draw_mark(colour: str) -> Image.Image:
    """Draw Horoball's mark: a disc that touches a circle from inside."""
    picture = Image.new("RGB", (_DRAWN_SIDE, _DRAWN_SIDE), colour)
    pen = ImageDraw.Draw(picture)
    unit = _DRAWN_SIDE // 32
    pen.ellipse((6 * unit, 6 * unit, 26 * unit, 26 * unit), outline=text_on(colour), width=2 * unit)
    pen.ellipse((13 * unit, 8 * unit, 24 * unit, 19 * unit), fill=text_on(colour))
    return picture
