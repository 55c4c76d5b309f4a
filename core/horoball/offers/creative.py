"""Creatives: what a person sees of an offer, with its picture and its translations."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from horoball import limits
from horoball.errors import InvalidError
from horoball.languages import best_match, canonical, is_tag
from horoball.text import INVISIBLE, check_stored_text, check_text

PICTURE_TYPE = "image/webp"
"""The media type of every picture that phones download."""

_DIGEST = re.compile(r"[0-9a-f]{64}")
_TYPED_ADDRESS = re.compile(r"[^\W_]\.[^\W\d_]{2}")
"""A dot between letters with no space after it, as in shop.example."""
_TYPED_CODE = re.compile(r"[A-Z]{3}-?\d")
"""Capitals that run into a number, as in SAVE20."""
_WORD = re.compile(r"[^\s\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7ff]+")
"""A run of characters up to a space, or up to a script that is written without spaces, such as Thai or Chinese."""
_PUNCTUATION_AROUND = re.compile(r"^\W+|\W+$")


@dataclass(frozen=True)
class Translation:
    """A creative's words in one more language. Its link, its code and its picture are the creative's own."""

    language: str
    title: str
    body: str = ""
    alt_text: str = ""

    @property
    def text(self) -> str:
        """All of the translation's words."""
        return f"{self.title} {self.body} {self.alt_text}"


@dataclass(frozen=True)
class Creative:
    """What a person sees of an offer: a title, a body, a link, a coupon code and a picture. All text is plain."""

    title: str
    body: str = ""
    link: str = ""
    coupon_code: str = ""
    picture: str = ""
    """The SHA-256 of the picture in hexadecimal, or empty if there is none."""
    alt_text: str = ""
    """What the picture shows, for people who cannot see it."""
    language: str = ""
    """The language of the creative's own words, which are shown to people who read none of its translations."""
    translations: tuple[Translation, ...] = ()

    def __post_init__(self) -> None:
        self._check(check_stored_text, "creative")
        if self.link and not _is_https(self.link):
            message = "creative.link must be an https address, with no spaces and no user name."
            raise InvalidError("BAD_LINK", message, field="creative.link")
        if self.picture and not is_digest(self.picture):
            message = "creative.picture must be the digest of an uploaded picture."
            raise InvalidError("UNKNOWN_PICTURE", message, field="creative.picture")

    @property
    def is_traceable(self) -> bool:
        """True if the creative has a link or a code: in its own field, typed in any language, or perhaps in a picture.

        No program can tell what a picture says, and it may hold a QR code. So every picture counts.
        """
        is_typed = any(_has_link_or_code(_as_read(words.text)) for words in self._wordings().values())
        return bool(self.link or self.coupon_code or self.picture or is_typed)

    def translated(self, languages: Sequence[str]) -> "Creative":
        """Return the creative with only the words that best suit a person's languages, which come best first."""
        if not self.translations:
            return self
        by_language = {words.language: words for words in self._wordings().values()}
        chosen = best_match(languages, list(by_language)) or self.language
        return replace(self, **vars(by_language[chosen]), translations=())

    def check_as_new(self, field: str = "creative") -> None:
        """Check a new creative against the full rules for text, translations and typed codes, or raise InvalidError.

        The constructor applies only laxer rules, because creatives that were stored under them must still be decoded.
        """
        self.check_new_text(field)
        self._check_everyone_reads_the_same_codes(field)

    def check_new_text(self, field: str = "creative") -> None:
        """Check each of a new creative's texts and languages, without comparing its texts, or raise InvalidError."""
        self._check(check_text, field)
        languages = set()
        for path, words in self._wordings(field).items():
            if self.translations and not words.language:
                raise _bad_language(path, "is required when there are translations")
            if canonical(words.language) in languages:
                raise _bad_language(path, f"is {words.language}, which the creative has already")
            languages.add(canonical(words.language))
            if bool(words.alt_text.strip()) != bool(self.picture):
                problem = "is required: say what the picture shows" if self.picture else "needs a picture"
                raise InvalidError("BAD_TEXT", f"{path}.alt_text {problem}.", field=f"{path}.alt_text")

    def _wordings(self, field: str = "creative") -> dict[str, Translation]:
        """Return the creative's own words and then each translation, by the path of their fields."""
        own = Translation(self.language, self.title, self.body, self.alt_text)
        others = {f"{field}.translations[{place}]": words for place, words in enumerate(self.translations)}
        return {field: own, **others}

    def _check(self, check: Callable[..., None], field: str) -> None:
        short = limits.MAX_TITLE_CHARACTERS
        if len(self.translations) > limits.MAX_TRANSLATIONS:
            message = f"{field}.translations can have at most {limits.MAX_TRANSLATIONS} entries."
            raise InvalidError("TOO_MANY_TRANSLATIONS", message, field=f"{field}.translations")
        for path, words in self._wordings(field).items():
            check(words.title, field=f"{path}.title", limit=short)
            check(
                words.body, field=f"{path}.body", limit=limits.MAX_BODY_CHARACTERS, required=False, lines=True
            )
            check(words.alt_text, field=f"{path}.alt_text", limit=limits.MAX_ALT_CHARACTERS, required=False)
            if words.language and not is_tag(words.language):
                raise _bad_language(path, "must be a language tag, such as es, pt-BR or zh-Hant")
        check(self.coupon_code, field=f"{field}.coupon_code", limit=short, required=False)
        check(self.link, field=f"{field}.link", limit=limits.MAX_LINK_CHARACTERS, required=False)

    def _check_everyone_reads_the_same_codes(self, field: str) -> None:
        """Refuse a typed link or code that only some of an audience get, since using it would tell which they are."""
        in_coupon = _typed_links_and_codes(self.coupon_code)
        shared = _typed_links_and_codes(f"{self.title} {self.body}") | in_coupon
        for path, words in self._wordings(field).items():
            typed = _typed_links_and_codes(f"{words.title} {words.body}") | in_coupon
            if unshared := typed ^ shared:
                word = min(unshared)
                name = "title" if word in _typed_links_and_codes(words.title) else "body"
                problem = "has {!r}, which the offer's own text lacks" if word in typed else "lacks {!r}"
                message = (
                    f"{path}.{name} {problem.format(word)}. That looks like a link or a code, so using it would tell "
                    "the sponsor a person's language. Use the same ones in every language."
                )
                raise InvalidError("LINK_IN_TRANSLATION", message, field=f"{path}.{name}")
            if unshared := _typed_links_and_codes(words.alt_text) - shared:
                message = (
                    f"{path}.alt_text has {min(unshared)!r}, which looks like a link or a code. Using it would tell "
                    "the sponsor that a person has pictures read aloud. Put it in the offer's text too."
                )
                raise InvalidError("LINK_IN_ALT_TEXT", message, field=f"{path}.alt_text")


def is_digest(text: str) -> bool:
    """Return True if a text has the form of a picture's digest."""
    return bool(_DIGEST.fullmatch(text))


def _bad_language(path: str, problem: str) -> InvalidError:
    return InvalidError("BAD_LANGUAGE", f"{path}.language {problem}.", field=f"{path}.language")


def _as_read(text: str) -> str:
    """Return a text as a person would type it out: without invisible characters, and with wide letters narrow."""
    return unicodedata.normalize("NFKC", INVISIBLE.sub("", text))


def _has_link_or_code(text: str) -> bool:
    return bool(_TYPED_ADDRESS.search(text) or _TYPED_CODE.search(text))


def _typed_links_and_codes(text: str) -> set[str]:
    return {
        _PUNCTUATION_AROUND.sub("", word) for word in _WORD.findall(_as_read(text)) if _has_link_or_code(word)
    }


def _is_https(link: str) -> bool:
    try:
        parts = urlsplit(link)
    except ValueError:
        return False
    return parts.scheme == "https" and bool(parts.hostname) and "@" not in parts.netloc and " " not in link
