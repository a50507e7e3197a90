"""The platform's beliefs: a model's rates, with any injected noise, calibrated on winners, then any bias."""

from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array
from auctionlab.common.cache import remembered
from auctionlab.common.errors import InputError
from auctionlab.common.keys import derive_all, generator, key, normals
from auctionlab.prediction.calibration import (
    UNCHANGED,
    curved,
    fit_curve,
    group_factors,
    proven_factors,
    seen_over_expected,
)
from auctionlab.prediction.predictor import Predictor
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.pilots import Ranking, Shown, bid_spread, run_pilot
from auctionlab.simulator.signals import Signals, places
from auctionlab.simulator.world import World

if TYPE_CHECKING:
    from auctionlab.simulator.policy import Policy

_ORACLE_PILOT = 20_000_000
_NEEDS_NO_FIT = {"ctr_bias", "cvr_bias", "retrain"}


class Beliefs:
    """Never changed once made, so that forks can share them. Pairs of numbers are for CTR and CVR."""

    def __init__(self, options: Any, seed: int, spread: float) -> None:
        self.options = options
        self.seed = seed
        self.spread = spread
        """How unsure the platform is of the bids that it will meet."""
        self._tables: tuple[World, Array] | None = None
        self._forget_calibration()

    def _forget_calibration(self) -> None:
        self.curves = np.stack([UNCHANGED, UNCHANGED])
        self.corrected_ads = np.zeros(0, np.int64)
        self.factors = np.ones((2, 1))
        """For each of `corrected_ads`, and last for any other ad."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def predict(self, world: World) -> tuple[Array, Array]:
        """pCTR and pCVR tables, candidates × profiles."""
        bias = np.array([self.options.ctr_bias, self.options.cvr_bias], np.float32)[:, None, None]
        pctr, pcvr = (self._calibrated(self._table(world), world, world.inventory.candidates) * bias).clip(
            1e-9, 1
        )
        return pctr, pcvr

    def introduced_to(self, world: World, values: Array, anew: bool) -> Self:
        """These beliefs once the ads that are new in `world`, or all if `anew`, have had a pilot."""
        running = world.inventory.ad_keys[np.unique(world.inventory.candidates)]
        new = running if anew else np.setdiff1d(running, self.corrected_ads)
        if not (len(new) and self.options.calibrate):
            return self
        if not anew:
            return self._corrected(world, new, *self._winners(world, values, "ads"))
        fresh = copy(self)
        fresh._forget_calibration()
        # Each correction changes who wins, so the next is made on a new pilot.
        shown, rates = fresh._winners(world, values, "curve")
        fresh.curves = np.stack([fit_curve(*task) for task in shown.evidence(*rates)])
        fresh = fresh._corrected(world, new, *fresh._winners(world, values, "ads"))
        shown, rates = fresh._winners(world, values, "level")
        levels = [seen_over_expected(*task) for task in fresh._expectations(world, shown, rates)]
        fresh.factors = fresh.factors * np.array(levels)[:, None]
        return fresh

    def _rates(self, world: World) -> Array:
        """Tables of the source's own rates."""
        raise NotImplementedError

    def _pilot(self, world: World, draws: np.random.Generator, ranking: Ranking) -> tuple[Shown, Array]:
        raise NotImplementedError

    def _table(self, world: World) -> Array:
        if self._tables is None or self._tables[0] is not world:
            profiles = np.arange(world.ctr.shape[1])
            self._tables = world, self._noisy(self._rates(world), world, profiles, world.inventory.candidates)
        return self._tables[1]

    def _noisy(self, rates: Array, world: World, profiles: Array, ads: Array) -> Array:
        """Each profile and ad keeps its error for good, as with a model that is wrong."""
        for task, sd in enumerate((self.options.ctr_noise, self.options.cvr_noise)):
            if sd:
                pairs = world.inventory.ad_keys[ads] ^ derive_all(key(self.seed, "noise"), profiles)
                errors = normals(key("prediction noise", task), pairs.ravel()).reshape(pairs.shape)
                rates[task] = np.minimum(rates[task] * np.exp(sd * errors - sd**2 / 2), 1)
        return rates

    def _calibrated(self, rates: Array, world: World, ads: Array) -> Array:
        factors = self._factors_by_ad(world).astype(np.float32)[:, ads]
        return np.stack([curved(*task) for task in zip(self.curves, rates, strict=True)]) * factors

    def _factors_by_ad(self, world: World) -> Array:
        return self.factors[:, places(world.inventory.ad_keys, self.corrected_ads)]

    def _winners(self, world: World, values: Array, purpose: str) -> tuple[Shown, Array]:
        """A pilot that these beliefs rank, with the uncalibrated rates of its entries."""
        candidates, table = world.inventory.candidates, self._table(world)
        scores = self._calibrated(table, world, candidates).prod(axis=0) * values[candidates]
        shown, rows = self._pilot(
            world, generator(self.seed, "calibration pilot", purpose), Ranking(scores, self.spread)
        )
        return shown, table[:, rows, shown.profiles]

    def _expectations(self, world: World, shown: Shown, rates: Array) -> list[tuple[Array, Array]]:
        """For each task, the entries' events and what these beliefs expected."""
        tasks = shown.evidence(*self._calibrated(rates, world, shown.ads).clip(max=1))
        return [(events, trials * rate) for rate, events, trials in tasks]

    def _corrected(
        self, world: World, ad_keys: Array, shown: Shown, rates: Array, rule: Any = group_factors
    ) -> Self:
        """A copy in which the factors of some ads are multiplied by what `rule` makes of `shown`."""
        all_keys = world.inventory.ad_keys
        groups = np.arange(len(all_keys)) * self.options.calibrate_ads
        tasks = self._expectations(world, shown, rates)
        more = [rule(groups[shown.ads], *task, len(groups))[groups] for task in tasks]
        factors = (self._factors_by_ad(world) * more)[:, places(ad_keys, all_keys)]
        kept = np.flatnonzero(~np.isin(self.corrected_ads, ad_keys))
        corrected = copy(self)
        corrected.corrected_ads = np.append(ad_keys, self.corrected_ads[kept])
        corrected.factors = np.hstack([factors, self.factors[:, np.append(kept, -1)]])
        return corrected


class Oracle(Beliefs):
    """Knows each profile's true rates for each ad, though not the page on which the ad will stand."""

    def predict(self, world: World) -> tuple[Array, Array]:
        if self._is_exact(world) and self.options.ctr_bias == self.options.cvr_bias == 1:
            return world.ctr, world.cvr
        return super().predict(world)

    def introduced_to(self, world: World, values: Array, anew: bool) -> Self:
        if self._is_exact(world):
            return type(self)(self.options, self.seed, self.spread) if len(self.corrected_ads) else self
        return super().introduced_to(world, values, anew)

    def _is_exact(self, world: World) -> bool:
        return not (self.options.ctr_noise or self.options.cvr_noise or world.neighbours)

    def _rates(self, world: World) -> Array:
        return np.stack([world.ctr, world.cvr])

    def _pilot(self, world: World, draws: np.random.Generator, ranking: Ranking) -> tuple[Shown, Array]:
        return run_pilot(world, _ORACLE_PILOT, draws, ranking, exact=True)


class Trained(Beliefs):
    """A `Predictor` in service. It meets the truth only through pilots and the live log."""

    def __init__(self, model: Predictor, world: World, seed: int, spread: float) -> None:
        super().__init__(model.options, seed, spread)
        self.model = model
        self.signals = Signals.of(model.options, world.inventory, seed)
        self.has_learned = bool(world.ctr.size)
        self.launched: Trained | None = None
        """The beliefs from the pilots, where these have since been retrained."""
        if self.has_learned:
            shown, _ = run_pilot(world, model.options.pilot_requests, generator(seed, "training pilot"))
            self.signals = self.signals.knowing(world.inventory.ad_keys[np.unique(shown.ads)])
            model.launch(self.signals.log(world.inventory, shown), key(seed, "training"))

    def introduced_to(self, world: World, values: Array, anew: bool) -> Self:
        if not self.has_learned and world.ctr.size:
            model = type(self.model)(self.options)
            return type(self)(model, world, self.seed, self.spread).introduced_to(world, values, True)
        # A platform that retrains gets no second pilot: it must find out for itself.
        if self.options.retrain and len(self.corrected_ads):
            return self
        introduced = super().introduced_to(world, values, anew)
        if introduced is not self:
            introduced.launched = None
        return introduced

    def retrained(self, world: World, shown: Shown, seed: int) -> "Trained":
        """The launched beliefs, updated by a live log. Starting there each time counts no event twice."""
        inventory, launched = world.inventory, self.launched or self
        updated = copy(launched)
        updated.options, updated.launched, updated._tables = self.options, launched, None
        updated.signals = launched.signals.knowing(inventory.ad_keys[np.unique(shown.ads)])
        updated.model = launched.model.retrained(updated.signals.log(inventory, shown), seed)
        if not self.options.calibrate:
            return updated
        rates = updated._noisy(
            updated._predict(world, shown.profiles, shown.ads), world, shown.profiles, shown.ads
        )
        return updated._corrected(world, inventory.ad_keys, shown, rates, proven_factors)

    def _rates(self, world: World) -> Array:
        rates = np.empty((2, world.ctr.size), np.float32)
        for piece, profiles, ads in world.inventory.pairs():
            rates[:, piece] = self._predict(world, profiles, ads)
        return rates.reshape(2, *world.ctr.shape)

    def _predict(self, world: World, profiles: Array, ads: Array) -> Array:
        rates = [
            np.asarray(rate)
            for rate in self.model.predict(self.signals.features(world.inventory, profiles, ads))
        ]
        if len(rates) != 2 or not all(r.shape == ads.shape and ((r >= 0) & (r <= 1)).all() for r in rates):
            raise InputError(
                f"prediction: {self.options.type} must predict a CTR and a CVR from 0 to 1 for each row."
            )
        return np.stack(rates).astype(np.float32)

    def _pilot(self, world: World, draws: np.random.Generator, ranking: Ranking) -> tuple[Shown, Array]:
        return run_pilot(world, self.options.calibration_requests, draws, ranking)


def beliefs_for(scenario: Scenario, roster: Roster, world: World, earlier: "Policy | None") -> Beliefs:
    """The beliefs that a scenario describes. What `earlier` learned with the same model is kept."""
    options, model = scenario.prediction, scenario.prediction.implementation()
    values = np.append(roster.value, 0)[world.inventory.ad_sponsors].sum(axis=0)
    fitted = options.model_dump(exclude=_NEEDS_NO_FIT)
    if earlier and earlier.scenario.prediction.model_dump(exclude=_NEEDS_NO_FIT) == fitted:
        beliefs, before = earlier.beliefs, earlier.scenario
        if beliefs.options != options:
            beliefs = copy(beliefs)
            beliefs.options = options
        anew = (
            before.users.response != scenario.users.response
            or not np.array_equal(earlier.roster.quality, roster.quality[: len(earlier.roster)])
            or (world.neighbours > 0 and before.page != scenario.page)
        )
        return beliefs.introduced_to(world, values, anew)

    seed, spread = scenario.seed, bid_spread(scenario)
    if issubclass(model, Beliefs):
        return model(options, seed, spread).introduced_to(world, values, True)
    return remembered(
        ("beliefs", seed, spread, options, id(model), world, values),
        lambda: Trained(model(options), world, seed, spread).introduced_to(world, values, True),
    )
