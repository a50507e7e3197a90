"""Public checks that a mechanism or a bidding rule keeps its contract. Every built-in passes them."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from auctionlab.agents.bidder import Bidder
from auctionlab.common.arrays import Array
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.mechanism import Mechanism
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.rules import broken_rule
from auctionlab.scenarios import registry
from auctionlab.scenarios.changes import changed
from auctionlab.scenarios.loader import ScenarioSource, load_scenario
from auctionlab.scenarios.plugins import register
from auctionlab.simulator.market import Market
from auctionlab.simulator.policy import Policy

_MARKET: dict[str, Any] = {
    "warmup_days": 0,
    "rounds_per_day": 8,
    "traffic": {"requests_per_day": 2000, "profile": "daily"},
    "page": {"slots": [1, 0.6]},
    "users": {"profiles": 32, "response": {"type": "structural", "ctr": 0.1, "cvr": 0.2}},
    "prediction": "oracle",
    "advertisers": {
        "rivals": {
            "count": 5,
            "bidder": "truthful",
            "value": {"dist": "uniform", "low": 0, "high": 8, "per": "request"},
        }
    },
}


def check_mechanism(
    mechanism: str | type[Mechanism],
    options: Mapping[str, Any] | None = None,
    scenario: ScenarioSource | None = None,
) -> None:
    """Raise `AssertionError`, naming the fault, unless a mechanism keeps its contract.

    It is tried on a small market, or on `scenario` if it needs a certain kind of page or sponsor.
    """
    choice = _choice(mechanism, options)
    policy = Policy.founding(load_scenario(scenario or _MARKET, {"mechanism": choice, "variants": {}}))
    auctions, bids = policy.pilot().draw(300, -1)
    bids[:, :, 0] = 0  # nobody bids
    bids[:, 1:, 1] = 0  # one ad alone
    bids[:, :, 2] = bids[:, :, 2].max()  # all bid alike

    def cleared(auctions: Auctions, bids: Array) -> Outcome:
        before = bids.copy()
        outcome = policy.mechanism.clear(policy.mechanism.prepare(auctions), bids).pages(auctions)
        _require(np.array_equal(bids, before), choice, "it changed the bids that it was given")
        problem = broken_rule(auctions, bids, outcome)
        _require(problem is None, choice, problem)
        return outcome

    def agree(outcome: Outcome, whole: Outcome, requests: Array | slice) -> bool:
        prices, whole_prices = (one.prices * (one.winners >= 0) for one in (outcome, whole))
        same_pages = np.array_equal(outcome.winners, whole.winners[:, requests])
        return same_pages and np.array_equal(prices, whole_prices[..., requests])

    everything = slice(None)
    whole = cleared(auctions, bids)
    _require(bool((whole.prices[:, whole.winners >= 0] >= 0).all()), choice, "a price is negative")
    _require(agree(cleared(auctions, bids), whole, everything), choice, "the same auctions gave two results")
    for part in (np.array([7]), np.arange(299, 0, -3)):
        again = cleared(auctions.take(part), bids.take(part, 2))
        _require(agree(again, whole, part), choice, "a request's result depends on the others in its block")
    if whole.deciders is not None:
        decides = (whole.deciders[:, None] == np.arange(bids.shape[1])[:, None]).any(axis=0)
        again = cleared(auctions, bids * decides)
        _require(
            agree(again, whole, everything), choice, "an ad that is not among its deciders changed a result"
        )


def check_bidder(bidder: str | type[Bidder], options: Mapping[str, Any] | None = None) -> None:
    """Raise `AssertionError`, naming the fault, unless a rule keeps its contract in groups of five."""
    choice = _choice(bidder, options)
    objective = getattr(registry.entries("bidder")[choice["type"]].options, "objective", None) or "value"

    def market(money: float) -> Market:
        # Among them are one with no budget left, one that never wins, and one that always does.
        values, budgets = [4, 6, 5, 1e-3, 400], [30, 1000, 0, 10, 1e6]
        own = {
            "count": 5,
            "objective": objective,
            "bidder": choice,
            "value": [money * value for value in values],
        }
        groups = {
            "advertisers.free": own | {"value": 5 * money},
            "advertisers.paced": own | {"daily_budget": [money * budget for budget in budgets]},
            "advertisers.rivals.value.high": 8 * money,
        }
        return Market(load_scenario(_MARKET, groups))

    def bids(market: Market, days: int) -> Array:
        played = []
        for _ in range(days * market.rounds_per_day):
            market.step()
            played.append(
                [market.population.multipliers[:, 0].copy(), market.population.participation.copy()]
            )
        return np.array(played)

    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            first = market(1)
            opening, fork = bids(first, 2), first.fork()
            _require(
                bool(((opening[:, 1] >= 0) & (opening[:, 1] <= 1)).all()),
                choice,
                "a participation is not a chance",
            )
            _require(
                np.array_equal(opening, bids(market(1), 2)),
                choice,
                "one seed gave two results. Use feedback.key",
            )
            _require(
                np.array_equal(bids(first, 1), bids(fork, 1)), choice, "a copy of it behaves differently"
            )
            scaled = bids(market(1024), 2)
            _require(
                np.allclose(opening, scaled, rtol=1e-6), choice, "its multipliers depend on the unit of money"
            )
            first.follow(changed(first.plan, {"advertisers.free.entry": {"per_day": 9}}))
            first.run_until(first.day + 2)
        except (RuntimeWarning, ValueError, IndexError) as error:
            raise AssertionError(f"{choice['type']}: {error}") from error


def _choice(target: str | type[Any], options: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(target, str):
        names = [entry.name for entry in registry.custom_entries() if entry.target is target]
        target = names[0] if names else register(target.__name__)(target).__name__
    return {"type": target, **(options or {})}


def _require(holds: bool, choice: Mapping[str, Any], fault: str | None) -> None:
    if not holds:
        raise AssertionError(f"{choice['type']}: {fault}.")
