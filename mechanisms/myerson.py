"""Myerson's optimal auction: VCG's ranking and threshold payments, in virtual values."""

from typing import ClassVar

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.position import Vcg, Weighted, total_bids
from auctionlab.mechanisms.ranking import tie_priorities
from auctionlab.mechanisms.thresholds import Virtual
from auctionlab.mechanisms.virtual_values import Curves, VirtualValues, virtual_bids
from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.options.optimal import MyersonOptions


class Myerson(Vcg):
    Options: ClassVar[type[MechanismOptions]] = MyersonOptions
    cost: ClassVar[float] = 3
    options: MyersonOptions

    def fit(self, pilot: Pilot) -> None:
        self.priors = VirtualValues.of(pilot, self.options.prior)

    def scores(self, prepared: Weighted, bids: Array) -> Array:
        virtual = virtual_bids(self._curves(prepared), prepared.auctions, bids)
        return np.maximum(virtual, 0) * prepared.weights * (total_bids(bids) >= prepared.reserves)

    def virtual(self, prepared: Weighted, order: Array) -> Virtual:
        auctions = prepared.auctions
        return Virtual(self._curves(prepared), auctions.pcvr, tie_priorities(auctions, order))

    def _curves(self, prepared: Weighted) -> Curves:
        return self.tables(prepared.auctions.catalog, self.priors.curves)
