"""The sentences that a phone shows its person, in their language, from the gettext catalogs in `locales`."""

import gettext
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources

from horoball.languages import best_match, isolated
from horoball.money import MINOR_UNITS, MoneyFormat
from horoball.text import LISTED_IN_FULL

SOURCE_LANGUAGE = "en"
"""The language in which messages are written, and which people get if no catalog suits them."""
_CATALOG = "LC_MESSAGES/horoball.mo"


@dataclass(frozen=True)
class Phrases:
    """Writes sentences, lists and amounts of money in one language. A message names its values as in "{names}"."""

    money: MoneyFormat = MINOR_UNITS
    catalog: gettext.NullTranslations = field(default_factory=gettext.NullTranslations)

    @classmethod
    def for_person(cls, languages: Sequence[str], money: MoneyFormat) -> "Phrases":
        """Return the phrases in the first of a person's languages that has a catalog, or else in English."""
        language = best_match(languages, [SOURCE_LANGUAGE, *translated_languages()]) if languages else None
        return cls(money) if language in (None, SOURCE_LANGUAGE) else cls(money, _catalog_of(language))

    def say(self, message: str, /, **values: str) -> str:
        """Translate a message, and fill in its values."""
        return self.catalog.gettext(message).format(**values)

    def say_count(self, singular: str, plural: str, count: int, /, **values: str) -> str:
        """Translate the form of a message that suits a count, and fill in "{count}" and its other values."""
        return self.catalog.ngettext(singular, plural, count).format(
            count=self._number(f"{count:,}"), **values
        )

    def all_of(self, names: Sequence[str]) -> str:
        """Join names as in "a, b and c". The tail of a long list is counted."""
        parts = self._parts(names)
        return self.say("{others} and {last}", **parts) if parts["others"] else parts["last"]

    def any_of(self, names: Sequence[str]) -> str:
        """Join names as in "a, b or c". The tail of a long list is counted."""
        parts = self._parts(names)
        return self.say("{others} or {last}", **parts) if parts["others"] else parts["last"]

    def amount(self, amount_minor: int) -> str:
        """Write an amount of money as in "20.00 EUR"."""
        money = self.money
        if not money.code:
            return self.say_count("{count} minor unit", "{count} minor units", amount_minor)
        return f"{self._number(f'{amount_minor / 10**money.decimals:,.{money.decimals}f}')} {money.code}"

    def _parts(self, names: Sequence[str]) -> dict[str, str]:
        shown = list(map(isolated, names)) or [""]
        if len(shown) > LISTED_IN_FULL + 1:
            shown[LISTED_IN_FULL:] = [
                self.say_count("{count} more", "{count} more", len(names) - LISTED_IN_FULL)
            ]
        separator = self.catalog.pgettext("between the names in a list", ", ")
        return {"others": separator.join(shown[:-1]), "last": shown[-1]}

    def _number(self, english: str) -> str:
        marks = {
            ",": self.catalog.pgettext("between a number's thousands", ","),
            ".": self.catalog.pgettext("before a number's decimals", "."),
        }
        return english.translate(str.maketrans(marks))


ENGLISH = Phrases()
"""The phrases in English, for amounts whose currency is not known."""


@cache
def translated_languages() -> list[str]:
    """Return the names of the folders in `locales` that hold a catalog, such as "de" or "pt_BR"."""
    folders = (resources.files("horoball") / "locales").iterdir()
    return sorted(folder.name for folder in folders if (folder / _CATALOG).is_file())


@cache
def _catalog_of(language: str) -> gettext.GNUTranslations:
    """Read a catalog as a resource, since in a browser the package is an archive."""
    file = resources.files("horoball") / "locales" / language / _CATALOG
    return gettext.GNUTranslations(io.BytesIO(file.read_bytes()))
