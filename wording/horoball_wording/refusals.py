"""The coordinator's refusals, which are written for programs, reworded for the people who caused them."""

import re
from collections.abc import Callable

from horoball.errors import HoroballError

_MINOR_UNITS = re.compile(r"\b(\d{1,3}(?:,\d{3})*)\b(?!,\d| acceptances)(?: minor units)?")
"""An amount in a refusal about money, where every number is in minor units unless it counts acceptances."""


def is_about_money(error: HoroballError) -> bool:
    """Return True if a refusal names a field that holds minor units, so that its amounts are in minor units too."""
    return error.field.endswith("_minor")


def in_plain_words(error: HoroballError, label: str, write_money: Callable[[int], str]) -> str:
    """Reword a refusal, with `label` for the name of its field if that is not empty, and money as people read it."""
    message = str(error).replace("none_of excludes", "it also excludes")
    if is_about_money(error):
        message = _MINOR_UNITS.sub(lambda found: write_money(int(found[1].replace(",", ""))), message)
    if label and error.field and message.startswith(error.field):
        return label + message.removeprefix(error.field)
    return message
