"""Pilot auctions held for training, and what a network may know of an ad without seeing its bid."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.common.errors import InputError
from auctionlab.common.keys import generator
from auctionlab.mechanisms.auctions import Catalog, bids_per_conversion
from auctionlab.mechanisms.learned import name_codes, name_keys
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.scenarios.objective import Objective

_MOST_REQUESTS, _MOST_ENTRIES = 2**20, 2**23


class PilotSample:
    """Requests grouped by profile. A bid-free network then runs once for many auctions."""

    def __init__(self, pilot: Pilot) -> None:
        self.catalog, self.objective = pilot.catalog, pilot.objective
        if not len(self.catalog.ads):
            raise InputError("mechanism: there are no ads to train on. Raise a group's count.")
        self.auctions, bids = pilot.draw(min(_MOST_REQUESTS, _MOST_ENTRIES // len(self.catalog.ads)), 1)
        self.bids = bids[0]
        self._by_profile = np.argsort(self.auctions.profiles, kind="stable")
        self._counts = np.bincount(self.auctions.profiles)
        self._starts = self._counts.cumsum() - self._counts
        self._draws = generator(pilot.seed, "training batches")

    def batch(self, profiles: int, each: int) -> tuple[Array, Array]:
        """Profiles as often as they come, and bids from their requests: profiles × `each` × candidates."""
        chosen = self._draws.choice(self.auctions.profiles, profiles)
        places = self._draws.integers(self._counts[chosen, None], size=(profiles, each))
        return chosen, self.bids.T[self._by_profile[self._starts[chosen, None] + places]]

    def habits(self, sees_identity: bool) -> Arrays:
        """How advertisers and groups bid, and the market's scales: what `describe` needs."""
        catalog = self.catalog
        sponsors, per_conversion = bids_per_conversion(self.auctions, self.bids[None])
        groups, group_of = np.unique(catalog.groups, return_inverse=True)
        names = catalog.names if sees_identity else ()
        market = _moments(np.zeros_like(sponsors), per_conversion, 1)
        return {
            "objective": np.array(list(self.objective.model_dump().values()), float),
            "advertisers": name_keys(names),
            "groups": name_keys(groups.tolist()),
            # The first row stands for a name that training never saw.
            "by_advertiser": _moments(sponsors + 1, per_conversion, len(catalog.names) + 1)[: len(names) + 1],
            "by_group": _moments(group_of[sponsors] + 1, per_conversion, len(groups) + 1),
            "market": market[0] if len(sponsors) else np.array([1.0, 0.0]),
            "rates": np.array([catalog.pctr.mean(dtype=float), catalog.pcvr.mean(dtype=float)]).clip(
                min=1e-9
            ),
        }


@dataclass(frozen=True)
class Described:
    """Profiles × candidates, and nothing here depends on a bid in the auction at hand."""

    advertisers: Array
    """Codes, as are `groups`."""
    groups: Array
    typical_bid: Array
    spread: Array
    """The sd of the sponsor's bids per conversion, over their mean."""
    features: Array
    """On a last axis. They do not depend on the unit of money."""


def describe(catalog: Catalog, habits: Arrays) -> Described:
    """An advertiser that training never saw is taken to bid as its group does, or else as the market."""
    sponsors = np.broadcast_to(catalog.sponsors[0], catalog.pctr.shape).T
    advertisers = name_codes(habits["advertisers"], catalog.names)
    groups = name_codes(habits["groups"], catalog.groups)
    known = habits["by_advertiser"][advertisers]
    for wider in (habits["by_group"][groups], habits["market"]):
        known = np.where(known[:, :1] > 0, known, wider)
    mean, spread = np.moveaxis(known[sponsors], -1, 0)
    pctr, pcvr = (table.T.clip(min=1e-9) for table in (catalog.pctr, catalog.pcvr))
    ratios = (pctr / habits["rates"][0], pcvr / habits["rates"][1], mean / habits["market"][0])
    users = np.repeat(catalog.user_features[:, None], sponsors.shape[1], axis=1)
    own = np.stack([*(np.log(ratio).clip(-6, 6) for ratio in ratios), np.log1p(spread)], axis=-1)
    features = np.concatenate([own, users / 4], axis=-1, dtype=np.float32)
    return Described(advertisers[sponsors], groups[sponsors], mean * pcvr, spread, features)


def objective_in(habits: Arrays) -> Objective:
    """The objective that a mechanism was trained for."""
    return Objective(**dict(zip(Objective.model_fields, habits["objective"].tolist(), strict=True)))


def _moments(owners: Array, values: Array, count: int) -> Array:
    """Each owner's mean, and its sd over that mean. Both are 0 for an owner with no values."""
    seen = np.bincount(owners, minlength=count).clip(min=1)
    mean = np.bincount(owners, values, count) / seen
    spread = np.sqrt(np.bincount(owners, (values / mean[owners] - 1) ** 2, count) / seen)
    return np.stack([mean, spread], axis=1)
