"""The app's colours, derived from any one brand colour so that text on them stays readable.

Contrast is the ratio that WCAG 2.2 defines: https://www.w3.org/TR/WCAG22/#dfn-contrast-ratio
"""

from dataclasses import dataclass

WHITE = "#ffffff"
BLACK = "#000000"
TEXT_CONTRAST = 4.6
"""A little more than the 4.5 that WCAG's level AA asks of text."""
_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class Theme:
    """The neutral colours of the light or the dark theme."""

    page: str
    card: str
    ink: str
    muted: str
    tint_part: float
    """How much of the brand's colour is mixed into a card's, to tint it."""


LIGHT = Theme(page="#f4f4f7", card=WHITE, ink="#16161d", muted="#565664", tint_part=0.11)
DARK = Theme(page="#0e0e12", card="#1c1c23", ink="#f3f3f6", muted="#b1b1bd", tint_part=0.16)


def palette(colour: str, theme: Theme) -> dict[str, str]:
    """Return a theme's colours for a brand, by the names of the style sheet's variables.

    "brand" fills the large panels. "accent" is the nearest colour to it that reads on the page, a card and a tint.
    """
    tint = _mix(theme.card, colour, theme.tint_part)
    accent = _readable(colour, theme.ink, [theme.page, theme.card, tint])
    on_brand = text_on(colour)
    return {
        "page": theme.page,
        "card": theme.card,
        "ink": theme.ink,
        "muted": theme.muted,
        "tint": tint,
        "accent": accent,
        "on-accent": theme.card,
        "brand": colour,
        "brand-shade": _mix(colour, BLACK if on_brand == WHITE else WHITE, 0.3),
        "on-brand": on_brand,
    }


def text_on(colour: str) -> str:
    """Return white or black, whichever reads better on a colour. The better one always reaches 4.5."""
    return max(WHITE, BLACK, key=lambda text: contrast(text, colour))


def contrast(first: str, second: str) -> float:
    """Return the contrast of two colours, from 1 to 21."""
    darker, lighter = sorted([_luminance(first), _luminance(second)])
    return (lighter + 0.05) / (darker + 0.05)


def _readable(colour: str, ink: str, backgrounds: list[str]) -> str:
    """Move a colour toward the ink, only as far as it takes to read on every background."""
    shades = (_mix(colour, ink, step / _STEPS) for step in range(_STEPS + 1))
    return next(
        shade for shade in shades if all(contrast(shade, behind) >= TEXT_CONTRAST for behind in backgrounds)
    )


def _mix(base: str, added: str, part: float) -> str:
    pairs = zip(_channels(base), _channels(added), strict=True)
    return "#" + bytes(round(old + (new - old) * part) for old, new in pairs).hex()


def _luminance(colour: str) -> float:
    levels = [channel / 255 for channel in _channels(colour)]
    red, green, blue = (
        level / 12.92 if level <= 0.04045 else ((level + 0.055) / 1.055) ** 2.4 for level in levels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour.removeprefix("#"))
