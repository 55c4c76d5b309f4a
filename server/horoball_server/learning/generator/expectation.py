"""The facts of generated people, in expectation, so that the critic's loss has a gradient."""

import numpy as np
import torch
from torch import Tensor

from horoball.tasks.facts import BAND_STARTS, Facts
from horoball_server.learning.generator.attributes import marginals
from horoball_server.learning.generator.network import Output
from horoball_server.learning.generator.parameters import tensor
from horoball_server.learning.generator.tree_sampler import ChoiceTree

OVERDISPERSION = 1.5
"""The variance over the mean of a person's likes after the first, given their noise. Chosen, not tuned."""


class Expectation:
    """The chance of each fact, for each draw of the generator's noise."""

    def __init__(self, facts: Facts, choices: ChoiceTree, *, dislikes: bool) -> None:
        walked = choices.categories[1:] + facts.broad_likes.start * choices.stops[1:]
        self._dislikable = torch.from_numpy(
            np.flatnonzero(~choices.stops)[1:] if dislikes else np.empty(0, int)
        )
        disliked = facts.dislikes.start + choices.categories[self._dislikable.numpy()]
        self.facts = np.concatenate([walked, disliked, np.arange(facts.reachable, len(facts))])
        """The fact of each row. Those that are missing are never true."""
        self._sizes = np.bincount(choices.depths).tolist()
        starts = np.cumsum([0, *self._sizes])
        self._parents = [
            torch.from_numpy(choices.parents[choices.depths == depth] - starts[depth - 1])
            for depth in range(1, len(self._sizes))
        ]
        self._final, self._stops = tensor(choices.final), tensor(choices.stops)
        self._band_ends = tensor(BAND_STARTS[2 : facts.band_count] - 0.5)

    def __call__(self, output: Output) -> Tensor:
        """Return the chances, with a row for each of `self.facts` and a column for each draw.

            P(choice)  = P(parent) (1 - exp(-rate)) / (1 - exp(-sum of the rates of the parent's children))
            P(dislike) = (1 - P(choice)) x the chance of a dislike when the choice is passed over

        These and the attributes are exact for `tree_sampler.draw`. The bands are approximate, and so are
        "any broad like" and "any dislike", which are 1 - exp(-expected count).
        """
        levels = [output.any_like[None]]
        for rates, parents in zip(torch.split(output.rates, self._sizes)[1:], self._parents, strict=True):
            families = torch.zeros_like(levels[-1]).index_add(0, parents, rates).clamp_min(1e-12)
            levels.append(
                (levels[-1] / torch.expm1(-families)).index_select(0, parents) * torch.expm1(-rates)
            )
        entered = torch.cat(levels)
        dislikes = output.dislikes[self._dislikable] * (1 - entered.index_select(0, self._dislikable))
        profile = [
            torch.ones_like(levels[0]),
            self._bands(output.any_like, self._final @ entered),
            -torch.expm1(-self._stops @ entered)[None],
            -torch.expm1(-dislikes.sum(dim=0))[None],
        ]
        return torch.cat([*levels[1:], dislikes, *profile, *marginals(output.attributes)])

    def likes(self, chances: Tensor, any_like: Tensor) -> Tensor:
        """Return each draw's expected number of likes if it has any, given what this returned for it."""
        return self._final[1:] @ chances[: len(self._final) - 1] / any_like.clamp_min(1e-6)

    def _bands(self, any_like: Tensor, likes: Tensor) -> Tensor:
        """Return the chance of each band of activity, taking the number of likes, given any, as normal."""
        mean = likes / any_like.clamp_min(1e-6)
        deviation = (OVERDISPERSION * (mean - 1).clamp_min(0) + 0.05).sqrt()
        below = torch.special.ndtr((self._band_ends[:, None] - mean) / deviation)
        edges = torch.cat([torch.zeros(1, len(mean)), below, torch.ones(1, len(mean))])
        return torch.cat([1 - any_like[None], any_like * edges.diff(dim=0)])
