"""Stopwatches for a call, a running market and a command."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import auctionlab

_SECONDS, _MOST_DAYS = 2, 30
# A child's peak memory starts from its parent's, so a small process in between starts the command.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the command's largest process."""


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """Wall seconds, and what `work` returned."""
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def rates(*markets: auctionlab.Market) -> list[float]:
    """Each market's median requests a CPU second, over the same days, after one in which kernels load.

    They take turns day by day, so that a machine whose speed wanders slows them alike.
    """

    def one_day(market: auctionlab.Market) -> float:
        start = time.process_time()
        market.run_until(market.day + 1)
        return market.last_day.requests / (time.process_time() - start)

    for market in markets:
        market.run_until(max(0, market.day + 1))
    turns: list[list[float]] = []
    start = time.process_time()
    while len(turns) < _MOST_DAYS and time.process_time() - start < _SECONDS:
        turns.append([one_day(market) for market in markets])
    return [median(own) for own in zip(*turns, strict=True)]


def command(*arguments: Any, status: int = 0) -> Usage:
    """Run ``auctionlab`` in a folder that is then thrown away. Its exit status must be `status`."""
    line = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "auctionlab", *map(str, arguments)]
    with TemporaryDirectory() as folder:
        seconds, done = timed(subprocess.run, line, cwd=folder, capture_output=True, text=True)
    found, peak = map(int, done.stdout.split())
    if found != status:
        raise RuntimeError(f"auctionlab {arguments} exited with {found}:\n{done.stderr}")
    return Usage(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9)


@contextmanager
def empty_cache() -> Iterator[Path]:
    """Nothing has been fitted or simulated yet. The folder may hold scratch files too."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, AUCTIONLAB_CACHE=f"{folder}/cache"):
        yield Path(folder)
