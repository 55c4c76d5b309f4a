"""The rules that make purchases and a taxonomy of the lines of a till's export."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from horoball import limits
from horoball.arrays import Bools, Ints
from horoball.schema.sensitive_flags import is_listed
from horoball.schema.taxonomy import PATH_SEPARATOR, Taxonomy
from horoball.text import fold
from horoball_readers import words
from horoball_readers.cells import is_blank, parse_sensitive, plain_id
from horoball_readers.columns import CodedColumn, coded_columns
from horoball_readers.documents import LOG, Warn, bad_file, check_is_intact, quote
from horoball_readers.options import FileOptions
from horoball_readers.sheets import Sheet, read_sheet
from horoball_readers.tables import NumberedRow, Table
from horoball_readers.taxonomies.paths import path_key
from horoball_readers.taxonomies.products import Names, every_level, listed_paths
from horoball_readers.taxonomies.tree import build_tree
from horoball_readers.tills.dates import read_days, without_time
from horoball_readers.tills.numbers import read_numbers
from horoball_readers.tills.refunds import Sales, net_purchases, precedes_refund
from horoball_readers.tills.roles import (
    AMOUNT,
    CUSTOMER,
    DATE,
    KIND,
    PRICE,
    PRODUCT,
    QUANTITY,
    SENSITIVE,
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
_REFUNDED = words.synonyms("refunded, wc-refunded")
_CANCELLED = words.synonyms(
    "voided, void, cancelled, canceled, failed, wc-cancelled, wc-failed, storniert, annulé"
)
_REFUND = words.synonyms("refund, return, credit note, retoure, rückgabe, gutschrift, retour, devolución")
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
    read.update((role, roles[role]) for role in (AMOUNT, QUANTITY, PRICE, KIND, SENSITIVE) if role in roles)
    read.update((position, position) for position in levels)
    rows = _with_receipts_filled(sheet, table.select(*read.values()), len(levels))
    columns = dict(zip(read, coded_columns(rows, len(read)), strict=True))
    _choose_amount(table, roles, levels, columns)
    _note_columns(table, roles, levels, columns)
    is_sold = _sold(sheet, columns, levels)
    taxonomy, categories = _categories(table, levels, columns, is_sold, are_products=PRODUCT in roles)
    columns = {role: column.only(is_sold) for role, column in columns.items()}
    is_minor = AMOUNT in columns and table.keys[roles[AMOUNT]] in _IN_MINOR_UNITS
    amounts = _amounts(sheet, columns, minor_units=1 if is_minor else 100)
    days = read_days(sheet, columns[DATE])
    customer_ids, customers = _customers(path, columns[CUSTOMER])
    lines = Sales(customers, categories, days - days.min(), amounts)
    is_undone = _undone(columns[STATUS], lines)
    _note_skipped(sheet, "whose status says that the sale was undone", columns[STATUS].lines[is_undone])
    if is_undone.any():
        lines = lines.only(~is_undone)
    refunds = np.count_nonzero(amounts < 0)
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


def _choose_amount(table: Table, roles: dict[str, int], levels: Sequence[int], columns: Columns) -> None:
    """Remove from the columns either the amount or the price. The price is kept if the amount is a whole receipt's.

    Such an amount is missing from some line with a price, or is repeated from line to line of most receipts.
    """
    if AMOUNT not in columns or AMOUNT in table.sheet.options.columns:
        return
    name = quote(table.header[roles[AMOUNT]])

    def repeats(role: str | int) -> Bools:
        return np.asarray(np.diff(columns[role].codes) == 0)

    continues = (
        repeats(CUSTOMER) & repeats(DATE) & ~repeats(levels[-1]) & ~columns[CUSTOMER].where(is_blank)[1:]
    )
    is_repeated = 2 * np.count_nonzero(continues & repeats(AMOUNT)) > np.count_nonzero(continues)
    if PRICE not in columns:
        if is_repeated and "total" in table.keys[roles[AMOUNT]]:
            cause = f"{name} is the same on the lines of a receipt, so it may be the receipt's total."
            raise bad_file(table.path, None, f"{cause} Name each line's amount, with --column amount=NAME.")
    elif is_repeated or (columns[AMOUNT].where(is_blank) & ~columns[PRICE].where(is_blank)).any():
        table.sheet.note(f"{name} seems to be the total of a whole receipt, so it is not the amount.")
        del columns[AMOUNT]
    else:
        del columns[PRICE]


def _undone(statuses: CodedColumn, lines: Sales) -> Bools:
    """Return a mask of the sales whose status says that they were undone, unless a line of their own undoes them.

    The line that undoes a cancelled sale is cancelled too. Any later refund can be that of a refunded one.
    """
    is_refund = lines.amounts_minor < 0
    is_cancelled = statuses.where(lambda cell: words.is_one_of(cell, _CANCELLED))
    is_refunded = statuses.where(lambda cell: words.is_one_of(cell, _REFUNDED))
    is_undone = np.zeros(len(lines), bool)
    for has_status, may_undo in (is_cancelled, is_refund & is_cancelled), (is_refunded, is_refund):
        if has_status.any():
            is_undone |= has_status & ~is_refund & ~precedes_refund(lines, may_undo)
    return is_undone


def _note_columns(table: Table, roles: dict[str, int], levels: Sequence[int], columns: Columns) -> None:
    names = {role: quote(table.header[position]) for role, position in roles.items() if role in columns}
    amount = names.get(AMOUNT) or " times ".join(names[role] for role in (QUANTITY, PRICE) if role in names)
    category = PATH_SEPARATOR.join(quote(table.header[position]) for position in levels)
    table.sheet.note(
        f"took {names[CUSTOMER]} as the customer, {names[DATE]} as the date, {amount} as the amount and {category} "
        "as the category. To overrule that, give --column ROLE=NAME."
    )


def _sold(sheet: Sheet, columns: Columns, levels: Sequence[int]) -> Bools:
    """Return a mask of the lines that say who bought what, when and for how much, and count the others."""

    def is_total(cell: str) -> bool:
        return words.is_one_of(cell, words.TOTAL)

    def is_nobody(cell: str) -> bool:
        return is_blank(cell) or words.is_one_of(cell, _NOBODY)

    def marks(test: Callable[[str], bool], *roles: str | int) -> Bools:
        return np.array([columns[role].where(test) for role in roles if role in columns])

    lines = columns[CUSTOMER].lines
    kept = np.ones(len(lines), bool)
    for what, is_skipped in {
        "of totals": marks(is_total, CUSTOMER, DATE, levels[0]).any(axis=0),
        "without a customer": columns[CUSTOMER].where(is_nobody),
        "without a category": marks(is_blank, *levels).all(axis=0),
        "without a date": columns[DATE].where(is_blank),
        "without an amount": marks(is_blank, AMOUNT, PRICE).any(axis=0),
    }.items():
        _note_skipped(sheet, what, lines[kept & is_skipped])
        kept &= ~is_skipped
    if not kept.any():
        raise bad_file(sheet.path, None, "no line has a customer, a date, an amount and a category.")
    return kept


def _note_skipped(sheet: Sheet, what: str, lines: np.ndarray) -> None:
    if len(lines):
        sheet.note(f"skipped lines {what} ({len(lines):,} of them, from line {lines[0]}).")


def _amounts(sheet: Sheet, columns: Columns, *, minor_units: int) -> Ints:
    """Return each line's amount in minor units. It is negative if a number of the line is, or its type is a refund."""
    money = columns[AMOUNT if AMOUNT in columns else PRICE]
    quantities = np.ones(len(money.lines))
    if QUANTITY in columns:
        is_counted = ~columns[QUANTITY].where(is_blank)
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
    is_refund = (amounts < 0) | (quantities < 0)
    if KIND in columns:
        is_refund |= columns[KIND].where(lambda cell: words.is_one_of(cell, _REFUND))
    return np.asarray(np.where(is_refund, -minor, minor), np.int64)


def _customers(path: Path, column: CodedColumn) -> tuple[tuple[str, ...], Ints]:
    """Return the customers' ids and each line's index among them. Ids are text, so 007 is not 7."""
    indices: dict[str, int] = {}

    def index(line: int, cell: str) -> int:
        check_is_intact(path, line, "customer", cell)
        return indices.setdefault(cell.casefold() if "@" in cell else plain_id(cell), len(indices))

    customers = column.parsed(index, np.int64)
    return tuple(indices), customers


def _categories(
    table: Table, levels: Sequence[int], columns: Columns, is_sold: Bools, *, are_products: bool
) -> tuple[Taxonomy, Ints]:
    """Return the taxonomy that the columns of levels make, and each sold line's category in it.

    A line that is marked sensitive marks its category, even if it is skipped. Where products stand in for categories,
    no name is a path.
    """
    has_mark = np.zeros(len(is_sold), bool)
    if SENSITIVE in columns:
        has_mark = columns[SENSITIVE].parsed(partial(parse_sensitive, table.path), bool)
        has_mark &= ~np.all([columns[position].where(is_blank) for position in levels], axis=0)
    is_read = is_sold | has_mark
    naming = [columns[position].only(is_read) for position in levels]
    kinds = np.zeros(len(naming[0].codes), np.int64)
    for level in naming:
        _, first_rows, kinds = np.unique(
            kinds * len(level.cells) + level.codes, return_index=True, return_inverse=True
        )
    rows = [[level.cells[level.codes[row]] for level in naming] for row in first_rows.tolist()]
    marked_rows = set(kinds[has_mark[is_read]].tolist())
    if are_products:
        paths: list[Names] = [(" ".join(name.split()),) for (name,) in rows]
    else:
        listed = listed_paths(table, levels, rows)
        paths = _one_path_each(rows, listed)
        if marked_rows:
            wary = _one_path_each(rows, listed, marked={path_key(paths[row]) for row in marked_rows})
            paths = [paths[row] if row in marked_rows else wary[row] for row in range(len(rows))]
    first_lines = naming[0].lines[first_rows].tolist()
    placed = ((first_lines[row], path, row in marked_rows) for row, path in enumerate(paths))
    categories = list(every_level(table, placed))
    taxonomy = build_tree(table.sheet, categories)
    indices = {path_key(category.path): taxonomy.index[category.id] for category in categories}
    return taxonomy, np.array([indices[path_key(path)] for path in paths])[kinds[is_sold[is_read]]]


def _one_path_each(
    rows: Sequence[Sequence[str]], listed: Sequence[list[Names]], marked: Collection[Names] = ()
) -> list[Names]:
    """Return the path in which each row's purchases count: a sensitive one if it may be in any, or else its deepest.

    A row that lacks its top level may be in any category of its name. `marked` holds the keys of marked paths.
    """

    def is_sensitive(path: Names) -> bool:
        key = path_key(path)
        return any(map(is_listed, path)) or any(key[: depth + 1] in marked for depth in range(len(key)))

    unplaced = {
        fold(path[-1])
        for cells, paths in zip(rows, listed, strict=True)
        if is_blank(cells[0])
        for path in paths
    }
    namesakes = {
        fold(path[-1]): path
        for paths in listed
        for path in paths
        if fold(path[-1]) in unplaced and is_sensitive(path)
    }
    chosen = []
    for cells, paths in zip(rows, listed, strict=True):
        path = paths[0] if paths else tuple(cells)
        if len(paths) > 1:
            path = max(paths, key=lambda path: (is_sensitive(path), len(path)))
        chosen.append(namesakes.get(fold(path[-1]), path) if is_blank(cells[0]) else path)
    return chosen
