"""ESMM (Ma et al., SIGIR 2018): CTR learns from clicks and CTR × CVR from conversions, on all impressions."""

from torch import Tensor

from auctionlab.prediction.batches import Batch
from auctionlab.prediction.towers import CTR, CVR, Towers, bounded, log_loss


class Esmm(Towers):
    def start_at(self, rates: Tensor) -> None:
        super().start_at(rates**self._root)

    def loss(self, batch: Batch) -> Tensor:
        vector = self.inputs(batch.rows)
        click = self.rate(CTR, vector) * self.exposure(batch) ** self._root
        conversion = click * self.rate(CVR, vector) * batch.maturity**self._root
        measure = self._focal_loss if self.options.focal else log_loss
        converting = measure(conversion, batch.conversions, batch.impressions)
        return measure(click, batch.clicks, batch.impressions) + self.options.conversion_weight * converting

    @property
    def _root(self) -> float:
        """Under focal loss, the output for a small chance goes as this power of it."""
        return 1 / (1 + self.options.focal.gamma) if self.options.focal else 1

    def _focal_loss(self, chances: Tensor, events: Tensor, trials: Tensor) -> Tensor:
        """Doubled, so that it is the log loss when gamma is 0 and alpha a half."""
        gamma, alpha = self.options.focal.gamma, self.options.focal.alpha
        chances = bounded(chances)
        missed = events @ ((1 - chances) ** gamma * chances.log())
        imagined = (trials - events) @ (chances**gamma * (-chances).log1p())
        return -2 * (alpha * missed + (1 - alpha) * imagined)
