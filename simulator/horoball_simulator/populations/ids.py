"""The ids by which a population's files refer to each other."""

from collections.abc import Iterable
from pathlib import Path

from horoball.schema.taxonomy import Taxonomy
from horoball_readers.cells import plain_id
from horoball_readers.documents import bad_file, checked_name, quote


class KnownIds:
    """The ids of a population's categories, and of the people whom its files have named so far.

    A program that took ids for numbers may have written 2 as 2.0 in some of the files. Both are the same id.
    """

    def __init__(self, taxonomy: Taxonomy, person_ids: Iterable[str] = ()) -> None:
        self.taxonomy = taxonomy
        self._categories = {plain_id(category_id): index for category_id, index in taxonomy.index.items()}
        self._people = {plain_id(person_id): person_id for person_id in person_ids}

    def category(self, path: Path, line: int, cell: str) -> int:
        """Return the index of the category whose id a cell holds, or refuse the cell."""
        index = self.taxonomy.index.get(cell, self._categories.get(plain_id(cell)))
        if index is None:
            raise bad_file(path, line, f"taxonomy.csv has no category with the id {quote(cell)}.")
        return index

    def person(self, path: Path, line: int, cell: str) -> str:
        """Return the person id that a cell holds, as the population first spelt it."""
        return self._people.setdefault(plain_id(cell), checked_name(path, line, "person_id", cell))
