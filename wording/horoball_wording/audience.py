"""Audiences in words: the coordinator's sentence as people read it, and the names of conditions and starts."""

import re

from horoball_wording.money import Currency

NO_WORDS = "It names a category that can no longer be chosen."
"""The sentence shown in place of an audience that the coordinator can no longer put into words."""
CONDITIONS = {
    "bought": "Who bought any of",
    "not_bought": "But not those who bought any of",
    "likely_to_buy": "The likeliest to buy, in the next 28 days, any of",
}
"""The heading of each kind of condition on purchases, by the name of its field."""
STARTS = {
    "win_back": "Win back those who stopped",
    "heavy_buyers": "Reward the heaviest buyers",
    "not_just_bought": "Leave out those who just bought",
    "cross_sell": "Cross-sell",
    "likely_buyers": "Next month's buyers",
}
"""The title of each ready-made start, by its name in `horoball_marketer.starts`."""
_SPEND = re.compile(r"(?<=for a total of at least )([\d,]+) minor units")


def read_back(in_words: str, currency: Currency) -> str:
    """Return the coordinator's sentence for an audience with its amounts in the currency, or say that it has none."""
    return _SPEND.sub(lambda found: currency.write(int(found[1].replace(",", ""))), in_words) or NO_WORDS
