"""The mechanisms that MIAA is measured against, and the optimum."""

from typing import ClassVar

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms import feed
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.feed import ABSENT, Menu, bid_free_gains, lists_of, of_winners
from auctionlab.mechanisms.mechanism import Mechanism, Pilot
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.position import Gsp, Weighted
from auctionlab.mechanisms.ranking import tie_priorities
from auctionlab.mechanisms.virtual_values import NEVER, Curves, VirtualValues, value_reaching, virtual_value
from auctionlab.scenarios.options.feeds import FixedPositionOptions, GspThenPlaceOptions, VirtualFeedOptions
from auctionlab.scenarios.options.mechanisms import MechanismOptions

_ROUNDING = 2.0**-20


class GspThenPlace(Gsp):
    """Two stages: a second-price auction on the pointwise pCTR, and then a position for its winner."""

    cost: ClassVar[float] = 1.5

    def ranked(self, prepared: Weighted, bids: Array, depth: int | None = None) -> tuple[Array, Array]:
        return super().ranked(prepared, bids, 2)

    def clear(self, prepared: Weighted, bids: Array) -> Outcome:
        sale = super().clear(prepared, bids)
        assert sale.deciders is not None
        order, prices = sale.deciders, sale.prices[0, 0]
        return feed.page(prepared.auctions, order, self.place(prepared.auctions, order, prices), prices, bids)

    def place(self, auctions: Auctions, order: Array, prices: Array) -> Array:
        raise NotImplementedError


class FixedPosition(GspThenPlace):
    Options: ClassVar[type[MechanismOptions]] = FixedPositionOptions
    options: FixedPositionOptions

    def place(self, auctions: Auctions, order: Array, prices: Array) -> Array:
        return np.full(len(auctions), self.options.position - 1, np.int32)


class DynamicPosition(GspThenPlace):
    """Takes the position with the best predicted objective at the price that the auction set."""

    Options: ClassVar[type[MechanismOptions]] = GspThenPlaceOptions

    def fit(self, pilot: Pilot) -> None:
        self.objective = pilot.objective

    def place(self, auctions: Auctions, order: Array, prices: Array) -> Array:
        menu = self.tables(auctions.catalog, self._menu)
        rates, boosts = (
            part[:, of_winners(auctions.catalog_rows, order), auctions.profiles] for part in menu
        )
        return np.asarray((self.objective.revenue * prices * rates + boosts).argmax(axis=0), np.int32)

    def _menu(self, catalog: Catalog) -> Menu:
        return Menu(lists_of(catalog).ad_pctr, bid_free_gains(catalog, self.objective))


class VirtualFeed(Mechanism):
    """Takes the list with the most virtual value × CTR + boost, and charges threshold prices."""

    Options: ClassVar[type[MechanismOptions]] = VirtualFeedOptions
    cost: ClassVar[float] = 4
    options: VirtualFeedOptions

    def fit(self, pilot: Pilot) -> None:
        self.priors = VirtualValues.of(pilot, self.options.prior)
        self.objective = pilot.objective

    def menu(self, catalog: Catalog) -> Menu:
        raise NotImplementedError

    def per_revenue(self, gains: Array) -> Array:
        """Boosts, in units of revenue. An objective that ignores revenue still breaks its ties by it."""
        return gains / np.float32(self.objective.revenue or _ROUNDING)

    def rivals(self, auctions: Auctions, bids: Array) -> Array:
        return feed.choose(auctions, *self._terms(auctions, bids)[1:]).order

    def clear(self, auctions: Auctions, bids: Array) -> Outcome:
        curves, menu, scores = self._terms(auctions, bids)
        choice = feed.choose(auctions, menu, scores)
        levels, shares = feed.steps(auctions, menu, scores, choice)
        order = choice.order
        own, rival = tie_priorities(auctions, order)
        sponsor, pcvr, score = (of_winners(e, order) for e in (auctions.sponsors[0], auctions.pcvr, scores))
        prices = _threshold_prices(curves, levels, shares, sponsor, pcvr, score, own > rival)
        return feed.page(auctions, order, of_winners(choice.positions, order), prices, bids)

    def _terms(self, auctions: Auctions, bids: Array) -> tuple[Curves, Menu, Array]:
        curves = self.tables(auctions.catalog, self.priors.curves)
        scores = _virtual_scores(curves, bids[0], auctions.pcvr, auctions.sponsors[0])
        return curves, self.tables(auctions.catalog, self.menu), scores


class ScoreWeightedVcg(VirtualFeed):
    """Sees each list's CTR, and is blind to GMV."""

    def menu(self, catalog: Catalog) -> Menu:
        rates = lists_of(catalog).ad_pctr
        return Menu(rates, np.zeros_like(rates))


class Ias(VirtualFeed):
    """Sees the whole objective, but takes each CTR to be the item's own × its position's factor."""

    def menu(self, catalog: Catalog) -> Menu:
        lists, slots = lists_of(catalog), catalog.slots
        pushed_down = lists.pointwise_pctr * lists.organic_gmv * np.diff(slots)[:, None]
        organic_gain = np.pad(pushed_down[::-1].cumsum(axis=0)[::-1], [(0, 1), (0, 0)])[:, None]
        rates = slots[:, None, None] * catalog.pctr
        return Menu(rates, self.per_revenue(bid_free_gains(catalog, self.objective, rates, organic_gain)))


class Optimal(VirtualFeed):
    """An oracle: its catalog's lists hold the true rates."""

    def menu(self, catalog: Catalog) -> Menu:
        return Menu(lists_of(catalog).ad_pctr, self.per_revenue(bid_free_gains(catalog, self.objective)))


@kernel
def _virtual_scores(curves: Curves, bids: Array, pcvr: Array, sponsors: Array) -> Array:
    scores = np.full(bids.shape, ABSENT, np.float32)
    stride = int(sponsors.shape[1] > 1)
    for ad in range(len(bids)):
        for r in range(bids.shape[1]):
            if bids[ad, r] > 0:
                rate = np.float64(pcvr[ad, r])
                virtual = virtual_value(curves, sponsors[ad, r * stride], bids[ad, r] / rate)
                scores[ad, r] = virtual * rate if virtual > NEVER else ABSENT
    return scores


@kernel
def _threshold_prices(
    curves: Curves,
    levels: Array,
    shares: Array,
    sponsors: Array,
    pcvr: Array,
    scores: Array,
    wins_ties: Array,
) -> Array:
    """On an ironed stretch, a winner that keeps its list in a tie pays the stretch's lowest bid."""
    prices = np.zeros(len(sponsors))
    for r in range(len(sponsors)):
        for step in range(len(levels)):
            if shares[step, r] > 0:
                level, margin = levels[step, r], _ROUNDING * abs(levels[step, r])
                level += -margin if wins_ties[r] or level + margin >= scores[r] else margin
                prices[r] += shares[step, r] * pcvr[r] * value_reaching(curves, sponsors[r], level / pcvr[r])
    return prices
