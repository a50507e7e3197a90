"""The force by which retailers and brands change partners."""

from typing import TYPE_CHECKING

from auctionlab.scenarios.bundles import Formed, bundles_in
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.bundle_books import EXPECTED_SPEND, EXPECTED_VALUE, BundleBooks
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.force import Force
from auctionlab.simulator.ledger import Day

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market


class Partnering(Force):
    def __init__(self, market: "Market") -> None:
        super().__init__(market)
        self.books = BundleBooks()

    @staticmethod
    def is_named(scenario: Scenario) -> bool:
        return isinstance(bundles_in(scenario), Formed)

    def see(self, served: Served) -> None:
        self.books.see(served, self.market.traffic.conversion_factor)

    def end_day(self, day: Day) -> None:
        market, population = self.market, self.market.population
        sponsors, books = self.books.close_day()
        minds_spend = ~population.roster.maximizes_value[sponsors]
        gains = books[..., EXPECTED_VALUE] - books[..., EXPECTED_SPEND] * minds_spend
        by_pair = {}
        for (retailer, brand), (first, second) in zip(sponsors.tolist(), gains.tolist(), strict=True):
            by_pair[retailer, brand], by_pair[brand, retailer] = first, second
        population.review_partners(market.luck, day.number, by_pair)
        market.take_on(market.policy.partnered(population.roster.partners))
