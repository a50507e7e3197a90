"""The event calendar. It orders everything that changes a market, and knows nothing of auctions."""

import heapq
from collections.abc import Callable
from enum import IntEnum


class Phase(IntEnum):
    """The order of events within a round."""

    POLICY_CHANGES = 1
    DAY_STARTS = 2
    FORCES_ACT = 3
    """Once a day: models retrain, for one."""
    TESTS_SWITCH = 4
    ADVERTISERS_ADAPT = 5
    REQUESTS_ARRIVE = 6
    """Ends with booking the conversions that come in during the round."""
    DAY_ENDS = 7


class Calendar:
    """Events are bound methods, which a copy of their owner takes along. A lambda would not be."""

    def __init__(self) -> None:
        self._events: list[tuple[int, Phase, int, Callable[[], None], int]] = []
        self._added = 0

    def add(self, round: int, phase: Phase, event: Callable[[], None], every: int = 0) -> None:
        self._added += 1
        heapq.heappush(self._events, (round, phase, self._added, event, every))

    def run(self, round: int, through: Phase = Phase.DAY_ENDS) -> None:
        """Run what is due up to a round's phase."""
        while self._events and self._events[0][:2] <= (round, through):
            due, phase, order, event, every = heapq.heappop(self._events)
            if every:
                heapq.heappush(self._events, (due + every, phase, order, event, every))
            event()
