"""Reading taxonomies that are lists of paths or names, each alone or after its id."""

import re
from collections.abc import Collection, Iterator

from horoball.errors import InvalidError
from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.documents import bad_file, locate, quote
from horoball_readers.lists import TIGHT_SEPARATOR, several_columns
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.outlines import check_is_no_outline
from horoball_readers.taxonomies.paths import fitting_signs, is_path, path_sign, split_path
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.words import is_one_of

_GOOGLES_FORM = re.compile(r"(\d+)\s[-\u2013]\s(.+)")
_SHOPIFYS_FORM = re.compile(r"([^\s>]+)\s+:\s+(.+)")
_DELIMITED = re.compile(r"([^\s>,;|]+?)(?:\s+[-\u2013=]\s|\s*[,;|\t]|[.:)]\s)\s*(.+)")
_SPACED = re.compile(r"([^\s>]+) +([^>\s].*)")
_ANY_SEPARATOR = re.compile(r"[,;|]")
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
    form = _form_of_ids(lines.values())
    ids: dict[int, str] = {}
    if form:
        ids, lines = _without_ids(sheet, lines, form)
    texts = list(lines.values())
    are_all_split = len(texts) > 1 and all(map(TIGHT_SEPARATOR.search, texts))
    if are_all_split or sheet.options.columns or any(map(_SECOND_CELL.search, texts)):
        raise _unknown_table(sheet)
    sign = path_sign(sheet, set(texts))
    paths = {line: split_path(text, sign) for line, text in lines.items()}
    (first, top), *others = paths.items()
    is_flat = all(len(path) == 1 for path in paths.values())
    if is_flat and not form and 2 * sum(bool(_ANY_SEPARATOR.search(text)) for text in texts) > len(texts):
        raise _unknown_table(sheet)
    # A first line that no other path lies under may be a header or a title.
    if form is not _GOOGLES_FORM and len(top) == 1 and all(path[0] != top[0] for _, path in others):
        if is_one_of(top[0], _HEADER):
            sheet.warn_skipped("the header", list(paths.pop(first)))
        elif TIGHT_SEPARATOR.search(top[0]) or [line for line in ids if ids[line].isalpha()] == [first]:
            raise _unknown_table(sheet)
        else:
            where = locate(sheet.path, first)
            sheet.warn(f"{where}: {quote(top[0])} is read as a category. If it is a title, start it with #.")
    if is_flat:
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


def _form_of_ids(texts: Collection[str]) -> re.Pattern[str] | None:
    """Return the pattern that splits a list's lines into an id and a path, or None if they are paths alone.

    A pattern fits if its ids differ from line to line, and more paths find their parent once the ids are removed.
    Where no path finds one either way, as in a list of bottom categories, the ids must look like codes.
    """
    if 2 * sum(bool(_GOOGLES_FORM.match(text)) for text in texts) >= len(texts):
        return _GOOGLES_FORM
    linked = _linked(texts)
    for form in _SHOPIFYS_FORM, _DELIMITED, _SPACED:
        paths = {match[1]: _unquoted(match[2]) for text in texts if (match := form.match(text))}
        if 2 * len(paths) <= len(texts):
            continue
        are_codes = form is not _SPACED and all(re.search(r"[\d/]", code) for code in paths)
        are_paths = form is _SHOPIFYS_FORM or all(map(is_path, paths.values()))
        if _linked(paths.values()) > linked or (not linked and are_codes and are_paths):
            return form
    return None


def _linked(texts: Collection[str]) -> int:
    """Count the paths in a list whose parent is in the list too."""
    signs = fitting_signs(set(texts))
    paths = {split_path(text, *signs[:1]) for text in texts}
    return sum(path[:-1] in paths for path in paths)


def _without_ids(
    sheet: Sheet, lines: dict[int, str], form: re.Pattern[str]
) -> tuple[dict[int, str], dict[int, str]]:
    """Split each line of a list into its id and its path, and return the ids and the paths by line number."""
    ids = {}
    paths = {}
    for line, text in lines.items():
        if not (match := form.match(text)):
            raise bad_file(sheet.path, line, f"{quote(text)} is not like the other lines, an id and a path.")
        ids[line] = match[1]
        paths[line] = _unquoted(match[2])
    return ids, paths


def _unquoted(text: str) -> str:
    """Remove the quotes that a spreadsheet puts around a line that holds its separator."""
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(text)) else text
