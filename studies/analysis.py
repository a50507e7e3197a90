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


class OwnBudgets(NamedTuple):
    """What is known of arms that each had budgets of their own, set by their users' expected traffic."""

    paced_share: Array
    """The share of each arm's spend that came from budgets which were nearly used up, or wholly."""
    spent_share: Array
    """The part that came from those which were wholly."""
    activity: Array
    """Each user's expected requests, on any scale."""

    @property
    def fixed_share(self) -> Array:
        """Doubled, since a bidder that paces also sets the prices that its rivals pay."""
        return np.minimum(2 * self.paced_share, 1)

    def traffic_variance(self, requests: Array, treated: Array) -> Array:
        """The variance of each arm's requests about their expectation, over its square."""
        arms = treated.astype(np.intp)
        came, expected = (np.bincount(arms, part, 2) for part in (requests, self.activity))
        surprises = requests - self.activity * ratio(came, expected, 0)[arms]
        return ratio(np.bincount(arms, surprises**2, 2), came**2, 0)


def definitions(metrics: Sequence[str]) -> tuple[Array, Array]:
    """Each metric's numerator and denominator, as weights on `EVENTS`."""
    tops = [[_TOPS.get(metric, {metric: 1}).get(event, 0) for event in EVENTS] for metric in metrics]
    bottoms = [[event == _BOTTOMS.get(metric, "requests") for event in EVENTS] for metric in metrics]
    return np.array(tops, float), np.array(bottoms, float)


def covariates(before: Array, metrics: Sequence[str]) -> Array:
    """For CUPED: how far each unit stood from the market before the test, units × metrics."""
    top, bottom = (np.einsum("ue,me->um", before, weights) for weights in definitions(metrics))
    return np.asarray(top - ratio(top.sum(axis=0), bottom.sum(axis=0), 0) * bottom)


def compare(
    totals: Array,
    treated: Array,
    metrics: Sequence[str],
    before: Array | None = None,
    budgets: OwnBudgets | None = None,
) -> Array:
    """The fields of a `Reading`, metrics × 5, from units × `EVENTS` and their `covariates`, if any.

    A metric is a ratio of sums over units, whose variance comes from the delta method.
    """
    moments = _moments(totals, np.zeros((len(totals), 0)) if before is None else before, treated)
    sums, counts, readings = moments[:, 0], moments[:, 0, 0], []
    pairs = counts * (counts - 1)
    traffic_variance = budgets.traffic_variance(totals[:, 0], treated) if budgets else 0
    for index, weights in enumerate(zip(*definitions(metrics), strict=True)):
        # Each quantity below is a combination of the columns of `moments`: one for each arm, or for both.
        top, bottom, covariate, constant = np.zeros((4, moments.shape[1]))
        top[1 : 1 + len(EVENTS)], bottom[1 : 1 + len(EVENTS)] = weights
        constant[0] = 1
        if before is not None:
            covariate[1 + len(EVENTS) + index] = 1
        levels = ratio(sums @ top, sums @ bottom)
        residuals = (top - levels[:, None] * bottom) * ratio(counts, sums @ bottom)[:, None]

        means = ratio(sums @ covariate, counts)
        centred = covariate - means[:, None] * constant
        spreads = _products(moments, centred, centred).clip(min=0)
        slope = ratio(_products(moments, residuals, centred).sum(), spreads.sum(), 0)
        levels -= slope * (means - ratio((sums @ covariate).sum(), counts.sum()))
        adjusted = residuals - slope * centred
        variances = ratio(_products(moments, adjusted, adjusted).clip(min=0), pairs)

        if budgets:
            # What a spent budget buys grows neither with the requests nor with who sent them. Dividing by
            # the one and adjusting for the other then add noise, which the residuals do not hold.
            largest_term = ratio(np.abs(sums * top).max(axis=1), sums @ bottom)
            noise = largest_term**2 * traffic_variance + slope**2 * ratio(spreads, pairs)
            if metrics[index] == "revenue":
                variances *= 1 - budgets.spent_share  # what one user leaves of a budget, another spends
            variances += budgets.fixed_share**2 * noise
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
