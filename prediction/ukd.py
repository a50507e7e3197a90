"""UKD (Xu et al., WWW 2022): a teacher labels unclicked impressions, and a student discounts shaky labels."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from auctionlab.prediction.batches import Batch
from auctionlab.prediction.click_space import Joint, mean_chance
from auctionlab.prediction.towers import CVR, Shape, Tower, Towers, bounded, log_loss


class ClickAdaptiveTeacher(Towers):
    """Learns CVR on clicks, from a representation in which clicked and unclicked rows look alike."""

    tasks: ClassVar[tuple[int, ...]] = (CVR,)

    def extend(self, shape: Shape) -> None:
        width = self.options.width
        reads = cvr_tower(self).output.in_features
        self.discriminator = nn.Sequential(nn.Linear(reads, width), nn.ReLU(), nn.Linear(width, 1))

    def loss(self, batch: Batch) -> Tensor:
        tower = cvr_tower(self)
        hidden = tower.represent(self.inputs(batch.rows))
        cvr = (tower.output(hidden)[:, 0] + self.base_logits[CVR]).sigmoid()
        clicked = (self.discriminator(reversed_gradient(hidden, self.options.adversary))[:, 0]).sigmoid()
        # The two kinds weigh the same, so a discriminator that cannot tell them apart says a half.
        unclicked = batch.impressions - batch.clicks
        unclicked = unclicked * batch.clicks.sum() / unclicked.sum().clamp(min=1e-12)
        telling_apart = log_loss(clicked, batch.clicks, batch.clicks + unclicked)
        return log_loss(cvr * batch.maturity, batch.conversions, batch.clicks) + telling_apart


class Ukd(Joint):
    """The student. Its two CVR heads differ by dropout, and it serves their mean."""

    teacher = ClickAdaptiveTeacher

    def extend(self, shape: Shape) -> None:
        self.second_head = nn.Linear(cvr_tower(self).output.in_features, 1)

    def rate(self, task: int, vector: Tensor) -> Tensor:
        return self._heads(vector).mean(dim=0) if task == CVR else super().rate(task, vector)

    def conversion_loss(self, batch: Batch, vector: Tensor, click: Tensor) -> Tensor:
        heads = bounded(self._heads(vector))
        first, second = heads
        doubt = first * (first / second).log() + (1 - first) * ((1 - first) / (1 - second)).log()
        # Scaled so that all unclicked rows together weigh about as much as the clicked ones.
        unclicked = (batch.impressions - batch.clicks) * mean_chance(batch, click) * self.options.distillation
        trusted = unclicked * (-self.options.uncertainty * doubt.detach()).exp()
        both = sum(
            log_loss(cvr * batch.maturity, batch.conversions, batch.clicks)
            + log_loss(cvr, trusted * batch.taught_cvr, trusted)
            for cvr in heads
        )
        return both / 2 + unclicked @ doubt

    def _heads(self, vector: Tensor) -> Tensor:
        tower = cvr_tower(self)
        hidden = tower.represent(vector)
        logits = [
            head(dropped(hidden, self.options.dropout) if self.training else hidden)[:, 0]
            for head in (tower.output, self.second_head)
        ]
        return (torch.stack(logits) + self.base_logits[CVR]).sigmoid()


def cvr_tower(network: Towers) -> Tower:
    tower = network.towers[CVR]
    assert isinstance(tower, Tower)
    return tower


def dropped(values: Tensor, chance: float) -> Tensor:
    """Dropout. Uniform draws are several times quicker on a CPU than torch's Bernoulli ones."""
    return values * (torch.rand_like(values).ge_(chance) / (1 - chance))


def reversed_gradient(values: Tensor, strength: float) -> Tensor:
    """The same values, whose gradient flows back times −`strength`."""
    return (1 + strength) * values.detach() - strength * values
