"""Truthful bids for a block: value × predicted CVR, with values that may be drawn per request."""

from typing import Any

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array, inline, kernel
from auctionlab.common.keys import derive, derive_all, key, unit
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.scenarios.bundles import Bundles
from auctionlab.scenarios.distributions import Distribution, drawn_per_request
from auctionlab.simulator.bundles import Pairing

# Quantiles are tabulated at the float32 tail shares with 6 mantissa bits, so knots crowd into the tails.
_SPARE_BITS = 23 - 6
_LEAST_TAIL = 2.0**-32
_FIRST_KNOT = int(np.float32(_LEAST_TAIL).view(np.int32)) >> _SPARE_BITS
_KNOTS = (int(np.float32(0.5).view(np.int32)) >> _SPARE_BITS) - _FIRST_KNOT + 2


class Values:
    def __init__(self, roster: Roster, catalog: Catalog, bundles: Bundles | None = None) -> None:
        self.pairing = Pairing.of(bundles, roster, catalog)
        self.table = (np.append(roster.value, 0)[catalog.sponsors] * catalog.pcvr).astype(np.float32)
        self.typical_bid = _typical(self.table, catalog.sponsors, len(roster))
        """Each advertiser's mean truthful bid."""
        self.value_keys = derive_all(key("value per request"), roster.keys)
        self.throttle_keys = derive_all(key("throttle"), roster.keys)
        self.curve_of = np.full(len(roster) + 1, -1, np.int32)
        curves: list[Array] = []
        for name, spec in roster.specs.items():
            if (
                isinstance(spec.value, Distribution)
                and drawn_per_request(spec.value)
                and spec.value.average()
            ):
                self.curve_of[roster.ids[name]] = len(curves)
                curves.append(_relative_quantiles(spec.value))
        self.curves = np.array(curves, np.float32).reshape(-1, 2 * _KNOTS)

    def truthful(self, auctions: Auctions, participation: Array | None = None) -> Array:
        """Sides × candidates × requests. 0 where the ad is not in the auction."""
        truthful = auctions.lookup(self.table)
        if truthful.shape[2] != len(auctions) or self.table.shape[2] == 1:
            truthful = np.repeat(truthful, len(auctions), axis=2)
        if len(self.curves):
            _draw_values(
                truthful, auctions.sponsors, auctions.keys, self.value_keys, self.curve_of, self.curves
            )
        if self.pairing:
            self.pairing.apply(auctions, truthful)
        if participation is not None:
            _throttle(truthful, auctions.sponsors, auctions.keys, self.throttle_keys, participation)
        return truthful


def _typical(table: Array, sponsors: Array, count: int) -> Array:
    owners = np.broadcast_to(sponsors, table.shape).ravel() + 1
    return (np.bincount(owners, table.ravel(), count + 1) / np.bincount(owners, None, count + 1).clip(min=1))[
        1:
    ]


def _relative_quantiles(distribution: Distribution) -> Array:
    tails = ((np.arange(_KNOTS, dtype=np.int32) + _FIRST_KNOT) << _SPARE_BITS).view(np.float32).astype(float)
    return distribution.quantile(np.concatenate([tails, 1 - tails])) / distribution.average()


@inline
def _quantile(curve: Array, bits: Any) -> Any:
    """Interpolate the curve at a uniform draw: the sign of `bits` picks the tail, and the rest the depth."""
    tail = np.float32(_LEAST_TAIL) + np.float32(np.int32(bits & 0x7FFFFFFF)) * np.float32(_LEAST_TAIL)
    position = np.float32(tail).view(np.int32)
    knot = np.uint32((position >> _SPARE_BITS) - _FIRST_KNOT + _KNOTS * (bits < 0))
    along = np.float32(position & (2**_SPARE_BITS - 1)) * np.float32(2.0**-_SPARE_BITS)
    return curve[knot] + along * (curve[knot + np.uint32(1)] - curve[knot])


@kernel
def _draw_values(
    truthful: Array, sponsors: Array, keys: Array, value_keys: Array, curve_of: Array, curves: Array
) -> None:
    draws = np.empty(len(keys), np.float32)
    for side in range(len(truthful)):
        for candidate in range(truthful.shape[1]):
            owners, row = sponsors[side, candidate], truthful[side, candidate]
            if len(owners) > 1:
                for r, owner in enumerate(owners):
                    if curve_of[owner] >= 0:
                        row[r] *= _quantile(curves[curve_of[owner]], derive(keys[r], value_keys[owner]))
            elif len(owners) and curve_of[owners[0]] >= 0:
                curve, own_key = curves[curve_of[owners[0]]], value_keys[owners[0]]
                for r in range(len(keys)):
                    draws[r] = _quantile(curve, derive(keys[r], own_key))
                for r in range(len(keys)):
                    row[r] *= draws[r]


@kernel
def _throttle(
    truthful: Array, sponsors: Array, keys: Array, throttle_keys: Array, participation: Array
) -> None:
    enters = np.empty(len(keys), np.float32)
    for side in range(len(truthful)):
        for candidate in range(truthful.shape[1]):
            owners = sponsors[side, candidate]
            if len(owners) > 1:
                for r in range(len(keys)):
                    owner = np.uint32(max(owners[r], 0))
                    luck = unit(derive(keys[r], throttle_keys[owner]))
                    enters[r] = (owners[r] < 0) | (luck < participation[owner])
            elif len(owners) and owners[0] >= 0 and participation[owners[0]] < 1:
                own_key, chance = throttle_keys[owners[0]], participation[owners[0]]
                for r in range(len(keys)):
                    enters[r] = unit(derive(keys[r], own_key)) < chance
            else:
                continue
            for affected in range(len(truthful)):
                row = truthful[affected, candidate]
                for r in range(len(keys)):
                    row[r] *= enters[r]
