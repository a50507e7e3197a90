"""The requests that a fitted market keeps: a sample of the fitted period, or all of them for a replay."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import generator
from auctionlab.scenarios.schema import MOST_TABLE_ENTRIES
from auctionlab.simulator.logged_requests import SECONDS_PER_DAY, LoggedRequests
from auctionlab.studies.calibration.auctions import SPARE_CANDIDATES, Completer
from auctionlab.studies.calibration.grid import Grid
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.response import LEAST_RATE
from auctionlab.studies.calibration.rivals import RIVALS

_FEWEST_KEPT, _MOST_KEPT = 40_000, 400_000
_KEPT_ENTRIES = 600_000
_KEPT_PER_ADVERTISER = 1000
_NONE = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Sample:
    requests: LoggedRequests
    levels: Array
    """Each advertiser's mean bid per conversion. A bid is level × stake × CVR."""
    payments: Array
    """Each request's logged prices, weighed by predicted clicks. NaN where one is unknown."""


def keep_sample(completer: Completer, cut: int, notes: Notes) -> Sample:
    log, slots = completer.log, completer.response.slots
    width = len(slots) + SPARE_CANDIDATES
    typical = min(log.starts[cut] / cut, width) + RIVALS * (not completer.has_losers)
    entries = max(_KEPT_ENTRIES, _KEPT_PER_ADVERTISER * len(log.names))
    size = min(cut, int(np.clip(entries / typical, _FEWEST_KEPT, _MOST_KEPT)), 10_000_000 // int(typical + 1))
    # One request from each equal stretch of time, so that no day or hour is favoured by chance.
    edges = np.arange(size + 1) * cut // size
    requests = generator(completer.seed, "kept requests").integers(edges[:-1], edges[1:])
    if log.users is not None:
        requests = requests[np.argsort(log.users[requests], stable=True)]
    grid = completer.auctions(requests, width)
    _note_losses(completer, requests, grid, width, notes)
    notes.fitted["requests"] = f"{size:,} of the fitted period's {cut:,} are kept, and drawn at random."

    sizes, advertisers, bid, pctr, ctr, cvr = _entries(grid)
    if not len(bid):
        raise InputError("no request of the fitted period has a bid or a price above 0.")
    names = _names(log.names, int(advertisers.max()) + 1)
    bids, cvrs = (np.bincount(advertisers, part, len(names)) for part in (bid, cvr))
    levels = np.divide(bids, cvrs, out=np.full(len(names), bids.sum() / cvrs.sum()), where=cvrs > 0)
    stakes = (bid / cvr / levels[advertisers]).astype(np.float32)
    exposure = np.pad(slots, (0, grid.bid.shape[1]))[: grid.bid.shape[1]]
    payments = np.where(grid.shown, grid.price * grid.pctr * exposure, 0).sum(axis=1)
    return Sample(
        LoggedRequests(names, sizes, advertisers, pctr, ctr, cvr, stakes, _NONE, _NONE), levels, payments
    )


def replay_width(requests: int, slots: int) -> int:
    width = min(slots + SPARE_CANDIDATES, MOST_TABLE_ENTRIES // requests - RIVALS)
    if width < slots:
        most = MOST_TABLE_ENTRIES // (slots + RIVALS)
        raise InputError(f"--replay: with {slots} slots, a replay holds {most:,} requests. Give fewer days.")
    return width


def keep_all(completer: Completer, sample: Sample) -> LoggedRequests:
    log, names = completer.log, sample.requests.names
    width = replay_width(log.requests, len(completer.response.slots))
    parts = [_entries(completer.auctions(piece, width), len(names)) for piece in log.pieces()]
    sizes, advertisers, bid, pctr, ctr, cvr = map(np.concatenate, zip(*parts, strict=True))
    del parts
    stakes = bid / cvr / sample.levels.astype(np.float32)[advertisers]
    numbers = np.arange(log.requests)
    seconds = numbers * SECONDS_PER_DAY // log.requests if log.seconds is None else log.seconds
    visitors = numbers if log.users is None else log.users
    return LoggedRequests(
        names, sizes, advertisers, pctr, ctr, cvr, stakes, seconds.astype(np.int32), visitors.astype(np.int32)
    )


def _entries(grid: Grid, advertisers: float = np.inf) -> tuple[Array, ...]:
    bids = (grid.advertiser >= 0) & (grid.advertiser < advertisers) & (grid.bid > 0)
    rates = (part[bids].clip(LEAST_RATE, 1) for part in (grid.pctr, grid.ctr, grid.cvr))
    return bids.sum(axis=1, dtype=np.int32), grid.advertiser[bids], grid.bid[bids], *rates


def _names(logged: list[str], count: int) -> list[str]:
    stem = "unlogged-"
    while any(name.startswith(stem) for name in logged):
        stem += "rival-"
    return [*logged, *(f"{stem}{number + 1}" for number in range(count - len(logged)))]


def _note_losses(completer: Completer, requests: Array, grid: Grid, width: int, notes: Notes) -> None:
    log = completer.log
    impressions = np.bincount(log.request, log.position > 0)[requests].sum()
    if (repeated := 1 - grid.shown.sum() / impressions) > 0:
        (notes.warnings if repeated > 0.02 else notes.remarks).append(
            f"In {repeated:.2%} of the impressions the advertiser already stood higher on the page. An "
            "advertiser has one ad in a simulated auction: map advertiser_id to the ad's id to keep them all."
        )
    deepest = np.maximum.reduceat(log.position, log.starts[:-1])[requests]
    if (gaps := 1 - impressions / deepest.sum()) > 0.02:
        notes.remarks.append(
            f"{gaps:.0%} of the positions above a page's last ad are empty. A simulated page closes up."
        )
    if completer.has_losers and np.diff(log.starts).max() > width:
        notes.remarks.append(f"Only the {width} best-ranked candidates of a request compete.")
