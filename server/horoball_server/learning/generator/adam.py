"""Adam with a learning rate that is given at each step.

The update is torch's own. Its optimiser classes are left aside, since building one imports torch's compiler, which
takes longer than a small generator's whole training.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

BETAS = (0.9, 0.95)
"""The decay of Adam's first and second moments. Chosen, not tuned."""


class Adam:
    """Adam's moments for some parameters that share a learning rate."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float) -> None:
        self._parameters = list(parameters)
        self._learning_rate = learning_rate
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._steps = [torch.zeros(()) for _ in self._parameters]

    def step(self, pace: float) -> None:
        """Move the parameters against their gradients at `pace` times the learning rate, and clear the gradients."""
        gradients = [
            torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for parameter in self._parameters
        ]
        with torch.no_grad():
            adam(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=pace * self._learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
        for parameter in self._parameters:
            parameter.grad = None
