"""A Poisson regression with an effect for each position and a shrunk one for each advertiser."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array

_MOST_STEPS = 40
_LEVEL_PRECISION = 0.1
_SLOPE_PRECISION = 4.0
_LEAST_VARIANCE, _MOST_VARIANCE = 1e-4, 4.0


@dataclass(frozen=True)
class Regression:
    """Logarithms of factors on a rate."""

    positions: Array
    advertisers: Array
    slopes: Array
    position_errors: Array
    """The standard error of each position's effect less the first one's."""


def regress(
    events: Array,
    expected: Array,
    positions: Array,
    advertisers: Array,
    advertiser_count: int,
    covariates: list[Array],
    prior_slopes: list[float],
) -> Regression:
    """Fit ``events ~ expected × exp(position + advertiser + slopes · covariates)`` by Newton's method.

    Advertisers' effects are normal around 0, with a variance that is estimated too (MacKay, 1992).
    """
    slots, count = int(positions.max()) + 1, advertiser_count
    centres = np.array([np.average(x, weights=expected) for x in covariates])
    centred = [x - centre for x, centre in zip(covariates, centres, strict=True)]
    level = np.log((events.sum() + 0.5) / expected.sum())
    prior = np.append(np.full(slots, level), prior_slopes)
    precision = np.append(np.full(slots, _LEVEL_PRECISION), np.full(len(centred), _SLOPE_PRECISION))
    shared, own, variance = prior.copy(), np.zeros(count), 0.1
    cells = advertisers.astype(np.int64) * slots + positions
    for _ in range(_MOST_STEPS):
        effects = shared[positions] + own[advertisers]
        for slope, x in zip(shared[slots:], centred, strict=True):
            effects += slope * x
        mean = expected * np.exp(effects)
        surprise, weighted = events - mean, [mean * x for x in centred]
        by_cell = np.bincount(cells, mean, count * slots).reshape(count, slots)
        cross = np.column_stack([by_cell, *(np.bincount(advertisers, part, count) for part in weighted)])
        curvature = np.diag(precision + np.append(by_cell.sum(axis=0), np.zeros(len(centred))))
        for index, part in enumerate(weighted, slots):
            curvature[index, :slots] = curvature[:slots, index] = np.bincount(positions, part, slots)
            curvature[index, slots:] += [part @ x for x in centred]
        pull = np.append(np.bincount(positions, surprise, slots), [surprise @ x for x in centred])
        own_pull = np.bincount(advertisers, surprise, count) - own / variance
        own_curvature = by_cell.sum(axis=1) + 1 / variance
        # The advertisers' block is diagonal, so it is eliminated first.
        scaled = cross / own_curvature[:, None]
        covariance = np.linalg.inv(curvature - cross.T @ scaled)
        step = covariance @ (pull - precision * (shared - prior) - own_pull @ scaled)
        own_step = own_pull / own_curvature - scaled @ step
        shared, own = shared + step.clip(-1, 1), own + own_step.clip(-1, 1)
        determined = (1 - 1 / (variance * own_curvature)).sum()
        variance = float(np.clip(own @ own / max(determined, 1e-9), _LEAST_VARIANCE, _MOST_VARIANCE))
        if max(abs(step).max(), abs(own_step).max()) < 1e-3:
            break
    errors = np.diag(covariance)[:slots] + covariance[0, 0] - 2 * covariance[0, :slots]
    slopes = shared[slots:]
    return Regression(shared[:slots] - slopes @ centres, own, slopes, np.sqrt(errors.clip(min=0)))
