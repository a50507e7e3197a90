"""Which ads exist, who sponsors them, and which are candidates for each user profile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array, kernel
from auctionlab.common.keys import derive, derive_all, key, unit
from auctionlab.scenarios.bundles import bundles_in
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.bundles import can_run, keys_of_ads, possible_ads
from auctionlab.simulator.traits import PRODUCT, TASTE, ad_traits, profile_segments, profile_traits

_PAIRS_AT_ONCE = 2**18
_RETRIEVAL_NOISE = 6.0


@dataclass(frozen=True, eq=False)
class Inventory:
    """All that the platform knows before it predicts anything."""

    user_traits: Array
    segments: Array
    ad_keys: Array
    """By ad id, as are `ad_traits` and the last axis of `ad_sponsors`."""
    ad_traits: Array
    ad_sponsors: Array
    """Sides × ads."""
    candidates: Array
    """Ad ids, candidates × profiles, with one column where every profile has the same."""

    @staticmethod
    def layout(scenario: Scenario, roster: Roster, present: Array) -> tuple[Any, ...]:
        """All that `build` depends on."""
        users = scenario.seed, scenario.profile_count, scenario.users.segments
        roles = [spec.role for spec in roster.specs.values()]
        return *users, scenario.traffic.candidates, roster.keys, present, bundles_in(scenario), roles

    @classmethod
    def build(cls, scenario: Scenario, roster: Roster, present: Array) -> "Inventory":
        users = profile_traits(scenario.seed, scenario.profile_count)
        traits = ad_traits(roster.keys)
        sponsors, runs = np.arange(len(roster), dtype=np.int32)[None], present
        if bundles := bundles_in(scenario):
            sponsors = possible_ads(roster)
            runs, traits = can_run(bundles, roster, present, sponsors), _blended(traits, sponsors)
        ads, keys = np.flatnonzero(runs).astype(np.int32), keys_of_ads(roster, sponsors)
        wanted = scenario.traffic.candidates
        if wanted == "all" or wanted >= len(ads):
            candidates = ads[:, None].copy()
        else:
            candidates = ads[_retrieve(scenario.seed, users, traits[ads], keys[ads], wanted)]
        return cls(
            users, profile_segments(users, scenario.users.segments), keys, traits, sponsors, candidates
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.candidates), len(self.user_traits)

    def pairs(self) -> Iterator[tuple[slice, Array, Array]]:
        """Every profile and candidate, in pieces: the piece's place in a flat table, profiles and ads."""
        ads = np.broadcast_to(self.candidates, self.shape).ravel()
        for start in range(0, len(ads), _PAIRS_AT_ONCE):
            piece = slice(start, min(start + _PAIRS_AT_ONCE, len(ads)))
            yield piece, np.arange(piece.start, piece.stop) % self.shape[1], ads[piece]


def _blended(traits: Array, sponsors: Array) -> Array:
    """Each ad's traits. A bundle takes after both of its sponsors, and varies as much as either."""
    blend = traits[sponsors.max(axis=0)]
    is_pair = sponsors.min(axis=0) >= 0
    pairs = traits[sponsors[:, is_pair]].sum(axis=0) / np.sqrt(2)
    for direction in (TASTE, PRODUCT):
        pairs[:, direction] /= np.linalg.norm(pairs[:, direction], axis=1, keepdims=True)
    blend[is_pair] = pairs
    return blend


def _retrieve(seed: int, users: Array, ads: Array, ad_keys: Array, count: int) -> Array:
    """The ads that best match each profile's tastes, with keyed noise for all else that targeting weighs."""
    profile_keys = derive_all(key(seed, "retrieval"), np.arange(len(users)))
    directions = np.ascontiguousarray(ads[:, TASTE].T)
    chosen = np.empty((count, len(users)), np.int32)
    step = max(1, _PAIRS_AT_ONCE // len(ads))
    for start in range(0, len(users), step):
        part = slice(start, start + step)
        relevance = _relevance(
            np.ascontiguousarray(users[part, TASTE]), directions, profile_keys[part], ad_keys
        )
        chosen[:, part] = np.sort(np.argpartition(relevance, -count, axis=1)[:, -count:], axis=1).T
    return chosen


@kernel
def _relevance(tastes: Array, directions: Array, profile_keys: Array, ad_keys: Array) -> Array:
    relevance = np.empty((len(tastes), len(ad_keys)), np.float32)
    for profile in range(len(tastes)):
        row = relevance[profile]
        for ad in range(len(ad_keys)):
            row[ad] = _RETRIEVAL_NOISE * unit(derive(profile_keys[profile], ad_keys[ad]))
        for axis in range(len(directions)):
            taste, direction = tastes[profile, axis], directions[axis]
            for ad in range(len(ad_keys)):
                row[ad] += taste * direction[ad]
    return relevance
