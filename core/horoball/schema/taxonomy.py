"""The tree of categories that interests are stated in."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from horoball import limits
from horoball.arrays import Bools, Floats, Ints
from horoball.errors import InvalidError
from horoball.text import fold

PATH_SEPARATOR = " > "
NO_PARENT = -1


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """A forest of categories. Code names a category by its index; files and messages use its id."""

    ids: tuple[str, ...]
    names: tuple[str, ...]
    parents: Ints
    """The index of each category's parent, or NO_PARENT for a top category."""
    flagged: Bools
    """A mask of the categories that are flagged as sensitive themselves, not counting those under them."""
    stated_parents: Ints | None = None
    """The parents that the operator stated, if they differ from `parents`. Only paths follow them.

    Nothing usable lies under a sensitive category, so a cleared one is lifted out of its branch, and keeps its path.
    """

    def __post_init__(self) -> None:
        count = len(self.ids)
        if not 0 < count <= limits.MAX_CATEGORIES:
            problem = f"has {count:,} categories; it needs between 1 and {limits.MAX_CATEGORIES:,}"
        elif not len(self.names) == len(self.parents) == len(self.flagged) == len(self.index) == count:
            problem = "needs one unique id, one name and one parent for each category"
        elif self.parents.min() < NO_PARENT or self.parents.max() >= count:
            problem = "names a parent that it does not hold"
        elif self.lineage.shape[1] > limits.MAX_DEPTH:
            problem = f"has a cycle, or more than {limits.MAX_DEPTH} levels"
        else:
            _ = self.stated  # Building it checks the stated parents by the same rules.
            return
        raise InvalidError("BAD_TAXONOMY", f"The taxonomy {problem}.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def index(self) -> dict[str, int]:
        """The index of each category, by its id."""
        return {category_id: index for index, category_id in enumerate(self.ids)}

    @property
    def stated(self) -> "Taxonomy":
        """The tree as the operator stated it, before any cleared category was lifted. Read only its shape."""
        return self if self.stated_parents is None else self._unlifted

    @cached_property
    def _unlifted(self) -> "Taxonomy":
        assert self.stated_parents is not None
        return replace(self, parents=self.stated_parents, stated_parents=None)

    @cached_property
    def lineage(self) -> Ints:
        """A table with a row for each category: itself, its parent, its grandparent and so on, then NO_PARENT."""
        parents = np.append(self.parents, NO_PARENT)
        columns = [np.arange(len(self))]
        while len(columns) <= limits.MAX_DEPTH and (above := parents[columns[-1]]).max() > NO_PARENT:
            columns.append(above)
        return np.stack(columns, axis=1)

    @cached_property
    def depths(self) -> Ints:
        """The depth of each category in the tree, which is zero at the top."""
        return np.asarray((self.lineage[:, 1:] != NO_PARENT).sum(axis=1))

    @cached_property
    def sensitive(self) -> Bools:
        """A mask of the sensitive categories: those that are flagged, and all that lie under them."""
        return self.below(np.flatnonzero(self.flagged))

    @cached_property
    def subtree_spans(self) -> tuple[Ints, Ints]:
        """Where each category's subtree starts and ends in a depth-first order, in which the category comes first."""
        steps_up = self.depths[:, None] - np.arange(self.lineage.shape[1])
        from_top = np.where(steps_up < 0, NO_PARENT, np.take_along_axis(self.lineage, steps_up, axis=1))
        starts = np.argsort(np.lexsort(from_top.T[::-1]))
        return starts, starts + np.bincount(self.lineage[self.lineage != NO_PARENT])

    def indices_of(self, ids: Iterable[str]) -> Ints:
        """Return the sorted, distinct indices of the categories with these ids. An unknown id is left out."""
        known = {self.index[category_id] for category_id in ids if category_id in self.index}
        return np.array(sorted(known), np.int64)

    def above(self, categories: Ints) -> Ints:
        """Return these categories and all their ancestors, sorted."""
        marked = np.zeros(len(self) + 1, bool)  # The spare last entry is what NO_PARENT writes to.
        marked[self.lineage[categories]] = True
        return np.flatnonzero(marked[:-1])

    def below(self, categories: Ints) -> Bools:
        """Return a mask of these categories and all their descendants."""
        marked = np.zeros(len(self) + 1, bool)  # The spare last entry is what NO_PARENT reads.
        marked[categories] = True
        return np.asarray(marked[self.lineage].any(axis=1))

    def roll_up(self, values: Floats) -> Floats:
        """Return, for each category, the sum of its own value and those of all its descendants."""
        below, above = self._descents
        return values + np.bincount(above, values[below], len(self)).astype(values.dtype)

    @cached_property
    def _descents(self) -> tuple[Ints, Ints]:
        """Every pair of a category and one of its ancestors, as an array of each."""
        ancestors = self.lineage[:, 1:]
        return np.nonzero(ancestors != NO_PARENT)[0], ancestors[ancestors != NO_PARENT]

    def path(self, category: int) -> str:
        """Return a category's full path of names, as in "Food > Coffee > Espresso"."""
        if category not in self._paths:
            self._paths[category] = PATH_SEPARATOR.join(self.path_names(category))
        return self._paths[category]

    @cached_property
    def _paths(self) -> dict[int, str]:
        """The paths that have been asked for so far. One Match can name thousands."""
        return {}

    def path_names(self, category: int) -> tuple[str, ...]:
        """Return the names in a category's path, from the top down to its own."""
        from_top = self.stated.lineage[category, ::-1]
        return tuple(self.names[step] for step in from_top if step != NO_PARENT)

    def find(self, text: str) -> list[int]:
        """Return the categories that `text` names: by id, else by full path, else by name.

        A top-level category's path is its name, so where that name repeats, only its id is unambiguous.
        """
        if text in self.index:
            return [self.index[text]]
        return self.by_text.get(fold(text), [])

    def resolve(self, text: str, *, field: str = "category") -> int:
        """Return the one category that an id, path or name stands for, or raise InvalidError with candidates."""
        found = self.find(text)
        if len(found) == 1:
            return found[0]
        if found:
            message = f"{text!r} names {len(found)} categories. Use an id or a full path: {self._list(found)}"
            raise InvalidError("AMBIGUOUS_CATEGORY", message, field=field)
        shown = text[: limits.MAX_NAME_CHARACTERS]
        near = self.search(shown) or self._misspelt(shown)
        hint = f" Did you mean: {self._list(near)}" if near else ""
        raise InvalidError("UNKNOWN_CATEGORY", f"No category is called {shown!r}.{hint}", field=field)

    def search(self, query: str) -> list[int]:
        """Return the targetable categories whose path holds every word of a query, best and broadest first.

        Best is the query as a whole name or path, then as words of a name, words of a path, the starts of words, and
        their insides.
        """
        whole = fold(query)
        words = set(whole.split())
        entire = [re.compile(rf"(?<!\w){re.escape(word)}s?(?!\w)") for word in words]
        begun = [re.compile(rf"(?<!\w){re.escape(word)}") for word in words]

        def quality(category: int) -> int:
            name = fold(self.names[category])
            path = self.folded_paths[category]
            if whole in (name, path) or whole + "s" == name:
                return -1
            tests = (entire, name), (entire, path), (begun, name), (begun, path)
            for place, (patterns, text) in enumerate(tests):
                if all(pattern.search(text) for pattern in patterns):
                    return place
            return len(tests)

        hits = [
            category
            for category, path in enumerate(self.folded_paths)
            if all(word in path for word in words) and not self.sensitive[category]
        ]
        return sorted(hits, key=lambda category: (quality(category), self.depths[category]))

    def _misspelt(self, text: str) -> list[int]:
        close = difflib.get_close_matches(fold(text), self.by_text, limits.MAX_CANDIDATES, cutoff=0.8)
        found = dict.fromkeys(category for name in close for category in self.by_text[name])
        return [category for category in found if not self.sensitive[category]]

    def _list(self, categories: Iterable[int]) -> str:
        shown = list(categories)[: limits.MAX_CANDIDATES]
        return "; ".join(f"{self.path(category)} (id {self.ids[category]})" for category in shown)

    @cached_property
    def folded_paths(self) -> list[str]:
        """Each category's path, in the form in which letter case and spacing do not matter."""
        return [fold(self.path(category)) for category in range(len(self))]

    @cached_property
    def by_text(self) -> dict[str, list[int]]:
        """The indices of the categories that have each name or path, keyed by its folded text."""
        found: dict[str, list[int]] = {}
        for category, (name, path) in enumerate(zip(self.names, self.folded_paths, strict=True)):
            for text in {fold(name), path}:
                found.setdefault(text, []).append(category)
        return found
