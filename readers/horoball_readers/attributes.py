"""The operator's attribute vocabulary: a table of `attribute,value` and, optionally, `sensitive`."""

from collections.abc import Sequence
from pathlib import Path

from horoball import limits
from horoball.schema import Attribute
from horoball.schema.taxonomy import fold
from horoball_readers import words
from horoball_readers.cells import parse_sensitive
from horoball_readers.documents import LOG, Report, bad_file, checked_name, quote
from horoball_readers.tables import read_table
from horoball_readers.unused_columns import SENSITIVE_MARK

_ATTRIBUTE = words.words("attribute, attribute name, attribut, merkmal, atributo, attributo")
_VALUE = words.words("value, attribute value, wert, valeur, valor, valore, waarde")


class Vocabulary:
    """The values that a file gives one attribute. Case and spacing follow the first spelling."""

    def __init__(self, path: Path, line: int, name: str) -> None:
        self.name = checked_name(path, line, "attribute", name)
        self._path = path
        self._values: dict[str, str] = {}

    @property
    def values(self) -> tuple[str, ...]:
        return tuple(self._values.values())

    def add(self, line: int, value: str) -> str:
        """Return the value as it was first spelt."""
        key = fold(value)
        if key not in self._values:
            if len(self._values) == limits.MAX_ATTRIBUTE_VALUES:
                cause = f"{quote(self.name)} has more than {limits.MAX_ATTRIBUTE_VALUES} different values."
                raise bad_file(self._path, line, f"{cause} Group them into bands, or leave it out.")
            self._values[key] = checked_name(self._path, line, f"value of {self.name}", value)
        return self._values[key]


def report_near_twins(report: Report, path: Path, names: Sequence[str]) -> None:
    """Point out names that differ only by a stray final mark. They stay apart."""
    known = set(map(fold, names))
    for name in names:
        if (bare := name.rstrip(".,;")) != name and fold(bare) in known:
            report(
                f"{path}: {quote(name)} and {quote(bare)} count as two. If they are one, spell them alike."
            )


def read_attributes(path: Path, report: Report = LOG) -> tuple[Attribute, ...]:
    """Return attributes and values in the file's order. One row marked sensitive marks its attribute."""
    found: dict[str, Vocabulary] = {}
    sensitive = set()
    table = read_table(path, _ATTRIBUTE, _VALUE, report=report, max_bytes=limits.MAX_DOCUMENT_BYTES)
    for line, (name, value, marked) in table.select(
        _ATTRIBUTE, _VALUE, words.SENSITIVE, doubts=[SENSITIVE_MARK]
    ):
        key = fold(name)
        if key not in found:
            if len(found) == limits.MAX_ATTRIBUTES:
                raise bad_file(path, line, f"a deployment has at most {limits.MAX_ATTRIBUTES} attributes.")
            found[key] = Vocabulary(path, line, name)
        found[key].add(line, value)
        if parse_sensitive(path, line, marked):
            sensitive.add(key)
    if not found:
        report(f"{path}: it lists no attributes.")
    report_near_twins(report, path, [one.name for one in found.values()])
    for one in found.values():
        report_near_twins(report, path, one.values)
    return tuple(Attribute(one.name, one.values, key in sensitive) for key, one in found.items())
