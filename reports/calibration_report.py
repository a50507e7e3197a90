"""The report of a calibration: simulated against real on held-out data, and what was fitted or assumed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from rich.console import RenderableType
from rich.text import Text

from auctionlab.reports.drawing import INK, MUTED, PALETTE, as_percent, drawing
from auctionlab.reports.formats import count, number, percent
from auctionlab.reports.page import Cell, Section, Table, render
from auctionlab.reports.terminal import plain_table, show
from auctionlab.studies.calibration.verdicts import LABELS
from auctionlab.studies.results import Results

_VERDICTS = {
    "good": "Good fit: the fitted market matches the held-out period on all that the log can check.",
    "poor": "Poor fit: the fitted market misses the held-out period.",
    "unidentified": "Unidentified: the log shows nothing of the losing bids, so it cannot size a what-if.",
    "no signal": "No signal: the log holds nothing that predicts its held-out period.",
    "unchecked": "Unchecked: the held-out period holds too little to judge the fit.",
}
_HEAD = ["Held out", "Real", "Simulated", "Miss", "By chance", "Fit"]
_SIMULATED = PALETTE[1]
_LISTED = 25


def calibration_report(results: Results) -> str:
    summary, tables = results.summary, results.tables
    sections = []
    if panels := [name for name in _PANELS if name in tables]:
        reading = (
            "The simulated side is the fitted scenario after its warm-up, with bids that adapt. A miss in a "
            "total is simulated over real, less 1. For prices it is the largest gap between the two curves. "
            "For positions and advertisers it is the sum of absolute errors over the real total."
        )
        sections.append(Section("Simulated against real", [_figure(tables, panels), reading]))
    for title in ("fitted", "given", "assumed"):
        rows: list[list[Cell | str]] = [
            [topic[0].upper() + topic[1:], text] for topic, text in summary[title].items()
        ]
        sections.append(Section(f"What was {title}", [Table(["Part", "How"], rows)]))
    if summary["remarks"]:
        sections.append(Section("About the file", summary["remarks"]))
    sections += [_response(summary["held_out"]["signal"], tables.get("positions")), _advertisers(tables)]
    checks: list[list[Cell | str]] = [
        [label, *map(Cell, cells), Cell(fit, tone=(fit == "good") - (fit == "poor"))]
        for label, *cells, fit in _checks(summary)
    ]
    return render(
        "calibration.html",
        results,
        [section for section in sections if section.parts],
        facts=_facts(summary["log"]),
        verdict=_VERDICTS[summary["verdict"]],
        checks=Table(_HEAD, checks),
    )


def show_calibration(results: Results) -> None:
    summary = results.summary
    sentences = [_VERDICTS[summary["verdict"]], *summary["warnings"], *summary["remarks"]]
    sentences += [f"{title.capitalize()}: {', '.join(summary[title])}." for title in ("fitted", "assumed")]
    table: list[RenderableType] = [plain_table(_HEAD, rows), ""] if (rows := _checks(summary)) else []
    show(Text(summary["name"], "bold"), Text(_facts(summary["log"])), "", *table, *map(Text, sentences))


def _facts(log: Mapping[str, Any]) -> str:
    held_out = (
        count(log["held_out_days"], "day")
        if log["held_out_days"]
        else count(log["held_out_requests"], "request")
    )
    sizes = [count(log[name], name[:-1]) for name in ("rows", "requests", "advertisers") if log[name]]
    return " · ".join([*sizes, f"the last {held_out} held out"])


def _checks(summary: Mapping[str, Any]) -> list[list[str]]:
    rows = []
    for name, label in LABELS.items():
        if not (figure := summary["held_out"].get(name)):
            continue
        if "error" in figure:
            cells = [number(figure["real"]), number(figure["simulated"]), percent(figure["error"])]
            cells.append(f"±{percent(2 * figure['noise'], False)}")
        elif "gap" in figure:
            cells = ["", "", percent(figure["gap"], False), percent(figure["noise"], False)]
        else:
            cells = [percent(figure["real"], False), percent(figure["simulated"], False), "", ""]
            label += "" if figure["held_out_only"] else " (all days)"
        rows.append([label, *cells, figure["fit"]])
    return rows


def _response(signal: Mapping[str, Any], positions: pd.DataFrame | None) -> Section:
    section = Section("Clicks and conversions")
    scores: list[list[Cell | str]] = [
        [
            name.upper(),
            Cell(f"{score['events']:,.0f}"),
            *(Cell(number(score[key])) for key in ("auc", "log_loss", "plain_log_loss")),
            Cell("yes" if score["found"] else "no", tone=1 if score["found"] else -1),
        ]
        for name, score in signal.items()
    ]
    if scores:
        section.parts.append(
            Table(["Held out", "Events", "AUC", "Log loss", "Log loss of the mean", "Signal"], scores)
        )
    if positions is not None and len(positions) > 1:
        rows: list[list[Cell | str]] = [
            [
                str(row["position"]),
                Cell(
                    number(row["effect"], 3),
                    f"± {number(2 * row['effect_error'], 2)}" * (row["position"] > 1),
                ),
                *(Cell(number(row[key], 3)) for key in ("real", "simulated")),
            ]
            for row in positions.head(_LISTED).to_dict("records")
        ]
        section.parts.append(Table(["Position", "Effect on CTR", "Real CTR", "Simulated CTR"], rows))
    return section


def _advertisers(tables: Mapping[str, pd.DataFrame]) -> Section:
    table = tables["advertisers"]
    if "spend" in tables:
        table = table.merge(tables["spend"]).sort_values("real", ascending=False, kind="stable")
    titles = {
        "bid_per_conversion": "Bid per conversion",
        "value": "Value",
        "target_roas": "Target ROAS",
        "daily_budget": "Budget",
        "real": "Real spend a day",
        "simulated": "Simulated",
    }
    keys = [key for key in titles if key in table]
    rows: list[list[Cell | str]] = [
        [
            row["advertiser"],
            row["objective"],
            *(Cell("–" if np.isnan(row[key]) else number(row[key])) for key in keys),
        ]
        for row in table.head(_LISTED).to_dict("records")
    ]
    caption = f"{_LISTED} of {len(table):,}. All are in advertisers.csv." * (len(table) > _LISTED)
    return Section(
        "Advertisers", [Table(["Name", "Maximizes", *map(titles.__getitem__, keys)], rows, caption)]
    )


def _figure(tables: Mapping[str, pd.DataFrame], panels: list[str]) -> Markup:
    with drawing(len(panels), columns=2) as figure:
        for axes, name in zip(figure.panels, panels, strict=True):
            _PANELS[name](axes, tables)
        figure.legend({"Real": INK, "Simulated": _SIMULATED})
    return figure.svg


def _prices(axes: Axes, tables: Mapping[str, pd.DataFrame]) -> None:
    prices = tables["prices"]
    axes.plot(prices.real, prices.share, color=INK)
    axes.plot(prices.simulated, prices.share, color=_SIMULATED, linestyle="--")
    axes.set(title="Share of prices at or below", xlabel="Price per click")
    as_percent(axes.yaxis)


def _positions(axes: Axes, tables: Mapping[str, pd.DataFrame]) -> None:
    rates = tables["positions"]
    margin = 2 * np.sqrt(rates.real * (1 - rates.real) / rates.impressions.clip(lower=1))
    axes.errorbar(rates.position, rates.real, margin, color=INK, marker="o", markersize=4, linewidth=1)
    axes.plot(rates.position, rates.simulated, color=_SIMULATED, marker="o", markersize=3, linestyle="--")
    axes.set(title="CTR by position", xlabel="Position", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    as_percent(axes.yaxis)


def _spend(axes: Axes, tables: Mapping[str, pd.DataFrame]) -> None:
    spend = tables["spend"].nlargest(1000, "real")
    axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
    axes.plot(spend.real, spend.simulated, "o", color=PALETTE[0], markersize=4, alpha=0.6)
    axes.set(title="Each advertiser's spend a day", xlabel="Real", ylabel="Simulated")


def _days(axes: Axes, tables: Mapping[str, pd.DataFrame]) -> None:
    days, simulated = tables["days"], tables["simulated_days"].revenue
    numbers = (days.day - days.day.iloc[0]).dt.days + 1
    spread = 2 * simulated.std()
    axes.axhspan(
        simulated.mean() - spread, simulated.mean() + spread, color=_SIMULATED, alpha=0.15, linewidth=0
    )
    axes.axhline(simulated.mean(), color=_SIMULATED, linestyle="--")
    axes.axvline(numbers[days.held_out].min() - 0.5, color=MUTED, linewidth=0.8)
    axes.plot(numbers, days.revenue, color=INK, marker="o", markersize=3)
    axes.set(title="Revenue a day, and the simulated mean ± 2 sd", xlabel="Day (held out right of the line)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


_PANELS = {"prices": _prices, "positions": _positions, "spend": _spend, "days": _days}
