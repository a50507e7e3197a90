"""The parts that DNA's and MIAA's networks share."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.prediction.networks import repeatable, run_in_tiles

IDENTITY_SIZE = 8
RETRAINING_SHARE = 4
"""Retraining takes the last 1 in this many steps of the schedule."""
_PREFIX = "network."
_ROWS_PER_TILE = 4096
Network = TypeVar("Network", bound=nn.Module)


class Identity(nn.Module):
    """Embeds an ad's advertiser and group. Code 0, for a name that training never saw, stays all zeros."""

    def __init__(self, habits: Arrays) -> None:
        super().__init__()
        self.advertisers, self.groups = (
            nn.Embedding(len(habits[names]) + 1, IDENTITY_SIZE, padding_idx=0)
            for names in ("advertisers", "groups")
        )
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def forward(self, advertisers: Tensor, groups: Tensor) -> Tensor:
        return self.advertisers(advertisers) + self.groups(groups)


def silent(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts at 0, so that an untrained network runs a plain auction."""
    layer = nn.Linear(inputs, outputs)
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def weights_of(network: nn.Module) -> Arrays:
    return {_PREFIX + name: tensor.numpy() for name, tensor in network.state_dict().items()}


def restored(build: Callable[[], Network], weights: Arrays) -> Network:
    with repeatable():
        network = build()
    own = {name.removeprefix(_PREFIX): array for name, array in weights.items() if name.startswith(_PREFIX)}
    network.load_state_dict({name: torch.tensor(array) for name, array in own.items()})
    return network


def inherit(network: nn.Module, habits: Arrays, start: Arrays) -> None:
    """Start from earlier weights. Embeddings follow their names, since advertisers come and go."""
    state = {name: torch.tensor(start[_PREFIX + name]) for name in network.state_dict()}
    for names in ("advertisers", "groups"):
        places = {name: place + 1 for place, name in enumerate(start[names].tolist())}
        table = f"identity.{names}.weight"
        state[table] = state[table][[0, *(places.get(name, 0) for name in habits[names].tolist())]]
    network.load_state_dict(state)


def stage(step: int, steps: int, retraining: bool) -> float:
    """How far along its schedule training is, from 0 to 1."""
    done = step / max(1, steps - 1)
    return 1 - (1 - done) / RETRAINING_SHARE if retraining else done


def over_profiles(network: nn.Module, inputs: tuple[Array, ...], rows_each: int) -> Array:
    return run_in_tiles(network, *inputs, tile=max(1, min(256, _ROWS_PER_TILE // max(1, rows_each))))


def tensors(arrays: tuple[Array, ...], profiles: Array) -> list[Tensor]:
    return [torch.from_numpy(np.ascontiguousarray(array[profiles])) for array in arrays]
