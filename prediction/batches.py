"""A log as tensors, and the batches in which a network meets it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auctionlab.common.arrays import Array
from auctionlab.prediction.predictor import Features, Log

_DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Rows:
    """What a network may read when it serves."""

    categories: Tensor
    numbers: Tensor
    items: Tensor | None = None
    """The rows' histories end to end, with no padding."""
    item_rows: Tensor | None = None
    """The row to which each item belongs."""
    lengths: Tensor | None = None


@dataclass(frozen=True)
class Batch:
    """Rows and their outcomes. Counts are weighted so that a batch holds one click on average."""

    rows: Rows
    positions: Tensor
    exposure: Tensor
    maturity: Tensor
    impressions: Tensor
    clicks: Tensor
    conversions: Tensor
    taught_cvr: Tensor
    """What a teacher that was trained beforehand predicts."""
    page_size: int
    """Rows come page by page, and a short page is filled up with rows of no impressions."""


class Reader:
    """Gathers rows of features on a device."""

    def __init__(self, features: Features, device: str = "cpu") -> None:
        self.device = device
        self.categories = self.tensor(features.categories, np.int64)
        self.numbers = self.tensor(features.numbers, np.float32)
        histories = features.histories
        self.histories = histories and [
            self.tensor(part, np.int64) for part in (histories.items, histories.starts, histories.owners)
        ]

    def tensor(self, array: Array, dtype: type) -> Tensor:
        return torch.as_tensor(np.require(array, dtype, ["C", "W"]), device=self.device)

    def rows(self, which: Tensor) -> Rows:
        categories, numbers = self.categories.index_select(0, which), self.numbers.index_select(0, which)
        if not self.histories:
            return Rows(categories, numbers)
        items, starts, owners = self.histories
        lists = owners.index_select(0, which)
        ends = starts.index_select(0, lists + 1)
        lengths = ends - starts.index_select(0, lists)
        item_rows = torch.repeat_interleave(lengths)
        shifts = (ends - lengths.cumsum(0)).index_select(0, item_rows)
        places = torch.arange(len(item_rows), device=self.device) + shifts
        return Rows(categories, numbers, items.index_select(0, places), item_rows, lengths)


def page_starts(log: Log) -> Array:
    """The first row of each page, and then the number of rows."""
    return np.flatnonzero(np.diff(log.pages, prepend=log.pages[0] - 1, append=log.pages[-1] + 1))


def batches(
    log: Log, taught_cvr: Array, size: int, steps: int, by_page: bool, device: str, draws: np.random.Generator
) -> Iterator[Batch]:
    """Rows with rare events are drawn more often and weighted less, which leaves every loss unbiased."""
    starts = page_starts(log) if by_page else np.arange(len(log) + 1)
    lengths = np.diff(starts)
    counts = np.stack([log.impressions, log.clicks, log.conversions], axis=1).astype(float)
    chances = np.add.reduceat(counts @ (1 / counts.sum(axis=0).clip(min=1)), starts[:-1])
    chances /= chances.sum()
    units, page_size = max(1, round(size / lengths.mean())), int(lengths.max())
    counts /= np.repeat(chances, lengths)[:, None] * units * max(log.clicks.sum(), 1)

    reader = Reader(log.features, device)
    table = reader.tensor(np.column_stack([log.exposure, log.maturity, counts, taught_cvr]), np.float32)
    positions, first_rows = reader.tensor(log.positions, np.int64), reader.tensor(starts, np.int64)
    places = torch.arange(page_size, device=device)
    at_once = max(1, _DRAWS_AT_ONCE // units)
    for step in range(0, steps, at_once):
        drawn = _systematic_sample(chances, min(at_once, steps - step) * units, draws)
        for chosen in reader.tensor(drawn, np.int64).view(-1, units):
            which = chosen
            if page_size > 1:
                wanted = first_rows[chosen, None] + places
                which = wanted.minimum(first_rows[chosen + 1, None] - 1).view(-1)
            columns = table.index_select(0, which).T.contiguous()
            if page_size > 1:
                columns[2:5] *= wanted.view(-1) == which
            exposure, maturity, shown, clicks, conversions, taught = columns
            yield Batch(
                reader.rows(which),
                positions.index_select(0, which),
                exposure,
                maturity,
                shown,
                clicks,
                conversions,
                taught,
                page_size,
            )


def _systematic_sample(chances: Array, size: int, draws: np.random.Generator) -> Array:
    """Each index comes up its expected number of times, rounded up or down, in random order."""
    edges = np.minimum(np.cumsum(chances) * size + draws.random(), size).astype(np.int64)
    edges[-1] = size
    return draws.permutation(np.repeat(np.arange(len(chances)), np.diff(edges, prepend=0)))
