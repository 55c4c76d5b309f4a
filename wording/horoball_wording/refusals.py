"""The coordinator's refusals, which are written for programs, reworded for the people who caused them."""

import re
from collections.abc import Callable

from horoball.errors import HoroballError

_MINOR_UNITS = re.compile(r"\b(\d{1,3}(?:,\d{3})*)\b(?!,\d| acceptances)(?: minor units)?")
"""An amount in a refusal about money, where every number is in minor units unless it counts acceptances."""
_AUDIENCE_FIELDS = {
    r"none_of excludes": "it also excludes",
    r"^audience\.\w*bought\[\d+]\.within_days": "The window of a condition on purchases, in days,",
    r"^audience\.\w*bought\[\d+]\.times": "The number of days with a purchase",
    r"^audience\.\w*bought\[\d+]\.spend_minor": "The amount spent",
    r"audience\.not_bought\[\d+] excludes all who meet audience\.bought\[\d+]": (
        "it leaves out all the buyers that it asks for"
    ),
    r"^likely_to_buy ranks": "Choosing the likeliest buyers ranks",
}
"""Plain words for the parts of an audience that a refusal names by their fields."""


def is_about_money(error: HoroballError) -> bool:
    """Return True if a refusal names a field that holds minor units, so that its amounts are in minor units too."""
    return error.field.endswith("_minor")


def in_plain_words(error: HoroballError, label: str, write_money: Callable[[int], str]) -> str:
    """Reword a refusal, with `label` for the name of its field if that is not empty, and money as people read it."""
    message = str(error)
    for pattern, words in _AUDIENCE_FIELDS.items():
        message = re.sub(pattern, words, message)
    if is_about_money(error):
        message = _MINOR_UNITS.sub(lambda found: write_money(int(found[1].replace(",", ""))), message)
    if label and error.field and message.startswith(error.field):
        return label + message.removeprefix(error.field)
    return message
