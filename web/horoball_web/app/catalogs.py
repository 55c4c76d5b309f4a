"""The app's gettext catalogs, in the form that the build puts into its script."""

import gettext
from pathlib import Path
from typing import Any

LOCALES = Path(__file__).with_name("locales")
PLURAL_COUNTS = 200
"""The counts whose plural forms are listed. A larger count has the form of the one that ends in the same two digits."""


def read_catalogs() -> dict[str, Any]:
    """Return each compiled catalog by its language's tag: every message's forms, and the form of each count."""
    paths = sorted(LOCALES.glob("*/LC_MESSAGES/app.mo"))
    return {path.parents[1].name.replace("_", "-"): _read(path) for path in paths}


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        catalog: Any = gettext.GNUTranslations(file)
    messages: dict[str, list[str]] = {}
    for key, text in catalog._catalog.items():  # gettext has no other way to list a catalog.
        message = key if isinstance(key, str) else key[0]  # A plural has a key for each form, in order.
        if message:
            messages.setdefault(message, []).append(text)
    return {"messages": messages, "plurals": list(map(catalog.plural, range(PLURAL_COUNTS)))}
