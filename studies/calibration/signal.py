"""Whether the fitted rates predict held-out clicks and conversions."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.prediction.metrics import auc, log_loss, row_losses
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.response import Response


def signal_scores(log: Log, cut: int, response: Response, rows: Array) -> dict[str, dict[str, float]]:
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
