"""The brand file, and the colours, icons and page that are made from it."""

import itertools
import json

import pytest
from PIL import Image

from horoball.errors import HoroballError
from horoball_web.app.pages import write_pages
from horoball_web.app.palette import DARK, LIGHT, contrast, palette

TEXT_AND_BACKGROUND = [
    *itertools.product(["ink", "muted", "accent"], ["page", "card", "tint"]),
    ("on-accent", "accent"),
    ("on-brand", "brand"),
    ("on-brand", "brand-shade"),
]


def write(folder, text):
    (folder / "brand.toml").write_text(text)
    write_pages(folder, brand=folder / "brand.toml", policy="default-src 'none'")


def test_contrast_agrees_with_known_ratios():
    assert contrast("#000000", "#ffffff") == pytest.approx(21)
    assert contrast("#ffffff", "#767676") == pytest.approx(4.54, abs=0.01)


@pytest.mark.parametrize("theme", [LIGHT, DARK], ids=["light", "dark"])
def test_text_is_readable_with_any_brand_colour(theme):
    for channels in itertools.product([0, 51, 118, 170, 255], repeat=3):
        colours = palette(f"#{bytes(channels).hex()}", theme)
        for text, background in TEXT_AND_BACKGROUND:
            assert contrast(colours[text], colours[background]) >= 4.5, (channels, text, background)


def test_a_colour_that_is_readable_already_is_left_alone():
    assert palette("#0b5c45", LIGHT)["accent"] == "#0b5c45"


def test_the_icon_is_found_beside_the_brand_file_and_made_opaque(tmp_path):
    Image.new("RGBA", (300, 300), (200, 0, 0, 0)).save(tmp_path / "logo.png")
    write(tmp_path, 'icon = "logo.png"')
    icons = json.loads((tmp_path / "manifest.json").read_text())["icons"]
    assert [icon["purpose"] for icon in icons] == ["any", "any", "maskable"]
    for icon in icons:
        with Image.open(tmp_path / icon["src"]) as picture:
            assert f"{picture.width}x{picture.height}" == icon["sizes"]
            assert picture.getpixel((0, 0)) == (255, 255, 255)


def test_an_icon_of_16_bits_keeps_its_grey(tmp_path):
    Image.new("I;16", (300, 300), 100 * 257).save(tmp_path / "logo.png")
    write(tmp_path, 'icon = "logo.png"')
    with Image.open(tmp_path / "icon-192.png") as picture:
        assert picture.getpixel((0, 0)) == (100, 100, 100)


def test_the_name_stays_text_in_the_page(tmp_path):
    write(tmp_path, """name = '</title><script>"$x'""")
    page = (tmp_path / "index.html").read_text()
    assert "<title>&lt;/title&gt;&lt;script&gt;&quot;$x</title>" in page
    assert page.count("<script") == 1


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('color = "#112233"', "The settings are name, colour"),
        ('colour = "red"', "colour must be a colour such as"),
        ('colour = "#112233; } body {"', "colour must be"),
        ('name = ""', "name must be"),
        ("notice_version = 2", "notice_version must be"),
        ('notice_url = "javascript:alert(1)"', "starts with https://"),
        ("name = ", "is not a TOML file"),
        ('icon = "missing.png"', "Cannot read"),
        ('icon = "brand.toml"', "must be a square PNG"),
        ('icon = "wide.png"', "is 400 by 200"),
    ],
)
def test_a_wrong_brand_file_is_refused_with_advice(tmp_path, text, advice):
    Image.new("RGB", (400, 200)).save(tmp_path / "wide.png")
    with pytest.raises(HoroballError, match=advice) as refusal:
        write(tmp_path, text)
    assert refusal.value.reason == "BAD_BRAND"
