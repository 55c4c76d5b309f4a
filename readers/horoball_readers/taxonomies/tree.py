"""The rules that make one tree of the categories that a taxonomy file lists, whatever its format."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from horoball import limits
from horoball.schema import Schema
from horoball.schema.sensitive_flags import flag, is_listed
from horoball.schema.taxonomy import NO_PARENT, PATH_SEPARATOR, Taxonomy
from horoball_readers import words
from horoball_readers.cells import plain_id
from horoball_readers.documents import Place, bad_file, checked_name, locate, place_in_words, quote
from horoball_readers.sheets import Sheet
from horoball_readers.taxonomies.paths import loose_steps, path_key, without_entities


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
    """Build a taxonomy from a file's categories, repairing or refusing faults by the manual's rules.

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
        self._by_name: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._repairs = Counter[str]()
        self._unlisted_root: str | None = None

    def add(self, row: CategoryRow) -> None:
        checked_name(self._file, row.place, "id", row.id)
        name = checked_name(self._file, row.place, "name", " ".join(without_entities(row.name).split()))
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
        self._by_path.setdefault(path_key(row.path), len(self._rows))
        for above in "", *(row.parent_ids or ()):  # A parent may be named alone, or after its own parent.
            self._by_name[loose_steps(without_entities(above), name)].append(len(self._rows))
        self._rows.append(row)

    def finish(self) -> Taxonomy:
        if not self._rows:
            raise bad_file(self._file, None, "it lists no categories.")
        self._find_unlisted_root()
        # Finding a parent can append a missing level to the list, whose own parent is then found too.
        parents = [self._parent(category) for category, _ in enumerate(self._rows)]
        for category in range(len(parents)):
            self._check_ancestors(category, parents)
        taxonomy = Taxonomy(
            ids=tuple(row.id for row in self._rows),
            names=self._own_names(parents),
            parents=np.array(parents, np.int64),
            flagged=np.array([row.sensitive for row in self._rows]),
        )
        taxonomy = self._with_every_mark(taxonomy)
        for kind, count in self._repairs.items():
            if count > limits.MAX_CANDIDATES:
                self._warn(
                    f"{self._file}: it has {count:,} {kind}, of which {limits.MAX_CANDIDATES} are named above."
                )
        return taxonomy

    def _own_names(self, parents: list[int]) -> tuple[str, ...]:
        """Return the categories' names. If every one is a path, as "Home/Rugs" under "Home" is, only its end counts."""
        names = [row.name for row in self._rows]
        for category, parent in enumerate(parents):
            if parent != NO_PARENT:
                own = re.fullmatch(rf"{re.escape(self._rows[parent].name)} ?[/>|] ?(.+)", names[category])
                if own is None or self._rows[category].path:
                    return tuple(row.name for row in self._rows)
                names[category] = own[1]
        return tuple(names)

    def _with_every_mark(self, taxonomy: Taxonomy) -> Taxonomy:
        """Mark each category that the file could also be placing under a sensitive one.

        A tree has one place for each category, and choosing that place must not cost it a mark.
        """
        others = [pair for pair in self._possible_parents() if pair[1] != taxonomy.parents[pair[0]]]
        while others:
            sensitive = flag(Schema(taxonomy)).taxonomy.sensitive
            exposed = {own: other for own, other in others if sensitive[other] and not sensitive[own]}
            if not exposed:
                break
            flagged = taxonomy.flagged.copy()
            for own, other in exposed.items():
                flagged[own] = True
                text = f"may also lie {self._under(other)}, so it is sensitive too."
                self._note(self._rows[own], "categories that may lie under a sensitive one", text)
            taxonomy = replace(taxonomy, flagged=flagged)
        return taxonomy

    def _possible_parents(self) -> Iterator[tuple[int, int]]:
        """Yield each category with each one that it may lie under: a stated parent, or what its path starts with."""
        steps = [loose_steps(*row.path) for row in self._rows]
        first: dict[tuple[str, ...], int] = {}
        for category, path in enumerate(steps):
            if path and first.setdefault(path, category) != category:
                yield first[path], category  # Paths lead to the first of two twins, so it stands for both.
        for category, (row, path) in enumerate(zip(self._rows, steps, strict=True)):
            yield from (
                (category, parent) for stated in row.parent_ids or () for parent in self._meant(stated)
            )
            starts = (path[:length] for length in reversed(range(1, len(path))))
            if start := next((start for start in starts if start in first), None):
                yield category, first[start]

    def _find_unlisted_root(self) -> None:
        """Take a parent that the file does not list for the root, if it is the only one and no row is at the top.

        A root with a sensitive name is added as a category, so that what lies under it stays sensitive.
        """
        if self._excerpt or any(row.path or not row.parent_ids for row in self._rows):
            return
        stated = {parent for row in self._rows for parent in row.parent_ids or ()}
        unlisted = [parent for parent in stated if not self._meant(parent)]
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

    def _meant(self, stated: str) -> list[int]:
        """Return the categories that a stated parent could refer to: by id, by name or path, or as 1.0 does to 1."""
        if stated not in self._by_id and not self._excerpt:
            if named := self._by_name.get(loose_steps(without_entities(stated))):
                return list(dict.fromkeys(named))
            stated = plain_id(stated)
        return [self._by_id[stated]] if stated in self._by_id else []

    def _parent(self, category: int) -> int:
        """Return the index of a category's parent, or NO_PARENT. A stated parent wins over a path."""
        row = self._rows[category]
        if row.parent_ids is None:
            return self._parent_by_path(row)
        held = [parent for stated in row.parent_ids for parent in self._meant(stated) if parent != category]
        if row.parent_ids and not held:
            stated = row.parent_ids[0]
            means_none = stated.casefold() in words.NO_PARENT and len(row.path) <= 1
            return NO_PARENT if means_none or stated == self._unlisted_root else self._repair(row, stated)
        if len(held) > len(row.parent_ids):
            if row.path:
                return self._parent_by_path(row)
            places = " or ".join(place_in_words(self._rows[parent].place) for parent in held[:2])
            cause = (
                f"the parent {quote(row.parent_ids[0])} could be that of {places}. Give its id or its path."
            )
            raise bad_file(self._file, row.place, cause)
        parent = held[0] if held else NO_PARENT
        if len(row.parent_ids) > 1:
            text = f"has {len(row.parent_ids)} parents; it goes {self._under(parent)}."
            self._note(row, "categories with several parents", text)
        elif row.path and path_key(row.path[:-1]) != path_key(self._rows[parent].path if held else ()):
            tiers = quote(PATH_SEPARATOR.join(row.path))
            text = f"has the tiers {tiers}, but its parent id wins: it goes {self._under(parent)}."
            self._note(row, "rows whose tiers and parent disagree", text)
        return parent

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
        if path_key(above) not in self._by_path:
            level = CategoryRow(row.place, PATH_SEPARATOR.join(above), above[-1], path=above)
            self.add(level)
            self._note(
                row,
                "levels without a row",
                f"lies under {quote(level.id)}, which has no row; that level is added.",
            )
        return self._by_path[path_key(above)]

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
