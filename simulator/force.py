"""The contract of a force: something that acts on a market for as long as its scenario names it."""

from typing import TYPE_CHECKING

from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.ledger import Day

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market


class Force:
    """Part of the market's state, and copied with it. Its options are in ``market.policy.scenario``."""

    def __init__(self, market: "Market") -> None:
        self.market = market

    @staticmethod
    def is_named(scenario: Scenario) -> bool:
        raise NotImplementedError

    def start_day(self) -> None:
        """Runs after scheduled changes, before advertisers adapt."""

    def see(self, served: Served) -> None:
        """Runs for each block. What it changes must not affect the same round."""

    def end_round(self) -> None:
        """Runs once the round's requests are booked."""

    def end_day(self, day: Day) -> None:
        """Runs once the day's books are closed."""
