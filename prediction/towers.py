"""The network that all CTR and CVR models share: embeddings, pooled history, and one tower per task."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from auctionlab.prediction.batches import Batch, Rows
from auctionlab.prediction.predictor import Log

CTR, CVR = 0, 1


@dataclass(frozen=True)
class Shape:
    """The sizes that a network takes from its log."""

    categories: list[int]
    numbers: int
    history_items: int
    positions: int

    @classmethod
    def of(cls, log: Log, least: "Shape | None" = None) -> "Shape":
        features = log.features
        categories = features.categories.max(axis=0, initial=0) + 1
        items = int(features.histories.items.max(initial=0)) + 1 if features.histories else 0
        positions = int(log.positions.max(initial=0)) + 1
        if least:
            categories, items = np.maximum(categories, least.categories), max(items, least.history_items)
            positions = max(positions, least.positions)
        return cls(categories.tolist(), features.numbers.shape[1], items, positions)


def log_loss(chances: Tensor, events: Tensor, trials: Tensor) -> Tensor:
    """The summed log loss of `events` out of `trials`."""
    chances = bounded(chances)
    return -(events @ chances.log() + (trials - events) @ (-chances).log1p())


def bounded(chances: Tensor) -> Tensor:
    return chances.clamp(1e-12, 1 - 1e-6)


class Tower(nn.Module):
    """An MLP whose first layer also multiplies projections, as taste is a product of user and ad traits."""

    def __init__(self, inputs: int, width: int = 32, products: int | None = None) -> None:
        super().__init__()
        products = products or width // 2
        self.sizes = [width, products, products]
        self.first = nn.Linear(inputs, sum(self.sizes))
        self.hidden = nn.Linear(width + products, width // 2)
        self.output = nn.Linear(width + products + width // 2, 1)

    def represent(self, inputs: Tensor) -> Tensor:
        """What the last layer reads."""
        plain, left, right = self.first(inputs).split(self.sizes, dim=1)
        mixed = torch.cat([plain.relu(), left * right], dim=1)
        return torch.cat([mixed, self.hidden(mixed).relu()], dim=1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.represent(inputs)).squeeze(1)


class Inputs(nn.Module):
    """A row as one vector: its numbers, its categories' embeddings and its pooled history.

    Embeddings start at 0 and are pulled back to it, so 0 is the best guess for a value never seen.
    """

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__()
        size = options.embedding_size
        sizes = torch.tensor(shape.categories, dtype=torch.int64)
        self.field_sizes, self.field_starts = (
            nn.Buffer(part, persistent=False) for part in (sizes, sizes.cumsum(0) - sizes)
        )
        self.embeddings = nn.Parameter(torch.zeros(sum(shape.categories), size))
        self.width = shape.numbers + size * len(shape.categories)
        self.history = History(shape.history_items, self.width, options) if shape.history_items else None
        self.width += size + 1 if self.history else 0

    def forward(self, rows: Rows) -> Tensor:
        codes = rows.categories * (rows.categories < self.field_sizes) + self.field_starts
        embedded = _look_up(self.embeddings, codes.view(-1)).view(len(codes), -1)
        vector = torch.cat([rows.numbers, embedded], dim=1)
        return torch.cat([vector, self.history(rows, vector)], dim=1) if self.history else vector


class History(nn.Module):
    """The mean of a history's embeddings, and its length.

    With attention, each item is weighted by how it relates to the row, as in DIN (Zhou et al., KDD 2018).
    """

    def __init__(self, items: int, row_width: int, options: Any) -> None:
        super().__init__()
        size = options.embedding_size
        self.embeddings = nn.Parameter(torch.zeros(items, size))
        self.attends = options.pooling == "attention" and row_width > 0
        if self.attends:
            self.query = nn.Linear(row_width, size)
            self.relevance = nn.Sequential(nn.Linear(3 * size, 8), nn.ReLU(), nn.Linear(8, 1))

    def forward(self, rows: Rows, vector: Tensor) -> Tensor:
        assert rows.items is not None and rows.item_rows is not None and rows.lengths is not None
        items = _look_up(self.embeddings, rows.items * (rows.items < len(self.embeddings)))
        if self.attends:
            query = _look_up(self.query(vector), rows.item_rows)
            items = items * (1 + self.relevance(torch.cat([items, query, items * query], dim=1)))
        targets = rows.item_rows[:, None].expand_as(items)
        sums = items.new_zeros(len(vector), items.shape[1]).scatter_add(0, targets, items)
        lengths = rows.lengths[:, None].float()
        return torch.cat([sums / lengths.clamp(min=1), lengths.log1p() / 3], dim=1)


def _look_up(table: Tensor, codes: Tensor) -> Tensor:
    """Rows of a table. For narrow rows, gather's gradient is far quicker than an embedding's."""
    return table.gather(0, codes[:, None].expand(-1, table.shape[1]))


class Towers(nn.Module):
    """A model is a subclass with a loss."""

    by_page: ClassVar[bool] = False
    """Whether the loss needs whole pages."""
    teacher: ClassVar["type[Towers] | None"] = None
    """A network that is trained first, for `Batch.taught_cvr`."""
    tasks: ClassVar[tuple[int, ...]] = (CTR, CVR)

    def __init__(self, shape: Shape, options: Any) -> None:
        super().__init__()
        self.options = options
        self.inputs = Inputs(shape, options)
        self.towers = nn.ModuleList(self.new_tower() for _ in (CTR, CVR))
        self.base_logits = nn.Parameter(torch.zeros(2))
        learned = shape.positions - 1 if options.position == "learned" else 0
        self.position_steps = nn.Parameter(torch.zeros(learned, 1))
        self.extend(shape)

    def extend(self, shape: Shape) -> None:
        """Add the parts that this model has beyond the shared ones."""

    def new_tower(self, more_inputs: int = 0) -> Tower:
        return Tower(self.inputs.width + more_inputs, self.options.width)

    def start_at(self, rates: Tensor) -> None:
        """Begin with the log's mean CTR and CVR."""
        self.base_logits.data = rates.logit()

    def rate(self, task: int, vector: Tensor) -> Tensor:
        return (self.towers[task](vector) + self.base_logits[task]).sigmoid()

    def serve(self, task: int, rows: Rows) -> Tensor:
        return self.rate(task, self.inputs(rows))

    def position_factors(self) -> Tensor:
        """Learned factors on CTR, 1 at the top. Steps are held smaller further down, where data is thin."""
        steps = self.position_steps[:, 0]
        scaled = steps * torch.arange(1, len(steps) + 1, device=steps.device).rsqrt()
        return nn.functional.pad(scaled.cumsum(0), (1, 0)).exp()

    def exposure(self, batch: Batch) -> Tensor:
        known = self.options.position == "known"
        return batch.exposure if known else self.position_factors().gather(0, batch.positions)

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError
