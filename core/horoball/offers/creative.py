"""What a person sees of an offer."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from horoball import limits
from horoball.errors import InvalidError
from horoball.text import check_text


@dataclass(frozen=True)
class Creative:
    """Plain text, to be shown as text."""

    title: str
    body: str = ""
    link: str = ""
    coupon_code: str = ""

    def __post_init__(self) -> None:
        short, long = limits.MAX_TITLE_CHARACTERS, limits.MAX_BODY_CHARACTERS
        check_text(self.title, field="creative.title", limit=short)
        check_text(self.body, field="creative.body", limit=long, required=False, lines=True)
        check_text(self.coupon_code, field="creative.coupon_code", limit=short, required=False)
        check_text(self.link, field="creative.link", limit=limits.MAX_LINK_CHARACTERS, required=False)
        if self.link and not _is_https(self.link):
            message = "creative.link must be an https address, with no spaces and no user name."
            raise InvalidError("BAD_LINK", message, field="creative.link")


def _is_https(link: str) -> bool:
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and "@" not in parts.netloc and " " not in link
