"""Ready-made audiences for the usual campaigns. Join one to any other audience with `&`.

Each takes one category or several, which are joined by OR. The defaults suit what people buy about once a month.
"""

from horoball_marketer.audience import Audience, Bought, Names


def win_back(categories: Names, *, within_days: int = 180, quiet_days: int = 60) -> Audience:
    """Return the people who used to buy, and have stopped. A person leaves the audience as soon as they buy again.

    Args:
        categories: What they used to buy.
        within_days: How far back a purchase makes someone a customer.
        quiet_days: How long they must have gone without one.
    """
    bought = Bought(categories, within_days=within_days)
    return Audience(bought=bought, not_bought=Bought(bought.any_of, within_days=quiet_days))


def heavy_buyers(
    categories: Names, *, within_days: int = 90, times: int = 3, spend_minor: int = 0
) -> Audience:
    """Return the people who buy often.

    Args:
        categories: What they buy.
        within_days: The window in which purchases count.
        times: The fewest different days with a purchase.
        spend_minor: The least that they spent in all, in minor units.
    """
    return Audience(bought=Bought(categories, within_days=within_days, times=times, spend_minor=spend_minor))


def not_just_bought(categories: Names, *, within_days: int = 14) -> Audience:
    """Return everyone except the people who have just bought.

    Args:
        categories: What they must not have bought.
        within_days: How recent a purchase leaves someone out.
    """
    return Audience(not_bought=Bought(categories, within_days=within_days))


def cross_sell(bought: Names, offered: Names, *, within_days: int = 90) -> Audience:
    """Return the people who buy one thing, and not yet another.

    Args:
        bought: What they have bought.
        offered: What they have not bought.
        within_days: The window for both.
    """
    return Audience(
        bought=Bought(bought, within_days=within_days), not_bought=Bought(offered, within_days=within_days)
    )


def likely_buyers(categories: Names) -> Audience:
    """Return the people who are likeliest to buy in the next 28 days. Use it with a `size`, which says how many.

    Args:
        categories: What they are likely to buy.
    """
    return Audience(likely_to_buy=categories)
