"""How far an advertiser believes the platform's predicted CVR, given the conversions that it has seen."""

import numpy as np

from auctionlab.agents.bidder import Feedback
from auctionlab.common.arrays import Array, kernel

# The prior on the predictions' log error: most likely small, and just possibly large.
_PRIOR_SDS = (0.01, 0.05, 0.3)
_PRIOR_WEIGHTS = (0.9, 0.09, 0.01)
_MEMORY_DAYS = 40.0


class Trust:
    """Estimates real conversions per predicted one. Sparse evidence leaves the estimate near 1."""

    def __init__(self, count: int) -> None:
        self.factor = np.ones(count)
        self.prior = np.ones(count)
        self.seen = np.zeros(count)
        self.due = np.zeros(count)

    def update(self, feedback: Feedback) -> Array:
        _weigh(
            self.factor,
            self.prior,
            self.seen,
            self.due,
            feedback.conversions,
            feedback.conversions_due,
            feedback.days,
        )
        return self.factor

    def restart(self) -> None:
        """Keep the estimate but drop its evidence, so that new predictions get a fair hearing."""
        self.prior[:] = self.factor
        self.seen[:] = self.due[:] = 0


@kernel
def _weigh(
    factor: Array, prior: Array, seen: Array, due: Array, new_seen: Array, new_due: Array, days: float
) -> None:
    keep = np.exp(-days / _MEMORY_DAYS)
    for i in range(len(factor)):
        seen[i] = keep * seen[i] + new_seen[i]
        due[i] = keep * due[i] + new_due[i] * prior[i]
        error = np.log((seen[i] + 0.5) / (due[i] + 0.5))
        noise = 2 / (seen[i] + due[i] + 1)
        widest = noise + _PRIOR_SDS[-1] ** 2
        total, shrinkage = 0.0, 0.0
        for scale in range(len(_PRIOR_SDS)):
            variance = noise + _PRIOR_SDS[scale] ** 2
            weight = (
                _PRIOR_WEIGHTS[scale] / np.sqrt(variance) * np.exp(error**2 / 2 * (1 / widest - 1 / variance))
            )
            total += weight
            shrinkage += weight * (1 - noise / variance)
        factor[i] = prior[i] * np.exp(error * shrinkage / total)
