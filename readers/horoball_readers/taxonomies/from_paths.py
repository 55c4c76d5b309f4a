"""Reading taxonomies that are lists of paths, with each path alone or after its id."""

import re
from collections.abc import Callable, Collection, Iterator

from horoball.schema.taxonomy import PATH_SEPARATOR
from horoball_readers import words
from horoball_readers.documents import bad_file, locate, quote
from horoball_readers.lists import TIGHT_SEPARATOR, several_columns
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.tree import CategoryRow
from horoball_readers.words import is_one_of

_GOOGLES_FORM = re.compile(r"(\d+)\s[-\u2013]\s(.+)")
_SHOPIFYS_FORM = re.compile(r"([^\s>]+)\s+:\s+(.+)")
_DELIMITED = re.compile(r"([^\s>,;|]+?)(?:\s+[-\u2013=]\s|\s*[,;|\t]|[.:)]\s)\s*(.+)")
_SPACED = re.compile(r"([^\s>]+) +([^>\s].*)")
_OTHER_SEPARATORS = ("::", "/", "|", "\\", "\u00bb", "\u203a", "\u2192")
_SECOND_CELL = re.compile(r"[^>\s]\t+[^>\s]|[,;](yes|x|true|scd|sensitive)$", re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_HEADER = (*words.PATH, *words.CATEGORY, *words.NAME, "taxonomy")


def is_path(text: str) -> bool:
    """Return whether a text is written as a path of categories, as "Food > Tea" and "/Food/Tea" are."""
    return PATH_SEPARATOR in text or text.startswith("/")


def path_splitter(paths: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    """Return a function that splits each of a file's paths into its names.

    A sign other than ">" counts as the separator only if what stands before it in some path is one of the paths too.
    """
    known = set(paths)
    separator = ">"
    if not any(">" in path or path.startswith("/") for path in known):
        for sign in _OTHER_SEPARATORS:
            if any(path.rpartition(sign)[0].strip() in known for path in known):
                separator = sign
                break

    def split(text: str) -> tuple[str, ...]:
        names = text[1:].split("/") if text.startswith("/") else text.replace(" -> ", ">").split(separator)
        return tuple(" ".join(name.split()) for name in names)

    return split


def from_path_list(sheet: Sheet) -> Iterator[CategoryRow] | None:
    """Return the categories of a sheet that is a list of paths, or None if it is not.

    A table with a wrong header gives None, although a few of its names may well hold a ">".
    """
    every_line = {line: _unquoted(text.strip().rstrip(",;")) for line, text in sheet.lines()}
    comments = [text for text in every_line.values() if text.startswith("#")]
    lines = {line: text for line, text in every_line.items() if not text.startswith("#")}
    texts = lines.values()
    form = _form_of_ids(texts)
    paths = sum(is_path(text) or bool(form and form.match(text)) for text in texts)
    others = sum(not is_one_of(text, _HEADER) for text in texts) - paths
    are_paths = (paths and paths >= others) or 2 * _linked(texts) >= len(texts) > 0
    return _rows(sheet, lines, comments, form) if are_paths else None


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
    paths = set(map(path_splitter(texts), texts))
    return sum(path[:-1] in paths for path in paths)


def _rows(
    sheet: Sheet, lines: dict[int, str], comments: list[str], form: re.Pattern[str] | None
) -> Iterator[CategoryRow]:
    sheet.warn_skipped("comments", comments)
    ids: dict[int, str] = {}
    if form:
        ids, lines = _without_ids(sheet, lines, form)
    texts = list(lines.values())
    are_all_split = len(texts) > 1 and all(map(TIGHT_SEPARATOR.search, texts))
    if are_all_split or any(map(_SECOND_CELL.search, texts)):
        raise several_columns(sheet, "path")
    split = path_splitter(texts)
    paths = {line: split(text) for line, text in lines.items()}
    (first, top), *others = paths.items()
    # A first line that no other path lies under may be a header or a title.
    if form is not _GOOGLES_FORM and len(top) == 1 and all(path[0] != top[0] for _, path in others):
        if is_one_of(top[0], _HEADER):
            sheet.warn_skipped("the header", list(paths.pop(first)))
        elif TIGHT_SEPARATOR.search(top[0]) or [line for line in ids if ids[line].isalpha()] == [first]:
            raise several_columns(sheet, "path")
        else:
            where = locate(sheet.path, first)
            sheet.warn(f"{where}: {quote(top[0])} is read as a category. If it is a title, start it with #.")
    for line, path in paths.items():
        yield CategoryRow(line, ids.get(line) or PATH_SEPARATOR.join(path), path[-1], path=path)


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
