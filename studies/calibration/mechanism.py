"""The mechanism that produced a log: its reserve, and whether it gives the logged prices."""

import numpy as np

from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.scenarios.changes import changed
from auctionlab.scenarios.options.mechanisms import PositionOptions
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.traffic import Requests
from auctionlab.studies.calibration.grid import JUST_ABOVE
from auctionlab.studies.calibration.keeping import Sample
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.options import MECHANISMS, Notes


def with_reserve(log: Log, cut: int, mechanism: PositionOptions, notes: Notes) -> PositionOptions:
    """A reserve shows as a pile of prices at the lowest one, or as bids below it that lost an empty slot."""
    notes.given["mechanism"] = f"{mechanism.type}, ranking by bid × pCTR"
    notes.given["mechanism"] += "." if mechanism.squashing == 1 else f" ^ {mechanism.squashing:g}."
    if "reserve" in mechanism.model_fields_set:
        notes.given["reserve"] = f"{mechanism.reserve:g} per click."
        return mechanism
    rows, reserve = log.shown(0, cut), 0.0
    if "price" in log and len(prices := log["price"][rows][log["price"][rows] >= 0]):
        lowest = prices.min()
        piled = np.count_nonzero(prices <= lowest * JUST_ABOVE)
        # Where prices are rounded or bids fixed, other prices have piles too.
        next_pile = np.unique(prices[prices > lowest * JUST_ABOVE], return_counts=True)[1][:5].max(initial=0)
        reserve = lowest * (piled >= max(3, 2 * next_pile) and mechanism.type != "first_price")
    if "bid" in log and not reserve:
        has_room = np.bincount(log.request, log.position > 0) < log.position.max()
        refused = log["bid"][(log.position == 0) & has_room[log.request] & (log["bid"] > 0)]
        lowest = log["bid"][log.position > 0].min()
        reserve = lowest * (len(refused) >= 3 and np.mean(refused < lowest) > 0.9)
    if reserve:
        notes.fitted["reserve"] = f"{reserve:.6g} per click, the floor of the prices."
    else:
        notes.assumed["reserve"] = "None, as the prices show no floor."
    return mechanism.model_copy(update={"reserve": float(str(np.float32(reserve)))})


def kept_auctions(scenario: Scenario) -> Counterfactual:
    """Each kept request once, at truthful bids."""
    policy, profiles = Policy.founding(scenario), np.arange(scenario.profile_count, dtype=np.int32)
    block, bids = policy.offer(Requests(derive_all(key(scenario.seed, "kept"), profiles), profiles, profiles))
    return Counterfactual(policy.mechanism, block, bids, bids)


def check_mechanism(scenario: Scenario, sample: Sample, log: Log, notes: Notes) -> float | None:
    """The share of the kept requests whose logged prices the mechanism gives from their bids."""
    priced = sample.payments > 0
    if not ("bid" in log and priced.any()) or ("pages" in notes.assumed and len(scenario.page.slots) > 1):
        return None

    def reproduced(name: str) -> float:
        trial = kept_auctions(changed(scenario, {"mechanism.type": name}))
        outcome = trial.mechanism.clear(trial.mechanism.prepare(trial.auctions), trial.bids).pages(
            trial.auctions
        )
        payments = (outcome.prices[0] * outcome.predicted_clicks(trial.auctions)).sum(axis=0)
        return float(np.mean(abs(payments[priced] / sample.payments[priced] - 1) < 0.05))

    share = reproduced(scenario.mechanism.type)
    if share < 0.8:
        best, other = max((reproduced(name), name) for name in MECHANISMS if name != scenario.mechanism.type)
        notes.warnings.append(
            f"From the logged bids, {scenario.mechanism.type} gives the logged prices in only "
            f"{share:.0%} of requests. "
            + (
                f"--mechanism {other} gives {best:.0%}."
                if best > share + 0.1
                else "Check --mechanism and its reserve."
            )
        )
    return share
