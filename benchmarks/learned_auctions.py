"""DNA and MIAA: ``python benchmarks/learned_auctions.py [optimum] [dna] [miaa]``. By default, all.

Everything trains afresh, in a cache of its own.
"""

import sys

from timing import empty_cache

import auctionlab

SEEDS = range(1, 6)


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
    parts = {part.__name__: part for part in (optimum, dna, miaa)}
    with empty_cache():
        for name in sys.argv[1:] or parts:
            parts[name]()
