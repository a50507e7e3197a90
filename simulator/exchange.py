"""Serving requests: bids, the mechanism, users' actions and the books, a block at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.rules import broken_rule
from auctionlab.simulator.bids import NO_DECIDERS, Bids
from auctionlab.simulator.feed import FeedWorld
from auctionlab.simulator.ledger import Day, Ledger
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.settlement import book_impressions, draw_clicks, settle
from auctionlab.simulator.tally import Tally
from auctionlab.simulator.traffic import Requests

_NO_WINNERS = np.empty((0, 0), np.int32)
_ENTRIES_PER_BLOCK, _RETRIEVED_PER_BLOCK = 224 * 1024, 96 * 1024
"""Enough to hide Python's overhead. Where candidates vary by request, a block must also be indexed."""
# Once glibc has freed an array this large, it keeps a block's memory and need not fault it in again.
np.empty(2**24, np.uint8)


@dataclass
class Round:
    """What a market brings to one round."""

    blocks: Iterable[tuple[Requests, Array | None]]
    """Requests, each block with the factor by which its users' state multiplies their CTR, if any."""
    multipliers: Array
    participation: Array
    share_of_rest: float
    conversion_factor: float


@dataclass(frozen=True)
class Served:
    """A settled block. Arrays without a note are slots × requests."""

    policy: Policy
    requests: Requests
    auctions: Auctions
    bids: Bids
    outcome: Outcome
    actions: Array
    """`IGNORED`, `CLICKED` or `CONVERTED`."""


class Observer(Protocol):
    def see(self, served: Served) -> None: ...


class Exchange:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.ledger = Ledger()

    def block_size(self) -> int:
        sides, candidates, profiles = self.policy.catalog.sponsors.shape
        entries, most = (
            max(1, sides * candidates),
            _RETRIEVED_PER_BLOCK if profiles > 1 else _ENTRIES_PER_BLOCK,
        )
        return max(1024 if entries <= 256 else 256, min(8192, most // entries))

    def serve(self, round: Round, observers: Sequence[Observer] = ()) -> None:
        policy, ledger = self.policy, self.ledger
        ledger.open_round(round.share_of_rest)
        participation = round.participation if round.participation.min(initial=1) < 1 else None
        tally = Tally(policy.values.typical_bid, round.multipliers)
        for requests, attention in round.blocks:
            ledger.round_requests += len(requests)
            if not (len(requests) and len(policy.catalog.ads)):
                self._book_organic(requests, _NO_WINNERS, attention, round)
                continue
            auctions, truthful = policy.offer(requests, participation)
            bids = Bids.place(auctions, truthful, round.multipliers, ledger.remaining, ledger.round)
            outcome, actions = self._settle(auctions, bids, attention, round.conversion_factor)
            self._book_impressions(auctions, bids, outcome)
            self._book_organic(requests, outcome.winners, attention, round)
            tally.add(bids.truthful, bids.placed, auctions.sponsors)
            for observer in observers:
                observer.see(Served(policy, requests, auctions, bids, outcome, actions))
        tally.book(ledger.round)
        ledger.close_round()

    def close_day(self, number: int, present: Array) -> Day:
        roster = self.policy.roster
        allowed = roster.allowed_per_value, roster.allowed_per_conversion, roster.allowed_per_click
        return self.ledger.close_day(number, allowed, present)

    def _book_impressions(self, auctions: Auctions, bids: Bids, outcome: Outcome) -> None:
        book_impressions(
            auctions.profiles,
            auctions.sponsors,
            bids.truthful,
            outcome.winners,
            outcome.prices,
            outcome.predicted_clicks(auctions),
            self.policy.catalog.pcvr,
            self.policy.roster.maximizes_value,
            self.ledger.round,
            self.ledger.by_slot,
        )

    def _book_organic(
        self, requests: Requests, winners: Array, attention: Array | None, round: Round
    ) -> None:
        world, ledger = self.policy.world, self.ledger
        if isinstance(world, FeedWorld):
            factors = round.conversion_factor * (1 if attention is None else attention)
            ledger.organic_gmv = world.with_organic_gmv(
                ledger.organic_gmv, requests.profiles, winners, factors
            )

    def _settle(
        self, auctions: Auctions, bids: Bids, attention: Array | None, conversion_factor: float
    ) -> tuple[Outcome, Array]:
        """Settle a block as if request by request: what a spent budget touches is cleared again."""
        policy, ledger = self.policy, self.ledger
        outcome, actions = self._clear(auctions, bids.placed, attention)
        stale = np.zeros(len(auctions), np.bool_)
        settled = 0
        while True:
            settled = settle(
                settled,
                auctions.keys,
                auctions.profiles,
                auctions.sponsors,
                bids.truthful,
                bids.placed,
                bids.offered,
                bids.most_cover,
                bids.links,
                outcome.winners,
                outcome.prices,
                NO_DECIDERS if outcome.deciders is None else outcome.deciders,
                stale,
                actions,
                policy.catalog.pcvr,
                policy.world.cvr,
                conversion_factor,
                policy.roster.order_value,
                policy.roster.maximizes_value,
                ledger.remaining,
                ledger.round,
                ledger.by_slot,
                ledger.pending,
                ledger.now,
                ledger.delay,
            )
            if settled == len(auctions):
                return outcome, actions
            touched = stale.nonzero()[0]
            stale[:] = False
            again, actions[:, touched] = self._clear(
                auctions.take(touched),
                bids.placed.take(touched, 2),
                None if attention is None else attention[touched],
            )
            outcome.put(touched, again)

    def _clear(self, auctions: Auctions, bids: Array, attention: Array | None) -> tuple[Outcome, Array]:
        mechanism = self.policy.mechanism
        outcome = mechanism.clear(mechanism.prepare(auctions), bids).pages(auctions)
        built_in = all(type(one).__module__.startswith("auctionlab.") for one in self.policy.mechanisms)
        if not built_in and (problem := broken_rule(auctions, bids, outcome)):
            raise InputError(f"mechanism: {mechanism.options.type} broke a rule: {problem}.")
        rates = self.policy.world.click_rates(auctions.profiles, outcome.winners)
        if attention is not None:
            rates *= attention
        return outcome, draw_clicks(auctions.keys, rates)
