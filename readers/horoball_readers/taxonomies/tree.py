"""The rules that make one tree of the categories that a file lists, whatever its format."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from horoball import limits
from horoball.schema.taxonomy import NO_PARENT, PATH_SEPARATOR, Taxonomy, fold
from horoball_readers import words
from horoball_readers.documents import bad_file, checked_name, locate, quote
from horoball_readers.sheets import Sheet


@dataclass(frozen=True)
class CategoryRow:
    """One category as a file states it."""

    place: int | str = field(compare=False)
    id: str
    name: str
    parent_ids: tuple[str, ...] | None = None
    """None where the file gives only paths; empty at the top."""
    path: tuple[str, ...] = ()
    """The names from the top down to this category, where the file gives them."""
    sensitive: bool = False


def build_tree(sheet: Sheet, listings: Iterable[CategoryRow], *, excerpt: bool = False) -> Taxonomy:
    """Apply the rules of docs/files.md. In an `excerpt`, a parent may lie outside the file."""
    tree = _Tree(sheet, excerpt)
    for listing in listings:
        tree.add(listing)
    return tree.finish()


class _Tree:
    def __init__(self, sheet: Sheet, excerpt: bool) -> None:
        self._file, self._report = sheet.path, sheet.report
        self._excerpt = excerpt
        self._listings: list[CategoryRow] = []
        self._by_id: dict[str, int] = {}
        self._by_path: dict[tuple[str, ...], int] = {}
        self._by_name: dict[str, list[str]] = defaultdict(list)

    def add(self, listing: CategoryRow) -> None:
        checked_name(self._file, listing.place, "id", listing.id)
        name = checked_name(self._file, listing.place, "name", " ".join(listing.name.split()))
        listing = replace(listing, name=name)
        if len(listing.path) > limits.MAX_DEPTH:
            raise bad_file(self._file, listing.place, f"the path has more than {limits.MAX_DEPTH} levels.")
        if listing.id in self._by_id:
            first = self._listings[self._by_id[listing.id]]
            if first != listing:
                cause = f"id {quote(listing.id)} is already another category ({self._where(first)})."
                raise bad_file(self._file, listing.place, cause)
            self._note(listing, f"repeats {self._where(first)}; it counts once.")
            return
        if len(self._listings) == limits.MAX_CATEGORIES:
            cause = f"a taxonomy has at most {limits.MAX_CATEGORIES:,} categories."
            raise bad_file(self._file, listing.place, cause)
        self._by_id[listing.id] = len(self._listings)
        self._by_path.setdefault(_key(listing.path), len(self._listings))
        self._by_name[fold(name)].append(listing.id)
        self._listings.append(listing)

    def finish(self) -> Taxonomy:
        if not self._listings:
            raise bad_file(self._file, None, "it lists no categories.")
        # Finding a parent can append a missing level to the list, whose own parent is then found too.
        parents = [self._parent(listing) for listing in self._listings]
        for category in range(len(parents)):
            self._check_ancestors(category, parents)
        return Taxonomy(
            ids=tuple(one.id for one in self._listings),
            names=tuple(one.name for one in self._listings),
            parents=np.array(parents, np.int64),
            flagged=np.array([one.sensitive for one in self._listings]),
        )

    def _parent(self, listing: CategoryRow) -> int:
        if listing.parent_ids is None:
            return self._parent_by_path(listing)
        held = [one for one in listing.parent_ids if one in self._by_id and one != listing.id]
        if listing.parent_ids and not held:
            return self._parent_by_other_means(listing, listing.parent_ids[0])
        parent = self._by_id[held[0]] if held else NO_PARENT
        if len(listing.parent_ids) > 1:
            self._note(listing, f"has {len(listing.parent_ids)} parents; it goes {self._under(parent)}.")
        elif listing.path and _key(listing.path[:-1]) != _key(self._listings[parent].path if held else ()):
            tiers = quote(PATH_SEPARATOR.join(listing.path))
            self._note(
                listing, f"has the tiers {tiers}, but its parent id wins: it goes {self._under(parent)}."
            )
        return parent

    def _parent_by_other_means(self, listing: CategoryRow, stated: str) -> int:
        """Read a parent that is no id: a name, a whole number written as 1.0, or a word for none."""
        if stated != listing.id and not listing.path and not self._excerpt:
            meant = self._by_name.get(fold(stated)) or [stated.removesuffix(".0")]
            if len(meant) == 1 and meant[0] in self._by_id and meant[0] != listing.id:
                return self._by_id[meant[0]]
        if stated.casefold() in words.NO_PARENT and len(listing.path) <= 1:
            return NO_PARENT
        return self._repair(listing, stated)

    def _repair(self, listing: CategoryRow, parent_id: str) -> int:
        if parent_id == listing.id:
            fault = "is its own parent"
        else:
            fault = f"has the parent {quote(parent_id)}, which the file does not list"
            if not listing.path and not self._excerpt:
                raise bad_file(self._file, listing.place, f"{quote(listing.id)} {fault}.")
        parent = self._parent_by_path(listing)
        self._note(listing, f"{fault}; it goes {self._under(parent)}.")
        return parent

    def _parent_by_path(self, listing: CategoryRow) -> int:
        above = listing.path[:-1]
        if not above:
            return NO_PARENT
        if _key(above) not in self._by_path:
            level = CategoryRow(listing.place, PATH_SEPARATOR.join(above), above[-1], path=above)
            self.add(level)
            self._note(listing, f"lies under {quote(level.id)}, which has no row; that level is added.")
        return self._by_path[_key(above)]

    def _check_ancestors(self, category: int, parents: list[int]) -> None:
        chain = [category]
        while (parent := parents[chain[-1]]) != NO_PARENT:
            if parent in chain:
                loop = [self._listings[one].id for one in (*chain[chain.index(parent) :], parent)]
                cause = f"these ids are each other's parents: {' -> '.join(loop)}."
                raise bad_file(self._file, self._listings[parent].place, cause)
            if len(chain) == limits.MAX_DEPTH:
                cause = f"this category is in a cycle, or more than {limits.MAX_DEPTH} levels deep."
                raise bad_file(self._file, self._listings[category].place, cause)
            chain.append(parent)

    def _note(self, listing: CategoryRow, text: str) -> None:
        self._report(f"{locate(self._file, listing.place)}: {listing.name} (id {listing.id}) {text}")

    def _under(self, parent: int) -> str:
        if parent == NO_PARENT:
            return "at the top"
        return f"under {self._listings[parent].name} (id {self._listings[parent].id})"

    @staticmethod
    def _where(listing: CategoryRow) -> str:
        return f"line {listing.place}" if isinstance(listing.place, int) else listing.place


def _key(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(fold, names))
