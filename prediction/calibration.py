"""Correcting predicted rates, so that they agree with the events that followed."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from threadpoolctl import ThreadpoolController

from auctionlab.common.arrays import Array

UNCHANGED = np.array([0.0, 1.0, 1.0, 1.0])
"""A curve's intercept, its two slopes, and a factor on the result."""
_BLAS = ThreadpoolController().select(user_api="blas")
_BINS = 256
_LEAST_SLOPE = 0.05
_PRIOR_EVENTS = 100


def curved(curve: Array, rates: Array) -> Array:
    """Beta calibration (Kull, Silva Filho and Flach, 2017). It never changes the order of two rates."""
    if np.array_equal(curve, UNCHANGED):
        return rates
    intercept, low, high, factor = curve.tolist()
    rates = _bounded(rates)
    return np.minimum(factor * expit(intercept + low * np.log(rates) - high * np.log1p(-rates)), 1)


def fit_curve(rates: Array, events: Array, trials: Array) -> Array:
    """The curve under which `events` are most likely. With few events its slopes stay near 1."""
    if not (events.sum() > 0 and trials.sum() > 0):
        return levelled(UNCHANGED, rates, events, trials)
    scores = logit(_bounded(rates).astype(float))
    bins = ((scores - scores.min()) * ((_BINS - 1) / max(np.ptp(scores), 1e-9))).astype(int)
    sums = np.stack([np.bincount(bins, part) for part in (trials, events, trials * scores)])
    shown, seen, score_sums = sums[:, sums[0] > 0]
    means = expit(score_sums / shown)
    terms = np.stack([np.log(means), -np.log1p(-means)])
    centre = terms @ (shown * means) / (shown @ means)
    design, total = np.vstack([np.ones(len(means)), terms - centre[:, None]]), events.sum()

    def cost(line: Array) -> tuple[float, Array]:
        """A Poisson likelihood, since trials are scaled by exposure, and a standard normal prior."""
        fitted, strain = expit(line @ design).clip(min=1e-300), (line - 1) * [0, 1, 1]
        value = shown @ fitted - seen @ np.log(fitted) + strain @ strain / 2
        return value / total, (design @ ((shown * fitted - seen) * (1 - fitted)) + strain) / total

    start = [logit(min(total / shown.sum(), 0.999)), 1, 1]
    bounds = [(None, None), (_LEAST_SLOPE, None), (_LEAST_SLOPE, None)]
    with _BLAS.limit(limits=1):  # on three unknowns, threads only wait for each other
        line = minimize(cost, start, jac=True, bounds=bounds, tol=1e-12).x
    return levelled(np.array([line[0] - line[1:] @ centre, *line[1:], 1]), rates, events, trials)


def levelled(curve: Array, rates: Array, events: Array, trials: Array) -> Array:
    """The curve, scaled so that it expects as many events as there were."""
    return curve * [1, 1, 1, seen_over_expected(events, trials * curved(curve, rates))]


def seen_over_expected(events: Array, expected: Array) -> float:
    return float((events.sum() + 0.5) / (expected.sum() + 0.5))


def group_factors(groups: Array, events: Array, expected: Array, count: int) -> Array:
    """Seen over expected events for each group, pulled towards the ratio over all groups."""
    overall = seen_over_expected(events, expected)
    seen = np.bincount(groups, events, count) + _PRIOR_EVENTS
    return overall * seen / (overall * np.bincount(groups, expected, count) + _PRIOR_EVENTS)


def proven_factors(groups: Array, events: Array, expected: Array, count: int) -> Array:
    """As `group_factors`, for rates that are right until shown wrong: a gap within chance changes nothing."""
    overall = _beyond_chance(events.sum(), expected.sum())
    seen, due = np.bincount(groups, events, count), np.bincount(groups, expected, count)
    return overall * _beyond_chance(seen, overall * due)


def _beyond_chance(seen: Array, expected: Array) -> Array:
    """Seen over expected: 1 up to a gap of two standard errors, and nearly the plain ratio far beyond."""
    gap = seen - expected
    share = 1 - 4 * (expected + 1) / np.maximum(gap**2, 4 * (expected + 1))
    return 1 + share * gap / (expected + 1)


def _bounded(rates: Array) -> Array:
    return rates.clip(1e-12, 1 - 1e-6)
