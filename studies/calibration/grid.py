"""Auctions laid out as tables, as calibration completes them."""

from dataclasses import dataclass, fields

import numpy as np

from auctionlab.common.arrays import Array

JUST_ABOVE = 1.0001


@dataclass(frozen=True)
class Grid:
    """Requests × candidates, best first. A vacant place has the advertiser −1, and NaN elsewhere."""

    row: Array
    """In the log, and −1 for a rival that was drawn."""
    advertiser: Array
    bid: Array
    pctr: Array
    ctr: Array
    cvr: Array
    price: Array
    shown: Array

    def parts(self) -> list[Array]:
        return [getattr(self, part.name) for part in fields(self)]

    def weights(self, squashing: float) -> Array:
        """What multiplies each bid to give its score."""
        return np.where(self.advertiser >= 0, self.pctr.astype(float) ** squashing, np.nan)
