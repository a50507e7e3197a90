"""Requests from a log, as a fitted market stores them, and their replay in the log's own order."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from auctionlab.common.arrays import Array
from auctionlab.common.cache import remembered
from auctionlab.common.keys import derive_all, key
from auctionlab.scenarios.options.fitted import FORMAT, Header
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.traffic import Requests, Traffic

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, eq=False)
class LoggedRequests:
    """One entry for each candidate, request by request. It holds no id or feature of any user."""

    names: list[str]
    sizes: Array
    """Each request's number of entries."""
    advertisers: Array
    """Places in `names`."""
    pctr: Array
    ctr: Array
    cvr: Array
    stakes: Array
    """What a conversion is worth to the advertiser here, over its mean value."""
    seconds: Array
    """For a replay: each request's time since the first day began, rising. Empty for a sample."""
    visitors: Array
    """For a replay: each request's user, numbered from the most active."""

    def __deepcopy__(self, memo: Any) -> "LoggedRequests":
        return self

    @property
    def header(self) -> Header:
        days = int(self.seconds.max(initial=-1)) // SECONDS_PER_DAY + 1
        users = int(self.visitors.max(initial=-1)) + 1
        return Header(len(self.sizes), int(self.sizes.max()), self.names, days, users)

    def save(self, path: Path) -> None:
        description = json.dumps({"format": FORMAT, **self.header._asdict()}).encode()
        arrays = {name: np.ascontiguousarray(part) for name, part in vars(self).items() if name != "names"}
        save_file(arrays | {"description": np.frombuffer(description, np.uint8)}, path)

    @classmethod
    def load(cls, path: str) -> tuple["LoggedRequests", str]:
        """The requests in a file, and a digest of its content."""

        def read() -> LoggedRequests:
            arrays = load_file(path)
            return cls(json.loads(arrays.pop("description").tobytes())["names"], **arrays)

        with Path(path).open("rb") as file:
            content = file_digest(file, "sha256").hexdigest()
        return remembered(("logged requests", content), read), content


class ReplayedTraffic(Traffic):
    """The log's requests in their own order. Day 0 is its first day, and after its last it starts again."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._log = LoggedRequests.load(path)[0]
        self._days = self._log.header.days

    def plan_day(self, scenario: Scenario, luck: int, request_luck: int, day: int) -> None:
        super().plan_day(scenario, luck, request_luck, day)
        rounds = scenario.rounds_per_day
        edges = (day % self._days * rounds + np.arange(rounds + 1)) * SECONDS_PER_DAY // rounds
        self._firsts = np.searchsorted(self._log.seconds, edges)
        self.counts = np.diff(self._firsts)
        self._stream = key(luck, request_luck, "replayed requests", day)

    def activity(self) -> Array:
        return np.bincount(self._log.visitors) / len(self._log.visitors)

    def blocks(self, round_of_day: int, size: int) -> Iterator[Requests]:
        first, end = self._firsts[round_of_day : round_of_day + 2]
        for start in range(first, end, size):
            numbers = np.arange(start, min(start + size, end))
            yield Requests(
                derive_all(self._stream, numbers), self._log.visitors[numbers], numbers.astype(np.int32)
            )


def traffic_of(scenario: Scenario) -> Traffic:
    fitted = scenario.fitted
    return ReplayedTraffic(fitted.file) if fitted and fitted.header.days else Traffic()
