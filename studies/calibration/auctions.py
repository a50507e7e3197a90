"""Logged requests as whole auctions. What a partial log lacks is read from its prices, or drawn."""

from dataclasses import dataclass, replace

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.studies.calibration.grid import Grid
from auctionlab.studies.calibration.log import Log, ranks
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.response import LEAST_RATE, Response, fit_response
from auctionlab.studies.calibration.revealed import revealed_bids, revealed_pctrs
from auctionlab.studies.calibration.rivals import RIVALS, with_rivals

SPARE_CANDIDATES = 45
"""The most losers that compete in a request."""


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
        notes.assumed["competition"] = (
            f"No losing bids: up to {RIVALS} losers a request are drawn from the winners of like requests"
            f"{', the best at the score that the last price reveals' * _prices_a_loser(log, mechanism)}."
        )
    if hides_competition(log, mechanism):
        notes.warnings.append(
            "The log holds winners alone, and no price that a loser set. The same winners can come from "
            "close or distant losers, and values and effects depend on which: an effect can be off by "
            "several times. Add the candidates that lost, with their bids."
        )
    if "pctr" not in log:
        notes.assumed["pCTR"] = (
            "No column pctr: the fitted CTR, moved to agree with the logged order and prices."
        )


def has_losers(log: Log) -> bool:
    known = [np.isfinite(log[name]) for name in ("bid", "pctr", "pcvr") if name in log]
    return "bid" in log and bool(np.logical_and.reduce([log.position == 0, *known]).any())


def hides_competition(log: Log, mechanism: PositionOptions) -> bool:
    """Whether the log holds money, but nothing that shows how close the losers came."""
    return ("bid" in log or "price" in log) and not (has_losers(log) or _prices_a_loser(log, mechanism))


def _prices_a_loser(log: Log, mechanism: PositionOptions) -> bool:
    return "price" in log and mechanism.type != "first_price"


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
        draws = generator(self.seed, "completion", int(requests[0]))
        grid = self._logged(requests, width)
        if "pctr" not in self.log and self.mechanism.squashing == 1:
            grid = replace(grid, pctr=revealed_pctrs(grid, self.mechanism, "bid" in self.log))
        if "bid" not in self.log:
            grid = replace(grid, bid=revealed_bids(grid, self.mechanism, self.response.slots, draws))
        if self.has_losers:
            return grid
        return with_rivals(grid, self.mechanism, len(self.response.slots), len(self.log.names), draws)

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
