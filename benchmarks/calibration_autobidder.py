"""An autobidder on iPinYou's market prices, against the best bids in hindsight.

python benchmarks/calibration_autobidder.py PATH

PATH holds one won impression a line: click, market price and predicted CTR, between spaces. The log
is replayed once, as one day, and the autobidder has seen none of it before.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import auctionlab
from auctionlab.common.arrays import Array
from auctionlab.simulator.ledger import SPEND, TRUE_CONVERSIONS
from auctionlab.simulator.logged_requests import SECONDS_PER_DAY, LoggedRequests


def hindsight(price: Array, pctr: Array, budget: float) -> float:
    """The expected clicks of the cheapest impressions per click, the last one in part."""
    order = np.argsort(price / pctr)
    return float(np.interp(budget, price[order].cumsum(), pctr[order].cumsum()))


def save_prices(price: Array, pctr: Array, path: Path) -> None:
    """Impressions are paid for, so each counts as a click, and a real click as its conversion."""
    count, ones = len(price), np.ones(len(price))
    entries = [np.column_stack(pair).ravel().astype(np.float32) for pair in ((pctr, ones), (ones, price))]
    certain, numbers = np.ones(2 * count, np.float32), np.arange(count)
    LoggedRequests(
        ["autobidder", "market"],
        np.full(count, 2, np.int32),
        np.tile(np.array([0, 1], np.int32), count),
        certain,
        certain,
        entries[0],
        entries[1],
        (numbers * SECONDS_PER_DAY // count).astype(np.int32),
        np.zeros(count, np.int32),
    ).save(path)


def play(
    path: Path, requests: int, value: float, budget: float, rule: str, rounds: int
) -> tuple[float, float]:
    """The autobidder's expected clicks and its spend."""
    ours = {
        "names": ["autobidder"],
        "objective": "value",
        "value": value,
        "daily_budget": budget,
        "bidder": rule,
    }
    scenario = {
        "warmup_days": 0,
        "rounds_per_day": rounds,
        "traffic": {"requests_per_day": requests},
        "users": {"count": 1, "response": {"type": "fitted", "file": str(path)}},
        "prediction": "logged",
        "advertisers": {"ours": ours, "theirs": {"names": ["market"], "value": 1, "bidder": "truthful"}},
    }
    market = auctionlab.Market(auctionlab.load_scenario(scenario))
    market.run_until(1)
    books = market.days[0].books[0]
    return books[TRUE_CONVERSIONS], books[SPEND]


if __name__ == "__main__":
    log = pd.read_csv(sys.argv[1], sep=" ", names=["clicked", "price", "pctr"])
    price, pctr = log.price.to_numpy(float), log.pctr.to_numpy()
    budget = price.sum() / 8
    best = hindsight(price, pctr, budget)
    print(f"{len(log):,} impressions. In hindsight, an eighth of their cost buys {best:.1f} expected clicks.")
    print("| Rule | Updates | Expected clicks, of the best | Budget spent |")
    with TemporaryDirectory() as scratch:
        save_prices(price, pctr, path := Path(scratch, "prices.safetensors"))
        for rule in ("dual", "pid"):
            for rounds in (24, 96, 288, 1440):
                # A click is worth what the campaign paid for one on average, which is also the first bid.
                clicks, spend = play(path, len(log), price.sum() / pctr.sum(), budget, rule, rounds)
                print(f"| {rule} | {rounds} | {clicks / best:.2%} | {spend / budget:.2%} |")
