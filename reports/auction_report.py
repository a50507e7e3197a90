"""The parts of a run's report about objectives and feeds: frontiers, ad positions and the list model."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from auctionlab.reports.drawing import colours, drawing, shortened
from auctionlab.reports.formats import metric_label, number, percent, setting
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import half_width, ratio
from auctionlab.studies.frontiers import METRIC_OF_WEIGHT
from auctionlab.studies.results import Results
from auctionlab.studies.summary import effect_settled

_HORIZONS = {"frozen_bids": "Frozen bids", "long_run": "Long run"}
_WEIGHED = {"revenue": "revenue", **METRIC_OF_WEIGHT}
_MOST_POSITIONS, _MOST_PANELS, _MOST_ARMS_READ = 12, 12, 12
_MODELS = {"pointwise": "Pointwise × position factor", "list": "List model", "truth": "The true rates"}


def weighs_more_than_revenue(results: Results) -> bool:
    return any(results.scenario["objective"][name] for name in METRIC_OF_WEIGHT)


def is_frontier_study(results: Results) -> bool:
    """Whether the arms are points of frontiers, and too many to be read one by one."""
    return "frontier" in results.tables and len(results.summary["arms"]) > _MOST_ARMS_READ


def gain_sentences(results: Results) -> list[tuple[str, str]]:
    """How frontiers compare in the long run, each under its title."""
    gains = results.tables.get("frontier_gains", pd.DataFrame())
    return [
        (
            _panel_title(results.frontier, row["world"], row["horizon"]),
            f"At equal revenue, {row['mechanism']} against {row['against']} has {row['figure']} "
            f"{percent(row['mean'])}.",
        )
        for row in gains.to_dict("records")
        if row["horizon"] == "long_run" and row["figure"] == row["metric"] and pd.notna(row["mean"])
    ]


def auction_sections(results: Results) -> list[Section]:
    is_feed = bool(results.scenario["page"].get("feed"))
    sections = []
    if "frontier" in results.tables:
        sections.append(_frontiers(results))
    if weighs_more_than_revenue(results):
        sections.append(_objective(results))
    if is_feed or (sections and results.slots.slot.max() > 1):
        sections.append(_positions(results, is_feed))
    if "list_model" in results.tables:
        sections.append(_list_model(results.list_model))
    return sections


def _objective(results: Results) -> Section:
    arms, weights = results.summary["arms"], results.scenario["objective"]
    metrics = ("objective", *(metric for name, metric in _WEIGHED.items() if weights[name]), "rpm", "ctr")
    base = arms[BASELINE]
    rows: list[list[Cell | str]] = [
        [BASELINE, "", *(Cell.of(base["metrics"][m], False, base["settled"]) for m in metrics)]
    ]
    for name in list(arms)[1:]:
        effects = arms[name]["effect"]
        differ = any(effects[m]["frozen_bids"] != effects[m]["long_run"] for m in metrics)
        for horizon in _HORIZONS if differ else ("long_run",):
            settled = effect_settled(arms, name, horizon)
            cells = (Cell.of(effects[m][horizon], True, settled) for m in metrics)
            rows.append([name, _HORIZONS[horizon], *cells])
    terms = [
        f"{setting(weights[name])} × {metric.replace('gmv', 'GMV')}"
        for name, metric in _WEIGHED.items()
        if weights[name]
    ]
    text = f"Every arm is scored on {' + '.join(terms)}. The baseline's row has levels, the others effects."
    return Section("The objective", [text, Table(["Arm", "", *map(metric_label, metrics)], rows)])


def _frontiers(results: Results) -> Section:
    points, gains = results.frontier, results.frontier_gains
    if points.groupby(["arm", "replication"]).revenue.nunique().max() == 1:  # nobody adapted
        points, gains = (table[table.horizon == "long_run"] for table in (points, gains))
    text = (
        "Each line is one mechanism as its objective's weights move, with 95% intervals. "
        "Up and to the right is better."
    )
    section = Section("Frontiers", [text])
    varied = [m for weight, m in METRIC_OF_WEIGHT.items() if points[f"{weight}_weight"].any()]
    section.parts.extend(_frontier_figure(points, metric) for metric in varied)
    for world, own in points[points.world > 0].groupby("world"):
        changes = results.summary["arms"][own.arm.iloc[0]]["changes"]
        keys = dict.fromkeys(".".join(key.split(".")[:3]) for key in changes)
        listed = ", ".join(key for key in keys if not key.startswith(("objective.", "mechanism.")))
        section.parts.append(f"World {world + 1} differs from the baseline's in {listed}.")
    section.parts.extend(_gain_table(points, own) for _, own in gains.groupby("metric", sort=False))
    return section


def _gain_table(points: pd.DataFrame, gains: pd.DataFrame) -> Table:
    pairs = gains.groupby(["world", "horizon", "mechanism", "against"], sort=False)
    rows: list[list[Cell | str]] = [
        [
            _panel_title(points, world, horizon),
            f"{mechanism} against {against}",
            *map(Cell.of, own[["mean", "low", "high"]].replace({np.nan: None}).to_dict("records")),
        ]
        for (world, horizon, mechanism, against), own in pairs
    ]
    caption = (
        "Gains at equal revenue, averaged along the second mechanism's frontier as far as the first can "
        "match its revenue. CTR is per ad shown, and the rest per request."
    )
    return Table(["", "Mechanisms", *map(metric_label, gains.figure.unique())], rows, caption)


def _panel_title(points: pd.DataFrame, world: int, horizon: str) -> str:
    return f"World {world + 1}, {_HORIZONS[horizon].lower()}" if points.world.any() else _HORIZONS[horizon]


def _frontier_figure(points: pd.DataFrame, metric: str) -> Markup:
    panels = list(points.groupby(["world", "horizon"]))[:_MOST_PANELS]
    colour = colours(points.mechanism.unique())
    with drawing(len(panels), 2 if len(panels) == 4 else 3, height=3.2) as figure:
        for axes, ((world, horizon), own) in zip(figure.panels, panels, strict=True):
            for mechanism, line in own.groupby("mechanism", sort=False):
                arms = np.stack([arm[["revenue", metric]].to_numpy() for _, arm in line.groupby("arm")], 1)
                arms = arms[:, arms[..., 1].mean(axis=0).argsort()]
                across, up = half_width(arms).T if len(arms) > 1 else (None, None)
                revenue, other = arms.mean(axis=0).T
                axes.errorbar(revenue, other, up, across, "o-", ms=4, elinewidth=0.7, color=colour[mechanism])
            axes.set(title=_panel_title(points, world, horizon), xlabel="Revenue per request")
        figure.panels[0].set(ylabel=f"{metric_label(metric)} per request")
        figure.legend({shortened(mechanism): shade for mechanism, shade in colour.items()})
    return figure.svg


def _positions(results: Results, is_feed: bool) -> Section:
    arms, rounds = results.summary["arms"], results.rounds
    requests = rounds[rounds.day >= results.summary["long_run_days"][0]].groupby("arm").requests.sum()
    last = min(_MOST_POSITIONS, max(len(results.scenario["page"]["slots"]), results.slots.slot.max()))
    shown = results.slots.groupby(["arm", "slot"]).impressions.sum()
    rows: list[list[Cell | str]] = []
    for name, arm in arms.items():
        shares = ratio(shown[name].reindex(range(1, last + 1), fill_value=0), requests[name]).tolist()
        shares += [1 - sum(shares)] * is_feed
        rows.append(
            [name, *(Cell(percent(round(s, 9), False), unsettled=not arm["settled"]) for s in shares)]
        )
    head = ["Arm", *(f"Position {position}" for position in range(1, last + 1)), *["No ad"] * is_feed]
    return Section("Where ads stand", ["The share of long-run pages with an ad there.", Table(head, rows)])


def _list_model(scores: pd.DataFrame) -> Section:
    rows: list[list[Cell | str]] = [
        [
            _MODELS[row.model],
            *(Cell(number(figure)) for figure in (row.auc, row.log_loss)),
            Cell(number(row.ece, 2)),
            Cell(percent(row.pcoc_error, False)),
        ]
        for row in scores.itertuples()
    ]
    text = (
        "Every item of fresh pages, with a random ad at a random position. PCOC is predicted over actual "
        "clicks. Its error is averaged over each pair of the item's position and the ad's."
    )
    return Section("The list model", [text, Table(["Model", "AUC", "Log loss", "ECE", "PCOC error"], rows)])
