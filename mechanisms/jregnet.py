"""JRegNet as a mechanism. With one sponsor for each ad it is RegretNet."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.common.keys import key
from auctionlab.mechanisms.auctions import Auctions, Catalog, bids_per_conversion
from auctionlab.mechanisms.chances import Chances
from auctionlab.mechanisms.jregnet_inputs import Priors, Ranking
from auctionlab.mechanisms.jregnet_network import Networks
from auctionlab.mechanisms.jregnet_training import Lagrangian
from auctionlab.mechanisms.learned import LearnedMechanism, name_codes, name_keys
from auctionlab.mechanisms.mechanism import Pilot
from auctionlab.mechanisms.position import winning_bids
from auctionlab.prediction.networks import repeatable, run_in_tiles, train
from auctionlab.scenarios.options.joint import JRegNetOptions
from auctionlab.scenarios.options.mechanisms import MechanismOptions

_RATE = 4e-3
_TILE = 512
_SAMPLE_REQUESTS, _SAMPLE_ENTRIES = 2**16, 2**22
_FEWEST_BIDS = 30
"""An advertiser with fewer bids in the pilot's sample is known by its group."""
_NETWORKS = "networks."


class JRegNet(LearnedMechanism):
    Options: ClassVar[type[MechanismOptions]] = JRegNetOptions
    cost: ClassVar[float] = 12
    options: JRegNetOptions

    def learn(self, pilot: Pilot, start: Arrays | None) -> Arrays:
        options, known = self.options, _value_moments(pilot)
        steps = options.steps if start is None else 1 + options.steps // 4
        with repeatable(key(pilot.seed, "jregnet")):
            networks = self._networks(pilot.catalog, start)
            if known["values"].any():
                loss = Lagrangian(networks, pilot, _priors(known, pilot.catalog), options.regret, steps)
                train(networks, loss, steps, _RATE, f"Training {options.type}")
        return known | {_NETWORKS + name: part.numpy() for name, part in networks.state_dict().items()}

    def use(self, weights: Arrays, catalog: Catalog) -> None:
        with repeatable():
            self.networks = self._networks(catalog, weights)

    def clear(self, prepared: Auctions, bids: Array) -> Chances:
        ranking = Ranking(prepared, bids, self.tables(prepared.catalog, self._priors))
        shape, columns = (ranking.length, ranking.slots), np.arange(len(prepared))

        def allocate(ads: Tensor) -> Tensor:
            chances, context = self.networks.allocate(ads)
            return torch.cat([chances.flatten(1), context], 1)

        outputs = np.hsplit(run_in_tiles(allocate, ranking.shortlist, tile=_TILE), [shape[0] * shape[1]])
        chances, context = np.ascontiguousarray(outputs[0]).reshape(-1, *shape), outputs[1].copy()

        def prices_at(places: Array) -> Array:
            wanted = np.zeros((len(prepared), 1, ranking.length + 1), np.bool_)
            wanted[columns, 0, places] = True
            payers = ranking.payers(wanted[..., :-1])
            own = payers.features, chances.take(payers.requests, 0), context.take(payers.requests, 0)
            fractions = np.append(run_in_tiles(self.networks.charge, *own, tile=2 * _TILE), np.float32(0))
            ads = np.where(places >= 0, ranking.order[places, columns], -1)
            return fractions[payers.at.transpose(1, 2, 0)[:, places, columns]] * winning_bids(ads, bids)

        return Chances(ranking.order[: ranking.length], chances, prices_at)

    def _priors(self, catalog: Catalog) -> Priors:
        return _priors(self.weights, catalog)

    def _networks(self, catalog: Catalog, weights: Arrays | None) -> Networks:
        networks = Networks(len(catalog.slots), self.options.width, self.options.layers)
        if weights:
            networks.load_state_dict(
                {name: torch.tensor(weights[_NETWORKS + name]) for name in networks.state_dict()}
            )
        return networks


def _value_moments(pilot: Pilot) -> Arrays:
    """The mean and spread of bid ÷ pCVR: over everyone, then by group, then by advertiser."""
    catalog = pilot.catalog
    requests = min(_SAMPLE_REQUESTS, 1 + _SAMPLE_ENTRIES // max(1, len(catalog.ads)))
    sponsors, values = bids_per_conversion(*pilot.draw(requests, 0))
    own = np.stack([np.bincount(sponsors, values**power, len(catalog.names)) for power in range(3)], axis=1)
    groups, group_of = np.unique(catalog.groups, return_inverse=True)
    by_group = np.stack([np.bincount(group_of, moment) for moment in own.T], axis=1)
    seen_groups, seen = by_group[:, 0] > 0, own[:, 0] >= _FEWEST_BIDS
    counts, sums, squares = np.vstack([own.sum(axis=0), by_group[seen_groups], own[seen]]).T
    means = sums / counts.clip(min=1)
    spreads = np.sqrt((squares / counts.clip(min=1) - means**2).clip(min=0))
    return {
        "groups": name_keys(groups[seen_groups].tolist()),
        "advertisers": name_keys(np.array(catalog.names)[seen].tolist()),
        "values": np.stack([means, spreads], axis=1),
    }


def _priors(known: Arrays, catalog: Catalog) -> Priors:
    group, own = name_codes(known["groups"], catalog.groups), name_codes(known["advertisers"], catalog.names)
    return Priors.of(known["values"][np.where(own > 0, len(known["groups"]) + own, group)], catalog)
