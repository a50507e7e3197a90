"""What many trials say of a design: its bias, spread, power and coverage."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.studies.analysis import Reading
from auctionlab.studies.estimates import Estimate, direction

WANTED = {"power": 0.8, "coverage": 0.9}
_Z_FOR_POWER = 0.8416
Figures = dict[str, Any]


def figures(
    test: Reading, placebo: Reading, truth: Estimate | None, launch_so_far: Estimate | None
) -> Figures:
    """`launch_so_far` is a full launch's effect over the test's own days."""
    lifts, margins = (numbers[np.isfinite(numbers)] for numbers in (test.lift, test.margin))
    estimate = float(lifts.mean()) if len(lifts) else None
    sd = float(lifts.std(ddof=1)) if len(lifts) > 1 else None
    true, so_far = (effect["mean"] if effect else None for effect in (truth, launch_so_far))
    signs, sign = test.significant_sign(), direction(truth)
    has_placebo = np.isfinite(placebo.margin).any()
    return {
        "estimate": estimate,
        "bias": _less(estimate, true),
        "interference_bias": _less(estimate, so_far),
        "horizon_bias": _less(so_far, true),
        "sd": sd,
        "power": float(np.mean(signs == sign)) if sign else None,
        "wrong_sign_rate": float(np.mean(signs == -sign)) if sign else None,
        "significant_rate": float(np.mean(signs != 0)),
        "coverage": None if true is None else float(test.admits(true).mean()),
        "false_positive_rate": float(np.mean(placebo.significant_sign() != 0)) if has_placebo else None,
        "detectable_effect": float(margins.mean() + _Z_FOR_POWER * sd)
        if len(margins) and sd is not None
        else None,
    }


def _less(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


def reaches(found: Mapping[str, Any], rate: str, trials: int) -> bool:
    """Whether the power or the coverage is as `WANTED`, within one standard error of the trials."""
    wanted = WANTED[rate]
    return found[rate] is not None and found[rate] >= wanted - math.sqrt(wanted * (1 - wanted) / trials)


def lasting_share(test: Reading, repeat: Reading) -> float:
    """The share of a reading's variance that other requests leave as it is, and more would too."""
    lifts = np.array([test.lift, repeat.lift])
    lifts = lifts[:, np.isfinite(lifts).all(axis=0)]
    if lifts.shape[1] < 3 or not lifts.var(axis=1).all():
        return 1.0
    return float(np.clip(np.corrcoef(lifts)[0, 1], 0, 1))


def with_more_traffic(
    reading: Reading, lasting: float, times: float, by_users: bool, unbiased: Estimate | None
) -> Reading:
    """The same trials, with their sampling noise alone cut as by `times` the traffic.

    A mean that the trials cannot tell from `unbiased` is moved there. Otherwise their own error
    would pass for a bias once the spread has shrunk.
    """
    lifts = reading.lift
    known = lifts[np.isfinite(lifts)]
    if len(known) < 2:
        return reading
    mean = centre = float(known.mean())
    if unbiased and unbiased["mean"] is not None:
        doubt = 0 if unbiased["high"] is None else unbiased["high"] - unbiased["mean"]
        if abs(mean - unbiased["mean"]) <= np.hypot(2 * known.std(ddof=1) / np.sqrt(len(known)), doubt):
            centre = unbiased["mean"]
    kept = lasting + (1 - lasting) / times
    scaled: Array = centre + (lifts - mean) * np.sqrt(kept)
    # Variance between users is all sampling, whatever else moves the reading.
    reported = 1 / times if by_users else kept
    return Reading(
        reading.control,
        reading.control + scaled * np.abs(reading.control),
        reading.control_variance * reported,
        reading.treatment_variance * reported,
        reading.degrees_of_freedom,
    )
