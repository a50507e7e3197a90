"""How many impressions a second each model trains on, with one row for each impression.

    python benchmarks/training_speed.py [--models esmm] [--rows 1000000] [--device cuda --batch-size 65536]

The time is that of a whole fit of two passes, with its held-out checks and its calibration.
"""

import argparse
import sys
from typing import Any

import numpy as np
from scipy.special import expit
from timing import timed

from auctionlab.prediction.model import NETWORKS, TowerModel
from auctionlab.prediction.predictor import Features, Histories, Log
from auctionlab.scenarios.registry import entries

SLOTS = np.array([1.0, 0.6, 0.3])
USERS, ADS, ITEMS, NUMBERS = 10_000, 1000, 1000, 16


def made_up_log(rows: int, history: int) -> Log:
    draws = np.random.default_rng(0)
    pages, positions = np.divmod(np.arange(rows), len(SLOTS))
    numbers = draws.standard_normal((rows, NUMBERS), np.float32)
    clicks = draws.random(rows) < expit(numbers[:, 0] - 3.5) * SLOTS[positions]
    conversions = clicks & (draws.random(rows) < expit(numbers[:, 1] - 3))
    starts = np.append(0, draws.poisson(history, USERS).cumsum())
    histories = Histories(draws.integers(1, ITEMS, starts[-1]), starts, pages % USERS) if history else None
    features = Features(draws.integers(1, ADS, (rows, 1)), numbers, histories)
    ones = np.ones(rows)
    return Log(features, SLOTS[positions], ones, clicks * ones, conversions * ones, ones, positions, pages)


def seconds_to_fit(name: str, log: Log, **options: Any) -> float:
    model = TowerModel(entries("prediction")[name].options(type=name, **options))
    return timed(model.fit, log, 0)[0]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch-size", type=int, default=1024)
    given = parser.parse_args(arguments)
    logs = {history: made_up_log(given.rows, history) for history in (0, 10)}
    steps, options = (
        2 * given.rows // given.batch_size,
        {"device": given.device, "batch_size": given.batch_size},
    )
    print(f"{'Impressions a second':<22}{'no history':>12}{'10 items':>12}")
    for name in given.models:
        seconds_to_fit(name, logs[10][:10_000], steps=2, **options)
        speeds = [
            steps * given.batch_size / seconds_to_fit(name, log, steps=steps, **options)
            for log in logs.values()
        ]
        print(f"{name:<22}" + "".join(f"{speed:>12,.0f}" for speed in speeds), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
