"""The fitted market, simulated, against the part of the log that the fit never saw."""

from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.scenarios.schema import Scenario
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.response import Response
from auctionlab.studies.calibration.signal import signal_scores
from auctionlab.studies.calibration.tally import MOST_SCORED, SHARES, Tally, simulate
from auctionlab.studies.calibration.traffic import Periods


def compare(
    log: Log, periods: Periods, response: Response, scenario: Scenario, names: list[str]
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The figures and the tables. Those that the log's columns cannot give are left out."""
    simulated, days, thinning = simulate(scenario, names)
    rows = log.shown(periods.cut, log.requests)
    slots = log.position[rows] - 1
    clicks = _clicks(log, response, rows)
    real = Tally(len(names), len(response.slots))
    prices = log["price"][rows] if "price" in log else np.full(len(rows), np.nan)
    real.add(log.requests - periods.cut, slots, log.advertiser[rows], prices, clicks)

    figures: dict[str, Any] = {
        "signal": signal_scores(log, periods.cut, response, rows[:: len(rows) // MOST_SCORED + 1])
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
    tables["prices"] = pd.DataFrame({"share": SHARES, "real": theirs, "simulated": ours})
    figures["prices"] = {"gap": _distance(theirs, ours), "noise": np.isfinite(prices).sum() ** -0.5}
    if log.has_names:
        due = simulated.spend * real.requests / simulated.requests
        per_day = scenario.traffic.requests_per_day / real.requests
        tables["spend"] = pd.DataFrame(
            {"advertiser": names, "real": real.spend * per_day, "simulated": due * per_day}
        )
        figures["spend_by_advertiser"] = _gap(real.spend, due, real.squares)
    if len(periods.fitted_days) + len(periods.held_out_days) >= 3:
        # Thinner traffic is noisier by chance, and that excess is taken out.
        excess = (1 - thinning) * simulated.squares.sum() / len(days)
        excess *= 1 - _capped_share(scenario, names, simulated)
        figures["day_to_day"], by_day = _day_to_day(log, periods, response, days, thinning, excess)
        tables |= by_day
    return figures, tables


def _day_to_day(
    log: Log, periods: Periods, response: Response, days: Array, thinning: float, excess: float
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """The variation of revenue over the log's days and the simulated `days`, less their `excess` variance."""
    whole, rows = np.append(periods.fitted_days, periods.held_out_days), log.shown(0, log.requests)
    daily = periods.daily(log.request[rows], np.nan_to_num(log["price"][rows]) * _clicks(log, response, rows))
    held_out = np.isin(whole, periods.held_out_days)
    spread = np.sqrt(max(days.var(ddof=1) - excess, thinning * days.var(ddof=1)))
    steadied = days.mean() + (days - days.mean()) * spread / (days.std(ddof=1) or 1)
    judged = periods.held_out_days if len(periods.held_out_days) >= 4 else whole
    figure = {
        "real": daily[judged].std(ddof=1) / daily[judged].mean(),
        "simulated": spread / (days.mean() or 1),
        "real_days": len(judged),
        "simulated_days": len(days),
        "held_out_only": len(judged) < len(whole),
    }
    return figure, {
        "days": pd.DataFrame({"day": log.first_day + whole, "held_out": held_out, "revenue": daily[whole]}),
        "simulated_days": pd.DataFrame({"revenue": steadied / thinning}),
    }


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
