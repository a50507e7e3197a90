"""Response models: the true chance that a user clicks an ad, and converts after the click."""

from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from auctionlab.common.arrays import Array
from auctionlab.simulator.traits import BUYING, CLICKINESS, PRODUCT, TASTE


class Response:
    def __init__(self, options: Any) -> None:
        self.options = options

    def rates(self, users: Array, ads: Array) -> tuple[Array, Array]:
        """CTR and CVR for pairs, given as rows of user traits and of ad traits."""
        raise NotImplementedError


class Constant(Response):
    def rates(self, users: Array, ads: Array) -> tuple[Array, Array]:
        return np.full(len(users), self.options.ctr), np.full(len(users), self.options.cvr)


class Structural(Response):
    """Log odds are a user's effect, an ad's effect and how well the two match, each of them normal."""

    def rates(self, users: Array, ads: Array) -> tuple[Array, Array]:
        o = self.options

        def score(trait: int, direction: slice) -> Array:
            match = (users[:, TASTE] * ads[:, direction]).sum(axis=1)
            return o.user_sd * users[:, trait] + o.ad_sd * ads[:, trait] + o.match_sd * match

        clicking = score(CLICKINESS, TASTE)
        buying = o.correlation * clicking + np.sqrt(1 - o.correlation**2) * score(BUYING, PRODUCT)
        sd = float(np.sqrt(o.user_sd**2 + o.ad_sd**2 + o.match_sd**2))
        return expit(_intercept(o.ctr, sd) + clicking), expit(_intercept(o.cvr, sd) + buying)


def cvr_of_clicks(ctr: Array, cvr: Array, hidden_cause: float) -> Array:
    """The CVR among clicks, where `cvr` is the mean over all impressions.

    An impression draws two standard normal numbers, for clicking and for buying, whose correlation is
    `hidden_cause`. The chance that both pass is Plackett's integral over that correlation.
    """
    clicking, buying = (ndtri(rate.clip(1e-12, 1 - 1e-7)) for rate in (ctr, cvr))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    span = np.arcsin(hidden_cause)
    squares, products = (clicking**2 + buying**2) / 2, clicking * buying
    extra = np.zeros(ctr.shape)
    for angle, weight in zip(span * (nodes + 1) / 2, weights, strict=True):
        extra += weight * np.exp((products * np.sin(angle) - squares) / np.cos(angle) ** 2)
    raised = cvr + extra * (span / (4 * np.pi)) / ctr.clip(min=1e-12)
    return np.where((ctr < 1) & (cvr > 0) & (cvr < 1), raised.clip(0, 1), cvr).astype(np.float32)


def _intercept(mean_rate: float, sd: float) -> float:
    """The log odds that average to `mean_rate` once normal noise is added."""
    if mean_rate == 1:
        return np.inf
    points, weights = np.polynomial.hermite_e.hermegauss(60)
    intercept = logit(mean_rate)
    for _ in range(50):
        intercept += logit(mean_rate) - logit(np.average(expit(intercept + sd * points), weights=weights))
    return float(intercept)
