"""The GAN of Han et al. (2023), section 3.3 and Figure 12, trained on a panel's raw rows.

Its discriminator sees real people, so what it makes carries no privacy guarantee. It is for an operator
whose panel consented to that, and is the baseline for the private generator.

The hidden layers and the optimiser are the paper's. There are three departures. A row is a whole person. The
generator minimises -log D(G(z)), the non-saturating form of the paper's equation 2. And its outputs are
chances that are drawn from, by the straight-through Gumbel-softmax (Jang, Gu and Poole, 2017): read directly
as rows, they collapsed to one person on the Young People Survey.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from horoball.arrays import Bools, Floats, Ints
from horoball.schema import Person, Schema

# These settings are the paper's: widths from Figure 12, Adam's settings from section 3.3, and the rest
# from its appendix.
NOISE_DIMENSIONS = 100
GENERATOR_WIDTHS = (50, 150, 80, 15)
DISCRIMINATOR_WIDTHS = (100, 150, 50, 30, 10)
EPOCHS = 50
BATCH = 50
LEARNING_RATE = 0.0002
MOMENTUM = 0.5

# The paper gives neither LeakyReLU's slope nor the dropout rate. These values were chosen, and not tuned.
LEAK = 0.2
DROPOUT = 0.3

WIDEST_FIRST_LAYER = 256
"""The greatest width of the discriminator's first layer, which bounds the work of training.

In the paper that layer is as wide as a row, and here a row can have thousands of columns.
"""
LEAST_CHANCE = 1e-6
"""The smallest chance that the GAN works with, which keeps its logits finite."""


@dataclass(frozen=True, eq=False)
class RowLayout:
    """The encoding of a person as one row of yes and no, for the GAN.

    The columns are each like and each dislike that the panel holds, and then the attribute values.
    """

    schema: Schema
    liked: Ints
    disliked: Ints

    @classmethod
    def of(cls, schema: Schema, panel: Sequence[Person]) -> "RowLayout":
        """Return the row layout that has a column for each like and dislike that anyone in a panel states."""
        liked = np.unique(np.concatenate([person.likes for person in panel]))
        disliked = np.unique(np.concatenate([person.dislikes for person in panel]))
        return cls(schema, liked, disliked)

    def row(self, person: Person) -> Bools:
        """Encode a person as a row of yes and no."""
        values = [
            np.arange(-1, len(attribute.values)) == value
            for attribute, value in zip(self.schema.attributes, person.attributes, strict=True)
        ]
        stated = [np.isin(self.liked, person.likes), np.isin(self.disliked, person.dislikes)]
        return np.concatenate([*stated, *values])

    @property
    def sizes(self) -> list[int]:
        """The widths of a row's blocks: the interests, then each attribute with a first column for unknown."""
        return [
            len(self.liked) + len(self.disliked),
            *(len(attribute.values) + 1 for attribute in self.schema.attributes),
        ]

    def drawn(self, outputs: Tensor) -> Tensor:
        """Draw rows of 0 and 1 from the generator's outputs, with the gradient of a relaxed draw at temperature 1.

        An interest with output x has the chance (1 + tanh x) / 2 = sigmoid(2x). An attribute has softmax(2x).
        """
        interests, *attributes = torch.split(outputs, self.sizes, dim=1)
        soft = (1 + torch.tanh(interests + torch.rand_like(interests).logit(LEAST_CHANCE) / 2)) / 2
        values = [nn.functional.gumbel_softmax(2 * block, hard=True) for block in attributes]
        return torch.cat([soft + (soft.round() - soft).detach(), *values], dim=1)

    def person(self, row: Floats) -> Person:
        """Decode a drawn row as a person. A dislike overrules a like of the same category."""
        interests, *values = np.split(row > 0.5, np.cumsum(self.sizes)[:-1])
        likes = self.liked[interests[: len(self.liked)]]
        dislikes = self.disliked[interests[len(self.liked) :]]
        attributes = np.array([block.argmax() - 1 for block in values], np.int64)
        return Person(np.setdiff1d(likes, dislikes), dislikes, attributes)


def synthesize(
    schema: Schema, panel: Sequence[Person], count: int, *, epochs: int = EPOCHS, seed: int = 0
) -> list[Person]:
    """Train the GAN on a panel, and return `count` generated people. Someone in the panel must state an interest."""
    layout = RowLayout.of(schema, panel)
    rows = torch.from_numpy(np.stack([layout.row(person) for person in panel]))
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        generator = _trained(layout, rows, epochs)
        with torch.no_grad():
            batches = (
                layout.drawn(generator(noise))
                for noise in torch.split(torch.randn(count, NOISE_DIMENSIONS), 1024)
            )
            return [layout.person(row) for batch in batches for row in batch.numpy()]


def _trained(layout: RowLayout, rows: Tensor, epochs: int) -> nn.Module:
    """Train the GAN, with one step of each network on every batch, and return the generator.

    The discriminator sees each row less the panel's means.
    """
    width = rows.shape[1]
    generator = _perceptron([NOISE_DIMENSIONS, *GENERATOR_WIDTHS, width], dropout=0)
    # Starting from the panel's own means does for the generator what the paper's standardising does.
    means = rows.sum(dim=0) / len(rows)
    start = means.logit(LEAST_CHANCE)
    start[layout.sizes[0] :] = (means[layout.sizes[0] :] + LEAST_CHANCE).log()
    generator.get_parameter(f"{len(generator) - 1}.bias").data.copy_(start / 2)
    # The discriminator ends in a logit: the paper's sigmoid is part of the loss, where it is stable.
    discriminator = _perceptron([width, min(width, WIDEST_FIRST_LAYER), *DISCRIMINATOR_WIDTHS, 1], DROPOUT)
    optimisers = [
        torch.optim.Adam(network.parameters(), LEARNING_RATE, betas=(MOMENTUM, 0.999), fused=True)
        for network in (discriminator, generator)
    ]
    softplus = nn.functional.softplus
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(rows)), BATCH):
            real = rows[batch].float() - means
            made = layout.drawn(generator(torch.randn(len(batch), NOISE_DIMENSIONS))) - means
            _descend(optimisers[0], softplus(-discriminator(real)) + softplus(discriminator(made.detach())))
            _descend(optimisers[1], softplus(-discriminator(made)))
    return generator


def _descend(optimiser: torch.optim.Optimizer, losses: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(losses.mean(), inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def _perceptron(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Return linear layers with LeakyReLU between them, and dropout after each hidden layer but the last."""
    layers: list[nn.Module] = []
    for number, (inputs, outputs) in enumerate(pairwise(widths), 2):
        layers.append(nn.Linear(inputs, outputs))
        if number < len(widths):
            layers.append(nn.LeakyReLU(LEAK))
        if number < len(widths) - 1 and dropout:
            layers.append(nn.Dropout(dropout))
    return nn.Sequential(*layers)
