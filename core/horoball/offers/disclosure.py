"""What a sponsor learns about a person who opens an offer's link or uses its code, in words for that person."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from horoball.money import MINOR_UNITS, MoneyFormat
from horoball.offers.audience import SOON, extent
from horoball.offers.catalog import Listing
from horoball.schema.taxonomy import Taxonomy
from horoball.text import listed


def disclosures(listing: Listing, taxonomy: Taxonomy, money: MoneyFormat = MINOR_UNITS) -> tuple[str, ...]:
    """Return a sentence for each condition of a listing's audience, all of which a click would confirm.

    A sponsor knows the audience and not the person, so a group is given whole, whichever member the person likes.
    """
    audience = listing.audience
    if listing.threshold is None or audience.likely_to_buy:
        liking = "You like"
    elif listing.threshold.expands:
        liking = "You like, or are likely to like,"
    else:
        liking = "You are among the people who most like"
    sentences = [f"{liking} {_any_of(group, taxonomy)}." for group in audience.all_of]
    for verb, conditions in (("bought", audience.bought), ("have not bought", audience.not_bought)):
        sentences += [
            f"You {verb} {_any_of(wanted.any_of, taxonomy)} {extent(wanted, money)}." for wanted in conditions
        ]
    if audience.likely_to_buy:
        sentences.append(
            f"You are among the people likeliest to buy {_any_of(audience.likely_to_buy, taxonomy)} {SOON}."
        )
    for name, values in audience.attributes.items():
        sentences.append(f"Your {name.replace('_', ' ')} is {listed(values, 'or')}.")
    if audience.none_of:
        sentences.append(f"You have not said that you like {_any_of(audience.none_of, taxonomy)}.")
    return tuple(sentences)


def click_notice(listing: Listing, taxonomy: Taxonomy, money: MoneyFormat = MINOR_UNITS) -> str:
    """Return the notice that a person must see before they open a listing's link or use its code."""
    link = listing.creative.link
    learner = f"{listing.sponsor} at {urlsplit(link).hostname}" if link else listing.sponsor
    opening = (
        "Nobody has been told that you accepted. "
        f"If you open the link or use the code, {learner} will learn that you matched this offer"
    )
    if sentences := disclosures(listing, taxonomy, money):
        return f"{opening}, which tells them this: {' '.join(sentences)}"
    return f"{opening}, which is aimed at no interest."


def _any_of(category_ids: Iterable[str], taxonomy: Taxonomy) -> str:
    """Join categories' names with "or". A category that has left the taxonomy is given by its id."""
    names = [taxonomy.names[taxonomy.index[id_]] if id_ in taxonomy.index else id_ for id_ in category_ids]
    return listed(names, "or")
