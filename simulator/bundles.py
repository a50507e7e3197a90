"""The ads of a joint market, and which of its bundles are on offer in each request."""

from collections import defaultdict

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array, entry, kernel
from auctionlab.common.keys import derive, key, unit
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.scenarios.bundles import Bernoulli, Bundles, Formed, Listed, Unbundled, UniformCount

_BUNDLE, _DENSITY = key("bundle"), key("bundle density")


def possible_ads(roster: Roster) -> Array:
    """The sponsors, 2 × ads, of each advertiser alone and of every pair. Entrants' ads come last."""
    ids, is_brand = np.arange(len(roster)), roster.has_role("brand")
    alone = np.stack([np.where(is_brand, -1, ids), np.where(is_brand, ids, -1)])
    pairs = np.stack(np.meshgrid(ids[roster.has_role("retailer")], ids[is_brand])).reshape(2, -1)
    ads = np.hstack([alone, pairs]).astype(np.int32)
    return np.ascontiguousarray(ads[:, np.lexsort((ads.min(axis=0), ads.max(axis=0)))])


def keys_of_ads(roster: Roster, sponsors: Array) -> Array:
    """An ad with one sponsor has that sponsor's key."""
    return np.asarray(np.bitwise_xor.reduce(np.append(roster.keys, 0)[sponsors], axis=0))


def can_run(bundles: Bundles, roster: Roster, present: Array, sponsors: Array) -> Array:
    """Which of the possible ads may ever be candidates."""
    here = np.append(present, True)[sponsors].all(axis=0)
    is_pair = sponsors.min(axis=0) >= 0
    paired = is_pair & here & (not isinstance(bundles, Unbundled))
    if isinstance(bundles, Listed):
        paired &= _among(sponsors, _listed_pairs(bundles, roster))
    may_be_alone = np.any([roster.has_role(role) for role in (None, *bundles.solo_roles())], axis=0)
    if not _varies(bundles):
        may_be_alone[sponsors[:, paired]] = False
    return np.asarray(paired | (~is_pair & here & may_be_alone[sponsors.max(axis=0)]))


class Pairing:
    """Takes out of each request the bundles that it lacks, and the solo ads of those who have one."""

    def __init__(self, bundles: Bundles, roster: Roster, catalog: Catalog) -> None:
        sponsors = catalog.sponsors
        self.keys = keys_of_ads(roster, sponsors) ^ _BUNDLE
        # A uniform chance, drawn once per request, makes the count of bundles uniform.
        self.density_is_drawn = isinstance(bundles, UniformCount)
        chance: Array | float = bundles.p if isinstance(bundles, Bernoulli) else 1.0
        if isinstance(bundles, Formed) and roster.partners is not None:
            chance = _among(sponsors, roster.partners)
        elif isinstance(bundles, Formed):
            # A pilot cannot know the partnerships to come, so it draws any that the terms allow.
            most = max(1, *(int(roster.has_role(role).sum()) for role in ("retailer", "brand")))
            chance, self.density_is_drawn = min(1.0, 1.5 * bundles.most_partners / most), True
        self.chances = np.where(sponsors.min(axis=0) < 0, np.inf, chance)
        """Of being on offer. An ad with one sponsor always is."""
        self.advertisers = len(roster) if bundles.solo else 0

    @classmethod
    def of(cls, bundles: Bundles | None, roster: Roster, catalog: Catalog) -> "Pairing | None":
        return cls(bundles, roster, catalog) if bundles and _varies(bundles) else None

    def apply(self, auctions: Auctions, truthful: Array) -> None:
        own_keys, chances = auctions.lookup(self.keys), auctions.lookup(self.chances)
        _draw_bundles(truthful, auctions.keys, own_keys, chances, self.density_is_drawn)
        if self.advertisers:
            _bar_solo_ads(truthful, auctions.sponsors, self.advertisers)


def _varies(bundles: Bundles) -> bool:
    return isinstance(bundles, UniformCount | Bernoulli | Formed)


def _among(sponsors: Array, pairs: Array) -> Array:
    codes = sponsors[0].astype(np.int64) * 2**32 + sponsors[1]
    return np.isin(codes, pairs[:, 0] * 2**32 + pairs[:, 1])


def _listed_pairs(bundles: Listed, roster: Roster) -> Array:
    ids: dict[str, list[int]] = defaultdict(list)
    for index, member in enumerate(roster.members):
        ids[member.name].append(index)
        ids[member.group].append(index)
    pairs = [(one, other) for first, second in bundles.pairs for one in ids[first] for other in ids[second]]
    return np.array(pairs, np.int64).reshape(-1, 2)


@kernel
def _draw_bundles(
    truthful: Array, keys: Array, ad_keys: Array, chances: Array, density_is_drawn: bool
) -> None:
    density, stays = np.ones(len(keys)), np.empty(len(keys), np.float32)
    for r in range(len(keys) if density_is_drawn else 0):
        density[r] = unit(derive(keys[r], _DENSITY))
    for ad in range(truthful.shape[1]):
        own_key, chance = ad_keys[ad], chances[ad]
        for r in range(len(keys)):
            stays[r] = unit(derive(keys[r], entry(own_key, r))) < entry(chance, r) * density[r]
        for side in range(2):
            worth = truthful[side, ad]
            for r in range(len(keys)):
                worth[r] *= stays[r]


@kernel
def _bar_solo_ads(truthful: Array, sponsors: Array, advertisers: int) -> None:
    bundled_in = np.full(advertisers, -1)
    for r in range(truthful.shape[2]):
        column = min(r, sponsors.shape[2] - 1)
        for ad in range(truthful.shape[1]):
            is_bundle = min(sponsors[0, ad, column], sponsors[1, ad, column]) >= 0
            if is_bundle and truthful[0, ad, r] + truthful[1, ad, r] > 0:
                bundled_in[sponsors[0, ad, column]] = r
        for ad in range(truthful.shape[1]):
            if sponsors[1, ad, column] < 0 and bundled_in[sponsors[0, ad, column]] == r:
                truthful[0, ad, r] = 0
