"""The gettext catalogs of the SDK and the app. `make messages` runs this file, to update and compile them all."""

import io
from dataclasses import dataclass
from pathlib import Path

from babel.messages import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).parents[1]
KEYWORDS = {"_": None, "say": None, "say_count": (1, 2), "ngettext": (1, 2), "pgettext": ((1, "c"), 2)}


@dataclass(frozen=True)
class Domain:
    name: str
    folder: Path
    """The folder that holds `locales`."""
    syntax: str
    sources: tuple[str, ...]

    @property
    def paths(self):
        return sorted(self.folder.glob(f"locales/*/LC_MESSAGES/{self.name}.po"))

    def template(self):
        """Return every message that the source asks to have translated."""
        template = Catalog(project="Horoball")
        for path in sorted(path for pattern in self.sources for path in ROOT.glob(pattern)):
            for _, message, _, context in extract_from_file(self.syntax, path, KEYWORDS):
                template.add(message, context=context)
        return template


DOMAINS = (
    Domain(
        "horoball",
        ROOT / "core/horoball",
        "python",
        ("core/horoball/phrases.py", "core/horoball/offers/*.py", "client_sdk/horoball_sdk/*.py"),
    ),
    Domain("app", ROOT / "web/horoball_web/app", "javascript", ("web/horoball_web/app/words.ts",)),
)


def read(path):
    with path.open("rb") as file:
        return read_po(file, locale=path.parents[1].name, abort_invalid=True)


def compiled(catalog):
    file = io.BytesIO()
    write_mo(file, catalog)
    return file.getvalue()


if __name__ == "__main__":
    for domain in DOMAINS:
        for path in domain.paths:
            catalog = read(path)
            catalog.update(domain.template(), no_fuzzy_matching=True, update_creation_date=False)
            catalog.fuzzy = False
            with path.open("wb") as file:
                write_po(file, catalog, width=110, ignore_obsolete=True)
            path.with_suffix(".mo").write_bytes(compiled(read(path)))
