"""A file's cells as a log: rows in time order, with the structure that a partial one lacks filled in."""

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import key, uniforms
from auctionlab.simulator.ledger import MOST_SLOTS
from auctionlab.simulator.logged_requests import SECONDS_PER_DAY
from auctionlab.studies.calibration.features import usable_features
from auctionlab.studies.calibration.log import Log, ranks
from auctionlab.studies.calibration.options import Notes, Options
from auctionlab.studies.calibration.outcomes import check_outcomes, price_per_click
from auctionlab.studies.calibration.reading import Cells

FEWEST_REQUESTS = 20
MOST_ADVERTISERS = 50_000
MOST_DAYS = 1000
_LONGEST_REQUEST_HOURS = 6
_MICROSECONDS = 1_000_000


def arrange(cells: Cells, options: Options, notes: Notes) -> Log:
    columns = cells.columns
    for name in [name for name in columns if _is_empty(name, columns[name])]:
        notes.remarks.append(f"The column '{cells.headers[name]}' is empty.")
        del columns[name]
    for name in {"request_id", "advertiser_id"} & set(columns):
        cells.refuse(columns[name] < 0, name, "the cell is empty. Fill it in, or see --ignore.")
    position = _positions(cells)
    check_outcomes(cells, position > 0, notes)
    request, times = _requests(cells, position, notes)
    places = request * np.int64(MOST_SLOTS + 1) + np.where(position, position - 1, MOST_SLOTS)
    by_score = "position" not in columns and {"bid", "pctr"} <= set(columns)
    order = (
        np.lexsort((-columns["bid"] * columns["pctr"], places)) if by_score else places.argsort(stable=True)
    )
    del places
    request, position = request[order], position[order]
    starts = np.append(np.flatnonzero(np.diff(request, prepend=-1)), len(request))
    if len(starts) <= FEWEST_REQUESTS:
        raise InputError(
            f"{cells.label}: {len(starts) - 1} requests are too few. Give {FEWEST_REQUESTS} or more."
        )
    if "position" not in columns:
        position = np.where(position, ranks(request) + 1, 0).astype(np.int16)
        notes.assumed["positions"] = "No column position: " + (
            "by bid × pctr." if by_score else "the file's order."
        )
        if position.max() > MOST_SLOTS:
            raise InputError(f"{cells.label}: a request shows over {MOST_SLOTS} ads. Check request_id.")
    if repeats := int(((np.diff(request) == 0) & (np.diff(position) == 0) & (position[1:] > 0)).sum()):
        notes.remarks.append(f"{repeats:,} rows repeat a position of their request. All of them count.")
    if options.price_per != "click":
        price_per_click(cells, options, int(position.max()))

    features = usable_features(cells, notes)
    for table in (columns, features):
        for name in table:
            table[name] = table[name][order]
    names, advertiser = _advertisers(cells, request, options.seed, notes)
    users = _ranked_users(columns["user_id"][starts[:-1]]) if "user_id" in columns else None
    day_length = SECONDS_PER_DAY * _MICROSECONDS
    first_day = 0 if times is None else int(times[0] // day_length)
    return Log(
        {name: cells for name, cells in columns.items() if not name.endswith(("_id", "position"))},
        request,
        advertiser,
        position,
        features,
        names,
        "advertiser_id" in columns,
        starts,
        None if times is None else ((times - first_day * day_length) // _MICROSECONDS).astype(np.int32),
        users,
        np.datetime64(first_day, "D"),
    )


def _is_empty(name: str, cells: Array) -> bool:
    return name != "timestamp" and not (cells >= 0).any()


def _positions(cells: Cells) -> Array:
    """Without positions, a row was shown unless its price is empty while every click has its price."""
    columns = cells.columns
    if "position" in columns:
        return np.nan_to_num(columns["position"]).astype(np.int16)
    priced = np.isfinite(columns["price"]) if "price" in columns else np.ones(len(cells.rows), np.bool_)
    only_clicks = "clicked" in columns and not (priced & (columns["clicked"] < 1)).any()
    return (priced | only_clicks).astype(np.int16)


def _requests(cells: Cells, position: Array, notes: Notes) -> tuple[Array, Array | None]:
    """Each row's request, numbered in time order, and each request's time."""
    times, request = cells.columns.pop("timestamp", None), cells.columns.pop("request_id", None)
    if request is None:
        if not position.all():
            raise InputError(f"{cells.label}: candidates that lost need a column request_id. See --column.")
        order = np.lexsort((position,) if times is None else (times, position))
        # Each position's rows are spread evenly over the pages, so that a page's rows are close in time.
        counts = np.bincount(position)
        request = np.empty(len(position), np.int32)
        request[order] = ranks(position[order]) * counts.max() // counts[position[order]]
        notes.assumed["pages"] = "No column request_id: " + (
            "each row is a request."
            if position.max() == 1
            else "rows are dealt into pages, one per position."
        )
    if times is None:
        return request, None
    began = np.full(request.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(began, request, times)
    far = abs(times - int(np.median(began))) > MOST_DAYS // 2 * SECONDS_PER_DAY * _MICROSECONDS
    cells.refuse(far, "timestamp", f"this is over {MOST_DAYS // 2} days from the log's middle. Correct it.")
    if "pages" not in notes.assumed:
        late = times - began[request] > _LONGEST_REQUEST_HOURS * 3600 * _MICROSECONDS
        cause = (
            f"a row over {_LONGEST_REQUEST_HOURS} hours earlier has this id too. Give each request its own."
        )
        cells.refuse(late, "request_id", cause)
    order = np.argsort(began, stable=True)
    return _inverse(order)[request], began[order]


def _inverse(order: Array) -> Array:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places


def _advertisers(cells: Cells, request: Array, seed: int, notes: Notes) -> tuple[list[str], Array]:
    if "advertiser_id" in cells.columns:
        if len(cells.advertisers) > MOST_ADVERTISERS:
            raise InputError(f"{cells.label}: a log holds at most {MOST_ADVERTISERS:,} advertisers.")
        order = np.argsort(np.array(cells.advertisers, object))
        return sorted(cells.advertisers), _inverse(order)[cells.columns["advertiser_id"]]
    places = ranks(request)
    count = min(2 * int(places.max()) + 12, MOST_ADVERTISERS)
    notes.assumed["advertisers"] = (
        f"No column advertiser_id: rows are dealt at random to {count} advertisers."
    )
    firsts = (uniforms(key(seed, "assumed advertisers"), request) * count).astype(np.int32)
    return [f"assumed-{number + 1}" for number in range(count)], ((firsts + places) % count).astype(np.int32)


def _ranked_users(codes: Array) -> Array:
    """A request without a user id has a user of its own."""
    codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    return _inverse(np.argsort(-np.bincount(codes), stable=True))[codes]
