"""The network that CTR and CVR models share: embeddings, and one tower per task."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_EMBEDDING_SIZE = 4


class Tower(nn.Module):
    """An MLP whose first layer also multiplies projections, as taste is a product of user and ad traits."""

    def __init__(self, inputs: int, width: int = 32, products: int = 16) -> None:
        super().__init__()
        self.sizes = [width, products, products]
        self.first = nn.Linear(inputs, sum(self.sizes))
        self.hidden = nn.Linear(width + products, width)
        self.output = nn.Linear(width, 1)
        self.shortcut = nn.Linear(width + products, 1, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        plain, left, right = self.first(inputs).split(self.sizes, dim=1)
        mixed = torch.cat([plain.relu(), left * right], dim=1)
        return (self.output(self.hidden(mixed).relu()) + self.shortcut(mixed)).squeeze(1)


class Towers(nn.Module):
    def __init__(self, category_sizes: Sequence[int], numbers: int, base_rates: Sequence[float]) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(
            nn.Embedding(size, _EMBEDDING_SIZE, padding_idx=0) for size in category_sizes
        )
        for weight in self.embeddings.parameters():
            nn.init.zeros_(weight)
        inputs = numbers + _EMBEDDING_SIZE * len(category_sizes)
        self.towers = nn.ModuleList(Tower(inputs) for _ in base_rates)
        self.base_logits = nn.Parameter(torch.tensor(base_rates).logit(1e-7))

    def forward(self, categories: Tensor, numbers: Tensor) -> Tensor:
        """Logits, rows × tasks."""
        embedded = [table(categories[:, field]) for field, table in enumerate(self.embeddings)]
        inputs = torch.cat([numbers, *embedded], dim=1)
        return torch.stack([tower(inputs) for tower in self.towers], dim=1) + self.base_logits
