"""What the preview of an offer needs in order to look as it does in the app."""

from dataclasses import asdict, replace

from flask import g, url_for

from horoball.credentials import Role
from horoball.languages import direction_of
from horoball_marketer import Creative

HUES = 8
"""How many colours the app has for sponsors. The style sheet has the same ones, in the same order."""


def wordings(creative: Creative) -> list[Creative]:
    """Return a creative in its own words, and then as the readers of each of its translations see it."""
    return [creative, *(replace(creative, **asdict(translation)) for translation in creative.translations)]


def direction(creative: Creative) -> str:
    """Return the direction in which the app sets a creative's words."""
    return direction_of(creative.language, f"{creative.title} {creative.body}")


def picture_url(digest: str) -> str:
    """Return the address at which the signed-in person can see a picture."""
    return url_for("pictures.anyones" if g.sign_in.role is Role.OPERATOR else "pictures.own", digest=digest)


def hue(sponsor: str) -> int:
    """Return the number of a sponsor's colour, as `sponsorStyle` in the app chooses it."""
    digest = 0
    for letter in sponsor:
        digest = (digest * 31 + ord(letter)) % 1009
    return digest % HUES


def monogram(sponsor: str) -> str:
    """Return the letter that stands in for a sponsor's logo."""
    return next((letter.upper() for letter in sponsor if letter.isalnum()), "")
