"""Tests of the rule for new text, and of the laxer one for text that is already stored."""

import pytest

from horoball.errors import InvalidError
from horoball.offers.creative import Creative
from horoball.text import check_stored_text, check_text
from horoball.wire.public import decode_schema, encode_schema
from horoball_cli.render.terminal import plain
from horoball_sdk.testing import schema_of

ONCE_ACCEPTED = [
    "\u2067Tea",
    "Tea\u202b",
    "\u200b",
    "\u3164 \u2800",
    "\u200d\u200f",
    "A\u2028B",
    "Tea\U000e0041",
]


@pytest.mark.parametrize(
    "text",
    [
        "\u0645\u06cc\u200c\u0631\u0648\u0645",
        "\u05e7\u05e4\u05d4\u200f (2)\u200e",
        "\u0642\u0647\u0648\u0629\u061c 5",
        "\u0915\u094d\u200d\u0937",
        "\u0e0a\u0e32\u200b\u0e40\u0e22\u0e47\u0e19",
        "\U0001f469\u200d\U0001f373 \u2615\ufe0f",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_real_writing_passes_and_prints_whole(text):
    check_text(text, field="title", limit=20)
    assert plain(text).plain == text


@pytest.mark.parametrize("text", [*ONCE_ACCEPTED, "Te\u202ea", "\x1b[2J", "A\nB", "\ud800", " "])
def test_what_reorders_steers_or_does_not_show_is_refused(text):
    with pytest.raises(InvalidError, match="title"):
        check_text(text, field="title", limit=20)


@pytest.mark.parametrize("text", ONCE_ACCEPTED)
def test_what_was_stored_is_still_decoded_but_cannot_come_in_again(text):
    check_stored_text(text, field="sponsor", limit=20)
    creative = Creative(text)
    with pytest.raises(InvalidError, match=r"creative\.title"):
        creative.check_as_new()


def test_a_schema_keeps_an_old_name_and_gains_no_such_name():
    old = decode_schema(encode_schema(schema_of(["Food > Te\u202ea"])))
    schema_of(["Food > Te\u202ea", "Food > Soup"]).check_new_text(old)
    with pytest.raises(InvalidError, match=r"U\+202E"):
        schema_of(["Food > So\u202eup"]).check_new_text(old)
