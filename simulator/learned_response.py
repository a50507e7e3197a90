"""The learned response: a network fitted to a seed log of the structural formula."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import remembered
from auctionlab.common.keys import derive_all, generator, key
from auctionlab.prediction.model import TowerModel
from auctionlab.prediction.predictor import Features, Log
from auctionlab.scenarios.options.predictions import EsmmOptions
from auctionlab.simulator.responses import Response, Structural
from auctionlab.simulator.traits import ad_traits, profile_traits

_SEED_PAIRS = 100_000
_CONVERSIONS_PER_PAIR = 10


class Learned(Response):
    def rates(self, users: Array, ads: Array) -> tuple[Array, Array]:
        formula = self.options.model_dump(exclude={"hidden_cause", "neighbours"})
        return remembered(("learned response", formula), self._fit).predict(_features(users, ads))

    def _fit(self) -> TowerModel:
        """The seed log has its own users and ads, so one fit serves every seed and population."""
        users = profile_traits(key("seed log"), _SEED_PAIRS)
        ads = ad_traits(derive_all(key("seed log ads"), np.arange(_SEED_PAIRS)))
        ctr, cvr = Structural(self.options).rates(users, ads)
        draws = generator("seed log")
        shown = np.full(_SEED_PAIRS, round(_CONVERSIONS_PER_PAIR / (self.options.ctr * self.options.cvr)))
        clicks = draws.binomial(shown, ctr)
        model = TowerModel(EsmmOptions(type="esmm"), "Fitting the users' response")
        model.launch(Log.of_pairs(_features(users, ads), shown, clicks, draws.binomial(clicks, cvr)), 0)
        return model


def _features(users: Array, ads: Array) -> Features:
    return Features(np.zeros((len(users), 0), np.int64), np.hstack([users, ads]))
