"""The contract of a CTR and CVR model, and the data that it sees."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.options.predictions import PredictionOptions, PredictorOptions


@dataclass(frozen=True)
class Histories:
    """Lists of item codes, of any lengths, laid end to end."""

    items: Array
    starts: Array
    """List `i` is ``items[starts[i] : starts[i + 1]]``."""
    owners: Array
    """Each row's list."""


@dataclass(frozen=True)
class Features:
    """One row for each pair of a user and an ad."""

    categories: Array
    """Integer codes, rows × fields. 0 stands for a value that training never saw."""
    numbers: Array
    """float32, rows × fields."""
    histories: Histories | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Array | slice) -> "Features":
        histories = self.histories and replace(self.histories, owners=self.histories.owners[rows])
        return Features(_rows_of(self.categories, rows), _rows_of(self.numbers, rows), histories)


def _rows_of(table: Array, rows: Array | slice) -> Array:
    """``table[rows]``. For row numbers, `take` is several times quicker."""
    return table.take(rows, axis=0) if isinstance(rows, np.ndarray) and rows.dtype != bool else table[rows]


@dataclass(frozen=True)
class Log:
    """Impressions and what came of them. One row may stand for many identical impressions."""

    features: Features
    exposure: Array
    """The factor by which the row's slot is known to multiply CTR."""
    impressions: Array
    clicks: Array
    conversions: Array
    maturity: Array
    """The share of the row's conversions that have had time to come in."""
    positions: Array
    """0 is the top."""
    pages: Array
    """Rising numbers, equal for rows that were shown together."""

    @classmethod
    def of_pairs(cls, features: Features, impressions: Array, clicks: Array, conversions: Array) -> "Log":
        """A log in which each ad was shown alone, and every conversion is in."""
        rows = len(features)
        ones = np.ones(rows)
        return cls(
            features, ones, impressions, clicks, conversions, ones, np.zeros(rows, int), np.arange(rows)
        )

    def __len__(self) -> int:
        return len(self.impressions)

    def __getitem__(self, rows: Array | slice) -> "Log":
        return Log(*(part[rows] for part in vars(self).values()))


class Predictor:
    """Learns CTR and CVR from a log."""

    Options: ClassVar[type[PredictionOptions]] = PredictorOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    def fit(self, log: Log, seed: int) -> None:
        raise NotImplementedError

    def predict(self, features: Features) -> tuple[Array, Array]:
        """Each row's CTR in a slot whose factor is 1, and its CVR given a click."""
        raise NotImplementedError

    def launch(self, pilot: Log, seed: int) -> None:
        """Fit a market's pilot. Every worker does, so a costly model may keep the result in a cache."""
        self.fit(pilot, seed)

    def retrained(self, log: Log, seed: int) -> Self:
        """A new model that has learned from a later log. This one stays as it is."""
        model = type(self)(self.options)
        model.fit(log, seed)
        return model
