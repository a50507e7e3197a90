"""What the platform tells advertisers about other bids, from a fresh sample of its traffic."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.landscape import Landscape, landscape
from auctionlab.mechanisms.position import PositionAuction
from auctionlab.mechanisms.slot_prices import slot_prices
from auctionlab.simulator.bids import Bids

if TYPE_CHECKING:
    from auctionlab.simulator.market import Market

_FEWEST_ENTRANTS = 6144
_FEWEST_EACH, _WANTED_EACH = 192, 768
_MOST_WANTED = 64 * _WANTED_EACH
"""A bidder with a thin sample must read its slope over a wide span, which biases it."""
_MOST_ENTRIES = 2**22
_SLOT_PRICE_EFFORT = 1 / 8


class Forecasts:
    """One round's samples, which all groups share. Their size is bounded, however much traffic there is."""

    def __init__(self, market: "Market", purpose: str, askers: int | None = None) -> None:
        """Landscapes are for the bidders that can ask, or else a survey of `askers` advertisers."""
        self._market = market
        self._purpose = purpose
        self._askers = askers

    def landscape(self, sponsors: Array, factors: Array, segments: int = 1) -> Landscape:
        return landscape(self._landscape_sample, sponsors, factors, segments)

    def slot_prices(self, sponsors: Array) -> tuple[Array, Array]:
        """The slots' factors, and what each would cost each sponsor as a multiple of its truthful bid."""
        return self._market.exchange.policy.catalog.slots.astype(float), self._slot_prices[:, sponsors]

    @cached_property
    def mover(self) -> int:
        """The one advertiser whose turn it is, among all in the market whose rule takes turns."""
        population = self._market.population
        ids = np.concatenate([team.ids for team in population.teams if team.rule.takes_turns])
        ids = ids[population.present[ids]]
        draws = derive_all(self._key("turn"), population.roster.keys[ids])
        return int(ids[draws.argmin()]) if len(ids) else -1

    @cached_property
    def _landscape_sample(self) -> Counterfactual:
        if self._askers:
            return self._sample(self._askers, _FEWEST_EACH * self._askers)
        teams = self._market.population.teams
        askers = sum(len(team.ids) for team in teams if team.rule.sees == "landscape" or team.tilts)
        return self._sample(askers, max(_FEWEST_EACH * askers, min(_WANTED_EACH * askers, _MOST_WANTED)))

    @cached_property
    def _slot_prices(self) -> Array:
        everyone = len(self._market.policy.roster)
        sample = self._sample(everyone, _FEWEST_EACH * everyone, _SLOT_PRICE_EFFORT)
        if not isinstance(sample.mechanism, PositionAuction):
            raise InputError("bidder: slot prices are known only under a position auction such as gsp.")
        return slot_prices(sample.mechanism, sample.auctions, sample.bids, sample.truthful)

    def _key(self, name: str) -> int:
        market = self._market
        return key(market.luck, market.request_luck, name, market.round)

    def _sample(self, askers: int, wanted: int, effort: float = 1) -> Counterfactual:
        market = self._market
        policy, ledger, population = market.exchange.policy, market.exchange.ledger, market.population
        sides, candidates, _ = policy.catalog.sponsors.shape
        entries = max(1, sides * candidates)
        entrants = max(_FEWEST_ENTRANTS, wanted) * effort / policy.mechanism.cost
        askers_per_request = askers * min(1, entries / len(policy.roster))
        size = int(max(16, min(entrants / askers_per_request, _MOST_ENTRIES / entries)))
        requests = market.traffic.users.requests(derive_all(self._key(self._purpose), np.arange(size)))
        participation = population.participation if population.participation.min() < 1 else None
        auctions, truthful = policy.offer(requests, participation)
        unread_books = np.zeros_like(ledger.round)
        bids = Bids.place(auctions, truthful, population.multipliers, ledger.remaining, unread_books)
        return Counterfactual(policy.mechanism, auctions, bids.placed, bids.truthful)
