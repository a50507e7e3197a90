"""The contract of a gauge: something that measures an arm as it runs, for tables of its own."""

from collections.abc import Mapping

from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.market import Market

Readings = dict[str, dict[str, Array]]
"""Tables by name, each as columns of one length. A run adds the arm and the replication."""


class Gauge:
    """Reads a market from day 0 on, and never changes it."""

    def __init__(self, market: Market) -> None:
        self.market = market

    @staticmethod
    def is_wanted(arms: Mapping[str, Scenario]) -> bool:
        raise NotImplementedError

    def see(self, served: Served) -> None:
        """Runs for each block."""

    def end_day(self) -> None:
        """Runs when a day has ended."""

    def readings(self) -> Readings:
        raise NotImplementedError
