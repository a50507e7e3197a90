"""What the platform's model may read about a user and an ad."""

from dataclasses import dataclass, replace

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.prediction.predictor import Features, Histories, Log
from auctionlab.scenarios.options.predictions import PredictorOptions
from auctionlab.simulator.inventory import Inventory
from auctionlab.simulator.pilots import Shown
from auctionlab.simulator.traits import profile_histories


@dataclass(frozen=True)
class Signals:
    names: list[str]
    histories: tuple[Array, Array] | None
    ad_keys: Array
    """The ads that have a code, from 1 on. Any other ad is 0, and is judged by its traits alone."""

    @classmethod
    def of(cls, options: PredictorOptions, inventory: Inventory, seed: int) -> "Signals":
        histories = (
            profile_histories(seed, inventory.user_traits, options.history) if options.history else None
        )
        return cls(list(options.features), histories, np.zeros(0, np.int64))

    def knowing(self, ad_keys: Array) -> "Signals":
        """These signals, with codes for more ads."""
        new = ad_keys[~np.isin(ad_keys, self.ad_keys)]
        return replace(self, ad_keys=np.append(self.ad_keys, new))

    def features(self, inventory: Inventory, profiles: Array, ads: Array) -> Features:
        ids = {"user_id": profiles + 1, "ad_id": places(inventory.ad_keys, self.ad_keys)[ads] + 1}
        traits = {"user_traits": inventory.user_traits[profiles], "ad_traits": inventory.ad_traits[ads]}

        def chosen(columns: dict[str, Array], dtype: type) -> Array:
            parts = [part for name, part in columns.items() if name in self.names]
            return np.column_stack([np.zeros((len(ads), 0), dtype), *parts]).astype(dtype, copy=False)

        histories = Histories(*self.histories, profiles) if self.histories else None
        return Features(chosen(ids, np.int64), chosen(traits, np.float32), histories)

    def log(self, inventory: Inventory, shown: Shown) -> Log:
        features = self.features(inventory, shown.profiles, shown.ads)
        counts = shown.impressions, shown.clicks, shown.conversions
        return Log(features, shown.exposure, *counts, shown.maturity, shown.positions, shown.pages)


def places(keys: Array, known: Array) -> Array:
    """Where each key stands among the `known` ones, or −1."""
    if not len(known):
        return np.full(keys.shape, -1)
    order = np.argsort(known)
    found = order.take(np.searchsorted(known[order], keys), mode="clip")
    return np.where(known[found] == keys, found, -1)
