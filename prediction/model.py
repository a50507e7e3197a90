"""The built-in CTR and CVR models as one `Predictor`: split, train, calibrate, store."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays, cached
from auctionlab.common.errors import InputError
from auctionlab.common.keys import key, uniforms
from auctionlab.prediction import click_space, clid, esmm, ukd
from auctionlab.prediction.calibration import UNCHANGED, curved, fit_curve, levelled
from auctionlab.prediction.networks import repeatable
from auctionlab.prediction.predictor import Features, Log, Predictor
from auctionlab.prediction.towers import CTR, CVR, Inputs, Shape, Towers
from auctionlab.prediction.training import Lesson, evidence, exposure_of, fit_network, rates_of
from auctionlab.scenarios.options.predictions import PredictionOptions, PredictorOptions, TowerOptions

NETWORKS: dict[str, type[Towers]] = {
    "esmm": esmm.Esmm,
    "clicks_only": click_space.ClicksOnly,
    "joint": click_space.Joint,
    "ips": click_space.InversePropensity,
    "doubly_robust": click_space.DoublyRobust,
    "ukd": ukd.Ukd,
    "clid": clid.Clid,
    "pointwise": clid.Pointwise,
    "listnet": clid.ListNet,
    "listmle": clid.ListMle,
    "pal": clid.Pal,
    "pridropout": clid.PriDropOut,
}
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 300_000
_TEACHER = 2


class TowerModel(Predictor):
    """Each member of the ensemble holds a CTR network, a CVR network and any teacher."""

    Options: ClassVar[type[PredictionOptions]] = TowerOptions

    def __init__(self, options: Any, title: str | None = None) -> None:
        super().__init__(options)
        self.kind = NETWORKS[options.type]
        self.title = title or f"Fitting {options.type}"
        self.members: list[list[Towers]] = []
        self.curves = np.stack([UNCHANGED, UNCHANGED])
        self.clicks_known = 0.0

    def fit(self, log: Log, seed: int) -> None:
        _check_device(self.options.device)
        self._learn(log, seed, None)

    def launch(self, pilot: Log, seed: int) -> None:
        def fitted() -> Arrays:
            self.fit(pilot, seed)
            return self.state()

        training = self.options.model_dump(exclude=set(PredictorOptions.model_fields) - {"type"})
        self.restore(cached("predictors", (training, pilot, seed), fitted))

    def retrained(self, log: Log, seed: int) -> Self:
        model = type(self)(self.options, self.title)
        model._learn(log, seed, self)
        return model

    def predict(self, features: Features) -> tuple[Array, Array]:
        ctr, cvr = (self._mean_rates(task, features) for task in (CTR, CVR))
        if not self.options.calibrate:
            return ctr, cvr
        return curved(self.curves[CTR], ctr), curved(self.curves[CVR], cvr)

    def position_factors(self) -> Array:
        """With ``position: learned``, the factor on CTR in each position that the log held."""
        return np.mean([member[CTR].position_factors().detach().numpy() for member in self.members], axis=0)

    def held_out(self, log: Log, seed: int) -> tuple[Log, Array, Array]:
        """The rows that `fit` held out, with CTR and CVR from the members that did not train on them."""
        folds = list(self._folds(log, seed))
        rows = np.concatenate(folds)
        ctr, cvr = (
            np.concatenate(
                [
                    rates_of(member[task], task, log.features[fold])
                    for member, fold in zip(self.members, folds, strict=True)
                ]
            )
            for task in (CTR, CVR)
        )
        return log[rows], ctr, cvr

    def state(self) -> Arrays:
        weights = {name: tensor.numpy() for name, tensor in self._whole().state_dict().items()}
        shape = np.frombuffer(json.dumps(asdict(self.shape)).encode(), np.uint8)
        return weights | {"shape": shape, "curves": self.curves, "clicks": np.array([self.clicks_known])}

    def restore(self, state: Arrays) -> None:
        weights = dict(state)
        self.shape = Shape(**json.loads(weights.pop("shape").tobytes()))
        self.curves, self.clicks_known = weights.pop("curves"), float(weights.pop("clicks")[0])
        kinds = [self.kind, self.kind, *filter(None, [self.kind.teacher])]
        with repeatable():
            self.members = [[self._new(kind).eval() for kind in kinds] for _ in range(self.options.ensemble)]
        self._whole().load_state_dict({name: torch.tensor(array) for name, array in weights.items()})

    def _learn(self, log: Log, seed: int, earlier: "TowerModel | None") -> None:
        """From scratch, or gently from an earlier model. That runs on the CPU, whose sums repeat."""
        options = self.options
        self.shape = Shape.of(log, earlier.shape if earlier else None)
        self.clicks_known = float(log.clicks.sum()) + (earlier.clicks_known if earlier else 0)
        steps = options.steps or _enough_steps(log, options.batch_size)
        self.members = []
        for index, fold in enumerate(self._folds(log, seed)):
            lesson = Lesson(
                log[np.delete(np.arange(len(log)), fold)],
                log[fold],
                max(1, steps // 3) if earlier else steps,
                options.learning_rate / (3 if earlier else 1),
                self.clicks_known,
                "cpu" if earlier else options.device,
                key(seed, "member", index),
                self.title,
            )
            with repeatable(lesson.seed), torch.inference_mode(False):
                if lesson.device != "cpu":
                    torch.cuda.manual_seed_all(lesson.seed % 2**63)
                self.members.append(self._fit_member(lesson, earlier.members[index] if earlier else []))
        self.curves = earlier.curves if earlier else self._fitted_curves(log, seed)

    def _fit_member(self, lesson: Lesson, earlier: list[Towers]) -> list[Towers]:
        log = lesson.log
        taught, teachers = np.zeros(len(log), np.float32), []
        if self.kind.teacher:
            teachers = self._fit_network(self.kind.teacher, lesson, taught, earlier[_TEACHER:])
            taught = rates_of(teachers[0], CVR, log.features)
            taught = curved(levelled(UNCHANGED, taught, *evidence(CVR, log, log.exposure)), taught)
        return self._fit_network(self.kind, lesson, taught, earlier[:_TEACHER]) + teachers

    def _fit_network(
        self, kind: type[Towers], lesson: Lesson, taught: Array, earlier: list[Towers]
    ) -> list[Towers]:
        if earlier:
            incumbents = [self._grown(network).eval() for network in earlier]
            return fit_network(self._grown(earlier[-1]), lesson, taught, incumbents)
        network = self._new(kind)
        totals = [evidence(task, lesson.log, lesson.log.exposure) for task in (CTR, CVR)]
        rates = [min((events.sum() + 0.5) / (trials.sum() + 1), 0.999) for events, trials in totals]
        network.start_at(torch.tensor(rates, dtype=torch.float32))
        return fit_network(network, lesson, taught)

    def _fitted_curves(self, log: Log, seed: int) -> Array:
        """The curve's shape comes from held-out rows, and its level from all of them."""
        held_out, *unseen = self.held_out(log, seed)
        curves = []
        for task, rows in ((CTR, log), (CVR, log[log.clicks > 0])):
            curve = fit_curve(unseen[task], *evidence(task, held_out, self._exposure(held_out)))
            rates = self._mean_rates(task, rows.features)
            curves.append(levelled(curve, rates, *evidence(task, rows, self._exposure(rows))))
        return np.stack(curves)

    def _folds(self, log: Log, seed: int) -> Iterator[Array]:
        """Each member's held-out rows: whole pages, and other ones for each member."""
        members = self.options.ensemble
        share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(log), 1 / members)
        folds = uniforms(key(seed, "held out"), log.pages) // share
        for index in range(members):
            fold = np.flatnonzero(folds == index)
            yield fold if len(fold) < len(log) else fold[:0]

    def _exposure(self, log: Log) -> Array:
        return np.mean([exposure_of(member[CTR], log) for member in self.members], axis=0)

    def _mean_rates(self, task: int, features: Features) -> Array:
        return np.mean([rates_of(member[task], task, features) for member in self.members], axis=0)

    def _new(self, kind: type[Towers]) -> Towers:
        return kind(self.shape, self.options).float()

    def _grown(self, old: Towers) -> Towers:
        """A copy of a network with room for this model's codes. New embeddings are 0."""
        new = self._new(type(old))
        weights = new.state_dict()
        for name, tensor in old.state_dict().items():
            path = name.rpartition(".")[0]
            owner, grown = old.get_submodule(path), new.get_submodule(path)
            rows = torch.arange(len(tensor))
            if isinstance(owner, Inputs) and isinstance(grown, Inputs):
                rows += (grown.field_starts - owner.field_starts).repeat_interleave(owner.field_sizes)
            weights[name][rows] = tensor
        return new

    def _whole(self) -> nn.Module:
        return nn.ModuleList(nn.ModuleList(member) for member in self.members)


def _enough_steps(log: Log, batch_size: int) -> int:
    """Up to 12 passes, fewer where there are few clicks to learn from, and at least 2 over a large log."""
    one_pass = len(log) / batch_size
    wanted = min(12 * one_pass, 30 * log.clicks.sum() / batch_size, 1000)
    return int(max(200, wanted, 2 * one_pass))


def _check_device(device: str) -> None:
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device: torch finds no {device} GPU. Install a CUDA build of torch, or set device: cpu."
        )
