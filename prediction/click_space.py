"""Baselines whose CVR learns from clicked impressions: alone, jointly, or weighted by propensity."""

from torch import Tensor

from auctionlab.prediction.batches import Batch, Rows
from auctionlab.prediction.towers import CTR, CVR, Inputs, Shape, Towers, log_loss


class Joint(Towers):
    def loss(self, batch: Batch) -> Tensor:
        vector = self.inputs(batch.rows)
        click = self.rate(CTR, vector) * self.exposure(batch)
        converting = self.conversion_loss(batch, vector, click.detach())
        return log_loss(click, batch.clicks, batch.impressions) + self.options.conversion_weight * converting

    def conversion_loss(self, batch: Batch, vector: Tensor, click: Tensor) -> Tensor:
        return log_loss(self.rate(CVR, vector) * batch.maturity, batch.conversions, batch.clicks)


class ClicksOnly(Joint):
    """Two networks that share nothing."""

    def extend(self, shape: Shape) -> None:
        self.cvr_inputs = Inputs(shape, self.options)

    def serve(self, task: int, rows: Rows) -> Tensor:
        return self.rate(task, (self.inputs if task == CTR else self.cvr_inputs)(rows))

    def conversion_loss(self, batch: Batch, vector: Tensor, click: Tensor) -> Tensor:
        return super().conversion_loss(batch, self.cvr_inputs(batch.rows), click)


class InversePropensity(Joint):
    def conversion_loss(self, batch: Batch, vector: Tensor, click: Tensor) -> Tensor:
        weights = self.weights(batch, click)
        cvr = self.rate(CVR, vector) * batch.maturity
        return log_loss(cvr, batch.conversions * weights, batch.clicks * weights)

    def weights(self, batch: Batch, click: Tensor) -> Tensor:
        """Inverse propensities, capped, on a scale where a click of average chance weighs 1."""
        return (mean_chance(batch, click) / click.clamp(min=1e-12)).clamp(max=self.options.most_weight)


class DoublyRobust(InversePropensity):
    """A third tower imputes each conversion, and the clicks correct its error."""

    def extend(self, shape: Shape) -> None:
        self.imputer = self.new_tower()

    def conversion_loss(self, batch: Batch, vector: Tensor, click: Tensor) -> Tensor:
        weights = self.weights(batch, click)
        conversions, clicks = batch.conversions * weights, batch.clicks * weights
        imputed = (self.imputer(vector) + self.base_logits[CVR]).sigmoid() * batch.maturity
        shown = batch.impressions * mean_chance(batch, click)
        events = conversions + (shown - clicks) * imputed.detach()
        cvr = self.rate(CVR, vector) * batch.maturity
        return log_loss(cvr, events, shown) + log_loss(imputed, conversions, clicks)


def mean_chance(batch: Batch, click: Tensor) -> Tensor:
    return batch.impressions @ click / batch.impressions.sum()
