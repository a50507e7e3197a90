"""The world of a fitted market: each profile is one logged request, with its own candidates and rates."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from auctionlab.agents.roster import Roster
from auctionlab.common.arrays import Array
from auctionlab.common.cache import remembered
from auctionlab.common.errors import InputError
from auctionlab.common.keys import generator, key, uniforms
from auctionlab.mechanisms.auctions import Catalog
from auctionlab.scenarios.schema import MOST_TABLE_ENTRIES, Scenario
from auctionlab.simulator.beliefs import Oracle
from auctionlab.simulator.inventory import Inventory
from auctionlab.simulator.logged_requests import LoggedRequests
from auctionlab.simulator.traits import PRODUCT, TASTE, profile_segments
from auctionlab.simulator.world import World

_VACANT_RATE = 1e-9
"""In a vacant place of a table, which nobody bids on. Above 0, so that its logarithm is a number."""


@dataclass(frozen=True, eq=False)
class FittedWorld(World):
    """The last ad has no sponsor, and fills the places of requests that had fewer candidates."""

    pctr: Array = field(kw_only=True)
    stakes: Array = field(kw_only=True)

    @classmethod
    def build(cls, scenario: Scenario, roster: Roster, present: Array) -> "FittedWorld":
        assert scenario.fitted
        log, content = LoggedRequests.load(scenario.fitted.file)
        segments = scenario.users.segments
        basis = content, [m.label for m in roster.members], roster.keys, present, roster.quality, segments
        tables = remembered(
            ("fitted tables", basis),
            lambda: cls.of(log, _models(log, roster), roster.keys, present, roster.quality, segments),
        )
        exposure = np.array(scenario.page.slots, np.float32)[:, None].copy()
        return remembered(("fitted world", basis, exposure), lambda: replace(tables, exposure=exposure))

    @classmethod
    def of(
        cls, log: LoggedRequests, models: Array, keys: Array, present: Array, quality: Array, segments: int
    ) -> "FittedWorld":
        """`models` gives, for each advertiser, the logged one in whose requests it takes part."""
        requests = np.repeat(np.arange(len(log.sizes), dtype=np.int32), log.sizes)
        places, sources, owners = _entries(log, models, keys, present)
        columns = requests[places]
        sizes = np.bincount(columns, minlength=len(log.sizes))
        shape = max(1, sizes.max()), len(sizes)
        if shape[0] * shape[1] > MOST_TABLE_ENTRIES:
            raise InputError(f"advertisers: candidates × logged requests is over {MOST_TABLE_ENTRIES:,}.")
        rows = np.arange(len(columns)) - (sizes.cumsum() - sizes)[columns]

        def table(entries: Array, vacant: float) -> Array:
            whole = np.full(shape, vacant, entries.dtype)
            whole[rows, columns] = entries
            return whole

        def rates(entries: Array) -> Array:
            return table(np.minimum(entries[sources] * quality[owners], 1).astype(np.float32), _VACANT_RATE)

        user_traits = _traits(log, requests, len(sizes), TASTE.stop)
        inventory = Inventory(
            user_traits=user_traits,
            segments=profile_segments(user_traits, segments),
            ad_keys=np.append(keys, key("vacant")),
            ad_traits=_traits(log, log.advertisers, len(log.names) + 1, PRODUCT.stop)[np.append(models, -1)],
            ad_sponsors=np.append(np.arange(len(keys)), -1).astype(np.int32)[None],
            candidates=table(owners, len(keys)),
        )
        return cls(
            inventory,
            rates(log.ctr),
            table(log.cvr[sources], _VACANT_RATE),
            np.ones((1, 1), np.float32),
            pctr=rates(log.pctr),
            stakes=table(log.stakes[sources], 0),
        )


class Logged(Oracle):
    """The pCTRs that the platform logged, and the fitted CVRs."""

    def introduced_to(self, world: World, values: Array, anew: bool) -> Self:
        return self

    def _is_exact(self, world: World) -> bool:
        return False

    def _rates(self, world: World) -> Array:
        assert isinstance(world, FittedWorld)
        return np.stack([world.pctr, world.cvr])


def staked(world: World, catalog: Catalog) -> Catalog:
    """The catalog from which truthful bids follow. In a fitted market, a value varies over requests."""
    return replace(catalog, pcvr=catalog.pcvr * world.stakes) if isinstance(world, FittedWorld) else catalog


def _models(log: LoggedRequests, roster: Roster) -> Array:
    """A logged advertiser is itself. A newcomer takes after a logged one, drawn by its key."""
    active = np.unique(log.advertisers)
    drawn = active[(uniforms(key("takes after"), roster.keys) * len(active)).astype(int)]
    places = {name: place for place, name in enumerate(log.names)}
    return np.array([places.get(m.label, other) for m, other in zip(roster.members, drawn, strict=True)], int)


def _entries(log: LoggedRequests, models: Array, keys: Array, present: Array) -> tuple[Array, Array, Array]:
    """For each entry of the market, in request order: whose place it takes, whose rates, and its owner."""
    ids = np.flatnonzero(present)
    modelled, first = np.unique(models[ids], return_index=True)
    owner_of = np.full(len(log.names), -1, np.int32)
    owner_of[modelled] = ids[first]
    owners = owner_of[log.advertisers]
    own = np.flatnonzero(owners >= 0)
    parts = [(own, own, owners[own])]
    if len(first) == len(ids):
        return parts[0]
    order = np.argsort(log.advertisers, kind="stable")
    edges = np.searchsorted(log.advertisers[order], np.arange(len(log.names) + 1))
    for newcomer in np.delete(ids, first):
        # It meets its model's requests with the rates shuffled, so that the two are no twins.
        places = order[edges[models[newcomer]] : edges[models[newcomer] + 1]]
        shuffled = generator(keys[newcomer], "rates").permutation(places)
        parts.append((places, shuffled, np.full(len(places), newcomer, np.int32)))
    places, sources, owners = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(places, kind="stable")
    return places[order], sources[order], owners[order]


def _traits(log: LoggedRequests, groups: Array, count: int, width: int) -> Array:
    """For learned mechanisms and segments: each group's mean log pCTR and mean log CVR, standardized."""
    traits = np.zeros((count, width), np.float32)
    sizes = np.bincount(groups, minlength=count).clip(min=1)
    for column, rates in enumerate((log.pctr, log.cvr)):
        logs = np.log(rates, dtype=float)
        traits[:, column] = np.bincount(groups, logs - logs.mean(), count) / sizes / max(logs.std(), 1e-3)
    return traits
