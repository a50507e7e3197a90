"""Logged requests as whole auctions. What a partial log lacks is read from its prices, or drawn."""

from dataclasses import dataclass, fields, replace

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.studies.calibration.log import Log, ranks
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.response import LEAST_RATE, Response, fit_response

RIVALS = 4
"""The losers that are drawn for a page of winners alone."""
SPARE_CANDIDATES = 45
"""The most losers that compete in a request."""
_DONORS = 12
_ASSUMED_GAP, _ASSUMED_BID_SD = 0.4, 0.3
JUST_ABOVE = 1.0001


@dataclass(frozen=True)
class Grid:
    """Requests × candidates, best first. A vacant place has the advertiser −1, and NaN elsewhere."""

    row: Array
    """In the log, and −1 for a rival that was drawn."""
    advertiser: Array
    bid: Array
    pctr: Array
    ctr: Array
    cvr: Array
    price: Array
    shown: Array

    def parts(self) -> list[Array]:
        return [getattr(self, part.name) for part in fields(self)]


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
        if not revealed and "price" in log:
            notes.warnings.append(
                "A first-price log of winners says little of the losing bids. Values, and so the size of "
                "any long-run effect, rest on the losers that were drawn."
            )
    if "pctr" not in log:
        notes.assumed["pCTR"] = (
            "No column pctr: the fitted CTR, moved to agree with the logged order and prices."
        )


def has_losers(log: Log) -> bool:
    known = [np.isfinite(log[name]) for name in ("bid", "pctr", "pcvr") if name in log]
    return "bid" in log and bool(np.logical_and.reduce([log.position == 0, *known]).any())


def with_revealed_pctr(log: Log, cut: int, mechanism: PositionOptions, notes: Notes) -> Log:
    """Under GSP, a price over the next bid is the ratio of the two ads' pCTRs.

    Without it, what the platform knew of the ads that it put on top would pass for a position effect.
    """
    rows = log.shown(0, log.requests)
    is_gsp = mechanism.type == "gsp" and mechanism.squashing == 1 and "pages" not in notes.assumed
    if "pctr" in log or log.position.max() == 1 or "clicked" not in log:
        return log
    if not (is_gsp and "bid" in log and "price" in log and np.isfinite(log["price"][rows]).all()):
        notes.remarks.append(
            "Without pctr, position effects are too steep if the platform ranked by more than the features."
        )
        return log
    rough = fit_response(replace(log, features={}), cut, 0, Notes())
    completer, pctr = (
        Completer(log, rough, mechanism, has_losers(log), 0),
        np.empty(len(log.request), np.float32),
    )
    for requests in log.pieces():
        rows = np.arange(log.starts[requests[0]], log.starts[requests[-1] + 1])
        pctr[rows] = rough.rates(log, rows)[0]
        grid = completer.auctions(requests, len(rough.slots) + SPARE_CANDIDATES)
        pctr[grid.row[grid.row >= 0]] = grid.pctr[grid.row >= 0]
    notes.fitted["pCTR"] = "No column pctr: a price over the next bid gives the ratio of the two ads' pCTRs."
    return replace(log, columns=log.columns | {"pctr": pctr}, pctr_is_inferred=True)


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
        if "pctr" not in self.log and self.mechanism.squashing == 1:
            grid = replace(grid, pctr=self._pctrs(grid))
        if "bid" not in self.log:
            grid = replace(grid, bid=self._bids(grid, draws))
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

        tables = [laid_out(part, -1) for part in (rows, log.advertiser[rows])]
        tables += [*map(laid_out, (bid, pctr, ctr, cvr, price)), laid_out(shown, 0)]
        return Grid(*tables)

    def _weights(self, grid: Grid) -> Array:
        return np.where(grid.advertiser >= 0, grid.pctr.astype(float) ** self.mechanism.squashing, np.nan)

    def _pctrs(self, grid: Grid) -> Array:
        """Each pCTR over the one above it is capped by the order, and fixed by a second price."""
        # Without bids, prices stand in for them: they too fall down the page once weighed by pCTR.
        bids = grid.bid if "bid" in self.log else grid.price
        above, below = bids[:, :-1].astype(float), bids[:, 1:].clip(min=1e-30)
        price, shown = grid.price[:, :-1], grid.shown
        ratios = grid.pctr[:, 1:] / grid.pctr[:, :-1]
        competes = shown[:, :-1] & (below >= self.mechanism.reserve)
        ratios = np.where(competes, np.fmin(ratios, above / below / JUST_ABOVE), ratios)
        if self.mechanism.type != "first_price" and "bid" in self.log:
            sets_price = competes & ((self.mechanism.type == "gsp") | ~shown[:, 1:])
            exact = price > self.mechanism.reserve * JUST_ABOVE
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
            # A payment less the next one is the following score times the gap between the two slots.
            slots = np.pad(self.response.slots, (0, depth))[: depth + 1]
            paid = np.pad(np.nan_to_num(following) * slots[:-1], [(0, 0), (0, 1)])
            steps = slots[:-1] - slots[1:] * np.pad(grid.shown[:, 1:], [(0, 0), (0, 1)])
            following = np.fmax(
                following, -np.diff(paid) / np.where(steps > 0.02 * slots[:-1], steps, np.nan)
            )
        following = np.fmax.accumulate(following[:, ::-1], axis=1)[:, ::-1]
        top = following[:, :1] * np.exp(draws.exponential(_typical_gap(following, 2), (len(price), 1)))
        return (np.hstack([top, following[:, :-1]]) / weights * JUST_ABOVE).astype(np.float32)

    def _with_rivals(self, grid: Grid, draws: np.random.Generator) -> Grid:
        mechanism, count, weights = self.mechanism, len(grid.bid), self._weights(grid)
        filled = grid.shown.sum(axis=1)
        last = np.arange(count), (filled - 1).clip(min=0)
        scores = grid.bid * weights
        lowest, price = scores[last], grid.price[last] * (np.nan if mechanism.type == "first_price" else 1)
        contested = (filled >= len(self.response.slots)) & ~(price <= mechanism.reserve * JUST_ABOVE)
        runner_up = np.where(contested, price * weights[last], np.nan)
        gap = _typical_gap(np.column_stack([scores, runner_up]), 1)
        falls = draws.exponential(gap, (count, RIVALS)) / (filled.clip(min=1)[:, None] + np.arange(RIVALS))
        falls[np.isfinite(runner_up), 0] = 0
        wanted = np.fmin(runner_up, lowest / JUST_ABOVE)[:, None] * np.exp(-falls.cumsum(axis=1))

        # Donors are last on a page with about the runner-up's score. Unnamed rivals come after them.
        if not filled.any():
            return grid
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
            raised = np.maximum(bid[:, 0], mechanism.reserve * JUST_ABOVE)
            shrink = np.divide(bid[:, 0], raised, out=np.ones(count), where=raised > 0) ** (
                1 / mechanism.squashing
            )
            pctr[:, 0], ctr[:, 0], bid[:, 0] = pctr[:, 0] * shrink, ctr[:, 0] * shrink, raised
        rivals = Grid(
            np.full_like(who, -1),
            np.where(absent, -1, who),
            bid,
            pctr,
            ctr,
            cvr,
            bid * np.nan,
            np.zeros_like(absent),
        )
        pairs = zip(grid.parts(), rivals.parts(), strict=True)
        return Grid(*(np.hstack([own, more.astype(own.dtype)]) for own, more in pairs))


def _typical_gap(scores: Array, first_rank: int) -> float:
    """In a Pareto tail, the log gap below the k-th score is exponential, with this mean over k."""
    logs = np.log(np.where(scores > 0, scores, np.nan))
    gaps = -np.diff(logs) * (first_rank + np.arange(scores.shape[1] - 1))
    gaps = gaps[gaps >= 0]
    return float(np.clip(gaps.mean(), 0.01, 2)) if len(gaps) else _ASSUMED_GAP
