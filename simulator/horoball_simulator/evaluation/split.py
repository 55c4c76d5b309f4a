"""Holding people, and some of what they stated, out of training."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from horoball.arrays import Bools, Floats, Ints
from horoball.errors import InvalidError
from horoball.schema import Person, Schema
from horoball.schema.taxonomy import NO_PARENT

HELD_OUT = 5
"""An evaluation holds one person in this many out of training, and hides one in this many of their statements."""
MAX_TESTED_CELLS = 25_000_000
"""The limit on tested people times categories. Several dense tables of this size are held in memory at once."""


@dataclass(frozen=True, eq=False)
class Split:
    """A population divided into training people and tested people, some of whose likes and dislikes are hidden.

    Its tables have a row for each tested person and a column for each category.
    """

    schema: Schema
    training: tuple[Person, ...]
    whole: tuple[Person, ...]
    """The tested people, with nothing hidden."""
    visible: tuple[Person, ...]
    """The tested people as a method may see them, without their hidden likes and dislikes."""
    hidden_likes: Bools
    hidden_dislikes: Bools

    @cached_property
    def visible_likes(self) -> Bools:
        return table([person.likes for person in self.visible], len(self.schema.taxonomy))

    @cached_property
    def training_likes(self) -> sparse.csr_array:
        return _sparse([person.likes for person in self.training], len(self.schema.taxonomy))

    @cached_property
    def candidates(self) -> Bools:
        """The table of categories to rank for each tested person: those that somebody likes, and on which the
        person shows no opinion.
        """
        disliked = table([person.dislikes for person in self.visible], len(self.schema.taxonomy))
        in_use = (self.training_likes.sum(axis=0) > 0) | self.hidden_likes.any(axis=0)
        return np.asarray(in_use & ~self.visible_likes & ~disliked)

    def rolled_up(self, values: Floats | Bools) -> Floats:
        """Add each column of a table to the columns of all its ancestors."""
        lineage = self.schema.taxonomy.lineage
        return np.asarray(values @ _sparse([row[row != NO_PARENT] for row in lineage], len(lineage)))


def split(schema: Schema, people: Sequence[Person], random: np.random.Generator) -> Split:
    """Hold out people at random, and test those of them who have enough likes to hide one."""
    shuffled = [people[index] for index in random.permutation(len(people))]
    unseen = len(people) // HELD_OUT
    width = len(schema.taxonomy)
    testable = [person for person in shuffled[:unseen] if len(person.likes) >= HELD_OUT]
    tested = testable[: MAX_TESTED_CELLS // width]
    if not tested:
        message = f"Nobody can be tested: of the {unseen:,} people held out, none has {HELD_OUT} likes."
        raise InvalidError("POPULATION_TOO_SMALL", message, field="population")
    likes = _hide((person.likes for person in tested), random)
    dislikes = _hide((person.dislikes for person in tested), random)
    visible = without(tested, likes, dislikes)
    training = tuple(shuffled[unseen:])
    return Split(schema, training, tuple(tested), visible, table(likes, width), table(dislikes, width))


def without(people: Sequence[Person], likes: Sequence[Ints], dislikes: Sequence[Ints]) -> tuple[Person, ...]:
    """Return the people, each without the given likes and dislikes."""
    return tuple(
        replace(
            person, likes=np.setdiff1d(person.likes, liked), dislikes=np.setdiff1d(person.dislikes, disliked)
        )
        for person, liked, disliked in zip(people, likes, dislikes, strict=True)
    )


def table(rows: Sequence[Ints], width: int) -> Bools:
    """Return a boolean table with `width` columns, in which each row is true at the listed columns."""
    return np.asarray(_sparse(rows, width).toarray() > 0)


def _hide(statements: Iterable[Ints], random: np.random.Generator) -> list[Ints]:
    return [random.permutation(stated)[: len(stated) // HELD_OUT] for stated in statements]


def _sparse(rows: Sequence[Ints], width: int) -> sparse.csr_array:
    columns = np.concatenate(rows)
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), width))
