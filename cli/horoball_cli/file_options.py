"""The options that say how to read a file, where a reader's own rules would refuse it or read it wrongly."""

import io
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from horoball.errors import InvalidError
from horoball_readers.options import SKIP, FileOptions
from horoball_readers.taxonomies.levels import LEVEL

PANEL = "Reading the file"
_DATE_ORDERS = ("dmy", "mdy", "ymd")


def _option(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=PANEL)


@dataclass(frozen=True)
class TableOptions:
    """The options for a file of categories. A command that takes them is decorated with `grouped`."""

    columns: Annotated[
        list[str] | None,
        _option(
            "--column", "ROLE=NAME", "Give a column its role. Repeat level=NAME for each level, from the top."
        ),
    ] = None
    path_separator: Annotated[
        str | None, _option("--path-separator", "TEXT", "What parts the levels of a category's path.")
    ] = None
    separator: Annotated[
        str | None, _option("--separator", "CHARACTER", "What parts a row's cells, or tab.")
    ] = None
    encoding: Annotated[str | None, _option("--encoding", "NAME", "The text's encoding, such as cp1251.")] = (
        None
    )
    sheet: Annotated[str | None, _option("--sheet", "TITLE", "The sheet to read, in a workbook.")] = None

    def read(self) -> FileOptions:
        """Return the options as the readers take them, or refuse one that is malformed."""
        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        if separator is not None and (len(separator) != 1 or separator in '"\r\n '):
            raise _bad_option("separator", "one character that is no quotation mark or space, or tab")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise _bad_option("encoding", "the name of a text encoding, such as utf-8 or cp1251") from None
        return FileOptions(
            encoding=self.encoding,
            separator=separator,
            sheet=self.sheet,
            columns=self._roles(),
            path_separator=self.path_separator,
        )

    def _roles(self) -> dict[str, tuple[str, ...]]:
        roles: dict[str, tuple[str, ...]] = {}
        for text in self.columns or ():
            role, _, name = (part.strip() for part in text.partition("="))
            if not name or (role in roles and role not in (LEVEL, SKIP)):
                raise _bad_option(
                    "column", f"ROLE=NAME, with one column for each role but {LEVEL} and {SKIP}"
                )
            roles[role] = (*roles.get(role, ()), name)
        return roles


@dataclass(frozen=True)
class TillOptions(TableOptions):
    """The options for a till's export. A command that takes them is decorated with `grouped`."""

    date_order: Annotated[
        str | None, _option("--date-order", "|".join(_DATE_ORDERS), "The order of day, month and year.")
    ] = None
    decimal: Annotated[str | None, _option("--decimal", ".|,", "The mark before an amount's fraction.")] = (
        None
    )

    def read(self) -> FileOptions:
        if self.date_order not in (None, *_DATE_ORDERS):
            raise _bad_option("date-order", "dmy, mdy or ymd")
        if self.decimal not in (None, ".", ","):
            raise _bad_option("decimal", "a point or a comma")
        return replace(super().read(), date_order=self.date_order, decimal=self.decimal)


def _bad_option(name: str, wanted: str) -> InvalidError:
    return InvalidError("BAD_OPTION", f"--{name} needs {wanted}.", field=name)
