"""The incentive audit: whether anyone can gain by misreporting, on requests that training never saw."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays
from auctionlab.common.errors import InputError
from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.auctions import Auctions
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.misreports import ROUNDING, search
from auctionlab.mechanisms.position import winning_bids
from auctionlab.mechanisms.rules import malformed
from auctionlab.scenarios.changes import arms as arms_of
from auctionlab.scenarios.resolved import resolved
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.traffic import UserBase
from auctionlab.studies.audit_examples import worst_cases
from auctionlab.studies.estimates import estimate, ratio
from auctionlab.studies.opening import opening_policies
from auctionlab.studies.results import Results
from auctionlab.studies.runner import Runner, Task
from auctionlab.studies.summary import heading

MOST_AUCTIONS = 1_000_000
_PRICED_AUCTIONS, _PRICED_ENTRIES = 1_000_000, 40_000_000
_SEARCHED_AUCTIONS, _SEARCHED_PAIRS = 20_000, 4_000_000
_ENTRIES_AT_ONCE = 2**17
_PIECES = 20
_SECONDS_PER_ARM = 4
_TABLES = ("groups", "curves")


@dataclass(frozen=True, repr=False)
class Audit(Results):
    summary_file: ClassVar[str] = "audit.json"


def incentive_audit(runner: Runner, scenario: Scenario, auctions: int | None = None) -> Audit:
    """Search `auctions` requests of each arm for misreports. By default, fewer where a search costs more."""
    if auctions is not None and not 1 <= auctions <= MOST_AUCTIONS:
        raise InputError(f"--auctions: must be from 1 to {MOST_AUCTIONS:,}, not {auctions:,}.")
    arms = arms_of(scenario)
    runner.choose_workers(_SECONDS_PER_ARM * (len(arms) - 1))
    policies = opening_policies(arms)
    keys = {name: runner.units.key("audit", arms[BASELINE], arm, auctions) for name, arm in arms.items()}
    done = {unit: arrays for unit in keys.values() if (arrays := runner.units.load(unit))}
    missing = {keys[name]: policy for name, policy in policies.items() if keys[name] not in done}
    tasks = [Task(partial(_unit, unit, policy, auctions), _PIECES) for unit, policy in missing.items()]
    done |= runner.run(tasks, "Searching for misreports")

    def parts(part: str) -> dict[str, BytesIO]:
        return {name: BytesIO(done[unit][part].tobytes()) for name, unit in keys.items()}

    tables = {
        table: pd.concat({name: pd.read_parquet(own) for name, own in parts(table).items()}, names=["arm"])
        .reset_index("arm")
        .reset_index(drop=True)
        for table in _TABLES
    }
    figures = {name: json.load(own) for name, own in parts("figures").items()}
    rows = [
        {"arm": name} | {k: v for k, v in own.items() if not isinstance(v, dict)}
        for name, own in figures.items()
    ]
    summary = heading(scenario) | {"arms": figures}
    return Audit(summary, resolved(scenario), {"arms": pd.DataFrame(rows), **tables})


def _unit(
    unit: str, policy: Policy, auctions: int | None, piece_done: Callable[[], None]
) -> dict[str, Arrays]:
    figures, tables = audit_policy(policy, auctions, piece_done)
    parts = {"figures": json.dumps(figures).encode()} | {name: tables[name].to_parquet() for name in _TABLES}
    return {unit: {name: np.frombuffer(part, np.uint8) for name, part in parts.items()}}


def audit_policy(
    policy: Policy, auctions: int | None = None, piece_done: Callable[[], None] = lambda: None
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """One arm's figures, and its tables."""
    entries, cost = _entries(policy), policy.mechanism.cost
    if not entries:
        raise InputError("advertisers: there is nobody to audit. Raise a group's count.")
    priced = int(np.clip(_PRICED_ENTRIES / (entries * cost), 2000, _PRICED_AUCTIONS))
    searched = auctions or int(np.clip(_SEARCHED_PAIRS / (entries**2 * cost), 1, _SEARCHED_AUCTIONS))
    if not auctions:
        # However dear a search is, enough auctions for a mean, unless each has hundreds of bidders.
        searched = max(searched, min(1000, 1 + _SEARCHED_PAIRS // entries**2))
    payments, highest_bid = _payments(policy, max(priced, searched))

    parts, listed = [], np.zeros(len(policy.roster) + 1)
    for piece in np.array_split(np.arange(searched), _PIECES):
        for numbers in _blocks(piece, max(entries**2 // 16, 32 * entries)):
            sample = audited_sample(policy, numbers)
            entrants = sample.entrants(np.append(np.ones(len(policy.roster), np.bool_), False))
            findings = vars(search(sample, entrants, highest_bid))
            who = {"request": numbers[entrants.requests], "sponsor": entrants.sponsors}
            parts.append(pd.DataFrame(who | findings))
            listed += _appearances(sample.auctions, len(listed))
        piece_done()
    found, groups = pd.concat(parts, ignore_index=True), np.array(policy.catalog.groups)
    by_group = [
        {"group": name, **_incentives(found[groups[found.sponsor] == name], listed[ids].sum())}
        for name, ids in policy.roster.ids.items()
    ]
    examples, curves = worst_cases(found, partial(audited_sample, policy))
    by_auction = np.bincount(found.request, found.regret, searched) * searched / listed[:-1].sum()
    figures = {
        "mechanism": policy.scenario.mechanism.type,
        **payments,
        **_incentives(found, listed[:-1].sum()),
        "searched_auctions": searched,
        "regret_estimate": estimate(by_auction),
        "worst_cases": examples,
    }
    return figures, {"groups": pd.DataFrame(by_group), "curves": curves}


def audited_sample(policy: Policy, numbers: Array) -> Counterfactual:
    """The audit's requests with these numbers. A mechanism's word on who its `rivals` are is not taken."""
    auctions, bids = _offer(policy, numbers)
    return Counterfactual(policy.mechanism, auctions, bids, bids, shortlists=False)


def _offer(policy: Policy, numbers: Array) -> tuple[Auctions, Array]:
    keys = derive_all(key(policy.scenario.seed, "audit"), numbers)
    return policy.offer(UserBase.of(policy.scenario).requests(keys))


def _entries(policy: Policy) -> int:
    sides, candidates, _ = policy.catalog.sponsors.shape
    return int(sides * candidates)


def _blocks(numbers: Array, entries_each: int) -> Iterator[Array]:
    size = max(1, _ENTRIES_AT_ONCE // entries_each)
    return (numbers[start : start + size] for start in range(0, len(numbers), size))


def _payments(policy: Policy, count: int) -> tuple[dict[str, Any], float]:
    """What needs no search, and so is measured on many more auctions, with the highest bid among them."""
    mechanism, parts, highest_bid = policy.mechanism, [], 0.0
    for numbers in _blocks(np.arange(count), _entries(policy)):
        auctions, bids = _offer(policy, numbers)
        allocation = mechanism.clear(mechanism.prepare(auctions), bids)
        if problem := malformed(auctions, bids, allocation.pages(auctions)):
            raise InputError(f"mechanism: {mechanism.options.type} broke a rule: {problem}.")
        places = allocation.expected(auctions)
        won = (places.candidates >= 0) & (places.clicks > 0)
        prices = np.where(won, places.prices, 0).astype(float)
        above_bid = prices > winning_bids(places.candidates, bids) * (1 + ROUNDING)
        paid = (prices * places.clicks).sum(axis=(0, 1))
        parts.append([paid, above_bid.any(axis=(0, 1)), (prices < 0).any(axis=(0, 1))])
        highest_bid = max(highest_bid, float(bids.max()))
    revenue, above_bid, negative = np.hstack(parts)
    return {
        "revenue": float(revenue.mean()),
        "revenue_estimate": estimate(revenue),
        "ir_violation_rate": float(above_bid.mean()),
        "negative_payment_rate": float(negative.mean()),
        "priced_auctions": count,
    }, highest_bid


def _appearances(auctions: Auctions, length: int) -> Array:
    """In how many auctions each sponsor backs a candidate. The last place counts absent partners."""
    sponsors = np.sort(auctions.sponsors.reshape(-1, auctions.sponsors.shape[2]), axis=0)
    first = np.diff(sponsors, axis=0, prepend=-2) > 0
    return np.bincount(sponsors[first] % length, minlength=length) * (len(auctions) // sponsors.shape[1])


def _incentives(found: pd.DataFrame, sponsor_auctions: float) -> dict[str, float | None]:
    def share(top: float, bottom: float) -> float | None:
        """None where something is gained from nothing."""
        return float(ratio(top, bottom, 0)) if bottom > 0 or not top else None

    return {
        "regret": share(found.regret.sum(), sponsor_auctions),
        "max_regret": float(found.regret.to_numpy().max(initial=0)),
        "ru": share(found.regret.sum(), found.utility.sum()),
        "psi_value": share(found.extra_clicks.sum(), found.clicks.sum()),
        "psi_price": share(found.saving.sum(), found.spend.abs().sum()),
        "monotonicity_violation_rate": share((found.lost_by_raising > 0).sum(), len(found)),
    }
