"""The rules that make purchases and a taxonomy of the lines of a till's export."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.arrays import Bools, Ints
from horoball.schema.taxonomy import PATH_SEPARATOR, Taxonomy
from horoball.text import fold
from horoball_readers import words
from horoball_readers.cells import plain_id
from horoball_readers.columns import CodedColumn, coded_columns
from horoball_readers.documents import LOG, Warn, bad_file, check_is_intact, quote
from horoball_readers.options import FileOptions
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import NumberedRow, Table
from horoball_readers.taxonomies.paths import fitting_signs, path_sign, split_path
from horoball_readers.taxonomies.tree import CategoryRow, build_tree
from horoball_readers.tills.dates import read_days, without_time
from horoball_readers.tills.numbers import read_numbers
from horoball_readers.tills.refunds import Sales, net_purchases
from horoball_readers.tills.roles import (
    AMOUNT,
    CUSTOMER,
    DATE,
    PRICE,
    PRODUCT,
    QUANTITY,
    STATUS,
    find_roles,
    till_table,
)

MAX_BYTES = 8 * 2**30
"""The largest export in text that is read. It is never in memory whole."""

_NOBODY = words.synonyms(
    """0, 0.0, guest, guest customer, walk-in, walk-in customer, anonymous, unknown, no customer, cash, cash customer,
    cash sale, gast, anonym, laufkunde, laufkundschaft, barverkauf, anonyme, client de passage, anónimo"""
)
_UNDONE = words.synonyms("refunded, voided, void, cancelled, canceled, failed, storniert, annulé")
_IN_MINOR_UNITS = ("amountminor", "amountcents")

Columns = dict[str | int, CodedColumn]
"""The columns that are read, by role. A level of the category goes by its position in the header."""


@dataclass(frozen=True, eq=False)
class TillExport:
    """The purchases in a till's export, with the taxonomy that its categories make."""

    taxonomy: Taxonomy
    customer_ids: tuple[str, ...] = field(repr=False)
    purchases: Sales = field(repr=False)
    """One purchase for each customer, category and day, with customers and categories by index."""
    first_date: date
    """The date of day 0."""


def read_till(path: Path, warn: Warn = LOG, options: FileOptions | None = None) -> TillExport:
    """Read a till's export, and tell `warn` all that was assumed or skipped."""
    sheet = read_sheet(path, warn, till_table, MAX_BYTES, options or FileOptions())
    table, roles, levels = find_roles(sheet)
    read: dict[str | int, int | None] = {role: roles.get(role) for role in (CUSTOMER, DATE, STATUS)}
    read.update((role, roles[role]) for role in (AMOUNT, QUANTITY, PRICE) if role in roles)
    read.update((position, position) for position in levels)
    rows = _with_receipts_filled(sheet, table.select(*read.values()), len(levels))
    columns = dict(zip(read, coded_columns(rows, len(read)), strict=True))
    _choose_amount(table, roles, columns)
    _note_columns(table, roles, levels, columns)
    columns = _sold(sheet, columns, levels)
    is_minor = AMOUNT in columns and table.keys[roles[AMOUNT]] in _IN_MINOR_UNITS
    amounts = _amounts(sheet, columns, minor_units=1 if is_minor else 100)
    days = read_days(sheet, columns[DATE])
    customer_ids, customers = _customers(path, columns[CUSTOMER])
    naming = [columns[position] for position in levels]
    taxonomy, categories = _categories(sheet, naming, may_be_paths=PRODUCT not in roles)
    lines = Sales(customers, categories, days - days.min(), amounts)
    refunds = np.count_nonzero(amounts < 0)
    if not refunds:  # Where refunds have lines of their own, the status would count them twice.
        is_undone = columns[STATUS].where(lambda cell: words.is_one_of(cell, _UNDONE))
        _note_skipped(sheet, "whose status says that the sale was undone", columns[STATUS].lines[is_undone])
        lines = lines.only(~is_undone)
    if refunds == len(lines):
        raise bad_file(path, None, "every line is a refund, or was undone.")
    purchases, unmatched = net_purchases(lines)
    if refunds:
        sheet.note(
            f"took negative lines as refunds ({refunds:,} of them, and {unmatched:,} matched no purchase)."
        )
    return TillExport(taxonomy, customer_ids, purchases, date.fromordinal(int(days.min())))


def _with_receipts_filled(sheet: Sheet, rows: Iterator[NumberedRow], levels: int) -> Iterator[NumberedRow]:
    """Yield rows that start with a customer, a date and a status and end with some levels, without the time of day.

    Some tills write a receipt's own cells on its first line only. So an item with neither a customer nor a date takes
    those of the row above, and a row of the same customer and time takes its status.
    """
    customer = time = day = status = ""
    continued = 0
    for line, cells in rows:
        if not (cells[0] or cells[1]):
            continued += 1 if any(cells[-levels:]) else 0
        elif cells[0] != customer or cells[1] != time:
            customer, time, status = cells[:3]
            day = without_time(time)
        status = cells[2] or status
        yield line, (customer, day, status, *cells[3:])
    if continued:
        sheet.note(
            f"took lines with no customer and no date to continue the receipt above ({continued:,} of them)."
        )


def _choose_amount(table: Table, roles: dict[str, int], columns: Columns) -> None:
    """Remove from the columns either the amount or the price.

    An amount that some line with a price lacks is the total of a whole receipt, so the price is kept.
    """
    if AMOUNT in columns and PRICE in columns:
        if (columns[AMOUNT].where(_is_blank) & ~columns[PRICE].where(_is_blank)).any():
            table.sheet.note(
                f"{quote(table.header[roles[AMOUNT]])} is not on every line, so it is not the amount."
            )
            del columns[AMOUNT]
        else:
            del columns[PRICE]


def _note_columns(table: Table, roles: dict[str, int], levels: Sequence[int], columns: Columns) -> None:
    names = {role: quote(table.header[position]) for role, position in roles.items() if role in columns}
    amount = names.get(AMOUNT) or " times ".join(names[role] for role in (QUANTITY, PRICE) if role in names)
    category = PATH_SEPARATOR.join(quote(table.header[position]) for position in levels)
    table.sheet.note(
        f"took {names[CUSTOMER]} as the customer, {names[DATE]} as the date, {amount} as the amount and {category} "
        "as the category. To overrule that, give --column ROLE=NAME."
    )


def _sold(sheet: Sheet, columns: Columns, levels: Sequence[int]) -> Columns:
    """Return the columns with only the lines that say who bought what, when and for how much, and count the others."""

    def is_total(cell: str) -> bool:
        return words.is_one_of(cell, words.TOTAL)

    def is_nobody(cell: str) -> bool:
        return _is_blank(cell) or words.is_one_of(cell, _NOBODY)

    def marks(test: Callable[[str], bool], *roles: str | int) -> Bools:
        return np.array([columns[role].where(test) for role in roles if role in columns])

    lines = columns[CUSTOMER].lines
    kept = np.ones(len(lines), bool)
    for what, is_skipped in {
        "of totals": marks(is_total, CUSTOMER, DATE, levels[0]).any(axis=0),
        "without a customer": columns[CUSTOMER].where(is_nobody),
        "without a category": marks(_is_blank, *levels).all(axis=0),
        "without a date": columns[DATE].where(_is_blank),
        "without an amount": marks(_is_blank, AMOUNT, PRICE).any(axis=0),
    }.items():
        _note_skipped(sheet, what, lines[kept & is_skipped])
        kept &= ~is_skipped
    if not kept.any():
        raise bad_file(sheet.path, None, "no line has a customer, a date, an amount and a category.")
    return {role: column.only(kept) for role, column in columns.items()}


def _is_blank(cell: str) -> bool:
    return cell.casefold() in words.NOTHING


def _note_skipped(sheet: Sheet, what: str, lines: np.ndarray) -> None:
    if len(lines):
        sheet.note(f"skipped lines {what} ({len(lines):,} of them, from line {lines[0]}).")


def _amounts(sheet: Sheet, columns: Columns, *, minor_units: int) -> Ints:
    """Return each line's amount in minor units. It is negative if the amount, the price or the quantity is."""
    money = columns[AMOUNT if AMOUNT in columns else PRICE]
    quantities = np.ones(len(money.lines))
    if QUANTITY in columns:
        is_counted = ~columns[QUANTITY].where(_is_blank)
        if AMOUNT in columns:  # Only the sign is needed.
            quantities[columns[QUANTITY].where(lambda cell: cell.startswith("-") and cell[1:])] = -1
            [amounts] = read_numbers(sheet, [money])
        else:
            amounts, quantities[is_counted] = read_numbers(sheet, [money, columns[QUANTITY].only(is_counted)])
    else:
        [amounts] = read_numbers(sheet, [money])
    minor = np.rint(np.abs(amounts * quantities) * minor_units)
    if minor.max() > limits.MAX_MONEY_MINOR:
        raise bad_file(sheet.path, int(money.lines[minor.argmax()]), "the amount is too large to be a price.")
    return np.asarray(np.where((amounts < 0) | (quantities < 0), -minor, minor), np.int64)


def _customers(path: Path, column: CodedColumn) -> tuple[tuple[str, ...], Ints]:
    """Return the customers' ids and each line's index among them. Ids are text, so 007 is not 7."""
    indices: dict[str, int] = {}

    def index(line: int, cell: str) -> int:
        check_is_intact(path, line, "customer", cell)
        return indices.setdefault(cell.casefold() if "@" in cell else plain_id(cell), len(indices))

    customers = column.parsed(index, np.int64)
    return tuple(indices), customers


def _categories(sheet: Sheet, levels: Sequence[CodedColumn], *, may_be_paths: bool) -> tuple[Taxonomy, Ints]:
    """Return the taxonomy that the columns of levels make, and each line's category in it.

    Any cell may hold a path with " > ", and a lone column may use another sign.
    Names that differ only in case or spacing are one category.
    """
    kinds = np.zeros(len(levels[0].codes), np.int64)
    for level in levels:
        _, first_rows, kinds = np.unique(
            kinds * len(level.cells) + level.codes, return_index=True, return_inverse=True
        )
    texts = levels[0].held()
    is_split = len(levels) == 1 and (sheet.options.path_separator or (may_be_paths and fitting_signs(texts)))
    sign = path_sign(sheet, texts) if is_split else PATH_SEPARATOR
    rows: dict[tuple[str, ...], CategoryRow] = {}
    leaves = []
    for row in first_rows.tolist():
        cells = [level.cells[level.codes[row]] for level in levels]
        names = [name for cell in cells for name in split_path(cell, sign)]
        line = int(levels[0].lines[row])
        path: tuple[str, ...] = ()
        for name in [name for name in names if not _is_blank(name)] or cells:
            key = tuple(map(fold, (*path, name)))
            if key not in rows:
                rows[key] = CategoryRow(line, PATH_SEPARATOR.join((*path, name)), name, path=(*path, name))
            path = rows[key].path
        leaves.append(PATH_SEPARATOR.join(path))
    if len(rows) > limits.MAX_CATEGORIES:
        cause = f"it has {len(rows):,} categories, and the most is {limits.MAX_CATEGORIES:,}."
        raise bad_file(sheet.path, None, f"{cause} Choose a broader column, with --column category=NAME.")
    taxonomy = build_tree(sheet, rows.values())
    return taxonomy, np.array([taxonomy.index[leaf] for leaf in leaves])[kinds]
