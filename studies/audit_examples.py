"""The audit's worst cases, each worked through: the auction, the misreport and what it changes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.mechanisms.counterfactual import Counterfactual, Entrants

FINDINGS = ("regret", "extra_clicks", "saving", "lost_by_raising")
_CURVE_POINTS = 201
_MOST_ADS_LISTED = 8


def worst_cases(
    found: pd.DataFrame, sample_of: Callable[[Array], Counterfactual]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The largest finding of each kind, and its sponsor's clicks and utility at every bid."""
    examples, curves = {}, []
    for finding in FINDINGS:
        if not found[finding].any():
            continue
        worst = found.loc[found[finding].idxmax()]
        sample, sponsor = sample_of(np.array([int(worst.request)])), int(worst.sponsor)
        entrant = sample.entrants(np.arange(len(sample.auctions.catalog.names) + 1) == sponsor)
        after = float(worst[f"{finding}_at"])
        factors = np.union1d(np.linspace(0, max(2, 1.25 * after), _CURVE_POINTS), [1, after])
        curve = _curve(sample, entrant, factors)
        before = 1.0
        if finding == "lost_by_raising":
            before = float(factors[curve.value[factors < after].argmax()])
        examples[finding] = {
            "sponsor": sample.auctions.catalog.names[sponsor],
            "value": float(curve.bid[factors == 1].iloc[0]),
            "amount": float(worst[finding]),
            "before": curve[factors == before].iloc[0].to_dict(),
            "after": curve[factors == after].iloc[0].to_dict(),
            "ads": _ads(sample, sponsor, before, after),
        }
        curves.append(curve.assign(finding=finding))
    columns = ["finding", "factor", "bid", "clicks", "value", "spend", "utility"]
    nothing = pd.DataFrame(columns=columns, dtype=float).astype({"finding": str})
    return examples, pd.concat(curves)[columns] if curves else nothing


def _curve(sample: Counterfactual, entrant: Entrants, factors: Array) -> pd.DataFrame:
    gains = sample.at(entrant[np.zeros(len(factors), int)], factors[None])
    bid = sample.bids[sample.auctions.sponsors == entrant.sponsors[0]].max()
    clicks, value, spend = gains.clicks[0], gains.value[0], gains.spend[0]
    return pd.DataFrame(
        {"factor": factors, "bid": factors * bid, "clicks": clicks, "value": value, "spend": spend}
    ).assign(utility=value - spend)


def _ads(sample: Counterfactual, sponsor: int, before: float, after: float) -> list[dict[str, Any]]:
    """The sponsor's ads and the strongest others, each with its bid, clicks and price on both occasions."""
    auctions = sample.auctions
    owners, pctr = auctions.sponsors[:, :, 0], auctions.pctr[:, 0]
    occasions = {}
    for name, factor in (("before", before), ("after", after)):
        bids = sample.bids * np.where(auctions.sponsors == sponsor, factor, 1).astype(np.float32)
        places = sample.mechanism.clear(sample.mechanism.prepare(auctions), bids).expected(auctions)
        held = (places.candidates == np.arange(len(pctr))) * places.clicks.astype(float)
        clicks = held.sum(axis=0)
        paid = np.where(held > 0, held * places.prices.sum(axis=0), 0).sum(axis=0)
        occasions[name] = bids[:, :, 0].sum(axis=0), clicks, paid / np.where(clicks > 0, clicks, 1)
    totals = sample.bids[:, :, 0].sum(axis=0)
    own, shown = (owners == sponsor).any(axis=0), occasions["before"][1] + occasions["after"][1]
    order = [row for row in np.lexsort((-totals * pctr, shown == 0, ~own)) if totals[row] > 0]
    return [
        {
            "sponsors": [auctions.catalog.names[owner] for owner in owners[:, row] if owner >= 0],
            "pctr": float(pctr[row]),
            **{
                name: {"bid": float(bid[row]), "clicks": float(clicks[row]), "price": float(price[row])}
                for name, (bid, clicks, price) in occasions.items()
            },
        }
        for row in sorted(order[:_MOST_ADS_LISTED], key=lambda row: -totals[row] * pctr[row])
    ]
