"""A platform that logs what it shows and sees, and retrains its model on that."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.keys import derive, derive_all, key, uniforms
from auctionlab.scenarios.options.predictions import Retrain
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.beliefs import Trained
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.force import Force
from auctionlab.simulator.ledger import Day
from auctionlab.simulator.pilots import Shown
from auctionlab.simulator.settlement import CONVERTED, IGNORED, rounds_late
from auctionlab.simulator.signals import places

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market

_LOGGED, _NEVER = key("logged"), np.iinfo(np.int32).max
_PAST_DELAYS = 2**16
_ROUND, _PROFILE, _SLOT, _CLICKED, _CONVERTS_IN = range(5)


@dataclass(frozen=True)
class LoggedDay:
    """One entry for each impression, page by page."""

    number: int
    pages: Array
    """A key that is equal for pages with the same profile and the same ads in the same slots."""
    ad_keys: Array
    entries: Array
    exposure: Array
    """By slot."""
    delay: tuple[float, float, int]

    def __deepcopy__(self, memo: Any) -> "LoggedDay":
        return self

    def maturity(self, now: int) -> Array:
        """The chance that each impression's conversion would be in, by the delays of long-past clicks."""
        delays = _delays(derive_all(key("past delays"), np.arange(_PAST_DELAYS)), self.delay)
        arrived = np.cumsum(np.bincount(delays)) / _PAST_DELAYS
        return arrived.take(now - 1 - self.entries[:, _ROUND], mode="clip")


class ModelRetraining(Force):
    def __init__(self, market: "Market") -> None:
        super().__init__(market)
        self.days: list[LoggedDay] = []
        self._today: list[tuple[Array, Array, Array]] = []

    @staticmethod
    def is_named(scenario: Scenario) -> bool:
        return scenario.prediction.retraining is not None

    @property
    def options(self) -> Retrain:
        return cast(Retrain, self.market.policy.scenario.prediction.retraining)

    def see(self, served: Served) -> None:
        market, world, requests = self.market, served.policy.world, served.requests
        share = self.options.logged_per_day / served.policy.scenario.traffic.requests_per_day
        kept = np.flatnonzero(uniforms(_LOGGED, requests.keys) < share)
        profiles = requests.profiles[kept]
        self._today.append(
            _entries(
                requests.keys[kept],
                profiles,
                world.ads_at(profiles, served.outcome.winners.take(kept, 1)),
                world.inventory.ad_keys,
                served.actions.take(kept, 1),
                market.round,
                market.exchange.ledger.delay,
            )
        )

    def end_day(self, day: Day) -> None:
        market = self.market
        if self._today:
            pages, ad_keys, entries = map(np.concatenate, zip(*self._today, strict=True))
            exposure, delay = market.policy.world.exposure.mean(axis=1), market.exchange.ledger.delay
            self.days.append(LoggedDay(day.number, pages, ad_keys, entries, exposure, delay))
        self._today = []
        self.days = [kept for kept in self.days if kept.number > day.number - self.options.window_days]

    def start_day(self) -> None:
        market, policy = self.market, self.market.policy
        if market.day % self.options.every_days or not any(len(day.pages) for day in self.days):
            return
        beliefs, shown = cast(Trained, policy.beliefs), self.shown()
        if shown.clicks.any():
            seed = key(market.luck, "retraining", market.day)
            market.take_on(policy.believing(beliefs.retrained(policy.world, shown, seed)))

    def shown(self) -> Shown:
        """The window's distinct pages, with only the conversions that are in by now."""
        from pandas import factorize

        days, now = self.days, self.market.round
        # A page's key ends in a zero byte, so its entries sort together, by slot.
        rows, keys = factorize(np.concatenate([day.pages + day.entries[:, _SLOT] for day in days]), sort=True)
        profiles, ad_keys = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        sums = np.zeros((5, len(keys)))
        for day, row in zip(
            days, np.split(rows, np.cumsum([len(day.pages) for day in days[:-1]], dtype=int)), strict=True
        ):
            entries = day.entries
            profiles[row], ad_keys[row] = entries[:, _PROFILE], day.ad_keys
            exposed, converted = day.exposure[entries[:, _SLOT]], entries[:, _CONVERTS_IN] < now
            amounts = None, exposed, entries[:, _CLICKED], converted, day.maturity(now)
            sums += [np.bincount(row, amount, len(keys)) for amount in amounts]
        impressions, exposure, clicks, conversions, maturity = sums
        return Shown(
            pages=np.unique(keys >> 8, return_inverse=True)[1],
            profiles=profiles,
            ads=places(ad_keys, self.market.policy.world.inventory.ad_keys),
            positions=keys & 0xFF,
            exposure=exposure / impressions,
            impressions=impressions,
            clicks=clicks,
            conversions=conversions,
            maturity=maturity / impressions,
        )


@kernel
def _entries(
    keys: Array,
    profiles: Array,
    ads: Array,
    ad_keys: Array,
    actions: Array,
    now: int,
    delay: tuple[float, float, int],
) -> tuple[Array, Array, Array]:
    count = (ads >= 0).sum()
    pages, shown, entries = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty((count, 5), np.int32),
    )
    entry = 0
    for r in range(len(keys)):
        page, first = np.int64(profiles[r]), entry
        for slot in range(len(ads)):
            if ads[slot, r] >= 0:
                shown[entry], action = ad_keys[ads[slot, r]], actions[slot, r]
                page = derive(derive(page, slot), shown[entry])
                due = now + rounds_late(keys[r], slot, delay) if action == CONVERTED else _NEVER
                for column, number in enumerate(
                    (now, np.int64(profiles[r]), slot, int(action != IGNORED), due)
                ):
                    entries[entry, column] = number
                entry += 1
        pages[first:entry] = page & ~0xFF
    return pages, shown, entries


@kernel
def _delays(keys: Array, delay: tuple[float, float, int]) -> Array:
    return np.array([rounds_late(request, 0, delay) for request in keys])
