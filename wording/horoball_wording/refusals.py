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
_EVERYDAY_WORDS = {
    r"Fewer than ([\d,]+) acceptances cannot be told from noise\.": (
        r"That pays for \1 accepted offers, the fewest that can be counted reliably."
    ),
    r"there is a model that can state its reach": "it can be counted. Reset its size for now",
    r"at the low end of its interval": "at the low end of its likely range",
    r"until its reach can be stated": "until its audience can be counted",
    r"It cannot succeed: an arm would have too few people\.": "The test has too few people to give an answer.",
    r"It cannot succeed on (.*): even if everyone converted, the gain might not show\.": (
        r"The test has too few people to give an answer on \1."
    ),
    r"Widen the audience, or even the shares": "Try a larger audience, or groups of equal size",
    r"It is unlikely to succeed on": "The test is unlikely to give an answer on",
    r"The audience's size is not known, so there is no saying what it can show": (
        "The audience cannot be counted yet, so it is not known whether the test will give an answer"
    ),
    r"A dearer campaign": "A campaign with a higher price",
    r"dearer campaigns": "campaigns with higher prices",
    r"show dearer offers first": "show the offers with higher prices first",
    r"Other experiments run at the same time\. People .* not counted in it\.": (
        "Other tests run at the same time, so this one may count fewer people."
    ),
    r", which may be owed\. End or pause": (
        ", since people may already have accepted that much. To spend less, end or pause"
    ),
    r"\bonce phones may hold (them at the start|the campaign)": "once the campaign has gone out to phones",
    r"^Arms, their creatives and goals": "A test's offers, shares and goals",
}
"""The words of a marketer who has read no manual, for the coordinator's own in its refusals and warnings."""


def is_about_money(error: HoroballError) -> bool:
    """Return True if a refusal names a field that holds minor units, so that its amounts are in minor units too."""
    return error.field.endswith("_minor")


def in_everyday_words(message: str) -> str:
    """Reword one of the coordinator's refusals or warnings for a marketer who has read no manual."""
    for pattern, words in _EVERYDAY_WORDS.items():
        message = re.sub(pattern, words, message)
    return message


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
