"""CLID (Gui et al., WSDM 2024) and its baselines: they learn from the page, which serving cannot see."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from auctionlab.prediction.batches import Batch
from auctionlab.prediction.towers import CTR, CVR, Shape, Towers, bounded, log_loss

_PAGE_FEATURES = 8


class PageTowers(Towers):
    """CTR learns with the page as privileged features. CVR learns as in ESMM."""

    by_page: ClassVar[bool] = True

    def extend(self, shape: Shape) -> None:
        self.neighbour = nn.Linear(self.inputs.width, _PAGE_FEATURES)

    def loss(self, batch: Batch) -> Tensor:
        vector = self.inputs(batch.rows)
        exposure = self.exposure(batch)
        prominence = exposure.detach() * (batch.impressions > 0)
        each = (self.neighbour(vector).relu() * prominence[:, None]).view(-1, batch.page_size, _PAGE_FEATURES)
        others = (each.sum(dim=1, keepdim=True) - each).view(-1, _PAGE_FEATURES).log1p()
        click, clicking = self.click_loss(batch, vector, others, exposure)
        conversion = click * self.rate(CVR, vector) * batch.maturity
        converting = log_loss(conversion, batch.conversions, batch.impressions)
        return clicking + self.options.conversion_weight * converting

    def click_loss(
        self, batch: Batch, vector: Tensor, others: Tensor, exposure: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each row's chance of a click, and the loss. `others` describes the rest of the row's page."""
        raise NotImplementedError


class Pal(PageTowers):
    def extend(self, shape: Shape) -> None:
        super().extend(shape)
        self.shallow = nn.Linear(_PAGE_FEATURES, 1)

    def click_loss(
        self, batch: Batch, vector: Tensor, others: Tensor, exposure: Tensor
    ) -> tuple[Tensor, Tensor]:
        click = self.with_page(vector, self.shallow(others)[:, 0]) * exposure
        return click, log_loss(click, batch.clicks, batch.impressions)

    def with_page(self, vector: Tensor, page_logits: Tensor) -> Tensor:
        return self.rate(CTR, vector) * page_logits.sigmoid()


class PriDropOut(Pal):
    def with_page(self, vector: Tensor, page_logits: Tensor) -> Tensor:
        page_logits = nn.functional.dropout(page_logits, self.options.dropout)
        return (self.towers[CTR](vector) + self.base_logits[CTR] + page_logits).sigmoid()


class Distilled(PageTowers):
    """A teacher that sees the page trains beside the student, on the same embeddings."""

    def extend(self, shape: Shape) -> None:
        super().extend(shape)
        self.teacher_tower = self.new_tower(_PAGE_FEATURES)

    def click_loss(
        self, batch: Batch, vector: Tensor, others: Tensor, exposure: Tensor
    ) -> tuple[Tensor, Tensor]:
        student = self.rate(CTR, vector) * exposure
        logits = self.teacher_tower(torch.cat([vector, others], dim=1)) + self.base_logits[CTR]
        teacher = logits.sigmoid() * exposure
        labelled = sum(log_loss(click, batch.clicks, batch.impressions) for click in (student, teacher))
        pages = (
            part.view(-1, batch.page_size)
            for part in (bounded(student), bounded(teacher.detach()), batch.impressions)
        )
        return student, labelled + self.options.distillation * self.distillation(*pages)

    @staticmethod
    def distillation(student: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
        """The loss between chances of a click. All three are pages × places."""
        raise NotImplementedError


class Pointwise(Distilled):
    @staticmethod
    def distillation(student: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
        return log_loss(student.view(-1), (teacher * impressions).view(-1), impressions.view(-1))


class Clid(Distilled):
    @staticmethod
    def distillation(student: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
        return _per_click(_share_loss(student, teacher, impressions > 0), teacher, impressions)


class ListNet(Distilled):
    @staticmethod
    def distillation(student: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
        """A softmax of log odds is each row's share of the page's odds."""
        return _per_click(_share_loss(_odds(student), _odds(teacher), impressions > 0), teacher, impressions)


class ListMle(Distilled):
    @staticmethod
    def distillation(student: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
        shown = impressions > 0
        worst_first = teacher.masked_fill(~shown, 2).argsort(dim=1)
        odds, counted = _odds(student).gather(1, worst_first), shown.gather(1, worst_first)
        losses = (odds.cumsum(dim=1) / odds).log() * counted
        return _per_click(losses.sum(dim=1) / shown.sum(dim=1).clamp(min=1), teacher, impressions)


def _odds(chances: Tensor) -> Tensor:
    return chances / (1 - chances)


def _share_loss(student: Tensor, teacher: Tensor, shown: Tensor) -> Tensor:
    """For each page, the cross-entropy from the teacher's shares of its total to the student's."""
    targets = teacher * shown / (teacher * shown).sum(dim=1, keepdim=True)
    return -(targets * (student / (student * shown).sum(dim=1, keepdim=True)).log()).sum(dim=1)


def _per_click(losses: Tensor, teacher: Tensor, impressions: Tensor) -> Tensor:
    """The mean over page views, on the scale of the log loss, so that one weight suits any CTR."""
    views = impressions[:, 0]
    return losses @ views * ((teacher * impressions).sum() / views.sum())
