"""The truth of a feed: organic items around one ad, where each item's neighbours move its CTR."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.cache import remembered
from auctionlab.common.keys import derive_all, key, uniforms
from auctionlab.scenarios.distributions import Distribution
from auctionlab.scenarios.options.responses import StructuralOptions
from auctionlab.scenarios.page import Feed
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.responses import Structural
from auctionlab.simulator.traits import CLICKINESS, PRODUCT, ad_traits
from auctionlab.simulator.world import World

_PAGES_AT_ONCE = 2**14
_NEXT_NEIGHBOUR = 0.5
"""How much of an item's pull reaches one position further."""


@dataclass(frozen=True)
class Pages:
    """Feed pages: each a profile's organic items, with a candidate ad put in at some position."""

    profiles: Array
    rows: Array | None
    """None for pages with no ad, whose last position stays empty."""
    positions: Array

    @classmethod
    def without_ad(cls, profiles: Array, length: int) -> "Pages":
        return cls(profiles, None, np.full(len(profiles), length - 1))

    def arranged(self, ads: Array, organic: Array) -> Array:
        """Pages × positions × …, from tables of candidates × profiles × … and items × profiles × …"""
        own = organic[:, self.profiles].swapaxes(0, 1)
        ad = np.zeros_like(own[:, :1]) if self.rows is None else ads[self.rows, self.profiles][:, None]
        place, position = np.arange(len(organic) + 1), self.positions[:, None]
        items = np.where(place == position, len(organic), place - (place > position))
        return np.concatenate([own, ad], axis=1)[np.arange(len(own))[:, None], items]

    def is_ad(self, length: int) -> Array:
        """Pages × positions: where the ad stands, or would have."""
        return np.asarray(np.arange(length) == self.positions[:, None])


def tabulated(rates_of: Callable[[Pages], Array], length: int, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """Click rates in every list of `shape`, candidates × profiles.

    They are the ad's (positions × `shape`), the organic items' (items × positions × `shape`), and those
    items' with no ad (items × profiles).
    """
    count = length * shape[0] * shape[1]
    ad, organic = np.empty(count, np.float32), np.empty((length - 1, count), np.float32)
    for start in range(0, count, _PAGES_AT_ONCE):
        lists = np.arange(start, min(start + _PAGES_AT_ONCE, count))
        positions, rows, profiles = np.unravel_index(lists, (length, *shape))
        pages = Pages(profiles, rows, positions)
        rates, is_ad = rates_of(pages), pages.is_ad(length)
        ad[lists], organic[:, lists] = rates[is_ad], rates[~is_ad].reshape(len(lists), -1).T
    alone = rates_of(Pages.without_ad(np.arange(shape[1]), length))[:, :-1].T.astype(np.float32)
    return ad.reshape(length, *shape), organic.reshape(length - 1, length, *shape), alone


@dataclass(frozen=True, eq=False, kw_only=True)
class FeedWorld(World):
    feed: Feed
    slots: Array
    organic_traits: Array
    """Items × profiles × traits, as the next two are items × profiles."""
    organic_ctr: Array
    organic_gmv: Array
    """Per click."""
    ad_rates: Array
    """Positions × candidates × profiles, as is `page_gmv`: the organic items' expected GMV in that list."""
    page_gmv: Array
    gmv_without_ad: Array

    @property
    def candidate_traits(self) -> Array:
        traits = self.inventory.ad_traits[self.inventory.candidates]
        return np.broadcast_to(traits, (*self.ctr.shape, traits.shape[-1]))

    def page_rates(self, pages: Pages) -> Array:
        """Each item's true CTR, pages × positions."""
        feed, place = self.feed, np.arange(len(self.slots))
        traits = pages.arranged(self.candidate_traits, self.organic_traits)
        distance = abs(place[:, None] - place)
        pull = (distance > 0) * _NEXT_NEIGHBOUR ** (distance - 1.0)
        if pages.rows is None:
            pull[:, -1] = 0
        products, appeal = traits[..., PRODUCT], traits[..., CLICKINESS]
        alike = np.einsum("pit,pjt->pij", products, products)
        outshone = appeal[:, None, :] - appeal[:, :, None]
        context = np.exp(-(pull * (feed.similarity * alike + feed.contrast * outshone)).sum(axis=2))
        below_ad = 1 - feed.ad_drag * (place > pages.positions[:, None])
        return np.minimum(pages.arranged(self.ctr, self.organic_ctr) * self.slots * context * below_ad, 1)

    def lay_out(self, ranking: Array, draws: np.random.Generator) -> Array:
        """The best candidate alone, at a random position."""
        positions = draws.integers(len(self.slots), size=ranking.shape[1])
        return np.where(np.arange(len(self.slots))[:, None] == positions, ranking[0], -1).astype(np.int32)

    def click_rates(self, profiles: Array, winners: Array) -> Array:
        return _ad_rates(self.ad_rates, profiles, winners)

    def with_organic_gmv(self, total: float, profiles: Array, winners: Array, factors: Any) -> float:
        """`total` plus the expected GMV of these pages' organic items, each page's times its factor."""
        factors = np.broadcast_to(factors, len(profiles)).astype(float)
        return _added_gmv(total, self.page_gmv, self.gmv_without_ad, profiles, winners, factors)


def with_feed(world: World, scenario: Scenario) -> World:
    """`world` among the organic items of the scenario's feed, if it has one."""
    feed, seed = scenario.page.feed, scenario.seed
    if feed is None:
        return world

    def build() -> FeedWorld:
        slots = np.array(scenario.page.slots, np.float32)
        traits, ctr, gmv = _organic_items(feed, seed, world.inventory.user_traits, len(slots) - 1)
        items: dict[str, Any] = {"organic_traits": traits, "organic_ctr": ctr, "organic_gmv": gmv}
        to_come: dict[str, Any] = dict.fromkeys(("ad_rates", "page_gmv", "gmv_without_ad"), np.empty(0))
        draft = FeedWorld(**vars(world), feed=feed, slots=slots, **items, **to_come)
        ad, organic, alone = tabulated(draft.page_rates, len(slots), world.ctr.shape)
        page_gmv = np.einsum("ijcp,ip->jcp", organic, gmv)
        return replace(draft, ad_rates=ad, page_gmv=page_gmv, gmv_without_ad=(alone * gmv).sum(axis=0))

    return remembered(("feed", world, scenario.page, seed), build)


def _organic_items(feed: Feed, seed: int, users: Array, count: int) -> tuple[Array, Array, Array]:
    """Each profile's own items, with the most GMV per impression first."""
    keys = derive_all(key(seed, "organic items"), np.arange(len(users) * count))
    traits, gmv = ad_traits(keys), feed.organic_gmv
    response = Structural(StructuralOptions(type="structural", ctr=feed.organic_ctr))
    ctr = response.rates(np.repeat(users, count, axis=0), traits)[0].reshape(-1, count)
    drawn = gmv.quantile(uniforms(key("organic GMV"), keys)) if isinstance(gmv, Distribution) else gmv
    per_click = np.broadcast_to(drawn, len(keys)).reshape(-1, count)
    order = np.argsort(-ctr * per_click, axis=1).T + count * np.arange(len(users))
    return traits[order], ctr.ravel()[order].astype(np.float32), per_click.ravel()[order].astype(np.float32)


@kernel
def _ad_rates(table: Array, profiles: Array, winners: Array) -> Array:
    rates = np.zeros(winners.shape, np.float32)
    for position in range(len(winners)):
        for r in range(len(profiles)):
            if 0 <= winners[position, r] < table.shape[1]:
                rates[position, r] = table[position, winners[position, r], profiles[r]]
    return rates


@kernel
def _added_gmv(
    total: float, page_gmv: Array, without_ad: Array, profiles: Array, winners: Array, factors: Array
) -> float:
    """One page at a time, so that the block size cannot matter."""
    for r in range(len(profiles)):
        gmv = without_ad[profiles[r]]
        for position in range(len(winners)):
            if winners[position, r] >= 0:
                gmv = page_gmv[position, winners[position, r], profiles[r]]
        total += gmv * factors[r]
    return total
