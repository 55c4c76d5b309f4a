"""Reading taxonomies that are lists of paths or names, each alone or after its id."""

import re
from collections.abc import Iterator

from horoball.errors import InvalidError
from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.documents import bad_file, locate, quote
from horoball_readers.lists import TIGHT_SEPARATOR, several_columns
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.outlines import check_is_no_outline
from horoball_readers.taxonomies.paths import fitting_signs, path_sign, split_path
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.words import is_one_of

_ID_FIRST = re.compile(
    r"(?=\S*?(?:\d|://))(?P<id>[^\s>,;|]+?)"
    r"(?:\s+[-\u2013:=]\s|[.:)]\s|\s*(?P<separator>[,;|\t]))\s*(?P<path>.+)"
)
"""Matches a number, a code or a URL, then a sign, then a path, as in "2 - Food > Tea"."""
_SECOND_CELL = re.compile(r"[^>\s]\t+[^>\s]|[,;|] ?(yes|x|true|scd|sensitive)$", re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_HEADER = (*words.PATH, *words.CATEGORY, *words.NAME, "taxonomy")


def holds_paths(sheet: Sheet) -> bool:
    """Return whether some line of a sheet is a path of categories."""
    return bool(fitting_signs(set(_entries(sheet).values())))


def from_list(sheet: Sheet) -> Iterator[CategoryRow]:
    """Yield the categories of a sheet that has one on each line, and refuse a sheet of several columns."""
    sheet.warn_skipped(
        "comments", [text for _, text in sheet.lines() if _unquoted(text.strip()).startswith("#")]
    )
    lines = _entries(sheet)
    if not lines:
        return
    ids, lines = _split_off_ids(sheet, lines)
    texts = list(lines.values())
    are_most_split = 2 * sum(bool(TIGHT_SEPARATOR.search(text)) for text in texts) > len(texts) > 1
    if are_most_split or sheet.options.columns or any(map(_SECOND_CELL.search, texts)):
        raise _unknown_table(sheet)
    sign = path_sign(sheet, set(texts))
    paths = {line: split_path(text, sign) for line, text in lines.items()}
    (first, top), *others = paths.items()
    # A first line that no other path lies under may be a header or a title.
    if not ids and len(top) == 1 and all(path[0] != top[0] for _, path in others):
        if is_one_of(top[0], _HEADER):
            sheet.warn_skipped("the header", list(paths.pop(first)))
        elif TIGHT_SEPARATOR.search(top[0]):
            raise _unknown_table(sheet)
        else:
            where = locate(sheet.path, first)
            sheet.warn(f"{where}: {quote(top[0])} is read as a category. If it is a title, start it with #.")
    if all(len(path) == 1 for path in paths.values()):
        check_is_no_outline(sheet, 0, set(texts), ids.values())
        sheet.note("found no paths, so it is a flat list.")
    for line, path in paths.items():
        yield CategoryRow(line, ids.get(line) or PATH_SEPARATOR.join(path), path[-1], path=path)


def _entries(sheet: Sheet) -> dict[int, str]:
    """Return the lines of a list that are not comments, by line number."""
    lines = {line: _unquoted(text.strip().rstrip(",;")) for line, text in sheet.lines()}
    return {line: text for line, text in lines.items() if not text.startswith("#")}


def _unknown_table(sheet: Sheet) -> InvalidError:
    """Return the refusal of a sheet that has several columns, none of which is known to name its categories."""
    refusal = several_columns(sheet, "name or path")
    advice = sheet.options.advice(" Or name that column, with --column name=NAME or --column path=NAME.")
    return InvalidError(refusal.reason, f"{refusal}{advice}")


def _split_off_ids(sheet: Sheet, lines: dict[int, str]) -> tuple[dict[int, str], dict[int, str]]:
    """Return the ids and the paths of a list, by line number. If most lines start with an id of their own, all must."""
    matches = {line: match for line, text in lines.items() if (match := _ID_FIRST.match(text))}
    ids = {line: match["id"] for line, match in matches.items()}
    if 2 * len(set(ids.values())) <= len(lines):
        return {}, lines
    for line, text in lines.items():
        if line not in matches:
            if TIGHT_SEPARATOR.search(text) or "\t" in text:
                raise _unknown_table(sheet)
            raise bad_file(sheet.path, line, f"{quote(text)} is not like the other lines, an id and a path.")
        separator = matches[line]["separator"]
        if separator and separator in _QUOTED.sub("", matches[line]["path"]):
            raise _unknown_table(sheet)
    return ids, {line: _unquoted(match["path"]) for line, match in matches.items()}


def _unquoted(text: str) -> str:
    """Remove the quotes that a spreadsheet puts around a line that holds its separator."""
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(text)) else text
