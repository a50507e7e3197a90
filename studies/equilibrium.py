"""The distance from equilibrium: what each advertiser could still gain by scaling its bids."""

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.forecasts import Forecasts
from auctionlab.simulator.market import Market
from auctionlab.studies.estimates import ratio
from auctionlab.studies.records import Days, stacked

FACTORS = np.array([0.3, 0.55, 0.75, 0.88, 0.95, 1, 1.05, 1.14, 1.4, 2])
_AS_BID = int(np.searchsorted(FACTORS, 1))
_LOOKS = 12
"""The best point of a noisier curve would overstate the gain: with 3 looks, nearly threefold."""
_FEWEST_WINS = 20
_STEPS_BETWEEN_FACTORS = 24


class Deviations:
    """Samples every advertiser's landscape over the long run, on requests that no bidder saw."""

    def __init__(self, scenario: Scenario) -> None:
        first, days = scenario.first_long_run_day, scenario.days - scenario.first_long_run_day
        # Golden-ratio spacing covers the hours of the day evenly, whatever the number of rounds.
        along, per_day = np.arange(0.5, _LOOKS) * 0.618034 % 1, scenario.rounds_per_day
        self.rounds = set((first * per_day + along * (days * per_day)).astype(int).tolist())
        self._looks: list[Array] = []
        self._weights: list[float] = []

    def look(self, market: Market) -> None:
        if market.round not in self.rounds or not market.population.present.any():
            return
        present = np.flatnonzero(market.population.present)
        forecasts = Forecasts(market, "equilibrium", len(present))
        view = forecasts.landscape(present, FACTORS[:, None].repeat(len(present), 1))
        look = np.zeros((5, len(FACTORS), len(market.population.present)))
        look[..., present] = (
            view.value,
            view.spend,
            view.conversions,
            view.clicks,
            view.impressions * view.requests,
        )
        self._looks.append(look)
        self._weights.append(market.traffic.shares[market.round % market.rounds_per_day])

    def gains(self, roster: Roster, days: Days) -> Array:
        """Each advertiser's best gain in its own objective and within its constraints, over its value."""
        advertisers = days.budget.shape[1]
        if not sum(self._weights):
            return np.zeros(advertisers)
        looks = stacked([*self._looks, np.zeros((5, len(FACTORS), advertisers))])[:-1]
        sampled = np.average(looks[:, :4], axis=0, weights=self._weights) * days.requests.sum()

        # The books give each curve's level exactly, so the sample need only give its shape.
        columns = ("expected_value", "expected_spend", "expected_conversions", "expected_clicks")
        booked = np.array([days[column].sum(axis=0) for column in columns])
        reach = ratio(days["auctions"].sum(axis=0), (days["auctions"] + days["blocked"]).sum(axis=0), 1)
        anchored = (looks[:, 4, _AS_BID].sum(axis=0) >= _FEWEST_WINS) & (booked[0] > 0)
        levels = np.where(anchored, ratio(booked, reach * sampled[:, _AS_BID], 1), 1)
        value, spend, conversions, clicks = _refined(sampled * levels[:, None])
        own_value, own_spend = np.where(anchored, booked[:2], sampled[:2, _AS_BID] * reach)

        # Budgets are spent in real clicks, which can run above or below the predicted ones.
        real_spend = spend * np.where(anchored, ratio(days["spend"].sum(axis=0), booked[1], 1), 1)
        affordable = np.minimum(ratio(days.budget.sum(axis=0), real_spend, 1), 1)
        allowance = roster.goals(slice(advertisers), np.ones(advertisers)).allowance(
            value, conversions, clicks
        )
        by_value = roster.maximizes_value[:advertisers]
        payoff = affordable * np.where(by_value, value * (spend <= allowance * (1 + 1e-6)), value - spend)
        best = payoff.argmax(axis=0), np.arange(advertisers)
        gain = payoff[best] - np.where(by_value, own_value, own_value - own_spend)
        return ratio(gain.clip(min=0), np.maximum(own_value, (affordable * value)[best]), 0).clip(max=1)


def _refined(curves: Array) -> Array:
    """Curves (… × factors × advertisers) with straight lines between the factors."""
    along = np.arange((len(FACTORS) - 1) * _STEPS_BETWEEN_FACTORS + 1) / _STEPS_BETWEEN_FACTORS
    weights = (1 - np.abs(along[:, None] - np.arange(len(FACTORS)))).clip(min=0)
    return np.asarray(weights @ curves)
