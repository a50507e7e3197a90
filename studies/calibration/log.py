"""A log in time order, checked across its rows, with the structure that a partial one lacks filled in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.keys import key, uniforms
from auctionlab.simulator.ledger import MOST_SLOTS
from auctionlab.simulator.logged_requests import SECONDS_PER_DAY
from auctionlab.studies.calibration.options import FLAGS, Notes, Options
from auctionlab.studies.calibration.reading import Cells

FEWEST_REQUESTS = 20
MOST_ADVERTISERS = 50_000
MOST_DAYS = 1000
_MOST_CATEGORIES = 20_000
_LONGEST_REQUEST_HOURS = 6
_REQUESTS_AT_ONCE = 50_000
_MICROSECONDS = 1_000_000


@dataclass(frozen=True)
class Log:
    """Rows by request, and within a request by position, with those that lost last."""

    columns: dict[str, Array]
    """Those of bid, pctr, pcvr, price, clicked, converted and conversion_value that the log has."""
    request: Array
    advertiser: Array
    position: Array
    """From 1, and 0 for a candidate that lost."""
    features: dict[str, Any]
    names: list[str]
    has_names: bool
    starts: Array
    """By request, as are the next two: its first row. The number of rows comes last."""
    seconds: Array | None
    """Since the first day began."""
    users: Array | None
    """Numbered from the most active."""
    first_day: np.datetime64
    pctr_is_inferred: bool = False
    """Whether pctr was read from prices, which tell only its ratios within a page."""

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    @property
    def requests(self) -> int:
        return len(self.starts) - 1

    def pieces(self) -> list[Array]:
        """The requests, in runs small enough to lay out as tables."""
        return np.array_split(np.arange(self.requests), self.requests // _REQUESTS_AT_ONCE + 1)

    def shown(self, first: int, end: int) -> Array:
        """The rows of the impressions in a stretch of requests."""
        return np.flatnonzero(self.position[self.starts[first] : self.starts[end]]) + self.starts[first]


def ranks(groups: Array) -> Array:
    """Each item's place within its run of equal `groups`."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * (np.diff(groups, prepend=-1) != 0))


def arrange(cells: Cells, options: Options, notes: Notes) -> Log:
    columns = cells.columns
    for name in [name for name in columns if _is_empty(name, columns[name])]:
        notes.remarks.append(f"The column '{cells.headers[name]}' is empty.")
        del columns[name]
    for name in {"request_id", "advertiser_id"} & set(columns):
        cells.refuse(columns[name] < 0, name, "the cell is empty. Fill it in, or see --ignore.")
    position = _positions(cells)
    _check_outcomes(cells, position > 0, options, notes)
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
        _per_click(cells, options, int(position.max()))

    features = _usable_features(cells, notes)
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


def _check_outcomes(cells: Cells, shown: Array, options: Options, notes: Notes) -> None:
    columns = cells.columns
    if "clicked" in columns:
        clicked = columns["clicked"]
        cells.refuse(
            shown & (clicked < 0), "clicked", "the cell is empty for an ad that was shown. Write 0 or 1."
        )
        cells.refuse(~shown & (clicked > 0), "clicked", "an ad without a position was clicked. Give it one.")
    if "conversion_value" in columns and "converted" not in columns:
        columns["converted"] = (columns["conversion_value"] > 0).astype(np.int8)
    for name in set(FLAGS) & set(columns):
        columns[name] = columns[name] > 0
    if set(FLAGS) <= set(columns) and (unclicked := int((columns["converted"] & ~columns["clicked"]).sum())):
        notes.remarks.append(f"{unclicked:,} conversions follow no click, and are left out of the CVR.")
    for name in ("bid", "pctr", "pcvr"):
        if name in columns:
            cause = "the cell is empty for an ad that was shown. Fill it in, or see --ignore."
            cells.refuse(shown & np.isnan(columns[name]), name, cause)
            if empty := int(np.isnan(columns[name]).sum()):
                notes.remarks.append(f"{empty:,} candidates that lost have no {name}, and do not compete.")
    if "price" not in columns:
        return
    price = columns["price"]
    price[~shown] = np.nan
    charged = shown & columns.get("clicked", True)
    cells.refuse(
        charged & np.isnan(price), "price", "the cell is empty for an ad that was paid for. Fill it in."
    )
    if (shown & ~charged).any() and not (price[~charged] > 0).any():
        price[~charged] = np.nan
    if "bid" in columns and (above := price > columns["bid"] * 1.01 + 0.005).any():
        first = f"first in row {cells.rows[above].min():,}"
        notes.warnings.append(f"{above.sum():,} prices are above their bids, {first}. Are the units alike?")


def _per_click(cells: Cells, options: Options, slots: int) -> None:
    if "pctr" not in cells.columns or slots > 1:
        raise InputError(f"--price-per {options.price_per}: this needs a column pctr, and pages of one ad.")
    pctr = cells.columns["pctr"]
    cells.refuse(pctr == 0, "pctr", "at 0, an impression's price is no price per click.")
    for name in {"bid", "price"} & set(cells.columns):
        cells.columns[name] /= pctr * (1000 if options.price_per == "thousand" else 1)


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


def _usable_features(cells: Cells, notes: Notes) -> dict[str, Any]:
    usable = {}
    for name in sorted(cells.features):
        feature = cells.features.pop(name)
        if reason := _flaw(feature, cells.columns):
            notes.remarks.append(f"The column '{name}' is not used as a feature: {reason}.")
        else:
            usable[name] = feature
    return usable


def _flaw(feature: Any, columns: dict[str, Array]) -> str | None:
    are_labels = isinstance(feature, pd.Categorical)
    values = feature.codes + 1 if are_labels else np.nan_to_num(feature)
    if values.min() == values.max():
        return "it never varies"
    if are_labels and len(feature.categories) > _MOST_CATEGORIES:
        return f"it has over {_MOST_CATEGORIES:,} values"
    clicked = columns.get("clicked")
    if clicked is not None and 0 < clicked.mean() < 0.5:
        usual = values[clicked.argmin()]
        if (values[clicked] != usual).sum() >= 10 and (values[~clicked] == usual).all():
            return "it varies only after a click, so it is an outcome"
    if "user_id" in columns and (are_labels or not (values[:10_000] % 1).any()):
        pairs = pd.DataFrame(
            {"user": columns["user_id"][:200_000], "value": values[:200_000]}
        ).drop_duplicates()
        if pairs.value.nunique() > 0.8 * len(pairs) and len(pairs) < 1.25 * pairs.user.nunique():
            return "it identifies users"
    return None
