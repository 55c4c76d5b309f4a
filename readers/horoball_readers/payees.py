"""Reading a list of payees: the operator's own references for the people who are paid."""

import re
from collections import Counter
from pathlib import Path

from horoball_readers import words
from horoball_readers.documents import LOG, Warn, bad_file, check_is_intact, quote, quote_all
from horoball_readers.lists import read_list, several_columns
from horoball_readers.tables import Table
from horoball_readers.unused_columns import CHOICE_OF_ROWS, ColumnGuard, holds_answers
from horoball_readers.words import is_one_of, word_key

_PAYEE = words.synonyms("payee, payees, payee id")
_OTHER_HEADER = re.compile(
    "(payee|customer|client|user|member|account|person|kunden?|cliente|mitglieds?|loyalty|card|external|full)?"
    "(s|ids?|uuid|no|nr|number|nummer|ref|reference|name|e?mail(address)?)?"
)
_NO_PAYEE = re.compile(r"-*|NULL|\\N")
_QUOTED = re.compile(r'"[^"]*"')
_CODED = re.compile(r"[\d@]")
_MARKS = ColumnGuard(lambda _, cells: holds_answers(cells) and len(cells) > 1, CHOICE_OF_ROWS.advice)


def read_payees(path: Path, warn: Warn = LOG) -> list[str]:
    """Read one payee to a line, or a table's column `payee`.

    No other column is taken for the payees, and no header is taken for a payee.
    """
    table = read_list(path, _PAYEE, warn)
    rows = {line: payee for line, (payee,) in table.select(_PAYEE, guards=[CHOICE_OF_ROWS, _MARKS])}
    for line, payee in rows.items():
        if _NO_PAYEE.fullmatch(payee):
            cause = f"{quote(payee)} is no payee." if payee else "the payee is empty."
            raise bad_file(table.path, line, cause)
        check_is_intact(table.path, line, "payee", payee)
        if is_one_of(payee, (*_PAYEE, *words.TOTAL)):
            raise bad_file(table.path, line, f"{quote(payee)} is a header or a total, among the payees.")
    if len(table.header) == 1:
        _check_lone_column(table, rows)
    if not rows:
        raise bad_file(table.path, None, "it lists no payees.")
    if repeated := quote_all(payee for payee, count in Counter(rows.values()).items() if count > 1):
        warn(f"{table.path}: listed more than once: {repeated}.")
    return list(rows.values())


def _check_lone_column(table: Table, rows: dict[int, str]) -> None:
    """Refuse a one-column list of payees that may really have several columns, or an unknown header.

    Under a header, "Example, Ada" is one payee. With no header and no quotes, it could as well be two cells.
    """
    separator = re.compile("[,;](?! )" if table.header_line else r"[,;]|\|.*\|")
    if any(separator.search(_QUOTED.sub("", text)) for line, text in table.sheet.lines() if line in rows):
        raise several_columns(table.sheet, _PAYEE[0])
    if rows and not table.header_line:
        (line, first), *others = rows.items()
        stands_out = others and not _CODED.search(first) and all(_CODED.search(payee) for _, payee in others)
        if stands_out or (word_key(first) and _OTHER_HEADER.fullmatch(word_key(first))):
            cause = f"{quote(first)} looks like a header or a title. Make the first line 'payee'."
            raise bad_file(table.path, line, cause)
