"""The fitted market, simulated, against the part of the log that the fit never saw."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common import progress
from auctionlab.common.arrays import Array
from auctionlab.prediction.metrics import auc, log_loss, row_losses
from auctionlab.scenarios.changes import changed
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.ledger import SPEND
from auctionlab.simulator.market import Market
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.response import Response
from auctionlab.studies.calibration.traffic import Periods

_SIMULATED_DAYS = 14
_MOST_DAILY_REQUESTS = 200_000
_MOST_SCORED = 2_000_000
_SHARES = np.arange(1, 200) / 200


@dataclass
class Tally:
    """Impressions, with their clicks or their chances of one."""

    advertiser_count: int
    slot_count: int
    requests: int = 0
    prices: list[Array] = field(default_factory=list)
    price_clicks: list[Array] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.spend, self.squares = np.zeros((2, self.advertiser_count))
        self.impressions, self.clicks = np.zeros((2, self.slot_count))

    def add(self, requests: int, slots: Array, advertisers: Array, prices: Array, clicks: Array) -> None:
        self.requests += requests
        self.impressions += np.bincount(slots, minlength=self.slot_count)
        self.clicks += np.bincount(slots, clicks, self.slot_count)
        known = np.isfinite(prices)
        advertisers, prices, clicks = advertisers[known], prices[known].astype(float), clicks[known]
        self.spend += np.bincount(advertisers, clicks * prices, self.advertiser_count)
        self.squares += np.bincount(advertisers, clicks * prices**2, self.advertiser_count)
        self.prices.append(prices.astype(np.float32))
        self.price_clicks.append(clicks.astype(np.float32))

    def see(self, served: Served) -> None:
        winners = served.outcome.winners
        slots, requests = np.nonzero(winners >= 0)
        sponsors = np.broadcast_to(served.auctions.sponsors[0], served.bids.placed.shape[1:])
        chances = served.policy.world.click_rates(served.auctions.profiles, winners)[slots, requests]
        prices = served.outcome.prices[0, slots, requests]
        self.add(len(served.auctions), slots, sponsors[winners[slots, requests], requests], prices, chances)

    def price_quantiles(self, by_clicks: bool) -> Array:
        prices, clicks = np.concatenate(self.prices), np.concatenate(self.price_clicks)
        if not (clicks.any() if by_clicks else len(prices)):
            return np.full(len(_SHARES), np.nan)
        step = len(prices) // _MOST_SCORED + 1
        weights = clicks[::step].astype(float) if by_clicks else None
        return np.quantile(prices[::step].astype(float), _SHARES, method="inverted_cdf", weights=weights)


def compare(
    log: Log, periods: Periods, response: Response, scenario: Scenario, names: list[str]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The figures and the tables. Those that the log's columns cannot give are left out."""
    simulated, days, thinning = _simulate(scenario, names)
    rows = log.shown(periods.cut, log.requests)
    slots = log.position[rows] - 1
    clicks = _clicks(log, response, rows)
    real = Tally(len(names), len(response.slots))
    prices = log["price"][rows] if "price" in log else np.full(len(rows), np.nan)
    real.add(log.requests - periods.cut, slots, log.advertiser[rows], prices, clicks)

    figures: dict[str, Any] = {
        "signal": _signal(log, periods.cut, response, rows[:: len(rows) // _MOST_SCORED + 1])
    }
    tables = {}
    if len(periods.held_out_days):
        counts = np.bincount(periods.day)
        noise = counts[periods.fitted_days].std() / counts[periods.fitted_days].mean()
        noise *= np.sqrt(1 / len(periods.held_out_days) + 1 / len(periods.fitted_days))
        figures["requests_per_day"] = _pair(
            counts[periods.held_out_days].mean(), scenario.traffic.requests_per_day, noise
        )
    if "clicked" in log and clicks.any():
        rates = [tally.clicks.sum() / tally.requests for tally in (real, simulated)]
        figures["clicks"] = _pair(rates[0], rates[1], clicks.sum() ** -0.5)
        tables["positions"] = pd.DataFrame(
            {
                "position": np.arange(1, len(response.slots) + 1),
                "effect": response.slots,
                "effect_error": response.slots * response.slot_errors,
                "impressions": real.impressions,
                "real": real.clicks / real.impressions.clip(min=1),
                "simulated": simulated.clicks / simulated.impressions.clip(min=1),
            }
        )
        due = real.impressions * tables["positions"].simulated.to_numpy()
        figures["ctr_by_position"] = _gap(real.clicks, due, due)
    if not real.spend.any():
        return figures, tables

    revenues = [tally.spend.sum() / tally.requests for tally in (real, simulated)]
    figures["revenue"] = _pair(revenues[0], revenues[1], np.sqrt(real.squares.sum()) / real.spend.sum())
    by_clicks = bool(np.isnan(prices).any())
    ours, theirs = simulated.price_quantiles(by_clicks), real.price_quantiles(by_clicks)
    tables["prices"] = pd.DataFrame({"share": _SHARES, "real": theirs, "simulated": ours})
    figures["prices"] = {"gap": _distance(theirs, ours), "noise": np.isfinite(prices).sum() ** -0.5}
    if log.has_names:
        due = simulated.spend * real.requests / simulated.requests
        per_day = scenario.traffic.requests_per_day / real.requests
        tables["spend"] = pd.DataFrame(
            {"advertiser": names, "real": real.spend * per_day, "simulated": due * per_day}
        )
        figures["spend_by_advertiser"] = _gap(real.spend, due, real.squares)
    whole = np.append(periods.fitted_days, periods.held_out_days)
    if len(whole) >= 3:
        rows = log.shown(0, log.requests)
        daily = periods.daily(
            log.request[rows], np.nan_to_num(log["price"][rows]) * _clicks(log, response, rows)
        )
        tables["days"] = pd.DataFrame(
            {
                "day": log.first_day + whole,
                "held_out": np.isin(whole, periods.held_out_days),
                "revenue": daily[whole],
            }
        )
        # Thinner traffic is noisier by chance, and that excess is taken out.
        excess = (
            (1 - thinning)
            * simulated.squares.sum()
            / len(days)
            * (1 - _capped_share(scenario, names, simulated))
        )
        spread = np.sqrt(max(days.var(ddof=1) - excess, thinning * days.var(ddof=1)))
        tables["simulated_days"] = pd.DataFrame(
            {"revenue": (days.mean() + (days - days.mean()) * spread / (days.std(ddof=1) or 1)) / thinning}
        )
        judged = periods.held_out_days if len(periods.held_out_days) >= 4 else whole
        figures["day_to_day"] = {
            "real": daily[judged].std(ddof=1) / daily[judged].mean(),
            "simulated": spread / (days.mean() or 1),
            "real_days": len(judged),
            "simulated_days": len(days),
            "held_out_only": len(judged) < len(whole),
        }
    return figures, tables


def _capped_share(scenario: Scenario, names: list[str], tally: Tally) -> float:
    """The share of the clicks' variance that budgets absorb."""
    capped = {
        name for group in scenario.advertisers.values() if group.daily_budget for name in group.names or ()
    }
    return float(tally.squares[[name in capped for name in names]].sum() / (tally.squares.sum() or 1))


def _clicks(log: Log, response: Response, rows: Array) -> Array:
    if "clicked" in log:
        return log["clicked"][rows].astype(float)
    return response.rates(log, rows)[0] * response.slots[log.position[rows] - 1]


def _simulate(scenario: Scenario, names: list[str]) -> tuple[Tally, Array, float]:
    """The tally, each day's revenue, and the share to which heavy traffic and budgets were thinned."""
    thinning = min(1, max(_MOST_DAILY_REQUESTS, 200 * len(names)) / scenario.traffic.requests_per_day)
    changes: dict[str, Any] = {"traffic.requests_per_day": scenario.traffic.requests_per_day * thinning}
    for name, group in scenario.advertisers.items():
        if isinstance(group.daily_budget, list):
            changes[f"advertisers.{name}.daily_budget"] = [budget * thinning for budget in group.daily_budget]
    market, tally = Market(changed(scenario, changes)), Tally(len(names), len(scenario.page.slots))
    with progress.task("Simulating the fitted market", scenario.warmup_days + _SIMULATED_DAYS) as advance:
        while market.day < _SIMULATED_DAYS:
            market.observers = [tally] if market.day >= 0 else []
            market.run_until(market.day + 1)
            advance(1)
    order = pd.Index([member.name for member in market.population.roster.members]).get_indexer(names)
    tally.spend, tally.squares, tally.requests = (
        tally.spend[order],
        tally.squares[order],
        max(tally.requests, 1),
    )
    return tally, np.array([day.books[:, SPEND].sum() for day in market.days]), thinning


def _pair(real: float, simulated: float, noise: float) -> dict[str, float]:
    """`noise` is the relative standard error of the real figure."""
    return {"real": real, "simulated": simulated, "error": simulated / real - 1, "noise": noise}


def _gap(real: Array, simulated: Array, variance: Array) -> dict[str, float]:
    """Absolute errors over the real total, and what chance alone would make of that."""
    return {
        "gap": abs(real - simulated).sum() / real.sum(),
        "noise": np.sqrt(variance * 2 / np.pi).sum() / real.sum(),
    }


def _distance(real: Array, simulated: Array) -> float:
    """The Kolmogorov distance, forgiving prices that are within 2% of each other."""
    if np.isnan(simulated).any():
        return 1.0
    gaps = [
        np.searchsorted(one, one, "right") - np.searchsorted(other, one * 1.02, "right")
        for one, other in ((real, simulated), (simulated, real))
    ]
    return float(max(0, np.max(gaps)) / len(real))


def _signal(log: Log, cut: int, response: Response, rows: Array) -> dict[str, dict[str, float]]:
    """For CTR and CVR: how the fit scores, beside a rate that knows only the position."""
    ctr, cvr = response.rates(log, rows)
    fitted, tasks = log.shown(0, cut), {}
    if "clicked" in log:
        slots, seen = log.position[fitted] - 1, log["clicked"][fitted]
        size = len(response.slots)
        plain = (np.bincount(slots, seen, size) + 10 * seen.mean()) / (
            np.bincount(slots, minlength=size) + 10
        )
        slots = log.position[rows] - 1
        tasks["ctr"] = ctr * response.slots[slots], plain[slots], log["clicked"][rows]
        fitted, some = fitted[seen], log["clicked"][rows]
        rows, cvr = rows[some], cvr[some]
    if "converted" in log and len(fitted) and ("clicked" in log or "pctr" not in log):
        tasks["cvr"] = cvr, np.full(len(rows), log["converted"][fitted].mean()), log["converted"][rows]
    signal = {}
    for name, (predicted, plain, flags) in tasks.items():
        events, ones = flags.astype(float), np.ones(len(flags))
        if 0 < events.sum() < len(events):
            gains = row_losses(plain, events, ones) - row_losses(predicted, events, ones)
            signal[name] = {
                "auc": auc(predicted, events, ones),
                "log_loss": log_loss(predicted, events, ones),
                "plain_log_loss": log_loss(plain, events, ones),
                "z": gains.mean() / max(gains.std(), 1e-9) * np.sqrt(len(gains)),
                "events": events.sum(),
            }
    return signal
