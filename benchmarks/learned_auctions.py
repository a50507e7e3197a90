"""DNA and MIAA: ``python benchmarks/learned_auctions.py [speed] [optimum] [dna] [miaa]``. By default, all.

Time `speed` on an otherwise idle machine. Everything trains afresh, in a cache of its own.
"""

import os
import sys
import time
from tempfile import TemporaryDirectory
from typing import Any

from speed import rate

import auctionlab

SEEDS = range(1, 6)
TWENTY_CANDIDATES = {"traffic.candidates": "all", "variants": {}, "traffic.requests_per_day": 500_000}


def speed() -> None:
    """Training counts from an empty cache to a market that is ready, so MIAA's includes its list model."""
    markets: dict[str, tuple[str, dict[str, Any]]] = {
        "dna, 20 candidates": ("paper-dna", TWENTY_CANDIDATES | {"mechanism": "dna"}),
        "ugsp, 20 candidates": ("paper-dna", TWENTY_CANDIDATES | {"mechanism": "ugsp"}),
        "miaa, the paper's setting": ("paper-miaa", {"variants": {}, "mechanism": "miaa"}),
        "dna, adapting advertisers": ("dna-adapting", {"variants": {}, "mechanism": "dna"}),
        "miaa, adapting advertisers": ("miaa-adapting", {"variants": {}, "mechanism": "miaa"}),
    }
    print(f"{'':30} training s   M requests/s in the market")
    for name, (scenario, changes) in markets.items():
        start = time.perf_counter()
        auctionlab.Market(auctionlab.load_scenario(scenario, changes))
        seconds = time.perf_counter() - start
        print(f"{name:30} {seconds:10.1f} {rate(scenario, changes, 2) / 1e6:14.2f}", flush=True)


def optimum() -> None:
    """DNA's revenue over that of Myerson's auction on the same fresh requests, for several seeds."""
    for highs in ((1, 1), (1, 2)):
        groups = {
            name: {
                "bidder": "truthful",
                "value": {"dist": "uniform", "low": 0, "high": high, "per": "request"},
            }
            for name, high in zip("ab", highs, strict=True)
        }
        changes = {"advertisers": groups, "mechanism": "myerson", "variants": {"dna": {"mechanism": "dna"}}}
        for seed in SEEDS:
            arms = auctionlab.audit("second-price", changes | {"seed": seed}, auctions=5000).summary["arms"]
            dna, share = arms["dna"], arms["dna"]["revenue"] / arms["baseline"]["revenue"]
            print(
                f"values up to {highs}, seed {seed}: {share:.2%} of the optimum, "
                f"psi_price {dna['psi_price']}, max_regret {dna['max_regret']}",
                flush=True,
            )


def dna() -> None:
    gains = auctionlab.run("paper-dna").frontier_gains
    print(gains[gains.horizon == "long_run"].round(4).to_string(index=False))


def miaa() -> None:
    results = auctionlab.run("paper-miaa")
    effects = results.effects.query("horizon == 'long_run'").set_index(["metric", "arm"])
    print(effects.loc[["objective", "revenue", "gmv"], ["mean", "low", "high"]].round(4).to_string())
    gains = effects.loc["objective"]["mean"]
    print(f"MIAA closes {gains['miaa'] / gains['optimal']:.1%} of the way to the optimum")
    print(results.list_model.to_string(index=False))
    figures = ["arm", "regret", "ru", "negative_payment_rate", "monotonicity_violation_rate"]
    print(auctionlab.audit("paper-miaa").arms[figures].to_string(index=False))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, optimum, dna, miaa)}
    with TemporaryDirectory() as cache:
        os.environ["AUCTIONLAB_CACHE"] = cache
        for name in sys.argv[1:] or parts:
            parts[name]()
