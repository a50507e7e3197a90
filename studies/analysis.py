"""Reading an A/B test as an analyst would: from realized events, with variance by unit of randomization."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from auctionlab.common.arrays import Array, kernel
from auctionlab.studies.estimates import ratio

EVENTS = ("requests", "impressions", "clicks", "revenue", "conversions", "welfare", "gmv")
"""A unit's totals. Welfare is the value of the conversions that happened."""
_TOPS = {"surplus": {"welfare": 1, "revenue": -1}, "ctr": {"clicks": 1}, "rpm": {"revenue": 1000}}
_BOTTOMS = {"ctr": "impressions", "rpm": "impressions"}


class Reading(NamedTuple):
    """Each arm's metric and its variance, as arrays of any one shape. NaN where they cannot be had."""

    control: Array
    treatment: Array
    control_variance: Array
    treatment_variance: Array
    degrees_of_freedom: Array

    @property
    def lift(self) -> Array:
        return ratio(self.treatment - self.control, np.abs(self.control))

    @property
    def margin(self) -> Array:
        """The lift that would just be significant."""
        return ratio(self._margin(0), np.abs(self.control))

    def admits(self, lift: float) -> Array:
        """Whether the 95% interval holds `lift` (Fieller's interval, which agrees with Welch's test at 0)."""
        return np.asarray(np.abs(self._excess(lift)) <= self._margin(lift))

    def significant_sign(self) -> Array:
        return np.where(np.abs(self._excess(0)) > self._margin(0), np.sign(self._excess(0)), 0)

    def _excess(self, lift: float) -> Array:
        return np.asarray(self.treatment - self.control - lift * np.abs(self.control))

    def _margin(self, lift: float) -> Array:
        factor = 1 + lift * np.sign(self.control)
        error = np.sqrt(self.treatment_variance + factor**2 * self.control_variance)
        rounding = 1e-9 * np.abs(self.control)
        return np.asarray(stdtrit(self.degrees_of_freedom, 0.975) * error + rounding)


def definitions(metrics: Sequence[str]) -> tuple[Array, Array]:
    """Each metric's numerator and denominator, as weights on `EVENTS`."""
    tops = [[_TOPS.get(metric, {metric: 1}).get(event, 0) for event in EVENTS] for metric in metrics]
    bottoms = [[event == _BOTTOMS.get(metric, "requests") for event in EVENTS] for metric in metrics]
    return np.array(tops, float), np.array(bottoms, float)


def covariates(before: Array, metrics: Sequence[str]) -> Array:
    """For CUPED: how far each unit stood from the market before the test, units × metrics."""
    top, bottom = (np.einsum("ue,me->um", before, weights) for weights in definitions(metrics))
    return np.asarray(top - ratio(top.sum(axis=0), bottom.sum(axis=0), 0) * bottom)


def compare(totals: Array, treated: Array, metrics: Sequence[str], before: Array | None = None) -> Array:
    """The fields of a `Reading`, metrics × 5, from units × `EVENTS` and their `covariates`, if any.

    A metric is a ratio of sums over units, whose variance comes from the delta method.
    """
    moments = _moments(totals, np.zeros((len(totals), 0)) if before is None else before, treated)
    counts, readings = moments[:, 0, 0], []
    for index, (top, bottom) in enumerate(zip(*definitions(metrics), strict=True)):
        y, n, x = np.zeros((3, moments.shape[1]))
        y[1 : 1 + len(EVENTS)], n[1 : 1 + len(EVENTS)] = top, bottom
        if before is not None:
            x[1 + len(EVENTS) + index] = 1
        sums = moments[:, 0]
        levels = ratio(sums @ y, sums @ n)
        residuals = (y - levels[:, None] * n) * ratio(counts, sums @ n)[:, None]
        means = ratio(sums @ x, counts)
        centred = x - means[:, None] * np.eye(len(x))[0]
        slope = ratio(
            _products(moments, residuals, centred).sum(), _products(moments, centred, centred).sum(), 0
        )
        levels -= slope * (means - ratio((sums @ x).sum(), counts.sum()))
        adjusted = residuals - slope * centred
        variances = ratio(_products(moments, adjusted, adjusted).clip(min=0), counts * (counts - 1))
        freedom = ratio(variances.sum() ** 2, ratio(variances**2, counts - 1).sum(), 1)
        readings.append([*levels, *variances, freedom])
    return np.array(readings)


def _products(moments: Array, left: Array, right: Array) -> Array:
    """For each arm, the sum over its units of one combination of columns times another."""
    return np.asarray(np.einsum("ai,aij,aj->a", left, moments, right))


@kernel
def _moments(totals: Array, before: Array, treated: Array) -> Array:
    """For each arm, sums of products of the columns: 1, the totals, then the covariates."""
    events = totals.shape[1]
    row = np.ones(1 + events + before.shape[1])
    moments = np.zeros((2, len(row), len(row)))
    for unit in range(len(totals)):
        for column in range(events):
            row[1 + column] = totals[unit, column]
        for column in range(before.shape[1]):
            row[1 + events + column] = before[unit, column]
        arm = int(treated[unit])
        for i in range(len(row)):
            if row[i]:
                for j in range(len(row)):
                    moments[arm, i, j] += row[i] * row[j]
    return moments
