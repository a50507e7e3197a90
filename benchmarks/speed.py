"""Time the whole product: ``python benchmarks/speed.py [PART ...]``, on an otherwise idle machine.

Rates are also given as a ratio to another in the same run: the bare loop, or a plain market.
"""

import json
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import calibration_speed
import numpy as np
import training_speed
from bare_loop import requests_per_second
from timing import Usage, command, empty_cache, rates, timed
from workloads import CHOICES, LEARNED_MECHANISMS, SIZES, Size, large_market, studies

import auctionlab

DRAWN_MARKETS = 30


def row(title: str, *cells: str, width: int = 34) -> None:
    print(f"{title:{width}}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def command_on(verb: str, scenario: Mapping[str, Any], folder: Path) -> Usage:
    (folder / "market.yaml").write_text(json.dumps(scenario))
    return command(verb, folder / "market.yaml", "--jobs", 1)


def built(*scenario: Any) -> tuple[float, auctionlab.Market]:
    """The seconds that a market takes to be ready, with all its fitting, and the market."""
    return timed(auctionlab.Market, auctionlab.load_scenario(*scenario))


def throughput() -> None:
    """The bundled `throughput`, as a whole study, in turn with the bare loop."""
    auctionlab.run("throughput", {"days": 2}, jobs=1)
    turns = [(requests_per_second(), 1e7 / timed(auctionlab.run, "throughput", jobs=1)[0]) for _ in range(7)]
    bare, whole = map(median, zip(*turns, strict=True))
    print(f"{whole / 1e6:.1f} M requests/s, {whole / bare:.2f} of the bare loop's {bare / 1e6:.1f} M")
    auctionlab.run("throughput", {"days": 2, "replications": 2}, jobs=2)
    replicated = partial(timed, auctionlab.run, "throughput", {"replications": 8})
    gain = median(replicated(jobs=1)[0] / replicated(jobs=2)[0] for _ in range(5))
    print(f"two cores over 8 replications: {gain:.2f} times one core")
    for daily in (500_000, 5_000_000):
        seconds, peak = command("run", "throughput", "--set", f"traffic.requests_per_day={daily}")
        print(f"command line, {20 * daily:,} requests: {seconds:.1f} s, peak {peak:.2f} GB")


def choices(kind: str) -> None:
    """Each choice in a plain market of each size. The command runs 2 days, with its fits in the cache."""
    for label, size in SIZES.items():
        print(f"\n{label}: {size}")
        row("", "ready in s", "M requests/s", "cost", "command s", "peak GB")
        for name, changes in {"plain": {}, **CHOICES[kind](size)}.items():
            with empty_cache() as folder:
                seconds, market = built(size.market(changes))
                plain, speed = rates(built(size.market())[1], market)
                cells = [f"{seconds:.1f}", f"{speed / 1e6:.2f}", f"{plain / speed:.1f}"]
                if label != "medium":
                    usage = command_on("run", size.market(changes), folder)
                    cells += [f"{usage.seconds:.1f}", f"{usage.gigabytes:.2f}"]
            row(name, *cells)


def sizes() -> None:
    """The plain market, in millions of requests a second."""
    pages = {"1 slot": (1, 20), "10 slots": (10, 20), "3, tight": (3, 0.05)}
    row("advertisers, requests a round", *pages)
    for advertisers, per_round in product((2, 30, 10_000), (100, 10_000, 1_000_000)):
        markets = (built(Size(advertisers, per_round, *page).market())[1] for page in pages.values())
        row(f"{advertisers:,}, {per_round:,}", *(f"{speed / 1e6:.2f}" for speed in rates(*markets)))


def drawn() -> None:
    """Sizes and choices that nobody picked, each against the plain market of its size."""
    draws = np.random.default_rng(0)
    row("", "M requests/s", "cost", width=112)
    for _ in range(DRAWN_MARKETS):
        size = Size.drawn(draws)
        cases = {name: changes for kind in CHOICES.values() for name, changes in kind(size).items()}
        name = draws.choice(sorted(cases))
        plain, speed = rates(*(built(size.market(changes))[1] for changes in ({}, cases[name])))
        row(f"{name}: {size}", f"{speed / 1e6:.2f}", f"{plain / speed:.1f}", width=112)


def studies_and_reports() -> None:
    """Each study on one core, in seconds."""
    for label, size in SIZES.items():
        print(f"\n{label}: {size}")
        row("", "Python", "its report", "command", "peak GB")
        for name, (verb, changes) in studies(size).items():
            with empty_cache() as folder:
                seconds, results = timed(getattr(auctionlab, verb), size.market(changes), jobs=1)
                report = timed(auctionlab.save, results, folder / "results")[0]
            with empty_cache() as folder:
                usage = command_on(verb, size.market(changes), folder)
            row(name, *(f"{part:.1f}" for part in (seconds, report, usage.seconds)), f"{usage.gigabytes:.2f}")


def large() -> None:
    """100 million requests from a million users, through the command line on one core."""
    for advertisers in (1000, 10_000):
        with empty_cache() as folder:
            seconds, peak = command_on("run", large_market(advertisers), folder)
        print(f"{advertisers:,} advertisers: {seconds:.0f} s, peak {peak:.2f} GB", flush=True)


def commands() -> None:
    """The bundled scenarios on all cores, in seconds: with nothing fitted, and then again."""
    row("--help", f"{median(command('--help').seconds for _ in range(5)):.2f}")
    refusals = (command("run", "quickstart", "--set", "dayz=1", status=2) for _ in range(5))
    row("a refusal", f"{median(usage.seconds for usage in refusals):.2f}")
    with empty_cache() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/kernels"):
        row("run quickstart, nothing compiled", f"{command('run', 'quickstart').seconds:.1f}")
    runs = ("second-price", "quickstart", "best-reserve", "paper-esmm", "paper-ukd", "paper-clid")
    for line in (*(("run", name) for name in runs), ("audit", "quickstart"), ("plan", "shared-budget-test")):
        with empty_cache():
            row(" ".join(line), *(f"{command(*line).seconds:.1f}" for _ in range(2)))


def realistic_plan() -> None:
    """The bundled `ab-plan` on all cores."""
    seconds, peak = command("plan", "ab-plan")
    print(f"{seconds:.0f} s, peak {peak:.2f} GB")


def learned_mechanisms() -> None:
    """Trained in full, from an empty cache to a market that is ready."""
    row("", "ready in s", "M requests/s")
    for name, (scenario, changes) in LEARNED_MECHANISMS.items():
        with empty_cache():
            seconds, market = built(scenario, changes | {"variants": {}})
            row(name, f"{seconds:.0f}", f"{rates(market)[0] / 1e6:.2f}")


PARTS: dict[str, Callable[[], None]] = {
    "throughput": throughput,
    **{kind: partial(choices, kind) for kind in CHOICES},
    "sizes": sizes,
    "drawn": drawn,
    "studies": studies_and_reports,
    "large": large,
    "commands": commands,
    "realistic_plan": realistic_plan,
    "learned_mechanisms": learned_mechanisms,
    "training": partial(training_speed.main, []),
    "calibration": partial(calibration_speed.main, []),
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"unknown parts {sorted(unknown)}. The parts are: {', '.join(PARTS)}.")
    for part in sys.argv[1:] or PARTS:
        print(f"\n== {part}")
        PARTS[part]()
