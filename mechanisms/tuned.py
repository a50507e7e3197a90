"""DNA's baselines: squashed GSP and uGSP, with their few parameters searched for the best objective."""

from typing import ClassVar

import numpy as np

from auctionlab.common import progress
from auctionlab.common.arrays import Array, kernel
from auctionlab.common.cache import Arrays
from auctionlab.common.keys import generator
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.next_score import NextScoreAuction, click_bonus
from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.options.rank_scores import SquashedOptions, UgspOptions

_MOST_REQUESTS, _MOST_ENTRIES = 2**16, 2**19
_GENERATIONS, _TRIALS_PER_PARAMETER = 25, 8
# Where the search looks. The two weights are its sinh, in typical scores, so that they can be large.
_RANGES = {"reserve": (0, 1), "squashing": (0, 3), "pctr_weight": (-2, 5), "pcvr_weight": (-2, 5)}
_PLAIN = {"reserve": 0.0, "squashing": 1.0, "pctr_weight": 0.0, "pcvr_weight": 0.0}


class TunedGsp(NextScoreAuction):
    """Ranks by ``bid × pCTR ** squashing + pctr_weight × pCTR + pcvr_weight × pCVR``, above a reserve."""

    cost: ClassVar[float] = 2
    parameters: ClassVar[tuple[str, ...]]

    def learn(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        from scipy.optimize import differential_evolution

        given = {name: getattr(self.options, name) for name in self.parameters}
        fixed = _PLAIN | {name: value for name, value in given.items() if value is not None}
        free = [name for name, value in given.items() if value is None]
        auctions, bids = pilot.draw(min(_MOST_REQUESTS, _MOST_ENTRIES // max(1, len(pilot.catalog.ads))), 1)
        if not (free and bids.any()):
            return {name: np.array(value, float) for name, value in fixed.items()}
        money, highest = bids[bids > 0].mean(dtype=float), np.quantile(bids.max(axis=1), 0.95)
        per_pcvr = auctions.pctr.mean(dtype=float) / auctions.pcvr.mean(dtype=float)
        bonus = auctions.lookup(click_bonus(pilot.catalog, pilot.objective))
        bonus, requests = np.broadcast_to(bonus, bids[0].shape), np.arange(len(auctions))
        trial = type(self)(self.options)

        def settings(point: Array) -> Arrays:
            scaled = {
                "reserve": point * highest,
                "squashing": point,
                "pctr_weight": np.sinh(point) * money,
                "pcvr_weight": np.sinh(point) * money * per_pcvr,
            }
            own = fixed | {name: scaled[name][place] for place, name in enumerate(free)}
            return {name: np.array(value, float) for name, value in own.items()}

        def shortfall(point: Array) -> float:
            trial.use(settings(point), pilot.catalog)
            places = trial.clear(auctions, bids).expected(auctions)
            pilot.catalog.derived.pop((trial, trial._terms.__name__))
            worth = pilot.objective.revenue * places.prices[0] + bonus[places.candidates, requests]
            return float(-(places.clicks * worth).sum(dtype=float) / money)

        with progress.task(f"Tuning {self.options.type}", _GENERATIONS) as advance:
            best = differential_evolution(
                shortfall,
                [_RANGES[name] for name in free],
                maxiter=_GENERATIONS,
                popsize=_TRIALS_PER_PARAMETER,
                tol=0,
                polish=False,
                x0=[_PLAIN[name] for name in free],
                seed=generator(pilot.seed, "tuning"),
                callback=lambda intermediate_result: advance(1),
            )
        return settings(best.x)

    def use(self, weights: Arrays, catalog: Catalog) -> None:
        self.tuned = {name: weights[name].item() for name in _PLAIN}

    def scores(self, auctions: Auctions, bids: Array) -> Array:
        slopes, offsets = self.tables(auctions.catalog, self._terms)
        return _scores(bids, slopes, offsets, auctions.catalog_rows, auctions.profiles, self._reserve)

    def bids_reaching(self, auctions: Auctions, ads: Array, scores: Array) -> Array:
        slopes, offsets = self.tables(auctions.catalog, self._terms)
        return _bids(ads, scores, slopes, offsets, auctions.catalog_rows, auctions.profiles, self._reserve)

    @property
    def _reserve(self) -> np.float32:
        return np.float32(self.tuned["reserve"])

    def _terms(self, catalog: Catalog) -> tuple[Array, Array]:
        tuned, pctr = self.tuned, catalog.pctr
        offsets = (tuned["pctr_weight"] * pctr + tuned["pcvr_weight"] * catalog.pcvr) * (pctr > 0)
        return (pctr ** tuned["squashing"] * (pctr > 0)).astype(np.float32), offsets.astype(np.float32)


class SquashedGsp(TunedGsp):
    Options: ClassVar[type[MechanismOptions]] = SquashedOptions
    parameters = ("reserve", "squashing")


class Ugsp(TunedGsp):
    Options: ClassVar[type[MechanismOptions]] = UgspOptions
    parameters = ("reserve", "pctr_weight", "pcvr_weight")


@kernel
def _scores(
    bids: Array, slopes: Array, offsets: Array, rows: Array, profiles: Array, reserve: np.float32
) -> Array:
    scores = np.empty(bids.shape, np.float32)
    stride = int(rows.shape[1] > 1)
    for ad in range(len(bids)):
        for r in range(len(profiles)):
            row, profile, bid = np.uint32(rows[ad, r * stride]), np.uint32(profiles[r]), bids[ad, r]
            takes_part = np.float32((bid > 0) & (bid >= reserve))
            scores[ad, r] = (bid * slopes[row, profile] + offsets[row, profile]) * takes_part
    return scores


@kernel
def _bids(
    ads: Array,
    scores: Array,
    slopes: Array,
    offsets: Array,
    rows: Array,
    profiles: Array,
    reserve: np.float32,
) -> Array:
    bids = np.zeros(ads.shape, np.float32)
    stride = int(rows.shape[1] > 1)
    for slot in range(len(ads)):
        for r in range(len(profiles)):
            if ads[slot, r] >= 0:
                row, profile = rows[ads[slot, r], r * stride], profiles[r]
                bids[slot, r] = max((scores[slot, r] - offsets[row, profile]) / slopes[row, profile], reserve)
    return bids
