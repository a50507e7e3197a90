"""What a mechanism may see: the platform's catalog, and a block of auctions drawn from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, kernel


@dataclass(frozen=True, eq=False)
class Lists:
    """The platform's beliefs about a feed. A list is a profile's organic items with one ad put in."""

    ad_pctr: Array
    """Positions × candidates × profiles."""
    organic_pctr: Array
    """Organic items × the ad's positions × candidates × profiles."""
    pctr_without_ad: Array
    """Organic items × profiles, as are `pointwise_pctr` and `organic_gmv`."""
    pointwise_pctr: Array
    """Of each item by itself, in a position whose factor is 1."""
    ad_pcvr: Array
    """Candidates × profiles."""
    organic_features: Array
    """Organic items × profiles × features."""
    organic_gmv: Array
    """Per click."""
    models: dict[str, Any] = field(default_factory=dict)
    """The weights behind these predictions, under a digest of what they were fitted for."""

    @cached_property
    def organic_gain(self) -> Array:
        """How much each list changes the organic items' expected GMV, against the page with no ad."""
        change = self.organic_pctr - self.pctr_without_ad[:, None, None]
        return np.asarray(np.einsum("ijcp,ip->jcp", change, self.organic_gmv))


@dataclass(frozen=True, eq=False)
class Catalog:
    """The platform's beliefs about every user profile and its candidate ads. It holds no truth.

    Tables are shaped candidates × profiles. A last axis of length 1 stands for every profile alike.
    """

    slots: Array
    """The factor by which each slot multiplies an ad's CTR."""
    ads: Array
    """Ad ids."""
    sponsors: Array
    """Advertiser ids, sides × candidates × profiles. An ad has one sponsor per side, or −1 for none."""
    pctr: Array
    pcvr: Array
    segments: Array
    """The traffic segment of each profile."""
    user_features: Array
    """Profiles × features."""
    ad_features: Array
    """Ad ids × features."""
    names: tuple[str, ...]
    """By advertiser id, as are `groups` and `order_values`."""
    groups: tuple[str, ...]
    order_values: Array
    lists: Lists | None = None
    """On a feed, where `slots` are its positions and a page holds one ad at most."""
    derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)
    """Tables that mechanisms computed from this catalog; see `Mechanism.tables`."""

    def __deepcopy__(self, memo: Any) -> "Catalog":
        return self


class Auctions:
    """A block of requests. Its arrays are shaped candidates × requests, or broadcast to that."""

    def __init__(self, catalog: Catalog, profiles: Array, keys: Array, rows: Array | None = None) -> None:
        self.catalog = catalog
        self.slots = catalog.slots
        self.profiles = profiles
        self.keys = keys
        """One 64-bit key per request: the only source of a mechanism's randomness."""
        self.rows = rows
        """The catalog row of each candidate, where the block holds only some of the candidates."""

    def __len__(self) -> int:
        return len(self.keys)

    def lookup(self, table: Array) -> Array:
        """A table's entries for this block. Axes before candidates × profiles are kept."""
        if table.ndim > 2:
            parts = [self.lookup(part) for part in table]
            return parts[0][None] if len(parts) == 1 else np.stack(parts)
        if self.rows is not None:
            return _gather_rows(table, self.rows, self.profiles)
        return table if table.shape[1] == 1 else _gather(table, self.profiles)

    def take(self, requests: Array, rows: Array | None = None) -> "Auctions":
        """Some of the requests, and optionally only the candidates `rows` of each."""
        if self.rows is not None:
            rows = self.rows[:, requests] if rows is None else self.rows[rows, requests]
        return Auctions(self.catalog, self.profiles[requests], self.keys[requests], rows)

    @cached_property
    def pctr(self) -> Array:
        return widened(self.lookup(self.catalog.pctr), len(self))

    @cached_property
    def pcvr(self) -> Array:
        return widened(self.lookup(self.catalog.pcvr), len(self))

    @cached_property
    def catalog_rows(self) -> Array:
        """For a kernel that reads a table itself: each candidate's row there."""
        return np.arange(len(self.catalog.ads), dtype=np.int32)[:, None] if self.rows is None else self.rows

    @cached_property
    def ads(self) -> Array:
        return self.lookup(self.catalog.ads)

    @cached_property
    def sponsors(self) -> Array:
        return self.lookup(self.catalog.sponsors)


def bids_per_conversion(auctions: Auctions, bids: Array) -> tuple[Array, Array]:
    """For each bid that was placed, its sponsor and the bid over pCVR: the value that it states."""
    placed = bids > 0
    sponsors, pcvr = (
        np.broadcast_to(part, bids.shape)[placed] for part in (auctions.sponsors, auctions.pcvr)
    )
    return sponsors, bids[placed] / pcvr.astype(float)


def widened(entries: Array, requests: int) -> Array:
    """A block's entries with one column for each request."""
    return entries if entries.shape[-1] == requests else np.repeat(entries, requests, axis=-1)


@kernel
def _gather(table: Array, profiles: Array) -> Array:
    block = np.empty((len(table), len(profiles)), table.dtype)
    for first in range(0, len(table), 4):  # four rows share each reading of a profile
        for request in range(len(profiles)):
            profile = np.uint32(profiles[request])
            for step in range(4):
                candidate = np.uint32(min(first + step, len(table) - 1))
                block[candidate, request] = table[candidate, profile]
    return block


@kernel
def _gather_rows(table: Array, rows: Array, profiles: Array) -> Array:
    block = np.empty(rows.shape, table.dtype)
    stride = int(table.shape[1] > 1)
    for candidate in range(len(rows)):
        for request in range(len(profiles)):
            row, column = rows[candidate, request], profiles[request] * stride
            block[candidate, request] = table[np.uint32(row), np.uint32(column)]
    return block
