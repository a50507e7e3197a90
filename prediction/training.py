"""The one training loop: for each task, it keeps the weights that did best on held-out pages."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.prediction.batches import Reader, batches
from auctionlab.prediction.calibration import curved, fit_curve
from auctionlab.prediction.networks import run_in_tiles, train
from auctionlab.prediction.predictor import Features, Log
from auctionlab.prediction.towers import CTR, Towers

_CHECKS = 8
_AVERAGE_EVERY = 4
_ENOUGH_ROWS, _ENOUGH_CLICKED = 50_000, 1500
_NOISE = 1.0
"""In log likelihood. Later weights are preferred unless earlier ones are better by more."""


@dataclass(frozen=True)
class Lesson:
    log: Log
    held_out: Log
    steps: int
    rate: float
    clicks_known: float
    """All the clicks behind the weights, against which the regularization is weighed."""
    device: str
    seed: int
    title: str


def rates_of(network: Towers, task: int, features: Features) -> Array:
    reader, device = Reader(features, str(network.base_logits.device)), network.base_logits.device

    def serve(rows: Tensor) -> Tensor:
        return network.serve(task, reader.rows(rows.to(device))).cpu()

    return run_in_tiles(serve, np.arange(len(features))) if len(features) else np.zeros(0, np.float32)


def exposure_of(network: Towers, log: Log) -> Array:
    if network.options.position == "known":
        return log.exposure
    return network.position_factors().detach().cpu().numpy().take(log.positions, mode="clip")


def evidence(task: int, log: Log, exposure: Array) -> tuple[Array, Array]:
    """A task's events, and the trials that each row's rate multiplies."""
    if task == CTR:
        return log.clicks, log.impressions * exposure
    return log.conversions, log.clicks * log.maturity


def fit_network(
    network: Towers, lesson: Lesson, taught_cvr: Array, incumbents: Sequence[Towers] = ()
) -> list[Towers]:
    """One network for each of the model's tasks. An incumbent stays unless it is clearly beaten."""
    options, tasks = network.options, network.tasks
    tests = [_test_rows(task, lesson.held_out) for task in tasks]
    best = list(incumbents) or [network] * len(tasks)
    least = [
        _held_out_loss(kept, task, test) - 3 * _NOISE if incumbents else np.inf
        for kept, task, test in zip(best, tasks, tests, strict=True)
    ]
    # The mean of the weights since the last check is steadier than the latest ones.
    mean = deepcopy(network.to(lesson.device)).eval().requires_grad_(False)
    pairs = [(own, part.detach()) for own, part in zip(mean.parameters(), network.parameters(), strict=True)]
    averaged = 0
    checks = {round(lesson.steps * part / _CHECKS) - 1 for part in range(1, _CHECKS + 1)}

    def after_step(step: int) -> None:
        nonlocal averaged
        if step % _AVERAGE_EVERY == 0 or step in checks:
            averaged += 1
            for average, latest in pairs:
                average.lerp_(latest, 1 / averaged)
        if step in checks:
            averaged, candidate = 0, deepcopy(mean).cpu()
            for index, task in enumerate(tasks):
                loss = _held_out_loss(mean, task, tests[index])
                if loss <= least[index] + _NOISE:
                    best[index], least[index] = candidate, min(loss, least[index])

    draws = generator(lesson.seed, "batches")
    feed = batches(
        lesson.log, taught_cvr, options.batch_size, lesson.steps, network.by_page, lesson.device, draws
    )
    decay = options.regularization / max(lesson.clicks_known, 1)
    with torch.enable_grad():
        train(
            network,
            lambda _: network.loss(next(feed)),
            lesson.steps,
            lesson.rate,
            lesson.title,
            decay,
            after_step,
        )
    return best


def _test_rows(task: int, held_out: Log) -> Log:
    """The rows that bear on a task. For CTR, a large log gives enough of them to tell weights apart."""
    clicked = held_out.clicks > 0
    if task != CTR:
        return held_out[clicked]
    share = max(_ENOUGH_ROWS / max(len(held_out), 1), _ENOUGH_CLICKED / max(clicked.sum(), 1))
    return held_out[generator("test rows").random(len(held_out)) < share]


def _held_out_loss(network: Towers, task: int, log: Log) -> float:
    """The log loss once calibrated, which is fair to focal loss and to what drops its page network."""
    events, trials = evidence(task, log, exposure_of(network, log))
    if not events.any():
        return 0.0
    rates = rates_of(network, task, log.features)
    expected = trials * curved(fit_curve(rates, events, trials), rates)
    return float(expected.sum() - events @ np.log(expected.clip(min=1e-300)))
