"""What mechanisms for a feed share: choosing one list, and the bids at which that choice changes.

A list is one ad at one position. Its worth is the ad's score per click × its CTR there + the list's boost.
The page with no ad is worth 0.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from auctionlab.common.arrays import Array, kernel
from auctionlab.mechanisms.auctions import Auctions, Catalog, Lists
from auctionlab.mechanisms.outcome import Outcome
from auctionlab.mechanisms.ranking import rank
from auctionlab.scenarios.objective import Objective

ABSENT = -np.inf
"""The score of an ad that is out. A score of 0 or less can still win, where a boost makes up for it."""


class Menu(NamedTuple):
    """Every list's terms, positions × candidates × profiles."""

    rates: Array
    boosts: Array


@dataclass(frozen=True)
class Choice:
    order: Array
    """The winner and the runner-up, 2 × requests, or −1."""
    worth: Array
    """Of their best lists."""
    positions: Array
    """Each candidate's best position, candidates × requests."""


def lists_of(catalog: Catalog) -> Lists:
    assert catalog.lists is not None, "a scenario that names a feed mechanism has a feed"
    return catalog.lists


def bid_free_gains(
    catalog: Catalog, objective: Objective, rates: Array | None = None, organic_gain: Array | None = None
) -> Array:
    """What each list adds to the objective besides revenue, by the list model unless rates are given."""
    lists = lists_of(catalog)
    if rates is None or organic_gain is None:
        rates, organic_gain = lists.ad_pctr, lists.organic_gain
    per_click = objective.of(0, 1, lists.ad_pcvr, lists.ad_pcvr * catalog.order_values[catalog.sponsors[0]])
    return np.asarray(rates * per_click + objective.gmv * organic_gain, np.float32)


def choose(auctions: Auctions, menu: Menu, scores: Array) -> Choice:
    worth, positions = _best_lists(scores, *menu, auctions.catalog_rows, auctions.profiles)
    return Choice(*rank(auctions, worth, 2), positions)


def steps(auctions: Auctions, menu: Menu, scores: Array, choice: Choice) -> tuple[Array, Array]:
    """Lower the winner's score until it has no list: the scores at which it loses clicks, and what share.

    Both are positions × requests. The truthful price per click is the bids at those scores, weighted by
    those shares.
    """
    return _steps(
        scores,
        *menu,
        auctions.catalog_rows,
        auctions.profiles,
        choice.order[0],
        choice.worth[1],
        choice.positions,
    )


def page(auctions: Auctions, order: Array, positions: Array, prices: Array, bids: Array) -> Outcome:
    """The outcome that shows the first of `order`. `positions` and `prices` are by request."""
    rates = lists_of(auctions.catalog).ad_pctr
    winners, charged, clicks = _page(
        order[0], positions, prices, bids[0], rates, auctions.catalog_rows, auctions.profiles
    )
    return Outcome(winners, charged[None], order, clicks)


def of_winners(entries: Array, order: Array) -> Array:
    """Each request's entry for its first candidate in `order`. It means nothing where there is none."""
    return np.asarray(entries[order[0], np.arange(order.shape[1]) * (entries.shape[1] > 1)])


@kernel
def _best_lists(
    scores: Array, rates: Array, boosts: Array, rows: Array, profiles: Array
) -> tuple[Array, Array]:
    worth, positions = np.zeros(scores.shape, np.float32), np.zeros(scores.shape, np.int32)
    stride = int(rows.shape[1] > 1)
    for ad in range(len(scores)):
        for position in range(len(rates)):
            for r in range(len(profiles)):
                row, profile = np.uint32(rows[ad, r * stride]), np.uint32(profiles[r])
                own = np.float32(
                    scores[ad, r] * rates[position, row, profile] + boosts[position, row, profile]
                )
                better = own > worth[ad, r]
                positions[ad, r] = position if better else positions[ad, r]
                worth[ad, r] = own if better else worth[ad, r]
    return worth, positions


@kernel
def _steps(
    scores: Array,
    rates: Array,
    boosts: Array,
    rows: Array,
    profiles: Array,
    winners: Array,
    rival_worth: Array,
    positions: Array,
) -> tuple[Array, Array]:
    levels, shares = np.zeros((2, len(rates), len(profiles)))
    stride = int(rows.shape[1] > 1)
    for r in range(len(profiles)):
        if winners[r] < 0:
            continue
        row, profile, held = rows[winners[r], r * stride], profiles[r], positions[winners[r], r]
        whole = np.float64(rates[held, row, profile])
        for step in range(len(rates) if whole > 0 else 0):
            rate, boost = np.float64(rates[held, row, profile]), np.float64(boosts[held, row, profile])
            level, held, left = (rival_worth[r] - boost) / rate, -1, 0.0
            for position in range(len(rates)):
                lower = np.float64(rates[position, row, profile])
                if lower < rate and (boosts[position, row, profile] - boost) / (rate - lower) > level:
                    level, held, left = (
                        (boosts[position, row, profile] - boost) / (rate - lower),
                        position,
                        lower,
                    )
            levels[step, r], shares[step, r] = min(level, scores[winners[r], r]), (rate - left) / whole
            if left == 0:
                break
    return levels, shares


@kernel
def _page(
    chosen: Array, positions: Array, prices: Array, bids: Array, rates: Array, rows: Array, profiles: Array
) -> tuple[Array, Array, Array]:
    winners = np.full((len(rates), len(chosen)), -1, np.int32)
    charged, clicks = np.zeros(winners.shape, np.float32), np.zeros(winners.shape, np.float32)
    stride = int(rows.shape[1] > 1)
    for r, ad in enumerate(chosen):
        if ad >= 0:
            winners[positions[r], r] = ad
            charged[positions[r], r] = min(prices[r], bids[ad, r])  # a threshold can round above the bid
            clicks[positions[r], r] = rates[positions[r], rows[ad, r * stride], profiles[r]]
    return winners, charged, clicks
