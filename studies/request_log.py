"""The request-level log: one row for each sponsor of each ad in each auction."""

import re
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from auctionlab.common.arrays import Array
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.market import Market
from auctionlab.simulator.settlement import CONVERTED, IGNORED
from auctionlab.simulator.traits import TASTE

FIRST_DAY = np.datetime64("2024-01-01", "us")
"""Day 0 in timestamps. It is a Monday, as `traffic.weekly` assumes."""
_MICROSECONDS_PER_DAY = 86_400_000_000
_ROWS_PER_GROUP = 2**19
_SCHEMA = pa.schema(
    {
        "request_id": pa.int64(),
        "timestamp": pa.timestamp("us"),
        "user_id": pa.int32(),
        "advertiser_id": pa.dictionary(pa.int32(), pa.string()),
        "ad_id": pa.int32(),
        "position": pa.int16(),
        "bid": pa.float64(),
        "pctr": pa.float32(),
        "pcvr": pa.float32(),
        "price": pa.float64(),
        "clicked": pa.int8(),
        "converted": pa.int8(),
        "conversion_value": pa.float64(),
        "segment": pa.int32(),
        **{f"user_feature_{index}": pa.float32() for index in range(TASTE.stop)},
    },
    metadata={"auctionlab_format": "1"},
)


@dataclass(frozen=True)
class LogOptions:
    """What the log holds. It always covers the first replication of each arm."""

    days: int | None = None
    """Only this many of the last days."""
    winners_only: bool = False


def log_names(arms: list[str]) -> dict[str, str]:
    """A file name for each arm that is safe, and distinct even where letter case is ignored."""
    names: dict[str, str] = {}
    for arm in arms:
        stem = re.sub(r"[^\w.-]+", "_", arm).strip("._")[:60] or "arm"
        while f"{stem}.parquet".lower() in map(str.lower, names.values()):
            stem += "_"
        names[arm] = f"{stem}.parquet"
    return names


class RequestLog:
    """Writes a market's requests to a Parquet file while its `with` block runs."""

    def __init__(self, market: Market, path: Path, options: LogOptions) -> None:
        self._market = market
        self._path = path
        self._options = options
        self._waiting: list[pa.Table] = []
        self._requests = 0
        self._round, self._requests_before_round = market.round, 0

    def __enter__(self) -> "RequestLog":
        self._path.parent.mkdir(exist_ok=True)
        self._writer = pq.ParquetWriter(self._path, _SCHEMA, compression="zstd")
        self._market.observers.append(self)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._market.observers.remove(self)
        with self._writer:
            self._flush()

    def see(self, served: Served) -> None:
        if self._options.days is None or self._market.day >= self._market.plan.days - self._options.days:
            self._waiting.append(self._rows(served))
            if sum(map(len, self._waiting)) >= _ROWS_PER_GROUP:
                self._flush()

    def _flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting).unify_dictionaries().combine_chunks())
            self._waiting.clear()

    def _rows(self, served: Served) -> pa.Table:
        auctions, bids, winners = served.auctions, served.bids, served.outcome.winners
        slots, requests = np.nonzero(winners >= 0)
        slot_of = np.full(auctions.pctr.shape, -1)
        slot_of[winners[slots, requests], requests] = slots
        logged = (bids.truthful > 0) & ((slot_of >= 0) | (not self._options.winners_only))
        request, row, side = np.nonzero(logged.T)
        slot = slot_of[row, request]
        lost = slot < 0
        action = np.where(lost, IGNORED, served.actions[slot, request])
        pcvr, profile = auctions.pcvr[row, request], auctions.profiles[request]
        first_id, times = self._requests, self._times(len(auctions))
        columns = [
            first_id + request,
            times[request],
            served.requests.users[request],
            pa.DictionaryArray.from_arrays(
                np.broadcast_to(auctions.sponsors, logged.shape)[side, row, request],
                list(auctions.catalog.names),
            ),
            np.broadcast_to(auctions.ads, slot_of.shape)[row, request],
            pa.array(slot + 1, pa.int16(), mask=lost),
            bids.placed[side, row, request],
            auctions.pctr[row, request],
            pcvr,
            pa.array(served.outcome.prices[side, slot, request].astype(float), mask=lost),
            (action != IGNORED).astype(np.int8),
            (action == CONVERTED).astype(np.int8),
            (action == CONVERTED) * bids.truthful[side, row, request].astype(float) / pcvr,
            auctions.catalog.segments[profile],
            *auctions.catalog.user_features[profile].T,
        ]
        return pa.table(columns, names=_SCHEMA.names).cast(_SCHEMA)

    def _times(self, count: int) -> Array:
        """The round's requests are spread evenly over it."""
        market = self._market
        if market.round != self._round:
            self._round, self._requests_before_round = market.round, self._requests
        places = self._requests - self._requests_before_round + np.arange(count) + 0.5
        self._requests += count
        days = (
            market.round + places / market.traffic.counts[market.round % market.rounds_per_day]
        ) / market.rounds_per_day
        return FIRST_DAY + (days * _MICROSECONDS_PER_DAY).astype("timedelta64[us]")
