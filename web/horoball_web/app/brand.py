"""The brand file, in which an app's publisher states its name, colour and icon."""

import re
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path

from horoball.errors import InvalidError, NotFoundError

_FORMS = {
    "name": (r"\S[^\x00-\x1f]{0,39}", "a name of at most 40 characters"),
    "colour": (r"#[0-9a-fA-F]{6}", 'a colour such as "#0b7a5c"'),
    "icon": (r"[^\x00]+", "the path of a picture"),
    "currency": (r"[A-Z]{3}", 'a currency code such as "EUR"'),
    "notice_url": (r"https://\S+", "an address that starts with https://"),
    "notice_version": (r"[\w.-]{1,32}", 'a short label such as "2027-01"'),
}
"""The pattern that each setting must match, and the words for it."""


@dataclass(frozen=True, kw_only=True)
class Brand:
    """What a publisher may change about the app. Every setting is optional."""

    name: str = "Horoball"
    colour: str = "#5b3df5"
    icon: str = ""
    """The path of a square picture, or empty for Horoball's mark in the brand's colour."""
    currency: str = "EUR"
    """The deployment's currency, in which people enter their purchases."""
    notice_url: str = ""
    """The address of the publisher's own privacy notice, which the app's notice links to."""
    notice_version: str = "1"
    """The version that each consent records. When it changes, the app asks people to review their choices."""


def read_brand(path: Path) -> Brand:
    """Read a brand file, whose icon is named relative to it. Raise InvalidError for any setting that is wrong."""
    try:
        stated = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise NotFoundError("NO_BRAND", f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InvalidError("BAD_BRAND", f"{path} is not a TOML file: {error}") from None
    for setting, value in stated.items():
        if setting not in _FORMS:
            known = ", ".join(field.name for field in fields(Brand))
            raise InvalidError("BAD_BRAND", f"{path} has no setting {setting!r}. The settings are {known}.")
        pattern, wanted = _FORMS[setting]
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise InvalidError("BAD_BRAND", f"In {path}, {setting} must be {wanted}, not {value!r}.")
    brand = Brand(**stated)
    return replace(brand, icon=str(path.parent / brand.icon)) if brand.icon else brand
