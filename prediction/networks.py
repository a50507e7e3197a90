"""Training and running torch networks so that the same inputs always give the same bits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from auctionlab.common import progress
from auctionlab.common.arrays import Array

_ADAM_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
}


@contextmanager
def repeatable(seed: int = 0) -> Iterator[None]:
    """Seed torch and hold it to one thread, whose sums have one order. The caller's state is put back."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed % 2**63)
            yield
    finally:
        torch.set_num_threads(threads)


class _Adam:
    """torch's Adam as a function. Its class imports the compiler, which takes as long as a small fit."""

    def __init__(self, parameters: list[nn.Parameter], decay: float) -> None:
        self.decay = decay
        self.states = [
            (part, torch.zeros_like(part), torch.zeros_like(part), part.new_zeros((), dtype=torch.float32))
            for part in parameters
        ]

    def step(self, rate: float) -> None:
        """Move the parameters that have a gradient, and clear it."""
        reached = [(part, part.grad, *state) for part, *state in self.states if part.grad is not None]
        if not reached:
            return
        parameters, gradients, means, squares, steps = map(list, zip(*reached, strict=True))
        with torch.no_grad():
            adam(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                lr=rate,
                weight_decay=self.decay,
                **_ADAM_DEFAULTS,
            )
        for part in parameters:
            part.grad = None


def train(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    steps: int,
    rate: float,
    title: str,
    decay: float = 0,
    after_step: Callable[[int], None] | None = None,
) -> None:
    """Minimize ``loss_at(step)`` with Adam. The rate rises for a tenth of the steps, then falls to 0.

    `decay` adds that much of half the squared weights to the loss. Biases go free.
    """
    optimizers = [
        _Adam([part for part in network.parameters() if part.ndim > 1], decay),
        _Adam([part for part in network.parameters() if part.ndim <= 1], 0),
    ]
    network.train().zero_grad()
    with progress.task(title, steps) as advance:
        for step in range(steps):
            loss_at(step).backward()
            for optimizer in optimizers:
                optimizer.step(rate * min(10 * (step + 1) / steps, (steps - step) / (0.9 * steps)))
            if after_step:
                after_step(step)
            advance(1)
    network.eval()


def run_in_tiles(function: Callable[..., Tensor], *inputs: Array, tile: int = 2048) -> Array:
    """Apply `function` to rows in padded tiles, since torch's output varies with the batch size."""
    rows = len(inputs[0])
    outputs = []
    with repeatable(), torch.inference_mode():
        for start in range(0, max(rows, 1), tile):
            padded = [np.zeros((tile, *part.shape[1:]), part.dtype) for part in inputs]
            for target, part in zip(padded, inputs, strict=True):
                target[: rows - start] = part[start : start + tile]
            outputs.append(function(*map(torch.from_numpy, padded))[: rows - start].numpy())
    return np.concatenate(outputs)
