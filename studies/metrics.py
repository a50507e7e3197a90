"""The market's metrics, from its books."""

from collections.abc import Sequence

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.objective import Objective
from auctionlab.studies.estimates import ratio
from auctionlab.studies.records import Days


def market_metrics(
    days: Days, baseline_requests: Array, by_day: bool = False, objective: Objective | None = None
) -> dict[str, Array]:
    """Metrics over all of `days`, or for each. Totals are per request of the baseline."""

    def over_days(numbers: Array) -> Array:
        return numbers if by_day else numbers.sum(axis=0)

    def total(column: str) -> Array:
        return over_days(days[column]).sum(axis=-1)

    impressions = over_days(days.by_slot[..., 0].sum(axis=(1, 2)))
    totals = {
        "revenue": total("spend"),
        "welfare": total("value"),
        "liquid_welfare": np.minimum(over_days(days.budget), over_days(days.allowance)).sum(axis=-1),
        "surplus": total("value") - total("spend"),
        "impressions": impressions,
        "clicks": total("ad_clicks"),
        "conversions": total("ad_conversions"),
        "gmv": total("gmv") + over_days(days.organic_gmv),
        "requests": over_days(days.requests),
    }
    weighed = (totals[name] for name in ("revenue", "clicks", "conversions", "gmv"))
    totals["objective"] = (objective or Objective()).of(*weighed)
    return {name: ratio(amount, over_days(baseline_requests), 0) for name, amount in totals.items()} | {
        "bid_ratio": ratio(total("bids"), total("truthful_bids")),
        "ctr": ratio(total("ad_clicks"), impressions),
        "rpm": ratio(1000 * total("spend"), impressions),
    }


def group_metrics(
    days: Days, group_of: Array, groups: Sequence[str], baseline_requests: Array
) -> dict[str, Array]:
    """Each group's metrics, under names such as ``shops.value``. `group_of` is by advertiser."""
    places = {group: place for place, group in enumerate(groups)}
    own = np.array([places[group] for group in group_of.tolist()], np.intp)
    spend, value, bids, truthful = (
        np.bincount(own, days[column].sum(axis=0), len(groups))
        for column in ("spend", "value", "bids", "truthful_bids")
    )
    requests = baseline_requests.sum()
    levels = {
        "spend": ratio(spend, requests, 0),
        "value": ratio(value, requests, 0),
        "bid_ratio": ratio(bids, truthful),
    }
    return {f"{group}.{name}": levels[name][place] for group, place in places.items() for name in levels}
