"""Creatives: what a person sees of an offer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from horoball import limits
from horoball.errors import InvalidError
from horoball.text import check_stored_text, check_text

_TYPED_ADDRESS = re.compile(r"[^\W_]\.[^\W\d_]{2}")
"""A dot between letters with no space after it, as in shop.example."""
_TYPED_CODE = re.compile(r"[A-Z]{3}-?\d")
"""Capitals that run into a number, as in SAVE20."""


@dataclass(frozen=True)
class Creative:
    """What a person sees of an offer: a title, a body, a link and a coupon code. All of it is plain text."""

    title: str
    body: str = ""
    link: str = ""
    coupon_code: str = ""

    def __post_init__(self) -> None:
        self._check(check_stored_text, "creative")
        if self.link and not _is_https(self.link):
            message = "creative.link must be an https address, with no spaces and no user name."
            raise InvalidError("BAD_LINK", message, field="creative.link")

    @property
    def is_traceable(self) -> bool:
        """True if the creative has a link or a code, in its own field or typed into the title or the body."""
        text = f"{self.title} {self.body}"
        return bool(self.link or self.coupon_code or _TYPED_ADDRESS.search(text) or _TYPED_CODE.search(text))

    def check_as_new(self, field: str = "creative") -> None:
        """Check a new creative against the full rule for text, or raise InvalidError.

        The constructor applies only a laxer rule, because creatives that were stored under it must still be decoded.
        """
        self._check(check_text, field)

    def _check(self, check: Callable[..., None], field: str) -> None:
        short = limits.MAX_TITLE_CHARACTERS
        check(self.title, field=f"{field}.title", limit=short)
        check(self.body, field=f"{field}.body", limit=limits.MAX_BODY_CHARACTERS, required=False, lines=True)
        check(self.coupon_code, field=f"{field}.coupon_code", limit=short, required=False)
        check(self.link, field=f"{field}.link", limit=limits.MAX_LINK_CHARACTERS, required=False)


def _is_https(link: str) -> bool:
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and "@" not in parts.netloc and " " not in link
