"""A search-ads log from a market that shares no code with the simulator, and is built otherwise.

Queries have topics, advertisers bid by topic and never adapt, a budget stops its owner dead for the
day, and the platform's pCTR is noisy.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SLOTS = np.array([1.0, 0.6, 0.35])
RESERVE = 0.25
_TOPICS = 12


def foreign_log(
    days: int = 8,
    daily_requests: int = 3000,
    advertisers: int = 24,
    candidates: int = 6,
    budgeted: int = 0,
    mechanism: str = "gsp",
    seed: int = 0,
) -> pd.DataFrame:
    """Its `attrs` hold the budgets, which belong to the heaviest spenders of the first day."""
    rng = np.random.default_rng(seed)
    names = np.array([f"{number:05d}" for number in range(advertisers)])
    topic_bids = rng.lognormal(0, 0.35, (advertisers, 1)) * rng.gamma(12, 1 / 12, (advertisers, _TOPICS))
    appeal = rng.normal(-2.2, 0.3, (advertisers, 1)) + rng.normal(0, 0.25, (advertisers, _TOPICS))
    buying, baskets = rng.beta(6, 40, advertisers), rng.uniform(20, 60, advertisers)
    budgets, frames, first = np.full(advertisers, np.inf), [], 0
    for day in range(-1, days):
        count = rng.poisson(daily_requests * rng.lognormal(0, 0.05))
        seconds = np.sort(rng.beta(2.2, 1.6, count) * 86_399).astype(int)
        topic, mobile = rng.integers(_TOPICS, size=(count, 1)), rng.random((count, 1)) < 0.6
        shelf = np.arange(candidates) * 2 + rng.integers(2, size=(count, candidates))
        who = (
            topic * advertisers // _TOPICS + rng.integers(advertisers // 3, size=(count, 1)) + shelf
        ) % advertisers
        bid = (topic_bids[who, topic] * rng.lognormal(0, 0.2, who.shape)).round(4)
        ctr = 1 / (1 + np.exp(-(appeal[who, topic] + 0.5 * mobile)))
        pctr = (ctr * rng.lognormal(0, 0.2, who.shape)).clip(max=1).round(6)
        luck, bidding = rng.random(who.shape), np.ones(who.shape, bool)
        while True:
            position, price = _auction(bid * bidding, pctr, mechanism)
            clicked = luck < ctr * np.append(0, SLOTS)[position]
            if not _stop_first_overspender(who, np.where(clicked, price, 0), bidding, budgets):
                break
        if day < 0:
            spend = np.bincount(who[clicked], price[clicked], advertisers)
            heaviest = np.argsort(-spend)[:budgeted]
            budgets[heaviest] = (0.6 * spend[heaviest]).round()
            continue
        converted = clicked & (rng.random(who.shape) < buying[who])
        request, users = np.nonzero(bidding)[0], (daily_requests * rng.random(count) ** 2).astype(np.int64)
        columns = {
            "request_id": 7_000_000_000_000_000_000 + first + request,
            "timestamp": np.datetime64("2025-03-10", "s") + day * 86_400 + seconds[request],
            "user_id": 8_123_456_789_000_000_000 + users[request],
            "advertiser_id": pd.Categorical.from_codes(who[bidding], names),
            "position": pd.array(np.where(position, position, np.nan)[bidding], "Int64"),
            "bid": bid[bidding],
            "pctr": pctr[bidding],
            "price": np.where(position, price, np.nan)[bidding].round(5),
            "clicked": clicked[bidding].astype(np.int8),
            "converted": converted[bidding].astype(np.int8),
            "conversion_value": (converted * baskets[who] * rng.gamma(4, 0.25, who.shape))[bidding].round(2),
            "device": pd.Categorical.from_codes(mobile[request, 0].astype(int), ["desktop", "mobile"]),
            "topic_id": topic[request, 0],
        }
        frames.append(pd.DataFrame(columns))
        first += count
    log = pd.concat(frames, ignore_index=True)
    log.attrs["budgets"] = {str(n): float(b) for n, b in zip(names, budgets, strict=True) if b < np.inf}
    return log


def _auction(bid: NDArray, pctr: NDArray, mechanism: str) -> tuple[NDArray, NDArray]:
    """Each candidate's position, 0 if it lost, and its price per click."""
    score = bid * pctr * (bid >= RESERVE)
    order = np.argsort(-score, axis=1)
    rank = order.argsort(axis=1)
    falling = np.pad(np.take_along_axis(score, order, 1), [(0, 0), (0, len(SLOTS) + 1)])
    position = np.where((rank < len(SLOTS)) & (score > 0), rank + 1, 0)
    if mechanism == "first_price":
        return position, bid
    return position, np.maximum(np.take_along_axis(falling, rank + 1, 1) / pctr, RESERVE)


def _stop_first_overspender(who: NDArray, cost: NDArray, bidding: NDArray, budgets: NDArray) -> bool:
    stops = []
    for advertiser in np.flatnonzero(np.isfinite(budgets)):
        over = (cost * (who == advertiser)).sum(axis=1).cumsum() > budgets[advertiser]
        stops += [(over.argmax(), advertiser)] if over.any() else []
    if stops:
        request, advertiser = min(stops)
        bidding[request:] &= who[request:] != advertiser
    return bool(stops)
