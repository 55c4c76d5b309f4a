"""The examples in docs/guides/app.md work as they are written."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from horoball.wire.catalog import timestamp
from horoball_web.app.brand import read_brand

GUIDE = (Path(__file__).parents[2] / "docs/guides/app.md").read_text()


def example(language):
    [text] = re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)
    return text


def test_the_guides_brand_file_is_valid(tmp_path):
    (tmp_path / "brand.toml").write_text(example("toml"))
    assert read_brand(tmp_path / "brand.toml").name == "Corner Shop"


@pytest.mark.slow
@pytest.mark.browser
def test_the_guides_page_shows_an_offer_and_does_so_again_after_a_reload(site, launch):
    site.world.launch(start_time=timestamp(site.world.clock.now() - 60))
    site.build_host()
    (site.folder / "index.html").write_text(example("html"))
    (site.folder / "page.js").write_text(example("js"))
    page = launch().open(f"{site.url}#code={site.world.codes(1)[0]}")
    page.get_by_role("button").click()
    expect(page.locator("#offer")).to_have_text("Roastery: Free cup. You like Coffee.")
    assert page.url == site.url
    page.reload()
    expect(page.locator("#offer")).to_have_text("Roastery: Free cup. You like Coffee.")
    expect(page.get_by_role("button")).to_be_hidden()
