"""Time the whole product: ``python benchmarks/speed.py [PART ...]``, on an otherwise idle machine.

Every rate is also given as a ratio to another in the same run: the bare loop, or a plain market.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bare_loop import requests_per_second

import auctionlab
from auctionlab.scenarios import registry

Changes = Mapping[str, Any]
VALUE = {"dist": "lognormal", "mean": 20, "sd": 6}
PLAIN: dict[str, Any] = {
    "warmup_days": 0,
    "days": 10,
    "replications": 1,
    "traffic": {"requests_per_day": 240_000},
    "page": {"slots": [1, 0.6, 0.3]},
    "users": {"response": "structural"},
    "prediction": "oracle",
    "advertisers": {"all": {"count": 30, "value": VALUE, "bidder": "truthful", "daily_budget": 1e5}},
    "mechanism": {"type": "gsp", "reserve": 0.05},
}
GROUP = "advertisers.all."
PACED = {GROUP + "objective": "value", GROUP + "bidder": "dual", GROUP + "daily_budget": 700}


def rate(scenario: Any, changes: Changes | None = None, seconds: float = 0.7, settle_days: int = 2) -> float:
    """Requests a second over whole days, once the market is built and its kernels are loaded."""
    market = auctionlab.Market(auctionlab.load_scenario(scenario, changes))
    market.run_until(max(0, market.day + settle_days))
    first, start = len(market.days), time.process_time()
    while time.process_time() - start < seconds:
        market.run_until(market.day + 1)
    return sum(day.requests for day in market.days[first:]) / (time.process_time() - start)


def rates(title: str, cases: Mapping[str, Changes]) -> None:
    print(f"\n{title:44} M requests/s   cost, against the first")
    first = 0.0
    for name, changes in cases.items():
        measured = rate(PLAIN, changes)
        first = first or measured
        print(f"  {name:42} {measured / 1e6:12.2f} {first / measured:12.2f}", flush=True)


def command(*arguments: Any, folder: str | None = None) -> tuple[float, float, int]:
    """A command's wall seconds, the peak gigabytes of its largest process, and its exit status."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with TemporaryDirectory() as scratch:
        line = [sys.executable, "-m", "auctionlab", *map(str, arguments)]
        process = subprocess.Popen(line, cwd=folder or scratch, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return time.perf_counter() - start, _gigabytes(usage), process.returncode


def _gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def throughput() -> None:
    """The bundled scenario `throughput`, as a whole study, in turn with the bare loop."""
    auctionlab.run("throughput", {"days": 2}, jobs=1)
    turns = [
        (requests_per_second(), 1e7 / timed(lambda: auctionlab.run("throughput", jobs=1))) for _ in range(5)
    ]
    bare, whole = (sorted(column)[2] for column in zip(*turns, strict=True))
    print(f"\nthroughput: {whole / 1e6:.1f} M requests/s, {whole / bare:.2f} of the bare {bare / 1e6:.1f} M")
    auctionlab.run("throughput", {"days": 2, "replications": 2}, jobs=2)
    one, two = (
        timed(lambda jobs=jobs: auctionlab.run("throughput", {"replications": 8}, jobs=jobs))
        for jobs in (1, 2)
    )
    print(f"  two cores over 8 replications: {one / two:.2f} times one core")
    for daily in (500_000, 5_000_000):
        seconds, peak, _ = command("run", "throughput", "--set", f"traffic.requests_per_day={daily}")
        print(f"  command line, {20 * daily:,} requests: {seconds:.1f} s, peak {peak:.2f} GB")


def bidders() -> None:
    cases: dict[str, Changes] = {}
    for name, entry in sorted(registry.entries("bidder").items(), key=lambda item: item[0] != "truthful"):
        needs = {"fixed": {"multiplier": 0.9}, "frozen": {"multipliers": [0.9] * 30}}
        rule = {"type": name, **needs.get(name, {})}
        objective = getattr(entry.options, "objective", None)
        cases[name] = {GROUP + "bidder": rule} | (
            PACED | {GROUP + "bidder": rule, GROUP + "objective": objective} if objective else {}
        )
    cases["dual, per segment"] = PACED | {GROUP + "multipliers": "per_segment"}
    cases["dual, noisy values"] = PACED | {GROUP + "value_noise": 0.1}
    rates("Bidders", cases)


def forces() -> None:
    named: dict[str, Changes] = {
        "none": {},
        "daily and weekly shape, shocks": {
            "traffic.profile": "daily",
            "traffic.weekly": [1, 1, 1, 1, 1, 0.8, 0.8],
            "traffic.shock": {"sd": 0.1},
            "users.conversion_shock": {"sd": 0.1},
        },
        "conversion delay": {"users.conversion_delay": {"mean_days": 2}},
        "fatigue": {"users.fatigue": {"clicks": 0.002, "visits": 0.002}},
        "entry and exit": {GROUP + "entry": {"per_day": 0.6}, GROUP + "exit": {"daily_chance": 0.02}},
        "budget response": {GROUP + "budget_response": {"elasticity": 0.5}},
        "a scheduled change every day": {
            "schedule": [
                {"day": day, "until": day + 1, "set": {"mechanism.reserve": 0.1}} for day in range(0, 100, 2)
            ],
            "days": 100,
        },
        "values drawn per request": {GROUP + "value.per": "request"},
        "retraining every 7 days": {"prediction": {"type": "esmm", "retrain": {"every_days": 7}}},
    }
    rates("Forces", {name: PACED | changes for name, changes in named.items()})


def mechanisms() -> None:
    levers = {"type": "gsp", "squashing": 0.7, "segment_reserves": {1: 0.3}, "boosts": {"all-1": 1.2}}
    cases: dict[str, Changes] = {
        name: {"mechanism": name} for name in ("gsp", "first_price", "vcg", "myerson", "ugsp", "dna")
    }
    cases["gsp with levers"] = {"mechanism": levers}
    rates("Mechanisms", cases)


def models() -> None:
    print(f"\n{'Models':44}   seconds to fit   M requests/s")
    for name, entry in registry.entries("prediction").items():
        if name != "logged" and isinstance(entry.target, str):
            with TemporaryDirectory() as empty:
                os.environ["AUCTIONLAB_CACHE"], kept = empty, os.environ.get("AUCTIONLAB_CACHE", "")
                scenario = auctionlab.load_scenario(PLAIN, {"prediction": name})
                fit = timed(lambda scenario=scenario: auctionlab.Market(scenario))
                print(f"  {name:42} {fit:12.1f} {rate(scenario, seconds=0.2) / 1e6:12.2f}", flush=True)
                os.environ["AUCTIONLAB_CACHE"] = kept


def _sizes() -> Iterator[tuple[str, Changes]]:
    for advertisers in (2, 30, 10_000):
        for per_round in (100, 10_000, 1_000_000):
            for slots, tight in ((1, False), (10, False), (3, True)):
                daily = 24 * per_round
                fair_share = 0.05 * daily / advertisers
                budget = {"dist": "uniform", "low": 0.5, "high": 1.5}
                budget |= {end: budget[end] * fair_share * (0.05 if tight else 20) for end in ("low", "high")}
                yield (
                    f"{advertisers:,} ads, {per_round:,} a round, {slots} slots{', tight' * tight}",
                    PACED
                    | {
                        GROUP + "count": advertisers,
                        GROUP + "daily_budget": budget,
                        "traffic": {"requests_per_day": daily, "candidates": 30},
                        "page.slots": [0.8**slot for slot in range(slots)],
                    },
                )


def sizes() -> None:
    print(f"\n{'Sizes (30 candidates at most)':44} M requests/s   ms a round")
    for name, changes in _sizes():
        per_round = changes["traffic"]["requests_per_day"] / 24
        measured = rate(PLAIN, changes, 0.3, 1 if per_round > 1e5 else 3)
        print(f"  {name:42} {measured / 1e6:12.2f} {1e3 * per_round / measured:12.2f}", flush=True)


def large() -> None:
    """100 million requests from a million users, with the default models and both kinds of advertiser."""
    print()
    for advertisers in (1000, 10_000):
        budget = {"dist": "lognormal", "mean": 1e6 / advertisers, "sd": 5e5 / advertisers}
        group = {"count": advertisers // 2, "value": VALUE, "daily_budget": budget}
        scenario = PLAIN | {
            "traffic": {"requests_per_day": 1e7, "candidates": 30, "profile": "daily"},
            "users": {"count": 1_000_000},
            "prediction": "esmm",
            "advertisers": {
                "shops": group,
                "autobidders": group | {"objective": "value", "target_roas": 1.5},
            },
        }
        with TemporaryDirectory() as folder:
            Path(folder, "large.yaml").write_text(json.dumps(scenario))
            seconds, peak, status = command("run", "large.yaml", folder=folder)
        print(
            f"large, {advertisers:,} advertisers: {seconds:.0f} s, peak {peak:.2f} GB, exit {status}",
            flush=True,
        )


def commands() -> None:
    """Each study with its report, through the command line and through Python, with fits in the cache."""
    print(f"\n{'Commands, in seconds':44} command line   Python, of which the report")
    for title, line in (("--help", ["--help"]), ("a refusal", ["run", "quickstart", "--set", "dayz=1"])):
        print(f"  {title:42} {sorted(command(*line)[0] for _ in range(5))[2]:12.2f}")
    for verb, name in (
        ("run", "second-price"),
        ("run", "quickstart"),
        ("run", "best-reserve"),
        ("audit", "quickstart"),
        ("plan", "shared-budget-test"),
    ):
        auctionlab.Market(auctionlab.load_scenario(name))
        seconds = command(verb, name)[0]
        with TemporaryDirectory() as folder:
            start = time.perf_counter()
            results = getattr(auctionlab, verb)(name)
            report = timed(lambda results=results, folder=folder: auctionlab.save(results, folder))
        print(
            f"  {f'{verb} {name}':42} {seconds:12.1f} {time.perf_counter() - start:8.1f} {report:8.1f}",
            flush=True,
        )


def realistic_plan() -> None:
    seconds, peak, status = command("plan", "ab-plan")
    print(f"\nplan ab-plan: {seconds:.0f} s, peak {peak:.2f} GB, exit {status}")


PARTS = {
    part.__name__: part
    for part in (throughput, mechanisms, bidders, forces, models, sizes, large, commands, realistic_plan)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"unknown parts {sorted(unknown)}. The parts are: {', '.join(PARTS)}.")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
