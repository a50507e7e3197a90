"""What learned mechanisms share: a cache by content, retraining, and files that hold only numbers."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from safetensors.numpy import load_file, save

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays, cached
from auctionlab.common.errors import InputError
from auctionlab.common.files import replacing
from auctionlab.common.keys import key
from auctionlab.mechanisms.auctions import Catalog
from auctionlab.mechanisms.mechanism import Mechanism, Pilot
from auctionlab.scenarios.options.learned import SAVED_FORMAT, LearnedOptions, saved_label
from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.schema import Scenario


class LearnedMechanism(Mechanism):
    """A subclass writes `learn` and `use`. All that it learns is in the arrays that pass between them."""

    Options: ClassVar[type[MechanismOptions]] = LearnedOptions
    options: Any
    weights: Arrays
    retrainings = 0

    def learn(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        """Train, without changing the mechanism. When retraining, `start` holds the weights in service."""
        raise NotImplementedError

    def use(self, weights: Arrays, catalog: Catalog) -> None:
        """Get ready to clear auctions with weights that were just learned, cached or loaded."""
        raise NotImplementedError

    def fit(self, pilot: Pilot) -> None:
        path = self.options.load
        if not path:
            self._take(self._learned(pilot, None), pilot.catalog)
            return
        try:
            label: Any = saved_label(path)
            self.options = type(self.options).model_validate(self.options.model_dump() | label["settings"])
            self._take(load_file(path), pilot.catalog)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"mechanism.load: {path} does not fit this market: {error}") from None

    def basis(self, scenario: Scenario) -> dict[str, Any]:
        """One that follows the market meets a change in it only when it is next trained."""
        whole = super().basis(scenario)
        return {"task": whole["task"]} if self.options.follows_market else whole

    def retrained(self, pilot: Pilot) -> Self:
        """A new mechanism, which starts from this one's weights. Forks of a market share the old one."""
        successor = type(self)(self.options)
        successor.retrainings = self.retrainings + 1
        successor._take(self._learned(pilot, self.weights), pilot.catalog)
        return successor

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file for the option `load`."""
        label = {"format": SAVED_FORMAT, "slots": self._slot_count, "settings": self.options.settings()}
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as draft:
            draft.write_bytes(save(self.weights, {"auctionlab": json.dumps(label)}))

    def _take(self, weights: Arrays, catalog: Catalog) -> None:
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise InputError(f"mechanism: some weights of {self.options.type} are not numbers.")
        self.weights, self._slot_count = weights, len(catalog.slots)
        self.use(weights, catalog)

    def _learned(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        if not type(self).__module__.startswith("auctionlab."):
            return self.learn(pilot, start)  # the cache cannot tell when a plugin's code has changed
        inputs = (self.options.settings(), pilot.content(), start and sorted(start.items()))
        return cached("mechanisms", inputs, lambda: self.learn(pilot, start))


def name_keys(names: Sequence[str]) -> Array:
    """Advertisers' or groups' names as numbers that can be kept among weights. Ids differ between markets."""
    return np.array([key(name) for name in names], np.int64)


def name_codes(known: Array, names: Sequence[str]) -> Array:
    """For each name, 1 + its place among the `known` keys, or 0 if training never saw it."""
    places = {name: place + 1 for place, name in enumerate(known.tolist())}
    return np.array([places.get(name, 0) for name in name_keys(names).tolist()], np.int64)
