"""95% Student-t intervals over replications."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from auctionlab.common.arrays import Array

NEGLIGIBLE = 5e-5


class Estimate(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


NO_EFFECT: Estimate = {"mean": 0, "low": 0, "high": 0}


def half_width(samples: Array) -> Array:
    """Half the interval of the mean along the first axis, which needs two samples or more."""
    count = len(samples)
    return np.asarray(stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / np.sqrt(count))


def estimate(samples: ArrayLike) -> Estimate:
    """Samples that are NaN, as a ratio with nothing below the line is, are left out."""
    known = np.asarray(samples, float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return {"mean": float(known[0]) if len(known) else None, "low": None, "high": None}
    mean, half = float(known.mean()), float(half_width(known))
    return {"mean": mean, "low": mean - half, "high": mean + half}


def relative_effect(variant: ArrayLike, baseline: ArrayLike) -> Estimate | None:
    """Variant over baseline, less 1, paired by replication. None where the baseline is 0.

    It is the ratio of the means, with the delta method's interval. A mean of ratios would fail when
    one replication's baseline is 0. A negative baseline keeps the sign of the difference.
    """
    new, old = np.asarray(variant, float), np.asarray(baseline, float)
    known = ~np.isnan(new + old)
    new, old = new[known], old[known]
    if not old.sum():
        return None
    change = new - old
    linearized = change.mean() + change - old * (change.mean() / old.mean())
    return estimate(linearized / abs(old.mean()))


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Array:
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return np.divide(top, bottom, out=np.full(top.shape, otherwise, float), where=bottom != 0)


def direction(estimate: Mapping[str, Any] | None) -> int:
    """An effect's sign. It is 0 where its interval, if it has one, holds 0, and where it would print as 0."""
    if not estimate or abs(estimate["mean"] or 0) < NEGLIGIBLE:
        return 0
    low, high = bounds(estimate)
    return int(low > 0) - int(high < 0)


def bounds(estimate: Mapping[str, Any]) -> tuple[float, float]:
    """The ends of the interval. With one replication, both are the mean."""
    return (estimate["mean"],) * 2 if estimate["low"] is None else (estimate["low"], estimate["high"])
