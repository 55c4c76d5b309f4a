"""What a sponsor learns about a person who opens an offer's link or uses its code, in words for that person."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from horoball.languages import isolated
from horoball.offers.audience import extent
from horoball.offers.catalog import Listing
from horoball.phrases import ENGLISH, Phrases
from horoball.schema.taxonomy import Taxonomy


def disclosures(listing: Listing, taxonomy: Taxonomy, phrases: Phrases = ENGLISH) -> tuple[str, ...]:
    """Return a sentence for each condition of a listing's audience, all of which a click would confirm.

    A sponsor knows the audience and not the person, so a group is given whole, whichever member the person likes.
    """
    audience = listing.audience
    say = phrases.say

    def any_of(category_ids: Iterable[str]) -> str:
        """Join categories' names with "or". A category that has left the taxonomy is given by its id."""
        index = taxonomy.index
        return phrases.any_of([taxonomy.names[index[id_]] if id_ in index else id_ for id_ in category_ids])

    sentences = [_liking(listing, any_of(group), phrases) for group in audience.all_of]
    sentences += [
        say("You bought {names} {when}.", names=any_of(wanted.any_of), when=extent(wanted, phrases))
        for wanted in audience.bought
    ]
    sentences += [
        say("You have not bought {names} {when}.", names=any_of(wanted.any_of), when=extent(wanted, phrases))
        for wanted in audience.not_bought
    ]
    if audience.likely_to_buy:
        names = any_of(audience.likely_to_buy)
        sentences.append(
            say("You are among the people likeliest to buy {names} in the next 28 days.", names=names)
        )
    sentences += [
        say("Your {attribute} is {value}.", attribute=name.replace("_", " "), value=phrases.any_of(values))
        for name, values in audience.attributes.items()
    ]
    if audience.none_of:
        sentences.append(say("You have not said that you like {names}.", names=any_of(audience.none_of)))
    return tuple(sentences)


def click_notice(listing: Listing, taxonomy: Taxonomy, phrases: Phrases = ENGLISH) -> str:
    """Return the notice that a person must see before they open a listing's link or use its code."""
    sponsor = isolated(listing.sponsor)
    if site := urlsplit(listing.creative.link).hostname:
        sponsor = phrases.say("{sponsor} at {site}", sponsor=sponsor, site=isolated(site))
    if sentences := disclosures(listing, taxonomy, phrases):
        return phrases.say(
            "Nobody has been told that you accepted. If you open the link or use the code, {sponsor} will learn that "
            "you matched this offer, which tells them this: {sentences}",
            sponsor=sponsor,
            sentences=" ".join(sentences),
        )
    return phrases.say(
        "Nobody has been told that you accepted. If you open the link or use the code, {sponsor} will learn that you "
        "matched this offer, which is aimed at no interest.",
        sponsor=sponsor,
    )


def _liking(listing: Listing, names: str, phrases: Phrases) -> str:
    if listing.threshold is None or listing.audience.likely_to_buy:
        return phrases.say("You like {names}.", names=names)
    if listing.threshold.expands:
        return phrases.say("You like, or are likely to like, {names}.", names=names)
    return phrases.say("You are among the people who most like {names}.", names=names)
