"""Picture files for tests."""

import io

from PIL import Image, ImageDraw


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content))


def plain(colour, kind="PNG"):
    return saved(Image.new("RGB", (60, 40), colour), kind)


def cup():
    """A drawing of a cup of coffee, as a JPEG."""
    image = Image.new("RGB", (1600, 840), "#f2d9b8")
    draw = ImageDraw.Draw(image)
    draw.ellipse((440, 620, 1160, 760), fill="#fffaf2")
    draw.ellipse((940, 340, 1140, 560), outline="#b4472f", width=44)
    draw.rounded_rectangle((580, 260, 1020, 700), 110, fill="#b4472f", corners=(False, False, True, True))
    draw.ellipse((580, 210, 1020, 310), fill="#4a2c1d", outline="#fffaf2", width=14)
    return saved(image, "JPEG")
