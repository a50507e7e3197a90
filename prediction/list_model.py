"""Click models of a feed page: MIAA's list model (EPM), and the pointwise model that it is set against."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.prediction.networks import repeatable, run_in_tiles, train

_WIDTH, _HEADS = 32, 4
_STEPS, _PAGES_PER_STEP, _RATE = 3500, 256, 8e-3
_CLICKS_PER_STEP, _FEWEST_STEPS = 25, 20
"""A thin log gets few steps, since more would only learn its noise."""


@dataclass(frozen=True)
class PageLog:
    """Pages × positions, and features on a last axis. Each page was shown `showings` times."""

    features: Array
    """The last feature is 1, or 0 where the position is empty."""
    slots: Array
    showings: int
    clicks: Array


class Pointwise(nn.Module):
    """Scores each item by itself. Its position then multiplies the score by the slot's factor."""

    title = "Training the pointwise model"

    def __init__(self, features: int, slots: Array) -> None:
        super().__init__()
        self.log_slots = torch.tensor(slots).log()
        self.base = nn.Parameter(torch.zeros(()))
        self.embed = nn.Linear(features, 2 * _WIDTH)
        self.alone = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))

    def embedded(self, features: Tensor) -> Tensor:
        """Half are products of projections, as taste is a product of user and item traits."""
        plain, left, right = self.embed(features).split([_WIDTH, _WIDTH // 2, _WIDTH // 2], dim=-1)
        return plain + torch.cat([left * right, left.relu()], dim=-1)

    def logits(self, features: Tensor) -> Tensor:
        return self.alone(self.embedded(features)).squeeze(-1)

    def forward(self, features: Tensor) -> Tensor:
        """The log of each item's CTR."""
        return nn.functional.logsigmoid(self.logits(features) + self.base) + self.log_slots


class ListModel(Pointwise):
    """Self-attention over the page, then an MLP over the whole list with one output for each position."""

    title = "Training the list model"

    def __init__(self, features: int, slots: Array) -> None:
        super().__init__(features, slots)
        length = len(slots)
        self.position = nn.Parameter(torch.zeros(length, _WIDTH))
        self.attend = nn.Linear(_WIDTH, 3 * _WIDTH)
        self.nearness = nn.Parameter(torch.zeros(_HEADS, length, length))
        self.whole = nn.Sequential(
            nn.Linear(2 * length * _WIDTH, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, length)
        )
        self.beside = nn.Linear(_WIDTH, 1)
        self.pair = nn.Linear(features, _WIDTH // 2)
        self.pair_weights = nn.Parameter(0.1 * torch.randn(length, length))

    def logits(self, features: Tensor) -> Tensor:
        present = features[..., -1]
        items = self.embedded(features)
        placed = (items + self.position) * present[..., None]
        query, key, value = self.attend(placed).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        affinity = (query[..., None, :] * key[:, :, None]).sum(-1) / query.shape[-1] ** 0.5
        weights = (affinity + self.nearness - 1e4 * (1 - present[:, None, None, :])).softmax(dim=-1)
        context = (weights[..., None] * value[:, :, None]).sum(-2).transpose(1, 2).flatten(2)
        together = self.whole(torch.cat([placed, context], dim=-1).flatten(1))
        # Attention's weights sum to 1, so it cannot say how strongly two items interact. Their product can.
        own, other = (self.pair(features) * present[..., None]).chunk(2, dim=-1)
        pairs = (own @ other.transpose(1, 2) * self.pair_weights).sum(dim=-1)
        return (self.alone(items) + self.beside(context)).squeeze(-1) + together + pairs

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.logsigmoid(self.logits(features) + self.base + self.log_slots)


def fit_pages(kind: type[Pointwise], log: PageLog, seed: int) -> Arrays:
    """The weights that minimize cross-entropy on the logged clicks."""
    features, shares = torch.tensor(log.features), torch.tensor(log.clicks / log.showings).float()
    typical = float(shares.mean().clamp(1e-7, 0.9))
    with repeatable(seed):
        network = kind(features.shape[-1], log.slots)
        network.base.data += np.log(typical / (1 - typical))

        def loss_at(step: int) -> Tensor:
            pages = torch.randint(len(features), (_PAGES_PER_STEP,))
            log_rates, clicked = network(features[pages]).clamp(max=-1e-6), shares[pages]
            likelihood = clicked * log_rates + (1 - clicked) * (-log_rates.expm1()).log()
            return -(likelihood * features[pages, :, -1]).mean() / typical

        steps = int(np.clip(log.clicks.sum() / _CLICKS_PER_STEP, _FEWEST_STEPS, _STEPS))
        train(network, loss_at, steps, _RATE, kind.title)
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def predict_pages(kind: type[Pointwise], weights: Arrays, slots: Array, features: Array) -> Array:
    """Each item's predicted CTR, pages × positions."""
    with repeatable():
        network = kind(features.shape[-1], slots)
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return run_in_tiles(lambda tile: network(tile).exp().clamp(min=1e-9), features, tile=1024)
