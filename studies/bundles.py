"""What a joint market's report rests on: books by bundle, partnerships, and the same bids without brands."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all, key
from auctionlab.scenarios.bundles import ROLES, Formed, Unbundled, bundles_in
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.scenarios.options.optimal import MyersonOptions
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.bids import Bids
from auctionlab.simulator.bundle_books import CLICKS, COLUMNS, IMPRESSIONS, BundleBooks
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.market import Market
from auctionlab.simulator.policy import Policy
from auctionlab.studies.gauge import Gauge, Readings

_AMOUNTS = ("spend", "value", "bids", "truthful_bids")
_PARTNERSHIPS = ("day", "partnerships", "begun", "ended", "unpartnered")
_ALONE = ("joint_revenue", "joint_retailer_surplus", "alone_revenue", "alone_retailer_surplus")
_SAMPLE_REQUESTS, _SAMPLE_ENTRIES = 20_000, 2**21


class BundleGauge(Gauge):
    def __init__(self, market: Market) -> None:
        super().__init__(market)
        self.books = BundleBooks()
        self.days: list[tuple[Array, Array, Array]] = []
        self.partnerships: list[tuple[int, ...]] = []
        self.partners = self._partners()

    @staticmethod
    def is_wanted(arms: Mapping[str, Scenario]) -> bool:
        return any(scenario.bundles for scenario in arms.values())

    def see(self, served: Served) -> None:
        self.books.see(served, self.market.traffic.conversion_factor)

    def end_day(self) -> None:
        day, (sponsors, books) = self.market.day - 1, self.books.close_day()
        self.days.append((np.full(len(books), day), sponsors, books))
        before, after = self.partners, self._partners()
        if isinstance(bundles_in(self.market.policy.scenario), Formed):
            alone = sum(not sponsor.partners for sponsor in self.market.population.sponsors())
            self.partnerships.append((day, len(after), len(after - before), len(before - after), alone))
        self.partners = after

    def readings(self) -> Readings:
        days, sponsors, books = (np.concatenate(part) for part in zip(*self.days, strict=True))
        roster = self.market.population.roster
        names = np.array([*(member.name for member in roster.members), ""], str)
        has_role = ~np.append(roster.has_role(None), False)[sponsors[:, 0]]
        bundles = {"day": days, "impressions": books[:, 0, IMPRESSIONS], "clicks": books[:, 0, CLICKS]}
        for side, role in enumerate(ROLES):
            bundles[role] = names[sponsors[:, side]]
            bundles |= {f"{role}_{amount}": books[:, side, COLUMNS.index(amount)] for amount in _AMOUNTS}
        counts = np.array(self.partnerships, np.int64).reshape(-1, len(_PARTNERSHIPS))
        return {
            "bundles": {name: column[has_role] for name, column in bundles.items()},
            "partnerships": dict(zip(_PARTNERSHIPS, counts.T, strict=True)),
            "without_brands": self._without_brands(),
        }

    def _partners(self) -> set[tuple[int, ...]]:
        partners = self.market.population.roster.partners
        return set() if partners is None else set(map(tuple, partners.tolist()))

    def _without_brands(self) -> dict[str, Array]:
        """The last bids on one sample of requests, with the bundles and with each retailer alone."""
        policy, scenario = self.market.policy, self.market.policy.scenario
        bundles, mechanism = bundles_in(scenario), scenario.mechanism
        if bundles is None or isinstance(bundles, Unbundled):
            return {"alone_under": np.array([], str), **{name: np.zeros(0) for name in _ALONE}}
        if not isinstance(mechanism, PositionOptions):
            mechanism = MyersonOptions(type="myerson")  # the ceiling of what training anew could reach
        changes: dict[str, Any] = {"bundles": Unbundled(type="none"), "mechanism": mechanism}
        alone = Policy.build(
            scenario.model_copy(update=changes), policy.roster, self.market.population.present, policy
        )
        size = min(_SAMPLE_REQUESTS, 1 + _SAMPLE_ENTRIES // max(1, len(policy.catalog.ads)))
        figures = np.array([*self._expected(policy, size), *self._expected(alone, size)])
        return {"alone_under": np.array([mechanism.type]), **dict(zip(_ALONE, figures[:, None], strict=True))}

    def _expected(self, policy: Policy, size: int) -> tuple[float, float]:
        """Revenue and retailers' surplus per request, as the platform predicts them, budgets aside."""
        if not len(policy.catalog.ads):
            return 0.0, 0.0
        market, mechanism = self.market, policy.mechanism
        requests = market.traffic.users.requests(derive_all(key(market.luck, "alone"), np.arange(size)))
        auctions, truthful = policy.offer(requests, market.population.participation)
        unlimited, books = np.full(len(policy.roster), np.inf), np.zeros_like(market.exchange.ledger.round)
        bids = Bids.place(auctions, truthful, market.population.multipliers, unlimited, books)
        places = mechanism.clear(mechanism.prepare(auctions), bids.placed).expected(auctions)
        is_retailer = np.append(policy.roster.has_role("retailer"), False)[auctions.sponsors[0]]
        worth, counts = (
            np.take_along_axis(part, places.candidates, 0) for part in (truthful[0], is_retailer)
        )
        clicks = places.clicks.astype(float) * (places.candidates >= 0)
        surplus = (worth - places.prices[0]) * clicks * counts
        return float((places.prices * clicks).sum() / size), float(surplus.sum() / size)
