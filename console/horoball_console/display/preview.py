"""What the preview of an offer needs in order to look as it does in the app."""

HUES = 8
"""How many colours the app has for sponsors. The style sheet has the same ones, in the same order."""


def hue(sponsor: str) -> int:
    """Return the number of a sponsor's colour, as `sponsorStyle` in the app chooses it."""
    digest = 0
    for letter in sponsor:
        digest = (digest * 31 + ord(letter)) % 1009
    return digest % HUES


def monogram(sponsor: str) -> str:
    """Return the letter that stands in for a sponsor's logo."""
    return next((letter.upper() for letter in sponsor if letter.isalnum()), "")
