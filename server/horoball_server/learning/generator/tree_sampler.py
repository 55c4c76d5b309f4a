"""Sampling a synthetic person's likes as a walk down the taxonomy.

Whoever enters a category enters each of its children independently, with chance 1 - exp(-rate), conditioned
on entering at least one. Every level thus has rates of its own, which lets likes bunch within a branch as real
ones do, and the chance of being in any category has a closed form, which `Expectation` computes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from horoball.arrays import Bools, Floats, Ints
from horoball.schema.people import Pairs, People
from horoball.schema.taxonomy import NO_PARENT
from horoball.tasks.facts import Facts


@dataclass(frozen=True, eq=False)
class ChoiceTree:
    """The choices in a walk down the taxonomy, breadth first and with siblings side by side. None is sensitive.

    Choice 0 is to like anything at all. Each other choice enters a category or stops at one, and a choice
    that has no children is a like.
    """

    categories: Ints
    parents: Ints
    """The index of the choice that leads to each choice, in ascending order."""
    depths: Ints
    stops: Bools
    """True for each choice that stops at a broad category, and likes it as a whole."""

    @classmethod
    def of(cls, facts: Facts, *, broad_likes: bool) -> "ChoiceTree":
        """Return the choices for a schema's taxonomy. With `broad_likes`, a walk may stop at an inner category."""
        taxonomy = facts.schema.taxonomy
        children: dict[int, list[int]] = {}
        for category in np.flatnonzero(~taxonomy.sensitive).tolist():
            children.setdefault(int(taxonomy.parents[category]), []).append(category)
        rows = [(NO_PARENT, NO_PARENT, 0, False)]
        for choice, (category, _, depth, stops) in enumerate(rows):  # Grows as it is read: breadth first.
            if not stops and category in children:
                rows += [(child, choice, depth + 1, False) for child in children[category]]
                if broad_likes and choice:
                    rows.append((category, choice, depth + 1, True))
        return cls(*(np.array(column) for column in zip(*rows, strict=True)))

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def final(self) -> Bools:
        """True for each choice that ends the walk, and so is a like."""
        return np.asarray((np.bincount(self.parents[1:], minlength=len(self)) == 0) & (self.depths > 0))

    def roll_up(self, values: Floats) -> Floats:
        """Return, for each choice, the sum of the rows of `values` over the likes that the choice can lead to."""
        totals = (values.T * self.final).T
        for depth in range(self.depths[-1], 0, -1):
            level = self.depths == depth
            np.add.at(totals, self.parents[level], totals[level])
        return np.asarray(totals)


@dataclass(frozen=True, eq=False)
class Chances:
    """The generator's chances of likes, dislikes and attribute values, with a column for each draw of its noise."""

    any_like: Floats
    rates: Floats
    """For each choice in the walk, the rate that gives its chance, 1 - exp(-rate), before conditioning."""
    dislikes: Floats
    """For each choice, the chance that a person who passes it over dislikes it. It has no rows if nobody dislikes."""
    attributes: dict[tuple[int, ...], Floats]
    """For each group of attributes, the chances of their combinations. An attribute is an axis, with unknown first."""


def draw(choices: ChoiceTree, chances: Chances, copies: int, random: np.random.Generator) -> People:
    """Draw `copies` synthetic people from each column of the generator's chances, and shuffle them."""
    columns = np.repeat(np.arange(len(chances.any_like)), copies)
    entered = _walk(choices, chances, columns, random)
    disliking: dict[int, Ints] = {}
    for choice in range(1, len(chances.dislikes)):
        if not choices.stops[choice]:
            chance = chances.dislikes[choice, columns]
            chance[entered[choice]] = 0
            disliking[choice] = np.flatnonzero(_systematic(chance, random))
    shuffled = random.permutation(len(columns))
    attributes = np.empty((len(columns), sum(map(len, chances.attributes))), np.int64)
    for group, joint in chances.attributes.items():
        cells = _one_of(joint.reshape(-1, joint.shape[-1]), columns, random)
        values = np.transpose(np.unravel_index(cells, joint.shape[:-1])) - 1
        attributes[shuffled[:, None], list(group)] = values

    def pairs(holders: dict[int, Ints]) -> Pairs:
        found = Pairs.of(list(holders.values()))
        return Pairs.sorted(shuffled[found.items], choices.categories[list(holders)][found.owners])

    liking = {choice: entered[choice] for choice in np.flatnonzero(choices.final).tolist()}
    return People(pairs(liking), pairs(disliking), attributes)


def _walk(choices: ChoiceTree, chances: Chances, columns: Ints, random: np.random.Generator) -> list[Ints]:
    """Return the people who make each choice. Person i follows column `columns[i]`.

    Siblings are drawn in order. Until a person has entered one, the k-th has the conditional chance
    (1 - exp(-rate_k)) / (1 - exp(-sum of the rates from k on)), and after that its plain chance.
    """
    entered: list[Ints] = [np.flatnonzero(_systematic(chances.any_like[columns], random))]
    families = np.unique(choices.parents, return_index=True, return_counts=True)
    for parent, start, count in zip(*families, strict=True):
        if parent == NO_PARENT:
            continue
        people = entered[parent]
        rates = chances.rates[start : start + count].astype(np.float64)
        free = -np.expm1(-rates)
        # Each table has the conditional chances and then the plain ones. A hit moves a person to the latter.
        bound = free / -np.expm1(-np.cumsum(rates[::-1], axis=0)[::-1])
        places = columns[people]
        for table in np.concatenate([bound, free], axis=1):
            hits = _systematic(table[places], random)
            entered.append(people[hits])
            places[hits] = columns[entered[-1]] + rates.shape[1]
    return entered


def _one_of(table: Floats, columns: Ints, random: np.random.Generator) -> Ints:
    """Draw a row of `table` for each person, as one systematic draw per row given that no earlier row was."""
    values = np.empty(len(columns), np.int64)
    waiting = np.arange(len(columns))
    left = np.cumsum(table[::-1], axis=0, dtype=np.float64)[::-1]
    for value, chance in enumerate(table / np.maximum(left, np.finfo(np.float32).tiny)):
        values[waiting] = value
        waiting = waiting[~_systematic(chance[columns[waiting]], random)]
    return values


def _systematic(chances: Floats, random: np.random.Generator) -> Bools:
    """Draw events by systematic sampling with unequal probabilities (Madow, 1949).

    Event i happens if U + the cumulative chance passes an integer at i, for one uniform U. Each keeps its own
    chance, and their number is within 1 of its expectation, so drawing adds almost no error to a total.
    """
    passed = np.floor(np.cumsum(chances, dtype=np.float64) + random.random())
    return np.asarray(np.diff(passed, prepend=0) > 0)
