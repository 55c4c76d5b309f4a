"""The rules that make one tree of the categories that a taxonomy file lists, whatever its format."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from horoball import limits
from horoball.schema.sensitive_flags import is_listed
from horoball.schema.taxonomy import NO_PARENT, PATH_SEPARATOR, Taxonomy
from horoball.text import fold
from horoball_readers import words
from horoball_readers.cells import plain_id
from horoball_readers.documents import Place, bad_file, checked_name, locate, place_in_words, quote
from horoball_readers.sheets import Sheet


@dataclass(frozen=True)
class CategoryRow:
    """A category as a taxonomy file states it, before its parent is looked up."""

    place: Place = field(compare=False)
    id: str
    name: str
    parent_ids: tuple[str, ...] | None = None
    """The parents that a file states for a category: None where it gives only paths, and empty for a top category."""
    path: tuple[str, ...] = ()
    """The names from the top of the tree down to a category, or empty where the file gives none."""
    sensitive: bool = False


def build_tree(sheet: Sheet, rows: Iterable[CategoryRow], *, excerpt: bool = False) -> Taxonomy:
    """Build a taxonomy from a file's categories, repairing or refusing faults by the rules of docs/reference/files.md.

    In an `excerpt`, a parent may lie outside the file.
    """
    tree = _Tree(sheet, excerpt)
    for row in rows:
        tree.add(row)
    return tree.finish()


class _Tree:
    """A taxonomy under construction: the categories so far, indexed by id, path and name."""

    def __init__(self, sheet: Sheet, excerpt: bool) -> None:
        self._file = sheet.path
        self._warn = sheet.warn
        self._excerpt = excerpt
        self._rows: list[CategoryRow] = []
        self._by_id: dict[str, int] = {}
        self._by_path: dict[tuple[str, ...], int] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._repairs = Counter[str]()
        self._unlisted_root: str | None = None

    def add(self, row: CategoryRow) -> None:
        checked_name(self._file, row.place, "id", row.id)
        name = checked_name(self._file, row.place, "name", " ".join(row.name.split()))
        row = replace(row, name=name)
        if len(row.path) > limits.MAX_DEPTH:
            raise bad_file(self._file, row.place, f"the path has more than {limits.MAX_DEPTH} levels.")
        if row.id in self._by_id:
            first = self._rows[self._by_id[row.id]]
            if first != row:
                cause = f"id {quote(row.id)} is already another category ({place_in_words(first.place)})."
                raise bad_file(self._file, row.place, cause)
            self._note(row, "repeated rows", f"repeats {place_in_words(first.place)}; it counts once.")
            return
        if len(self._rows) == limits.MAX_CATEGORIES:
            cause = f"a taxonomy has at most {limits.MAX_CATEGORIES:,} categories."
            raise bad_file(self._file, row.place, cause)
        self._by_id[row.id] = len(self._rows)
        self._by_path.setdefault(_key(row.path), len(self._rows))
        self._by_name[fold(name)].append(row.id)
        self._rows.append(row)

    def finish(self) -> Taxonomy:
        if not self._rows:
            raise bad_file(self._file, None, "it lists no categories.")
        self._find_unlisted_root()
        # Finding a parent can append a missing level to the list, whose own parent is then found too.
        parents = [self._parent(row) for row in self._rows]
        for category in range(len(parents)):
            self._check_ancestors(category, parents)
        for kind, count in self._repairs.items():
            if count > limits.MAX_CANDIDATES:
                self._warn(
                    f"{self._file}: it has {count:,} {kind}, of which {limits.MAX_CANDIDATES} are named above."
                )
        return Taxonomy(
            ids=tuple(row.id for row in self._rows),
            names=tuple(row.name for row in self._rows),
            parents=np.array(parents, np.int64),
            flagged=np.array([row.sensitive for row in self._rows]),
        )

    def _find_unlisted_root(self) -> None:
        """Take a parent that the file does not list for the root, if it is the only one and no row is at the top.

        A root with a sensitive name is added as a category, so that what lies under it stays sensitive.
        """
        if self._excerpt or any(row.path or not row.parent_ids for row in self._rows):
            return
        stated = {parent for row in self._rows for parent in row.parent_ids or ()}
        unlisted = [parent for parent in stated if self._listed(parent) is None]
        if len(unlisted) != 1 or unlisted[0].casefold() in words.NO_PARENT:
            return
        [root] = unlisted
        self._warn(
            f"{self._file}: took the parent {quote(root)}, which the file does not list, for the root."
        )
        if is_listed(root):
            self.add(CategoryRow(self._rows[0].place, root, root, ()))
        else:
            self._unlisted_root = root

    def _listed(self, stated: str) -> int | None:
        """Return the index of the category that a stated parent refers to: by id, by name, or as 1.0 does to 1."""
        meant = [stated] if stated in self._by_id else self._by_name.get(fold(stated)) or [plain_id(stated)]
        return self._by_id.get(meant[0]) if len(meant) == 1 else None

    def _parent(self, row: CategoryRow) -> int:
        """Return the index of a category's parent, or NO_PARENT. A stated parent id wins over a path."""
        if row.parent_ids is None:
            return self._parent_by_path(row)
        held = [stated for stated in row.parent_ids if stated in self._by_id and stated != row.id]
        if row.parent_ids and not held:
            return self._parent_by_other_means(row, row.parent_ids[0])
        parent = self._by_id[held[0]] if held else NO_PARENT
        if len(row.parent_ids) > 1:
            self._note(
                row,
                "categories with several parents",
                f"has {len(row.parent_ids)} parents; it goes {self._under(parent)}.",
            )
        elif row.path and _key(row.path[:-1]) != _key(self._rows[parent].path if held else ()):
            tiers = quote(PATH_SEPARATOR.join(row.path))
            self._note(
                row,
                "rows whose tiers and parent disagree",
                f"has the tiers {tiers}, but its parent id wins: it goes {self._under(parent)}.",
            )
        return parent

    def _parent_by_other_means(self, row: CategoryRow, stated: str) -> int:
        """Look up a stated parent that is no id: a name, a number written as 1.0, the root, or a word for none."""
        if stated == self._unlisted_root:
            return NO_PARENT
        if not row.path and not self._excerpt:
            parent = self._listed(stated)
            if parent is not None and self._rows[parent].id != row.id:
                return parent
        if stated.casefold() in words.NO_PARENT and len(row.path) <= 1:
            return NO_PARENT
        return self._repair(row, stated)

    def _repair(self, row: CategoryRow, parent_id: str) -> int:
        """Place by its path a category that is its own parent or whose parent is missing, and warn of it."""
        if parent_id == row.id:
            fault = "is its own parent"
        else:
            fault = f"has the parent {quote(parent_id)}, which the file does not list"
            if not row.path and not self._excerpt:
                raise bad_file(self._file, row.place, f"{quote(row.id)} {fault}.")
        parent = self._parent_by_path(row)
        self._note(row, "categories whose parent is missing", f"{fault}; it goes {self._under(parent)}.")
        return parent

    def _parent_by_path(self, row: CategoryRow) -> int:
        """Return the index of the parent that a category's path names, adding that level if the file lacks it."""
        above = row.path[:-1]
        if not above:
            return NO_PARENT
        if _key(above) not in self._by_path:
            level = CategoryRow(row.place, PATH_SEPARATOR.join(above), above[-1], path=above)
            self.add(level)
            self._note(
                row,
                "levels without a row",
                f"lies under {quote(level.id)}, which has no row; that level is added.",
            )
        return self._by_path[_key(above)]

    def _check_ancestors(self, category: int, parents: list[int]) -> None:
        """Refuse a category whose ancestors form a cycle, or that lies too deep in the tree."""
        chain = [category]
        while (parent := parents[chain[-1]]) != NO_PARENT:
            if parent in chain:
                loop = [self._rows[member].id for member in (*chain[chain.index(parent) :], parent)]
                cause = f"these ids are each other's parents: {' -> '.join(loop)}."
                raise bad_file(self._file, self._rows[parent].place, cause)
            if len(chain) == limits.MAX_DEPTH:
                cause = f"this category is in a cycle, or more than {limits.MAX_DEPTH} levels deep."
                raise bad_file(self._file, self._rows[category].place, cause)
            chain.append(parent)

    def _note(self, row: CategoryRow, kind: str, text: str) -> None:
        """Count a repair of some kind, and warn of it if it is among the first of that kind."""
        self._repairs[kind] += 1
        if self._repairs[kind] <= limits.MAX_CANDIDATES:
            self._warn(f"{locate(self._file, row.place)}: {row.name} (id {row.id}) {text}")

    def _under(self, parent: int) -> str:
        if parent == NO_PARENT:
            return "at the top"
        return f"under {self._rows[parent].name} (id {self._rows[parent].id})"


def _key(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, names))
