"""The contract of a CTR and CVR model, and the data that it sees."""

from dataclasses import dataclass
from typing import Any, ClassVar

from auctionlab.common.arrays import Array
from auctionlab.scenarios.options.predictions import PredictionOptions, TrainedOptions


@dataclass(frozen=True)
class Features:
    """One row for each pair of a user and an ad."""

    categories: Array
    """Integer codes, rows × fields. 0 stands for a value that training never saw."""
    numbers: Array
    """float32, rows × fields."""

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True)
class Log:
    """Impressions and what came of them. One row may stand for many identical impressions."""

    features: Features
    exposure: Array
    """The factor by which the row's slot multiplies CTR."""
    impressions: Array
    clicks: Array
    conversions: Array


class Predictor:
    """Learns CTR and CVR from a log."""

    Options: ClassVar[type[PredictionOptions]] = TrainedOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    def fit(self, log: Log, seed: int) -> None:
        raise NotImplementedError

    def predict(self, features: Features) -> tuple[Array, Array]:
        """Each row's CTR in a slot whose factor is 1, and its CVR given a click."""
        raise NotImplementedError
