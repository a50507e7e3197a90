"""Calibrate to the simulator's own logs, and compare with the parameters that were hidden.

python benchmarks/calibration_recovery.py [CASE ...]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import auctionlab

SLOTS = [1.0, 0.55, 0.3]
VALUE = {"dist": "lognormal", "mean": 20, "sd": 6}
BUDGET = {"dist": "uniform", "low": 200, "high": 500}
SHOPS = {
    "free": {"count": 12, "value": VALUE},
    "capped": {"count": 8, "value": VALUE, "daily_budget": BUDGET},
}
AUTOBIDDERS = {name: group | {"objective": "value", "target_roas": 2} for name, group in SHOPS.items()}
HIDDEN: dict[str, Any] = {
    "days": 12,
    "replications": 8,
    "traffic": {"requests_per_day": 50_000, "profile": "daily", "candidates": 8, "shock": {"sd": 0.08}},
    "page": {"slots": SLOTS},
    "users": {"count": 30_000, "response": {"type": "structural", "ctr": 0.06, "cvr": 0.1}},
    "prediction": {"type": "oracle", "ctr_noise": 0.2},
    "mechanism": {"type": "gsp", "reserve": 0.2},
    "advertisers": SHOPS,
}
# Changes to the hidden market, what calibrate is told, and the new reserve.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any], float]] = {
    "gsp": ({"seed": 1}, {}, 1.0),
    "vcg": ({"seed": 2, "mechanism.type": "vcg"}, {"mechanism": "vcg"}, 1.0),
    "first_price": ({"seed": 3, "mechanism.type": "first_price"}, {"mechanism": "first_price"}, 2.0),
    "autobidders": ({"seed": 4, "advertisers": AUTOBIDDERS}, {"objective": "value"}, 1.5),
}
PARTS = {"whole": (False, []), "winners": (True, []), "winners, no pctr": (True, ["pctr", "pcvr"])}


def figures(results: auctionlab.Results) -> tuple[float, str]:
    arms = results.summary["arms"]
    effect = arms["reserve"]["effect"]["revenue"]["long_run"]
    return arms["baseline"]["metrics"]["revenue"][
        "mean"
    ], f"{effect['mean']:+.1%} ± {effect['high'] - effect['mean']:.1%}"


def recover(case: str, folder: Path) -> None:
    changes, told, reserve = CASES[case]
    variants = {"variants": {"reserve": {"mechanism.reserve": reserve}}}
    revenue, effect = figures(
        auctionlab.run(HIDDEN, changes | variants, out=folder / "truth", log=True, jobs=1)
    )
    log = pd.read_parquet(folder / "truth" / "logs" / "baseline.parquet")
    for part, (winners, ignored) in PARTS.items():
        rows = log[log.position.notna()] if winners else log
        fit = auctionlab.calibrate(rows, out=folder / "fit", ignore=ignored, **told)
        fitted, fitted_effect = figures(
            auctionlab.run(
                folder / "fit" / "scenario.yaml", variants | {"days": 12, "replications": 8}, jobs=1
            )
        )
        slots = abs(np.array(fit.scenario["page"]["slots"]) / SLOTS - 1).max()
        cells = [
            case,
            part,
            f"{fitted / revenue - 1:+.1%}",
            f"{slots:.1%}",
            effect,
            fitted_effect,
            fit.summary["verdict"],
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Market | Log | Revenue | Worst position | True effect | Fitted effect | Verdict |")
    for name in sys.argv[1:] or CASES:
        with TemporaryDirectory() as scratch:
            recover(name, Path(scratch))
