"""Logged requests as whole auctions. What a partial log lacks is read from its prices, or drawn."""

from dataclasses import dataclass, fields, replace

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.studies.calibration.log import Log, ranks
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.response import LEAST_RATE, Response

RIVALS = 4
"""The losers that are drawn for a page of winners alone."""
_DONORS = 12
_ASSUMED_GAP, _ASSUMED_BID_SD = 0.4, 0.3
_JUST_ABOVE = 1.0001


@dataclass(frozen=True)
class Grid:
    """Requests × candidates, best first. A vacant place has the advertiser −1, and NaN elsewhere."""

    advertiser: Array
    bid: Array
    pctr: Array
    ctr: Array
    cvr: Array
    price: Array
    shown: Array

    def parts(self) -> list[Array]:
        return [getattr(self, part.name) for part in fields(self)]


def with_reserve(log: Log, cut: int, mechanism: PositionOptions, notes: Notes) -> PositionOptions:
    """A reserve shows as a pile of prices at the lowest one, or as bids below it that lost an empty slot."""
    notes.given["mechanism"] = f"{mechanism.type}, ranking by bid × pCTR"
    notes.given["mechanism"] += "." if mechanism.squashing == 1 else f" ^ {mechanism.squashing:g}."
    if "reserve" in mechanism.model_fields_set:
        notes.given["reserve"] = f"{mechanism.reserve:g} per click."
        return mechanism
    rows, reserve = log.shown(0, cut), 0.0
    if "price" in log and len(prices := log["price"][rows][log["price"][rows] >= 0]):
        lowest = prices.min()
        piled = np.count_nonzero(prices <= lowest * _JUST_ABOVE)
        # Where prices are rounded or bids fixed, other prices have piles too.
        next_pile = np.unique(prices[prices > lowest * _JUST_ABOVE], return_counts=True)[1][:5].max(initial=0)
        reserve = lowest * (piled >= max(3, 2 * next_pile) and mechanism.type != "first_price")
    if "bid" in log and not reserve:
        has_room = np.bincount(log.request, log.position > 0) < log.position.max()
        refused = log["bid"][(log.position == 0) & has_room[log.request] & (log["bid"] > 0)]
        lowest = log["bid"][log.position > 0].min()
        reserve = lowest * (len(refused) >= 3 and np.mean(refused < lowest) > 0.9)
    if reserve:
        notes.fitted["reserve"] = f"{reserve:.6g} per click, the floor of the prices."
    else:
        notes.assumed["reserve"] = "None, as the prices show no floor."
    return mechanism.model_copy(update={"reserve": float(str(np.float32(reserve)))})


def note_gaps(log: Log, mechanism: PositionOptions, notes: Notes) -> None:
    if "bid" in log:
        notes.fitted["bids"] = "Each kept request has its logged bids, so their spread is the log's."
    elif "price" in log and mechanism.type == "first_price":
        notes.fitted["bids"] = "Under first price, each winner's bid is its price."
    elif "price" in log:
        notes.assumed["bids"] = (
            "No column bid: each bid is read from the price above it, and the top one drawn."
        )
    else:
        notes.assumed["bids"] = (
            "No bid and no price: drawn around 1 a click, in the order of the logged page."
        )
        notes.warnings.append(
            "The log holds no money. Bids, values and revenue are made up, and only clicks fitted."
        )
    if has_losers(log):
        notes.fitted["competition"] = "Each kept request has its logged candidates."
    else:
        revealed = "price" in log and mechanism.type != "first_price"
        notes.assumed["competition"] = (
            f"No losing bids: up to {RIVALS} losers a request are drawn from the winners of like requests"
            f"{', the best at the score that the last price reveals' * revealed}."
        )
    if "pctr" not in log:
        notes.assumed["pCTR"] = (
            "No column pctr: the fitted CTR, moved to agree with the logged order and prices."
        )


def has_losers(log: Log) -> bool:
    known = [np.isfinite(log[name]) for name in ("bid", "pctr", "pcvr") if name in log]
    return "bid" in log and bool(np.logical_and.reduce([log.position == 0, *known]).any())


@dataclass(frozen=True)
class Completer:
    log: Log
    response: Response
    mechanism: PositionOptions
    has_losers: bool
    seed: int

    def auctions(self, requests: Array, width: int) -> Grid:
        """Advertisers past the log's own are rivals that it never names."""
        draws = generator(self.seed, "completion", int(requests[0]))
        grid = self._logged(requests, width)
        if "bid" not in self.log:
            grid = replace(grid, bid=self._bids(grid, draws))
        elif "pctr" not in self.log and self.mechanism.squashing == 1:
            grid = replace(grid, pctr=self._pctrs(grid))
        return grid if self.has_losers else self._with_rivals(grid, draws)

    def _logged(self, requests: Array, width: int) -> Grid:
        """Each advertiser's best row in a request, since a sponsor has one ad in an auction."""
        log = self.log
        sizes = np.diff(log.starts)[requests]
        owner = np.repeat(np.arange(len(requests)), sizes)
        rows = log.starts[requests][owner] + ranks(owner)
        known = [log[name][rows] >= 0 for name in ("bid", "pctr", "pcvr") if name in log]
        keep = np.logical_and.reduce([(log.position[rows] > 0) | self.has_losers, *known])
        rows, owner = rows[keep], owner[keep]
        ctr, cvr = self.response.rates(log, rows)
        bid, price = (log[name][rows] if name in log else ctr * np.nan for name in ("bid", "price"))
        pctr, shown = log["pctr"][rows].clip(min=LEAST_RATE) if "pctr" in log else ctr, log.position[rows] > 0
        score = np.where(bid >= self.mechanism.reserve, bid * pctr**self.mechanism.squashing, 0)
        order = np.lexsort((np.where(shown, -np.inf, -score), owner))
        pairs = owner[order] * len(log.names) + log.advertiser[rows[order]]
        order = order[np.sort(np.unique(pairs, return_index=True)[1])]
        places = ranks(owner[order])
        order, places = order[places < width], places[places < width]

        def laid_out(entries: Array, vacant: float = np.nan) -> Array:
            table = np.full((len(requests), places.max(initial=0) + 1), vacant, entries.dtype)
            table[owner[order], places] = entries[order]
            return table

        amounts = map(laid_out, (bid, pctr, ctr, cvr, price))
        return Grid(laid_out(log.advertiser[rows], -1), *amounts, laid_out(shown, 0))  # type: ignore[call-arg]

    def _weights(self, grid: Grid) -> Array:
        return np.where(grid.advertiser >= 0, grid.pctr.astype(float) ** self.mechanism.squashing, np.nan)

    def _pctrs(self, grid: Grid) -> Array:
        """Each pCTR over the one above it is capped by the order, and fixed by a second price."""
        above, below = grid.bid[:, :-1].astype(float), grid.bid[:, 1:].clip(min=1e-30)
        price, shown = grid.price[:, :-1], grid.shown
        ratios = grid.pctr[:, 1:] / grid.pctr[:, :-1]
        competes = shown[:, :-1] & (below >= self.mechanism.reserve)
        ratios = np.where(competes, np.fmin(ratios, above / below / _JUST_ABOVE), ratios)
        if self.mechanism.type != "first_price":
            sets_price = competes & ((self.mechanism.type == "gsp") | ~shown[:, 1:])
            exact = price > self.mechanism.reserve * _JUST_ABOVE
            ratios = np.where(sets_price, np.fmin(np.where(exact, np.inf, ratios), price / below), ratios)
        logs = np.log(np.hstack([np.ones((len(ratios), 1)), ratios.clip(1e-6, 1e6)])).cumsum(axis=1)
        level = np.where(shown, np.log(grid.ctr) - logs, 0).sum(axis=1) / shown.sum(axis=1).clip(min=1)
        return np.exp(logs + level[:, None]).clip(LEAST_RATE, 1).astype(np.float32)

    def _bids(self, grid: Grid, draws: np.random.Generator) -> Array:
        weights, depth = self._weights(grid), grid.bid.shape[1]
        price = grid.price.astype(float)
        if not np.isfinite(price).any():
            gaps = draws.exponential(_ASSUMED_GAP, price.shape) / np.arange(depth).clip(min=1)
            top = weights[:, :1] * draws.lognormal(0, _ASSUMED_BID_SD, (len(price), 1))
            return (top * np.exp(gaps[:, :1] - gaps.cumsum(axis=1)) / weights).astype(np.float32)
        unknown = grid.shown & np.isnan(price)
        price[unknown] = draws.choice(price[np.isfinite(price)], unknown.sum())
        if self.mechanism.type == "first_price":
            return price.astype(np.float32)
        following = price * weights
        if self.mechanism.type == "vcg":
            # A payment less the next one is the following score times the clicks that the two slots differ by.
            slots = np.pad(self.response.slots, (0, depth))[: depth + 1]
            paid = np.pad(np.nan_to_num(following) * slots[:-1], [(0, 0), (0, 1)])
            steps = slots[:-1] - slots[1:] * np.pad(grid.shown[:, 1:], [(0, 0), (0, 1)])
            following = np.fmax(
                following, -np.diff(paid) / np.where(steps > 0.02 * slots[:-1], steps, np.nan)
            )
        following = np.fmax.accumulate(following[:, ::-1], axis=1)[:, ::-1]
        top = following[:, :1] * np.exp(draws.exponential(_typical_gap(following, 2), (len(price), 1)))
        return (np.hstack([top, following[:, :-1]]) / weights * _JUST_ABOVE).astype(np.float32)

    def _with_rivals(self, grid: Grid, draws: np.random.Generator) -> Grid:
        mechanism, count, weights = self.mechanism, len(grid.bid), self._weights(grid)
        filled = grid.shown.sum(axis=1)
        last = np.arange(count), (filled - 1).clip(min=0)
        scores = grid.bid * weights
        lowest, price = scores[last], grid.price[last] * (np.nan if mechanism.type == "first_price" else 1)
        contested = (filled >= len(self.response.slots)) & ~(price <= mechanism.reserve * _JUST_ABOVE)
        runner_up = np.where(contested, price * weights[last], np.nan)
        gap = _typical_gap(np.column_stack([scores, runner_up]), 1)
        falls = draws.exponential(gap, (count, RIVALS)) / (filled.clip(min=1)[:, None] + np.arange(RIVALS))
        falls[np.isfinite(runner_up), 0] = 0
        wanted = np.fmin(runner_up, lowest / _JUST_ABOVE)[:, None] * np.exp(-falls.cumsum(axis=1))

        # Donors are last on a page with about the runner-up's score. Unnamed rivals come after them.
        pool = np.flatnonzero(filled)[np.argsort(lowest[filled > 0], stable=True)]
        reach = max(20, len(pool) // 20)
        near = np.searchsorted(lowest[pool], wanted[:, :1]).clip(reach, max(reach, len(pool) - reach))
        donors = pool[(near + draws.integers(-reach, reach, (count, _DONORS + RIVALS))) % len(pool)]
        who = grid.advertiser[last][donors]
        who[:, _DONORS:] = len(self.log.names) + np.arange(RIVALS)
        taken = np.hstack([grid.advertiser, who])
        depth = grid.advertiser.shape[1]
        repeats = np.stack(
            [(taken[:, : depth + i] == who[:, i, None]).any(axis=1) for i in range(who.shape[1])], 1
        )
        chosen = np.argsort(repeats, axis=1, stable=True)[:, :RIVALS]
        donors, who = np.take_along_axis(donors, chosen, 1), np.take_along_axis(who, chosen, 1)
        # Strangers stand in only as the runner-up, which the price proves to exist.
        absent = ~contested[:, None] | ((who >= len(self.log.names)) & (np.arange(RIVALS) > 0))
        pctr, ctr, cvr = (part[last][donors] for part in (grid.pctr, grid.ctr, grid.cvr))
        bid = wanted / weights[last][donors]
        if mechanism.squashing:
            raised = np.maximum(bid[:, 0], mechanism.reserve * _JUST_ABOVE)
            shrink = np.divide(bid[:, 0], raised, out=np.ones(count), where=raised > 0) ** (
                1 / mechanism.squashing
            )
            pctr[:, 0], ctr[:, 0], bid[:, 0] = pctr[:, 0] * shrink, ctr[:, 0] * shrink, raised
        rivals = Grid(np.where(absent, -1, who), bid, pctr, ctr, cvr, bid * np.nan, np.zeros_like(absent))
        pairs = zip(grid.parts(), rivals.parts(), strict=True)
        return Grid(*(np.hstack([own, more.astype(own.dtype)]) for own, more in pairs))


def _typical_gap(scores: Array, first_rank: int) -> float:
    """In a Pareto tail, the log gap below the k-th score is exponential, with this mean over k."""
    logs = np.log(np.where(scores > 0, scores, np.nan))
    gaps = -np.diff(logs) * (first_rank + np.arange(scores.shape[1] - 1))
    gaps = gaps[gaps >= 0]
    return float(np.clip(gaps.mean(), 0.01, 2)) if len(gaps) else _ASSUMED_GAP
