"""JRegNet on its paper's settings: revenue, audited regret, training time and speed in the market.

    python benchmarks/joint_auctions.py A B C D large
    python benchmarks/joint_auctions.py A B C D --mechanisms regretnet iregnet

Each row trains from nothing, on one thread. Revenue and regret come from requests that training never saw.
"""

import argparse
from typing import Any

import numpy as np
from scipy.stats import lognorm
from timing import empty_cache, rates, timed

import auctionlab
from auctionlab.scenarios.bundles import bundles_in
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.policy import Policy
from auctionlab.studies.audit import audit_policy, audited_sample

FIVE_SLOTS = [0.5, 0.3, 0.15, 0.1, 0.03]
PRICED_REQUESTS = 200_000


def setting(retailers: int, brands: int, slots: list[float], value: Any = None) -> dict[str, Any]:
    changes = {
        "advertisers.retailers.count": retailers,
        "advertisers.brands.count": brands,
        "page.slots": slots,
    }
    if value:
        changes |= {
            f"advertisers.{group}.value": value | {"per": "request"} for group in ("retailers", "brands")
        }
    return changes


def lognormal_below_one() -> dict[str, Any]:
    """The logarithm has mean 0.1 and variance 1.44."""
    law = lognorm(1.2, scale=np.exp(0.1))
    return {"dist": "quantiles", "values": law.ppf(np.linspace(0, law.cdf(1), 1001)).tolist()}


SETTINGS = {
    "A": setting(3, 4, [0.7]),
    "B": setting(3, 5, FIVE_SLOTS[:3]),
    "C": setting(3, 5, FIVE_SLOTS),
    "D": setting(4, 5, FIVE_SLOTS[:3]),
    "B-normal": setting(3, 5, FIVE_SLOTS[:3], {"dist": "normal", "mean": 0.5, "sd": 0.16, "high": 1}),
    "B-lognormal": setting(3, 5, FIVE_SLOTS[:3], lognormal_below_one()),
    "B1": setting(3, 5, [0.4, 0.3, 0.15]),
    "B2": setting(3, 5, [0.5, 0.4, 0.15]),
    "B3": setting(3, 5, [0.5, 0.4, 0.25]),
    "D1": setting(4, 5, FIVE_SLOTS[:2]),
    "D2": setting(4, 5, FIVE_SLOTS[:4]),
    "D3": setting(4, 5, FIVE_SLOTS),
    "large": setting(10, 10, FIVE_SLOTS),
    # Not from the paper: rates that vary by user and ad, heavy tails, and more sponsors than candidates.
    "varied": setting(40, 40, [1, 0.6, 0.3])
    | {
        "users.response": {"type": "structural", "ctr": 0.03, "cvr": 0.05},
        "traffic.candidates": 20,
        "bundles": {"type": "bernoulli", "p": 0.6, "solo": True},
        "advertisers.retailers.value": {"dist": "lognormal", "mean": 20, "sd": 15, "per": "request"},
        "advertisers.brands.value": {"dist": "lognormal", "mean": 8, "sd": 8, "per": "request"},
    },
}


def revenue(policy: Policy) -> float:
    """Expected, on the same requests for every mechanism."""
    total, mechanism = 0.0, policy.mechanism
    for numbers in np.split(np.arange(PRICED_REQUESTS), 200):
        sample = audited_sample(policy, numbers)
        places = mechanism.clear(mechanism.prepare(sample.auctions), sample.bids).expected(sample.auctions)
        total += (places.prices * places.clicks).sum(dtype=float)
    return total / PRICED_REQUESTS


def row(name: str, mechanism: str, options: argparse.Namespace) -> str:
    def scenario(choice: Any, **changes: Any) -> Scenario:
        changes |= {"mechanism": choice, "variants": {}, "seed": options.seed}
        return auctionlab.load_scenario("joint", SETTINGS[name] | changes)

    learned = scenario({"type": mechanism} | ({"regret": options.regret} if options.regret else {}))
    same_ads = {"bundles": bundles_in(learned)}
    vcg, optimum = (revenue(Policy.founding(scenario(exact, **same_ads))) for exact in ("vcg", "myerson"))
    seconds, policy = timed(Policy.founding, learned)
    earned, (audit, _) = revenue(policy), audit_policy(policy, options.auctions)
    return (
        f"| {name} | {mechanism} | {vcg:.3f} | {optimum:.3f} | {earned:.3f} | {earned / optimum:.1%} "
        f"| {audit['regret']:.5f} | {audit['max_regret']:.3f} | {audit['ru']:.2%} "
        f"| {seconds:.0f} | {rates(auctionlab.Market(learned))[0]:,.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("settings", nargs="+", choices=[*SETTINGS, "all"])
    parser.add_argument(
        "--mechanisms", nargs="+", default=["jregnet"], choices=["jregnet", "regretnet", "iregnet"]
    )
    parser.add_argument("--auctions", type=int, default=500, help="requests searched for misreports")
    parser.add_argument("--regret", type=float, help="the regret that training allows")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    head = (
        "Setting, Mechanism, VCG, Optimum, Revenue, Of optimum, Regret, Largest, ru, Training s, Requests/s"
    )
    print(f"| {head.replace(',', ' |')} |\n{'|---' * 11}|")
    with empty_cache():
        for name in SETTINGS if "all" in options.settings else options.settings:
            for mechanism in options.mechanisms:
                print(row(name, mechanism, options), flush=True)


if __name__ == "__main__":
    main()
