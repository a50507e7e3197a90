"""The platform's beliefs: a model fitted to a pilot log, and calibrated on the ads that win."""

from copy import copy
from typing import Any, Protocol

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator, key
from auctionlab.prediction.predictor import Features, Log, Predictor
from auctionlab.simulator.world import World

_DISTINCT_PAGES = 40_000
_BID_SPREAD = 0.3
"""The log sd of multipliers in the calibration pilot, which stands for the many ways that bids may go."""
_PRIOR_EVENTS = 100


class Beliefs(Protocol):
    def predict(self, world: World) -> tuple[Array, Array]:
        """pCTR and pCVR tables, candidates × profiles."""

    def introduced_to(self, world: World, values: Array, anew: bool) -> "Beliefs":
        """These beliefs once the ads that are new in `world`, or all if `anew`, have had a pilot."""


class Oracle:
    def predict(self, world: World) -> tuple[Array, Array]:
        return world.ctr, world.cvr

    def introduced_to(self, world: World, values: Array, anew: bool) -> "Oracle":
        return self


class Trained:
    """A `Predictor` in service. It meets the truth only through the logs that are drawn here."""

    def __init__(self, model: Predictor, world: World, seed: int) -> None:
        self.model = model
        self.seed = seed
        self.ads_in_training = len(world.inventory.ad_keys)
        self.corrections: dict[int, Array] = {}
        """Factors for pCTR and pCVR, by ad key."""
        if world.ctr.size:
            profiles, rows = self._pages(world, None)
            model.fit(self._log(world, profiles, rows, "training"), key(seed, "training"))
        self.has_learned = bool(world.ctr.size)

    def __deepcopy__(self, memo: Any) -> "Trained":
        return self

    def predict(self, world: World) -> tuple[Array, Array]:
        inventory = world.inventory
        factors = np.array(
            [self.corrections.get(ad, np.ones(2)) for ad in inventory.ad_keys.tolist()]
        ).reshape(-1, 2)
        rates = self._uncorrected(world) * factors.T[:, inventory.candidates]
        pctr, pcvr = rates.clip(1e-9, 1).astype(np.float32)
        return pctr, pcvr

    def introduced_to(self, world: World, values: Array, anew: bool) -> "Trained":
        inventory = world.inventory
        ad_keys = inventory.ad_keys.tolist()
        new = [ad for ad in np.unique(inventory.candidates) if anew or ad_keys[ad] not in self.corrections]
        if not new:
            return self
        introduced = copy(self) if self.has_learned else Trained(self.model, world, self.seed)
        pctr, pcvr = introduced._uncorrected(world)
        profiles, rows = self._pages(world, pctr * pcvr * values[inventory.candidates])
        log = introduced._log(world, profiles, rows, "calibration")
        ads = np.broadcast_to(inventory.candidates, inventory.shape)[rows, profiles].ravel()
        expected_clicks = log.impressions * log.exposure * pctr[rows, profiles].ravel()
        expected_conversions = log.clicks * pcvr[rows, profiles].ravel()
        factors = np.stack(
            [
                _shrunk_ratios(ads, log.clicks, expected_clicks, len(ad_keys)),
                _shrunk_ratios(ads, log.conversions, expected_conversions, len(ad_keys)),
            ],
            axis=1,
        )
        introduced.corrections = self.corrections | {ad_keys[ad]: factors[ad] for ad in new}
        return introduced

    def _uncorrected(self, world: World) -> Array:
        rates = np.empty((2, world.ctr.size))
        for piece, profiles, ads in world.inventory.pairs():
            rates[:, piece] = self.model.predict(self._features(world, profiles, ads))
        return rates.reshape(2, *world.ctr.shape)

    def _features(self, world: World, profiles: Array, ads: Array) -> Features:
        inventory = world.inventory
        codes = np.where(ads < self.ads_in_training, ads + 1, 0).astype(np.int64)
        return Features(
            codes[:, None], np.hstack([inventory.user_traits[profiles], inventory.ad_traits[ads]])
        )

    def _pages(self, world: World, scores: Array | None) -> tuple[Array, Array]:
        """Profiles, and their pages' candidates (slots × pages): at random, or ranked by noisy scores."""
        draws = generator(self.seed, "pilot pages", scores is None)
        candidates, profile_count = world.ctr.shape
        pages = min(self.model.options.pilot_requests, _DISTINCT_PAGES, max(2000, 20_000_000 // candidates))
        profiles = draws.integers(profile_count, size=pages)
        ranking = draws.standard_normal((pages, candidates), np.float32)
        if scores is not None:
            ranking = np.exp(_BID_SPREAD * ranking) * scores.T[profiles]
        return profiles, np.argsort(-ranking, axis=1)[:, : len(world.exposure)].T

    def _log(self, world: World, profiles: Array, rows: Array, purpose: str) -> Log:
        """Each page is shown equally often, so a long history costs no more than a short one."""
        draws = generator(self.seed, "pilot log", purpose)
        shown = np.full(rows.size, self.model.options.pilot_requests // len(profiles))
        rates = world.click_rates(profiles.astype(np.int32), np.ascontiguousarray(rows, np.int32))
        clicks = draws.binomial(shown, rates.ravel())
        conversions = draws.binomial(clicks, world.cvr[rows, profiles].ravel())
        ads = np.broadcast_to(world.inventory.candidates, world.ctr.shape)[rows, profiles]
        features = self._features(world, np.tile(profiles, len(rows)), ads.ravel())
        return Log(
            features, np.repeat(world.exposure[: len(rows), 0], len(profiles)), shown, clicks, conversions
        )


def _shrunk_ratios(ads: Array, seen: Array, expected: Array, count: int) -> Array:
    """Seen over expected events for each ad, pulled towards the ratio over all ads."""
    overall = (seen.sum() + 0.5) / (expected.sum() + 0.5)
    own = np.bincount(ads, seen, count) + _PRIOR_EVENTS
    return overall * own / (overall * np.bincount(ads, expected, count) + _PRIOR_EVENTS)
