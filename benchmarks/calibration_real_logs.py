"""Calibrate to four public logs, as far as their columns allow.

python benchmarks/calibration_real_logs.py DATA_FOLDER OUT_FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import auctionlab
from auctionlab.reports.calibration_report import show_calibration

LOGS: dict[str, dict[str, Any]] = {
    "ipinyou_2997.txt": {"header": ["clicked", "price", "pctr"], "price_per": "thousand"},
    "expedia_lists.csv": {"columns": {"request_id": "session", "clicked": "click", "converted": "booking"}},
    "alimama_clicks.csv": {
        "columns": {"converted": "Label", "user_id": "C5", "advertiser_id": "C8"},
        "categories": ["C1", "C2", "C3", "C4", "C6", "C7"],
    },
    "open_bandit_men.csv": {"columns": {"advertiser_id": "item_id", "clicked": "click"}},
}

if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    for name, options in LOGS.items():
        fit = auctionlab.calibrate(data / name, out=out / Path(name).stem, **options)
        show_calibration(fit)
        for rate, score in fit.summary["held_out"]["signal"].items():
            losses = f"log loss {score['log_loss']:.4f} against {score['plain_log_loss']:.4f} for the mean"
            print(f"{rate}: AUC {score['auc']:.3f}, {losses}, z {score['z']:.1f}")
        print()
