"""What one arm leaves behind in one replication."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.simulator.ledger import COLUMNS, Day
from auctionlab.studies.gauge import Readings


@dataclass(frozen=True)
class Days:
    """Finished days, stacked on the first axis. See `Day` for the fields."""

    number: Array
    requests: Array
    books: Array
    budget: Array
    allowance: Array
    present: Array
    by_slot: Array
    organic_gmv: Array

    @classmethod
    def of(cls, days: Sequence[Day]) -> "Days":
        return cls(
            *(stacked([np.asarray(getattr(day, field.name)) for day in days]) for field in fields(cls))
        )

    def since(self, day: int) -> "Days":
        first = int(np.searchsorted(self.number, day))
        return Days(*(part[first:] for part in vars(self).values()))

    def before(self, day: int) -> "Days":
        end = int(np.searchsorted(self.number, day))
        return Days(*(part[:end] for part in vars(self).values()))

    def __getitem__(self, column: str) -> Array:
        """One of the ledger's columns, days × advertisers."""
        return self.books[..., COLUMNS.index(column)]


@dataclass(frozen=True)
class Rounds:
    """Every round since the warm-up, on the first axis."""

    requests: Array
    revenue: Array
    bids: Array
    truthful_bids: Array
    panel: Array
    """The ids of the advertisers whose multipliers are followed."""
    multipliers: Array
    """Rounds × panel."""


@dataclass(frozen=True)
class ArmRun:
    names: Array
    """By advertiser id, as are the next four."""
    groups: Array
    objectives: Array
    values: Array
    gains: Array
    """The share of its value that each advertiser could still gain by scaling its bids."""
    days: Days
    rounds: Rounds
    frozen: Days | None
    """The long-run days at the baseline's bids. None for the baseline."""
    readings: Readings

    def as_arrays(self) -> Arrays:
        """Every array under its path, such as ``days/books``."""
        return dict(_flattened(self, ""))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ArmRun":
        nested: dict[str, Any] = {"readings": {}}
        for path, array in arrays.items():
            *parents, name = path.split("/")
            reduce(lambda part, parent: part.setdefault(parent, {}), parents, nested)[name] = array
        nested["frozen"] = Days(**nested["frozen"]) if "frozen" in nested else None
        nested["days"], nested["rounds"] = Days(**nested["days"]), Rounds(**nested["rounds"])
        return cls(**nested)


def _flattened(part: Any, path: str) -> Iterator[tuple[str, Array]]:
    if isinstance(part, dict) or is_dataclass(part):
        for name, inner in (part if isinstance(part, dict) else vars(part)).items():
            yield from _flattened(inner, f"{path}/{name}" if path else name)
    elif part is not None:
        array = np.asarray(part)
        yield path, array.astype(str) if array.dtype == object else array


def stacked(arrays: Sequence[Array]) -> Array:
    """Stack arrays that may have grown, as advertisers entered or slots were added. Zeros fill the gaps."""
    whole = np.zeros(
        (len(arrays), *np.max([array.shape for array in arrays], axis=0).astype(int)), arrays[0].dtype
    )
    for index, array in enumerate(arrays):
        corner: tuple[Any, ...] = (index, *map(slice, array.shape))
        whole[corner] = array
    return whole
