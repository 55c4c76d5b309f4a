"""The generated reference builds, and leaves nothing out. `make lint` checks that the stored pages are current."""

import re

import pytest

import horoball_marketer
import horoball_sdk
from docs import generate
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.helper.config import HelperConfig

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages():
    return generate.pages()


@pytest.mark.parametrize(("page", "package"), [("sdk.md", horoball_sdk), ("client.md", horoball_marketer)])
def test_every_public_name_has_its_section(pages, page, package):
    sections = re.findall(r"(?m)^##+ `(?:\w+\.)?(\w+)`", pages[page])
    assert set(package.__all__) <= set(sections)


def test_every_setting_has_its_meaning(pages):
    meanings = re.findall(r"(?m)^\| `(\w+)` \|.*\| (.*) \|$", pages["settings.md"])
    assert {*CoordinatorConfig.model_fields, *HelperConfig.model_fields} <= {name for name, _ in meanings}
    assert [name for name, meaning in meanings if not meaning] == []


def test_every_argument_and_option_has_its_help(pages):
    assert re.findall(r"(?m)^\| `.*\| +\|$", pages["commands.md"]) == []


@pytest.mark.parametrize(
    ("page", "row"),
    [
        ("settings.md", "| `horoball_calls_total` | counter | `rpc`, `outcome` |"),
        ("commands.md", "### horoball review take-down"),
        ("limits.md", "| `MAX_PICTURE_BYTES` | 48 KiB |"),
        ("errors.md", "| `BAD_CODE` | `InvalidError` | That is not an enrolment code. |"),
    ],
)
def test_a_page_has_what_the_source_says(pages, page, row):
    assert row in pages[page]
