"""Exploration: a few requests retrieve only some ads, at random, so that losers get shown."""

from auctionlab.common.arrays import Array, kernel
from auctionlab.common.keys import derive, key, unit
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.scenarios.schema import Scenario

_EXPLORES = key("explore")


def explored(scenario: Scenario, auctions: Auctions, truthful: Array) -> Array:
    """Take the ads that exploration leaves out from `truthful`. The auction among the rest is as usual."""
    retraining = scenario.prediction.retraining
    if retraining and retraining.explore and truthful.shape[1] > 1:
        stays = min(0.5, (len(scenario.page.slots) + 1) / truthful.shape[1])
        _thin(truthful, auctions.keys, retraining.explore, stays)
    return truthful


@kernel
def _thin(truthful: Array, keys: Array, share: float, stays: float) -> None:
    for r in range(len(keys)):
        luck = derive(keys[r], _EXPLORES)
        if unit(luck) < share:
            for candidate in range(truthful.shape[1]):
                if unit(derive(luck, candidate)) >= stays:
                    truthful[:, candidate, r] = 0
