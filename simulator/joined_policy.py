"""Two policies served as one, each to its own side of a split of the users."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.auctions import Auctions, Catalog
from auctionlab.mechanisms.mechanism import Mechanism
from auctionlab.mechanisms.outcome import Allocation, Expectation, Outcome
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.traffic import Audience, Requests
from auctionlab.simulator.values import Values
from auctionlab.simulator.world import World


@dataclass(frozen=True, eq=False)
class JoinedPolicy(Policy):
    """Both policies' tables side by side. A treated user's profile is its twin in the second half."""

    halves: tuple[Policy, ...] = ()
    audience: Audience | None = None

    @classmethod
    def of(cls, control: Policy, treated: Policy) -> "JoinedPolicy":
        first, second = control.catalog, treated.catalog

        def both(name: str) -> Array:
            one, other = getattr(first, name), getattr(second, name)
            return (
                one
                if one.shape[-1] == 1 and name in ("ads", "sponsors")
                else np.concatenate([one, other], -1)
            )

        tables: dict[str, Any] = {
            name: both(name) for name in ("ads", "sponsors", "pctr", "pcvr", "segments")
        }
        catalog = replace(
            first,
            slots=max(first.slots, second.slots, key=len),
            user_features=np.concatenate([first.user_features, second.user_features]),
            **tables,
        )
        world, mechanism = (
            cast(World, _JoinedWorld(control.world, treated.world)),
            _JoinedMechanism(control, treated),
        )
        return cls(
            control.scenario, control.roster, world, control.beliefs, catalog, mechanism, (control, treated)
        )

    @cached_property
    def values(self) -> Values:
        values = copy(self.halves[0].values)
        values.table = np.concatenate([half.values.table for half in self.halves], axis=-1)
        return values

    @property
    def mechanisms(self) -> list[Mechanism]:
        return [half.mechanism for half in self.halves]

    def offer(self, requests: Requests, participation: Array | None = None) -> tuple[Auctions, Array]:
        assert self.audience is not None
        twin = np.int32(len(self.catalog.segments) // 2)
        profiles = requests.profiles + twin * self.audience.holds(requests.users)
        return super().offer(Requests(requests.keys, requests.users, profiles), participation)


def _halves(profiles: Array, twin: int) -> tuple[Array, Array]:
    treated = profiles >= twin
    return (~treated).nonzero()[0], treated.nonzero()[0]


def _merged(parts: list[tuple[Array, Array]], rows: int, fill: int) -> Array:
    """One array from each half's requests and entries. Rows that a half lacks hold `fill`."""
    like = parts[0][1]
    merged = np.full((*like.shape[:-2], rows, sum(len(requests) for requests, _ in parts)), fill, like.dtype)
    for requests, entries in parts:
        merged[..., : entries.shape[-2], requests] = entries
    return merged


class _JoinedWorld:
    def __init__(self, *worlds: World) -> None:
        self.worlds = worlds
        self.inventory = worlds[0].inventory
        self.ctr = np.concatenate([world.ctr for world in worlds], axis=1)
        self.cvr = np.concatenate([world.cvr for world in worlds], axis=1)

    def ads_at(self, profiles: Array, winners: Array) -> Array:
        return self.worlds[0].ads_at(profiles % self.worlds[0].ctr.shape[1], winners)

    def click_rates(self, profiles: Array, winners: Array) -> Array:
        twin = self.worlds[0].ctr.shape[1]
        if self.worlds[0] is self.worlds[1]:
            return self.worlds[0].click_rates(profiles % np.int32(twin), winners)
        parts = []
        for world, requests in zip(self.worlds, _halves(profiles, twin), strict=True):
            own = winners[: len(world.exposure)].take(requests, 1)
            parts.append((requests, world.click_rates(profiles[requests] % np.int32(twin), own)))
        return _merged(parts, len(winners), 0)


@dataclass
class _Half:
    """The requests of a block that meet one of the two policies."""

    mechanism: Mechanism
    requests: Array
    auctions: Auctions
    prepared: Any


class _JoinedMechanism(Mechanism):
    def __init__(self, *policies: Policy) -> None:
        super().__init__(policies[1].mechanism.options)
        self.sides: list[tuple[Mechanism, Catalog]] = [
            (policy.mechanism, policy.catalog) for policy in policies
        ]
        vars(self)["cost"] = max(policy.mechanism.cost for policy in policies)

    def prepare(self, auctions: Auctions) -> list[_Half]:
        twin = len(self.sides[0][1].segments)
        halves: list[_Half] = []
        for side, requests in enumerate(_halves(auctions.profiles, twin)):
            if len(requests) or (side and not halves):
                mechanism, catalog = self.sides[side]
                rows = None if auctions.rows is None else auctions.rows.take(requests, 1)
                own = Auctions(
                    catalog,
                    auctions.profiles[requests] - np.int32(side * twin),
                    auctions.keys[requests],
                    rows,
                )
                halves.append(_Half(mechanism, requests, own, mechanism.prepare(own)))
        return halves

    def clear(self, prepared: list[_Half], bids: Array) -> Allocation:
        return _JoinedAllocation(
            [(h, h.mechanism.clear(h.prepared, bids.take(h.requests, 2))) for h in prepared]
        )

    def rivals(self, prepared: list[_Half], bids: Array) -> Array | None:
        parts = [(h.requests, h.mechanism.rivals(h.prepared, bids.take(h.requests, 2))) for h in prepared]
        if any(rivals is None for _, rivals in parts):
            return None
        known = cast(list[tuple[Array, Array]], parts)
        return _merged(known, max(len(rivals) for _, rivals in known), -1)


@dataclass
class _JoinedAllocation:
    halves: list[tuple[_Half, Allocation]]

    def pages(self, auctions: Auctions) -> Outcome:
        pages = [(half, allocation.pages(half.auctions)) for half, allocation in self.halves]
        slots = len(auctions.slots)
        return Outcome(
            _merged([(half.requests, page.winners) for half, page in pages], slots, -1),
            _merged([(half.requests, page.prices) for half, page in pages], slots, 0),
            clicks=_merged(
                [(half.requests, page.predicted_clicks(half.auctions)) for half, page in pages], slots, 0
            ),
        )

    def expected(self, auctions: Auctions) -> Expectation:
        parts = [(half.requests, allocation.expected(half.auctions)) for half, allocation in self.halves]
        places = max(len(part.candidates) for _, part in parts)
        return Expectation(
            _merged([(requests, part.candidates) for requests, part in parts], places, -1),
            _merged([(requests, part.clicks) for requests, part in parts], places, 0),
            _merged([(requests, part.prices) for requests, part in parts], places, 0),
        )
