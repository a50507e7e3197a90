"""How retailers and brands meet and part. Keyed draws set who moves first and whom it asks."""

from collections.abc import Mapping, Sequence

import numpy as np

from auctionlab.agents.sponsors import Brand, Retailer, Sponsor
from auctionlab.common.arrays import Array
from auctionlab.common.keys import key, uniforms
from auctionlab.scenarios.bundles import Formed

Gains = Mapping[tuple[int, int], float]
"""A day's gain from each bundle, by sponsor and partner."""


def pairs(sponsors: Sequence[Sponsor]) -> Array:
    """The partnerships, each as its retailer's id and its brand's."""
    found = [
        (one.unique_id, brand) for one in sponsors if isinstance(one, Retailer) for brand in one.partners
    ]
    return np.array(sorted(found), np.int64).reshape(-1, 2)


def introduce(sponsors: Sequence[Sponsor], keys: Array, terms: Formed, seed: int, day: int) -> None:
    """Give each retailer its first partners, among the brands with the fewest."""
    brands = [one for one in sponsors if isinstance(one, Brand)]
    for turn in range(terms.first_partners):
        for retailer in _shuffled(sponsors, keys, key(seed, "first partners", turn)):
            if isinstance(retailer, Retailer):
                in_order = _shuffled(brands, keys, key(seed, "first partner", turn, keys[retailer.unique_id]))
                if open_to := [brand for brand in in_order if retailer.would_take(brand, terms, day)]:
                    retailer.propose(min(open_to, key=lambda brand: len(brand.partners)), terms, day)


def review(
    sponsors: Sequence[Sponsor], keys: Array, gains: Gains, terms: Formed, luck: int, day: int
) -> None:
    """End a day: all judge their partners at once, and then some propose to a new one."""
    by_id = {one.unique_id: one for one in sponsors}
    for one in sponsors:
        for partner in one.partners:
            one.record(partner, gains.get((one.unique_id, partner), 0.0), terms)
    verdicts = [(one, partner) for one in sponsors for partner in one.disappointments(terms)]
    for one, partner in verdicts:
        one.drop(by_id[partner], day + terms.memory_days)
    proposes = uniforms(key(luck, "proposes", day), keys) < terms.proposal_chance
    for one in _shuffled(sponsors, keys, key(luck, "proposal order", day)):
        if proposes[one.unique_id]:
            wanted = [o for o in sponsors if type(o) is not type(one) and one.would_take(o, terms, day)]
            if wanted:
                choice = key(luck, "proposal", day, keys[one.unique_id])
                one.propose(_shuffled(wanted, keys, choice)[0], terms, day)


def _shuffled(sponsors: Sequence[Sponsor], keys: Array, purpose: int) -> list[Sponsor]:
    draws = uniforms(purpose, keys[[one.unique_id for one in sponsors]])
    return [sponsors[place] for place in np.argsort(draws)]
