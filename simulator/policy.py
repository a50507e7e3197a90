"""A policy in its world: what the platform believes, and the mechanism that it runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from auctionlab.agents.roster import Roster, founders
from auctionlab.common.arrays import Array
from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.mechanism import Mechanism, Pilot
from auctionlab.scenarios.bundles import bundles_in
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.beliefs import Beliefs, beliefs_for
from auctionlab.simulator.exploration import explored
from auctionlab.simulator.feed import with_feed
from auctionlab.simulator.feed_beliefs import with_lists
from auctionlab.simulator.fitted_world import FittedWorld, staked
from auctionlab.simulator.traffic import Requests, UserBase
from auctionlab.simulator.values import Values
from auctionlab.simulator.world import World


@dataclass(frozen=True, eq=False)
class Policy:
    """Everything that stays fixed between two changes of a market. Forks share it."""

    scenario: Scenario
    roster: Roster
    world: World
    beliefs: Beliefs
    catalog: Catalog
    mechanism: Mechanism

    def __deepcopy__(self, memo: Any) -> "Policy":
        return self

    @classmethod
    def build(
        cls, scenario: Scenario, roster: Roster, present: Array, earlier: "Policy | None" = None
    ) -> "Policy":
        """The policy that `scenario` describes. Models that it shares with `earlier` are not fitted again."""
        world = with_feed(
            (FittedWorld if scenario.fitted else World).build(scenario, roster, present), scenario
        )
        beliefs = beliefs_for(scenario, roster, world, earlier)
        if earlier and (earlier.world, earlier.beliefs) == (world, beliefs):
            pctr, pcvr = earlier.catalog.pctr, earlier.catalog.pcvr
        else:
            pctr, pcvr = beliefs.predict(world)
        inventory = world.inventory
        catalog = Catalog(
            slots=np.array(scenario.page.slots, np.float32),
            ads=inventory.candidates,
            sponsors=np.ascontiguousarray(inventory.ad_sponsors[:, inventory.candidates]),
            pctr=pctr,
            pcvr=pcvr,
            segments=inventory.segments,
            user_features=inventory.user_traits,
            ad_features=inventory.ad_traits,
            names=tuple(member.name for member in roster.members),
            groups=tuple(member.group for member in roster.members),
            order_values=roster.order_value,
        )
        catalog = with_lists(catalog, world, scenario, earlier.catalog if earlier else None)
        if earlier and earlier.mechanism.basis(earlier.scenario) == earlier.mechanism.basis(scenario):
            return cls(scenario, roster, world, beliefs, catalog, earlier.mechanism)
        mechanism = scenario.mechanism.implementation()(scenario.mechanism)
        policy = cls(scenario, roster, world, beliefs, catalog, mechanism)
        mechanism.fit((policy if roster.partners is None else policy.partnered(None)).pilot())
        return policy

    @classmethod
    def founding(cls, scenario: Scenario, earlier: "Policy | None" = None) -> "Policy":
        """The policy over the advertisers that a scenario starts with."""
        roster = Roster.draw(scenario.seed, scenario.advertisers, founders(scenario))
        return cls.build(scenario, roster, np.ones(len(roster), np.bool_), earlier)

    @cached_property
    def values(self) -> Values:
        return Values(self.roster, staked(self.world, self.catalog), bundles_in(self.scenario))

    @property
    def mechanisms(self) -> list[Mechanism]:
        """Every mechanism that serves under this policy."""
        return [self.mechanism]

    def believing(self, beliefs: Beliefs) -> "Policy":
        """This policy with other predictions."""
        pctr, pcvr = beliefs.predict(self.world)
        catalog = replace(self.catalog, pctr=pctr, pcvr=pcvr)
        catalog = with_lists(catalog, self.world, self.scenario, self.catalog)
        return replace(self, beliefs=beliefs, catalog=catalog)

    def partnered(self, partners: Array | None) -> "Policy":
        """This policy over other partnerships. With None, each request draws its own."""
        return replace(self, roster=replace(self.roster, partners=partners))

    def offer(self, requests: Requests, participation: Array | None = None) -> tuple[Auctions, Array]:
        """The auctions that requests give rise to, and their truthful bids."""
        auctions = Auctions(self.catalog, requests.profiles, requests.keys)
        return auctions, explored(self.scenario, auctions, self.values.truthful(auctions, participation))

    def pilot(self) -> Pilot:
        scenario = self.scenario

        def draw(requests: int, batch: int) -> tuple[Auctions, Array]:
            keys = derive_all(key(scenario.seed, "pilot auctions", batch), np.arange(requests))
            return self.offer(UserBase.of(scenario).requests(keys))

        values = {name: spec.value for name, spec in self.roster.specs.items()}
        return Pilot(self.catalog, draw, values, scenario.seed, scenario.objective)

    def typical_pcvr(self) -> Array:
        """Each advertiser's mean predicted CVR, or 1 where it has none."""
        known = self.values.typical_bid > 0
        return np.divide(self.values.typical_bid, self.roster.value, out=np.ones(len(known)), where=known)
