"""Training JRegNet: the most revenue within a bound on regret, by an augmented Lagrangian."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.jregnet_inputs import SCORE, Payers, Priors, Ranking
from auctionlab.mechanisms.jregnet_network import Networks
from auctionlab.mechanisms.mechanism import Pilot

_BATCH = 128
_BATCHES_PER_DRAW = 32
_GRID = np.array([0, 0.3, 0.55, 0.75, 0.9, 1, 1.15, 1.5, 2])[:, None]
"""Misreports are drawn between these multiples of the value. The last stretches for a low value."""
_CLOSER = np.array([-0.7, -0.2, 0, 0.2, 0.7])[:, None]
"""Then between these multiples of a grid step from the best."""
_MEMORY = 50
"""In steps, of the running means."""
_LOOSEST, _TIGHTENING = 8, 0.7
"""The bound on regret starts this many times too wide, and narrows over this share of the steps."""
_FIRST_MULTIPLIER, _PENALTY, _MULTIPLIER_PACE = 3.0, 0.1, 150
_MOST_COST = 0.25
"""The most that regret may cost, as a share of revenue. Near 1, it would pay to show no ads at all."""


class Lagrangian:
    """The loss at each step, on fresh requests. It moves its own multiplier as it goes."""

    def __init__(self, networks: Networks, pilot: Pilot, priors: Priors, allowed: float, steps: int) -> None:
        self.networks, self.priors, self.allowed, self.steps = networks, priors, allowed, steps
        self.slots = torch.tensor(pilot.catalog.slots / pilot.catalog.slots[0])
        self.draws = generator(pilot.seed, "misreports")
        self.batches = _batches(pilot)
        self.multiplier = _FIRST_MULTIPLIER
        self.recent = np.zeros(3)
        """Running means of revenue, regret, and the scores of the best page."""

    def __call__(self, step: int) -> Tensor:
        auctions, bids = next(self.batches)
        truth = Ranking(auctions, bids, self.priors)
        payers = truth.payers(np.array(True))
        bid, paid = self._outcomes(truth, payers)

        liars, chance = self._liars(auctions, bids, truth)
        own = np.where(_places_of(liars, truth), payers.at, -1).max(axis=(1, 2))
        honest = torch.cat([bid - paid, torch.zeros(1)])[own]
        lie = self._best_misreports(auctions, bids, liars)
        gains = (self._utility(auctions, bids, liars, lie[None])[0] - honest).relu()
        regret = (gains / torch.from_numpy(chance)).mean()

        best_page = float((truth.shortlist[:, : truth.slots, SCORE] @ self.slots.numpy()).mean())
        return self._loss(paid.sum() / len(auctions), regret, best_page, step)

    def _loss(self, revenue: Tensor, regret: Tensor, best_page: float, step: int) -> Tensor:
        """In shares of recent revenue. The penalty is quadratic near the bound, and linear far above it."""
        latest = np.array([revenue.item(), regret.item(), best_page])
        self.recent += (latest - self.recent) / min(step + 1, _MEMORY)
        # Were the bound to shrink with revenue all the way, showing no ads at all would be a trap.
        scale = max(self.recent[0], self.recent[2] / 3, 1e-9)
        allowed = self.allowed * _LOOSEST ** max(0, 1 - step / (_TIGHTENING * self.steps))
        excess = regret / scale - allowed
        penalty = _PENALTY * self.multiplier / allowed
        square = huber_loss(excess.relu(), torch.zeros(()), delta=2 * allowed)
        loss = -revenue / scale + self.multiplier * excess + penalty * square
        recent_excess = min(self.recent[1] / scale - allowed, allowed)
        change = _MULTIPLIER_PACE / max(self.steps, 400) * penalty * recent_excess
        most = max(_MOST_COST / max(self.recent[1] / scale, allowed), 2 * _FIRST_MULTIPLIER)
        self.multiplier = max(min(self.multiplier + change, most), 1)
        return loss / self.multiplier**0.5  # so that Adam's steps do not swell with the multiplier

    def _outcomes(self, ranking: Ranking, payers: Payers) -> tuple[Tensor, Tensor]:
        """Each payer's expected bid and payment."""
        chances, context = self.networks.allocate(torch.from_numpy(ranking.shortlist))
        requests, features = torch.from_numpy(payers.requests), torch.from_numpy(payers.features)
        chances = chances.contiguous().index_select(0, requests)
        bid = ((chances @ self.slots) * features[:, : ranking.length]).sum(1)
        return bid, bid * self.networks.charge(features, chances, context.index_select(0, requests))

    def _liars(self, auctions: Auctions, bids: Array, truth: Ranking) -> tuple[Array, Array]:
        """One sponsor of each request, most often from the top, and the chance that it was picked.

        An ad that is out can be lifted in by an overbid, so every sponsor that bids has some chance.
        """
        columns = np.arange(len(auctions))
        odds = np.vstack([np.full(bids.shape[1:], 0.5 / bids.shape[1]), np.zeros(len(columns))])
        odds[truth.order, columns] += 1 / (2 + np.arange(len(truth.order)))[:, None]
        odds = (odds[:-1] * (bids > 0)).reshape(-1, len(columns)) + 1e-12
        odds /= odds.sum(axis=0)
        sponsors = np.broadcast_to(auctions.sponsors, bids.shape).reshape(odds.shape)
        picked = (odds.cumsum(axis=0)[:-1] < self.draws.random(len(columns))).sum(axis=0)
        liars = sponsors[picked, columns]
        return liars, (odds * (sponsors == liars)).sum(axis=0).astype(np.float32)

    def _best_misreports(self, auctions: Auctions, bids: Array, liars: Array) -> Array:
        """A misreport is one number, so a jittered grid and a closer look find it."""
        size = np.arange(len(auctions))
        value = ((auctions.sponsors == liars) * bids / auctions.pcvr).max(axis=(0, 1))
        high = self.priors.values[liars] @ np.array([1, 2.0])
        edges = np.repeat(_GRID, len(size), axis=1).astype(float)
        edges[-1] = np.maximum(edges[-1], high / np.maximum(value, 0.01 * high + 1e-30))
        widths = np.diff(edges, axis=0)
        tried = edges[:-1] + widths * (1 - self.draws.random(widths.shape))
        with torch.no_grad():
            first = self._utility(auctions, bids, liars, tried).numpy()
            best = first.argmax(axis=0)
            steps = _CLOSER[:-1] + np.diff(_CLOSER, axis=0) * self.draws.random((len(_CLOSER) - 1, len(size)))
            closer = np.maximum(tried[best, size] + widths[best, size] * steps, 1e-3)
            second = self._utility(auctions, bids, liars, closer).numpy()
        return np.vstack([tried, closer])[np.vstack([first, second]).argmax(axis=0), size]

    def _utility(self, auctions: Auctions, bids: Array, liars: Array, factors: Array) -> Tensor:
        """Each liar's utility when it multiplies its bids by `factors`, which is tries × requests."""
        again = np.tile(np.arange(len(auctions)), len(factors))
        factors = factors.astype(np.float32)
        is_own = (auctions.sponsors == liars)[:, :, None]
        lies = np.where(is_own, bids[:, :, None] * factors, bids[:, :, None]).reshape(*bids.shape[:2], -1)
        ranking = Ranking(auctions.take(again), lies, self.priors)
        payers = ranking.payers(_places_of(liars[again], ranking))
        bid, paid = self._outcomes(ranking, payers)
        requests = torch.from_numpy(payers.requests)
        utility = bid / torch.from_numpy(factors).flatten()[requests] - paid
        return torch.zeros(factors.size).index_add(0, requests, utility).view(factors.shape)


def _places_of(sponsors: Array, ranking: Ranking) -> Array:
    """Where on its shortlist each request's one sponsor stands."""
    return np.asarray(ranking.sponsors[..., : ranking.length] == sponsors[:, None, None])


def _batches(pilot: Pilot) -> Iterator[tuple[Auctions, Array]]:
    for number in count(1):
        auctions, bids = pilot.draw(_BATCH * _BATCHES_PER_DRAW, number)
        for part in np.split(np.arange(len(auctions)), _BATCHES_PER_DRAW):
            yield auctions.take(part), bids.take(part, 2)
