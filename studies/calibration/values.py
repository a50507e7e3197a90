"""The values and targets under which each advertiser would choose the bids that it logged."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.mechanisms.landscape import landscape
from auctionlab.scenarios.advertiser_table import Terms
from auctionlab.scenarios.groups import TARGETS
from auctionlab.studies.calibration.budgets import Budgets
from auctionlab.studies.calibration.keeping import Sample
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.options import Notes

_WIDTHS = np.array([0.05, 0.1, 0.2, 0.4])
_FLIPS_WANTED, _PRIOR_FLIPS = 400, 10
_HEADROOM = 1.3
"""How much more an advertiser that its budget holds back is assumed to be willing to bid."""
_LEAST_HEADROOM = 1.05
_FEWEST_CONVERSIONS = 20


@dataclass(frozen=True)
class Costs:
    """By advertiser: what clicks cost, as a multiple of its bids on them."""

    mean: Array
    marginal: Array
    """Of the clicks that a slightly higher bid adds. A utility maximizer's bid makes this its value."""
    spend: Array
    won_level: Array
    """Its bid per conversion in the auctions that it wins: its keener ones. NaN if there are none."""


def costs_at_logged_bids(sample: Counterfactual, count: int) -> Costs:
    """Each slope is read over the narrowest width in which enough auctions change hands."""
    factors = np.exp(np.concatenate([-_WIDTHS, [0], _WIDTHS]))
    view = landscape(sample, np.arange(count), np.repeat(factors[:, None], count, axis=1))
    here = len(_WIDTHS)
    more_value, more_spend, more_clicks = (
        p[here + 1 :] - p[:here] for p in (view.value, view.spend, view.clicks)
    )
    flips = more_clicks / view.clicks[-1].clip(min=1e-300) * view.impressions[-1] * view.requests
    flips = np.where((more_value > 0) & (more_spend > 0), flips, 0)
    enough = flips >= _FLIPS_WANTED
    chosen = np.where(enough.any(axis=0), enough.argmax(axis=0), here - 1), np.arange(count)
    flips = flips[chosen]
    slopes = np.log(np.divide(more_spend[chosen], more_value[chosen], out=np.ones(count), where=flips > 0))
    weights = flips / (flips + _PRIOR_FLIPS)
    typical = np.average(slopes, weights=weights) if weights.any() else 0.0
    marginal = np.exp(weights * slopes + (1 - weights) * typical).clip(1, 20)
    mechanism = sample.mechanism.options.type
    if mechanism == "vcg" or (mechanism == "gsp" and len(sample.auctions.slots) == 1):
        marginal[:] = 1  # the auction is truthful, so the slope's noise would only mislead
    value, spend = view.value[here], view.spend[here]
    # One that wins nothing would pay about its bid for its first click.
    mean = np.divide(spend, value, out=np.ones(count), where=spend > 0).clip(0.06, 1)
    won_level = np.divide(value, view.conversions[here], out=np.full(count, np.nan), where=value > 0)
    return Costs(mean, marginal, spend, won_level)


def logged_values(log: Log, cut: int, count: int) -> tuple[Array, Array]:
    """Each advertiser's mean conversion value, NaN if it has none, and the conversions behind that."""
    if "conversion_value" not in log:
        return np.full(count, np.nan), np.zeros(count)
    rows = np.flatnonzero((log["converted"] & (log["conversion_value"] > 0))[: log.starts[cut]])
    totals, events = (
        np.bincount(log.advertiser[rows], part, count) for part in (log["conversion_value"][rows], None)
    )
    return np.divide(totals, events, out=np.full(count, np.nan), where=events > 0), events


def infer_terms(
    sample: Sample,
    costs: Costs,
    budgets: Budgets,
    logged: tuple[Array, Array],
    given: Mapping[str, Terms],
    objective: str,
    notes: Notes,
) -> list[Terms]:
    names, (order_values, conversions) = sample.requests.names, logged
    rows = [given.get(name, Terms(name, None, {})) for name in names]
    maximizes_value = np.array([(row.objective or objective) == "value" for row in rows])
    amounts = np.array(
        [row.numbers.get("daily_budget", own) for row, own in zip(rows, budgets.amounts, strict=True)]
    )
    held = budgets.bind(amounts)

    revealed = sample.levels * costs.marginal
    measured = ~maximizes_value & (conversions >= _FEWEST_CONVERSIONS)
    free = measured & ~held
    margin = (
        float(np.exp(np.average(np.log(revealed / order_values)[free], weights=conversions[free])))
        if free.any()
        else 1
    )
    # A budget hides how high its owner would go. Its conversions tell, at the margin that the others bid for.
    hidden = np.where(
        measured, np.fmax(margin * order_values, _LEAST_HEADROOM * revealed), _HEADROOM * revealed
    )
    values = np.where(held, hidden, revealed)
    cost_per_conversion = sample.levels * costs.mean
    allowed = cost_per_conversion * np.where(held, _HEADROOM, 1)
    # Logged conversions come from auctions that were won, and a value is the mean over all that were entered.
    entered = order_values * np.nan_to_num(sample.levels / costs.won_level, nan=1)
    values = np.where(maximizes_value, np.where(np.isnan(entered), allowed, entered), values)

    doubted = measured & (revealed > entered * (1.2 + 3 / np.sqrt(conversions.clip(min=1))))
    if costs.spend[doubted].sum() > 0.1 * costs.spend.sum():
        notes.warnings.append(
            f"{doubted.sum():,} advertisers pay more for their last clicks than their conversions are worth, "
            "which no utility maximizer would. If they are autobidders, see --objective and --advertisers."
        )
    _note(maximizes_value, held, measured, np.isfinite(order_values), budgets, given, notes)
    terms = []
    for i, row in enumerate(rows):
        numbers = {
            "value": values[i],
            "daily_budget": amounts[i],
            "order_value": order_values[i],
            **row.numbers,
        }
        if maximizes_value[i] and not set(TARGETS) & set(numbers):
            numbers["target_roas"] = (numbers["value"] or allowed[i]) / allowed[i]
        fitted = {key: float(f"{amount:.5g}") for key, amount in numbers.items() if np.isfinite(amount)}
        terms.append(
            Terms(row.name, "value" if maximizes_value[i] else "utility", fitted | dict(row.numbers))
        )
    return terms


def _note(
    by_value: Array,
    held: Array,
    measured: Array,
    valued: Array,
    budgets: Budgets,
    given: Mapping[str, Terms],
    notes: Notes,
) -> None:
    notes.given["objectives"] = f"{(~by_value).sum():,} maximize utility, and {by_value.sum():,} value."
    if given:
        notes.given["advertisers"] = (
            f"{len(given):,} are in the table. What it says of them replaces the fit."
        )
    if not by_value.all():
        notes.fitted["values"] = (
            "A utility maximizer's is the cost of its last click, taking its bids as its best."
        )
    if by_value.any():
        notes.fitted["targets"] = "A value maximizer's is the return that its logged bids earn."
    if unvalued := int((by_value & ~valued).sum()):
        notes.assumed["value maximizers' values"] = (
            f"{unvalued:,} have no conversion_value: a target ROAS of 1."
        )
    if guessed := int((held & ~measured).sum()):
        notes.assumed["values behind budgets"] = (
            f"{guessed:,} spend their whole budget, which hides how high they would go: "
            f"{_HEADROOM:g} times as high."
        )
    if found := int(np.isfinite(budgets.amounts).sum()):
        notes.fitted["budgets"] = (
            f"The daily spend of {found:,} of {len(held):,} advertisers stops at one amount."
        )
    if found < len(held):
        topic, whose = (
            ("other budgets", f"the other {len(held) - found:,}") if found else ("budgets", "anyone")
        )
        notes.assumed[topic] = f"The log shows no cap on the daily spend of {whose}: none."
