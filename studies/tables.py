"""The tables of a run, as pandas frames."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.scenarios.studies import as_typed
from auctionlab.simulator.ledger import SLOT_COLUMNS
from auctionlab.studies.estimates import ratio
from auctionlab.studies.frontiers import frontier_tables
from auctionlab.studies.list_scores import list_model_tables
from auctionlab.studies.metrics import market_metrics
from auctionlab.studies.records import ArmRun
from auctionlab.studies.summary import Runs, effect_settled

_DAILY_COLUMNS = ("spend", "value", "clicks", "conversions")
_MORE_DAILY_COLUMNS = ("impressions", "true_conversions", "realized_value", "gmv")
_NO_ESTIMATE = {"mean": None, "low": None, "high": None}


def tabulate(scenario: Scenario, runs: Runs, summary: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    def table(rows: Callable[[ArmRun, ArmRun], dict[str, Any]]) -> pd.DataFrame:
        """One frame from all runs' columns, since a frame for each run takes longer than its numbers."""
        places = [(arm, index) for arm, replications in runs.items() for index in range(len(replications))]
        parts = [rows(runs[arm][index], runs[BASELINE][index]) for arm, index in places]
        place = np.arange(len(parts)).repeat([len(next(iter(part.values()))) for part in parts])
        arms, replications = zip(*places, strict=True)
        columns = {"arm": pd.array(arms, "str").take(place), "replication": np.array(replications)[place]}
        return pd.DataFrame(columns | {c: _joined([part[c] for part in parts]) for c in parts[0]}, copy=False)

    first = scenario.first_long_run_day
    return {
        "metrics": _metrics(summary),
        "effects": _effects(summary),
        "days": table(
            lambda run, base: {
                "day": run.days.number,
                **market_metrics(run.days, base.days.requests, True, scenario.objective),
            }
        ),
        "rounds": table(lambda run, _: _rounds(run, scenario.rounds_per_day)),
        "advertiser_days": table(lambda run, _: _advertiser_days(run)),
        "advertisers": table(lambda run, _: _advertisers(run, first)),
        "slots": table(lambda run, _: _slots(run, first)),
        **{name: table(partial(_reading, name)) for name in runs[BASELINE][0].readings},
        **frontier_tables(scenario, runs, summary),
        **list_model_tables(scenario),
    }


def study_tables(summary: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """A table for each of the sweep, the search and the robustness check that the scenario asked for."""

    def cells(setting: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value if type(value) in (int, float) else as_typed(value) for key, value in setting.items()
        }

    def frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
        table = pd.DataFrame(rows)
        mixed = [column for column in table if table[column].dtype == object and column not in _NO_ESTIMATE]
        return table.astype(dict.fromkeys(mixed, "str") | {c: float for c in _NO_ESTIMATE if c in table})

    tables = {}
    if "sweep" in summary:
        points = frame([{"arm": arm, **cells(setting)} for arm, setting in summary["sweep"].items()])
        tables["sweep"] = points.merge(_effects(summary), on="arm")
    if "search" in summary:
        tables["search"] = frame(
            [
                {"point": index, **cells(point["setting"]), "metric": metric, **(effect or _NO_ESTIMATE)}
                | {flag: point[flag] for flag in ("keeps_guardrails", "settled")}
                for index, point in enumerate(summary["search"]["points"])
                for metric, effect in point["effects"].items()
            ]
        )
    if "robustness" in summary:
        tables["robustness"] = frame(
            [
                {"arm": arm, "case": case, **(found["effect"] or _NO_ESTIMATE), "settled": found["settled"]}
                for arm, verdict in summary["robustness"]["variants"].items()
                for case, found in verdict["cases"].items()
            ]
        )
    return tables


def _joined(parts: list[Any]) -> Any:
    is_text = isinstance(parts[0], pd.Series)
    return pd.concat(parts, ignore_index=True) if is_text else np.concatenate(parts)


def _reading(name: str, run: ArmRun, baseline: ArmRun) -> dict[str, Any]:
    return run.readings[name]


def _metrics(summary: Mapping[str, Any]) -> pd.DataFrame:
    rows = [
        {"arm": name, "metric": metric, **estimate, "settled": arm["settled"]}
        for name, arm in summary["arms"].items()
        for metric, estimate in arm["metrics"].items()
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(_NO_ESTIMATE, float))


def _effects(summary: Mapping[str, Any]) -> pd.DataFrame:
    arms = summary["arms"]
    rows = [
        (name, metric, horizon, *(estimate or _NO_ESTIMATE).values(), effect_settled(arms, name, horizon))
        for name, arm in arms.items()
        for metric, horizons in arm.get("effect", {}).items()
        for horizon, estimate in horizons.items()
    ]
    columns = ["arm", "metric", "horizon", *_NO_ESTIMATE, "settled"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_NO_ESTIMATE, float))


def _rounds(run: ArmRun, rounds_per_day: int) -> dict[str, Any]:
    rounds = run.rounds
    number = np.arange(len(rounds.revenue))
    return {
        "round": number,
        "day": number // rounds_per_day,
        "requests": rounds.requests.astype(int),
        "spend": rounds.revenue,
        "bid_ratio": ratio(rounds.bids, rounds.truthful_bids),
    }


def _advertiser_days(run: ArmRun) -> dict[str, Any]:
    days = run.days
    # A conversion can still come in after its advertiser has left.
    day, advertiser = np.nonzero(days.present | (days["conversions"] > 0))
    budget = days.budget[day, advertiser]
    return {
        "day": days.number[day],
        "advertiser": pd.Series(pd.array(run.names, "str").take(advertiser)),
        "group": pd.Series(pd.array(run.groups, "str").take(advertiser)),
        **{column: days[column][day, advertiser] for column in _DAILY_COLUMNS},
        "budget": np.where(np.isinf(budget), np.nan, budget),
        **{column: days[column][day, advertiser] for column in _MORE_DAILY_COLUMNS},
        "bid_ratio": ratio(days["bids"], days["truthful_bids"])[day, advertiser],
    }


def _advertisers(run: ArmRun, first_day: int) -> dict[str, Any]:
    """Totals over the long run."""
    days = run.days.since(first_day)
    budget = days.budget.sum(axis=0)
    totals = {
        c: days[c].sum(axis=0)
        for c in (*_DAILY_COLUMNS, *_MORE_DAILY_COLUMNS, "auctions", "bids", "truthful_bids")
    }
    return {
        "advertiser": run.names,
        "group": run.groups,
        "objective": run.objectives,
        "value_per_conversion": run.values,
        "days_present": days.present.sum(axis=0),
        **totals,
        "budget": np.where(np.isinf(budget), np.nan, budget),
        "allowance": days.allowance.sum(axis=0),
        "bid_ratio": ratio(totals["bids"], totals["truthful_bids"]),
        "could_gain": run.gains,
    }


def _slots(run: ArmRun, first_day: int) -> dict[str, Any]:
    """Totals over the long run."""
    totals = run.days.since(first_day).by_slot.sum(axis=0)
    objective, slot = np.indices(totals.shape[:2]).reshape(2, -1)
    columns = dict(zip(SLOT_COLUMNS, totals.reshape(-1, len(SLOT_COLUMNS)).T, strict=True))
    return {"objective": np.array(["utility", "value"])[objective], "slot": slot + 1, **columns}
