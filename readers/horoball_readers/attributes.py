"""Reading the operator's attributes from a table of `attribute`, `value` and, optionally, `sensitive`."""

from collections.abc import Sequence
from pathlib import Path

from horoball import limits
from horoball.schema import Attribute
from horoball.text import fold
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import LOG, Warn, bad_file, checked_name, quote
from horoball_readers.tables import read_table
from horoball_readers.unused_columns import SENSITIVE_MARK

_ATTRIBUTE = words.synonyms("attribute, attribute name, attribut, merkmal, atributo, attributo")
_VALUE = words.synonyms("value, attribute value, wert, valeur, valor, valore, waarde")


class Vocabulary:
    """The values that a file gives one attribute.

    Values that differ only in case or spacing keep their first spelling.
    """

    def __init__(self, path: Path, line: int, name: str) -> None:
        self.name = checked_name(path, line, "attribute", name)
        self._path = path
        self._values: dict[str, str] = {}

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(self._values.values())

    def add(self, line: int, value: str) -> str:
        """Add a value to an attribute, and return the value as the file first spelt it."""
        key = fold(value)
        if key not in self._values:
            if len(self._values) == limits.MAX_ATTRIBUTE_VALUES:
                cause = f"{quote(self.name)} has more than {limits.MAX_ATTRIBUTE_VALUES} different values."
                raise bad_file(self._path, line, f"{cause} Group them into bands, or leave it out.")
            self._values[key] = checked_name(self._path, line, f"value of {self.name}", value)
        return self._values[key]


def warn_near_twins(warn: Warn, path: Path, names: Sequence[str]) -> None:
    """Warn of names that differ only by a stray final full stop, comma or semicolon. They still count as two."""
    known = set(map(fold, names))
    for name in names:
        bare = name.rstrip(".,;")
        if bare != name and fold(bare) in known:
            warn(f"{path}: {quote(name)} and {quote(bare)} count as two. If they are one, spell them alike.")


def read_attributes(path: Path, warn: Warn = LOG) -> tuple[Attribute, ...]:
    """Read a table of attributes and their values, in the file's order.

    One row that is marked sensitive marks its whole attribute.
    """
    found: dict[str, Vocabulary] = {}
    sensitive = set()
    table = read_table(path, _ATTRIBUTE, _VALUE, warn=warn, max_bytes=limits.MAX_DOCUMENT_BYTES)
    rows = table.select(_ATTRIBUTE, _VALUE, words.SENSITIVE, guards=[SENSITIVE_MARK])
    for line, (name, value, marked) in rows:
        key = fold(name)
        if key not in found:
            if len(found) == limits.MAX_ATTRIBUTES:
                raise bad_file(path, line, f"a deployment has at most {limits.MAX_ATTRIBUTES} attributes.")
            found[key] = Vocabulary(path, line, name)
        found[key].add(line, value)
        if parse_sensitive(path, line, marked):
            sensitive.add(key)
    if not found:
        warn(f"{path}: it lists no attributes.")
    warn_near_twins(warn, path, [attribute.name for attribute in found.values()])
    for attribute in found.values():
        warn_near_twins(warn, path, attribute.values)
    return tuple(
        Attribute(attribute.name, attribute.values, key in sensitive) for key, attribute in found.items()
    )
