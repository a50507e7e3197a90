"""The report of an A/B-test plan: the plan first, then each design's record."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup
from rich.text import Text

from auctionlab.reports.answers import settling_words
from auctionlab.reports.drawing import INK, MUTED, as_percent, colours, drawing, shortened
from auctionlab.reports.formats import MISSING, UNSETTLED, count, metric_label, percent
from auctionlab.reports.page import Cell, Section, Table, render
from auctionlab.reports.plan_words import outlook, plan_lines, plan_title, why_not
from auctionlab.reports.terminal import plain_table, show
from auctionlab.studies import power
from auctionlab.studies.estimates import direction
from auctionlab.studies.results import Results

_EFFECTS = {
    "estimate": "Reads",
    "sd": "Spread",
    "bias": "Bias",
    "interference_bias": "From interference",
    "horizon_bias": "From the horizon",
}
_RATES = {
    "power": "Power",
    "wrong_sign_rate": "Wrong sign",
    "coverage": "Coverage",
    "false_positive_rate": "A/A false positives",
}
_NEED_NO_TRUTH = ("estimate", "sd", "interference_bias", "false_positive_rate")


def plan_report(results: Results) -> str:
    summary, at = results.summary, outlook(results.summary)
    verdicts: list[list[Cell | str]] = [
        [
            label,
            f"Works in {count(d['days_needed'], 'day')}." if d["days_needed"] else why_not(d, summary),
        ]
        for label, d in at["designs"].items()
    ]
    sections = [Section("The designs", [Table(["Design", "Verdict"], verdicts)])] if at["recommended"] else []
    if any(design["by_days"] for design in at["designs"].values()):
        text = (
            "Each design's mean reading, with the range of 95% of its tests. Bias has two parts. "
            "Interference is the gap to a full launch over the same days. The horizon is the gap from there "
            "to the long run."
        )
        table = _table(summary, at, summary["metric"])
        sections.append(Section("What each design would read", [text, _figure(summary, at), table]))
        if summary["guardrail_truths"]:
            sections.append(
                Section("Guardrails", [_table(summary, at, metric) for metric in summary["guardrail_truths"]])
            )
        if at is not summary:
            text = "The trials as they ran, before their sampling noise was scaled to the real traffic."
            sections.append(
                Section("At the simulated traffic", [text, _table(summary, summary, summary["metric"])])
            )
    return render(
        "plan.html",
        results,
        sections,
        title=plan_title(summary),
        lines=plan_lines(results),
        unsettled=_unsettled(summary),
    )


def show_plan(results: Results) -> None:
    summary = results.summary
    lines = [Text.assemble((f"{name}: ", "bold"), text) for name, text in plan_lines(results)]
    rows = [
        [
            label,
            days,
            percent(found["estimate"]),
            percent(found["sd"], False),
            *(_rate(found[name]) for name in ("power", "coverage", "false_positive_rate")),
        ]
        for label, design in outlook(summary)["designs"].items()
        for days, found in design["by_days"].items()
    ]
    table = plain_table(["Design", "Days", "Reads", "Spread", "Power", "Coverage", "A/A"], rows)
    show(
        Text(summary["name"], "bold"),
        "",
        table,
        "",
        Text(plan_title(summary), "bold"),
        *lines,
        *map(Text, _unsettled(summary)),
    )


def _unsettled(summary: Mapping[str, Any]) -> list[str]:
    states = summary["settling"].items()
    return [f"{UNSETTLED} {arm}: {settling_words(s)}." for arm, s in states if s["state"] != "settled"]


def _rate(share: float | None) -> str:
    return MISSING if share is None else f"{share:.0%}"


def _table(summary: Mapping[str, Any], at: Mapping[str, Any], metric: str) -> Table:
    rows: list[list[Cell | str]] = []
    for label, design in at["designs"].items():
        for days, found in design["by_days"].items():
            own = found["guardrails"].get(metric, found)
            texts = {name: percent(own[name], name != "sd") for name in _EFFECTS} | {
                name: _rate(own[name]) for name in _RATES
            }
            cells = [
                Cell(text, unsettled=not summary["settled"] and name not in _NEED_NO_TRUTH)
                for name, text in texts.items()
            ]
            rows.append([label, Cell(days), *cells, Cell(percent(own["detectable_effect"], False))])
    head = ["Design", "Days", *_EFFECTS.values(), *_RATES.values(), "Smallest detectable"]
    return Table(
        head, rows, f"{metric_label(metric)}, over {count(summary['trials'], 'trial')} of each design."
    )


def _figure(summary: Mapping[str, Any], at: Mapping[str, Any]) -> Markup:
    designs = {label: design["by_days"] for label, design in at["designs"].items() if design["by_days"]}
    palette, truth = colours(designs), summary["truth"]
    has_effect = bool(direction(truth))
    rates = (
        {"power": ("Power", power.WANTED["power"])}
        if has_effect
        else {"significant_rate": ("Tests that are significant", 0.05)}
    )
    rates["coverage"] = ("Intervals that hold the truth", power.WANTED["coverage"])
    with drawing(3, height=3.1, only_numbers=True) as figure:
        readings = figure.panels[0]
        for index, (label, by_days) in enumerate(designs.items()):
            days = np.array(list(by_days), int)
            series = {
                name: np.array([found[name] for found in by_days.values()], float)
                for name in ("estimate", "sd", *rates)
            }
            apart = (index - (len(designs) - 1) / 2) * 0.02 * max(np.ptp(days), 1)
            style: dict[str, Any] = {
                "color": palette[label],
                "marker": "o",
                "markersize": 4,
                "linewidth": 1.4,
            }
            readings.errorbar(days + apart, series["estimate"], 1.96 * series["sd"], **style)
            for axes, name in zip(figure.panels[1:], rates, strict=True):
                axes.plot(days + apart, series[name], **style)
        if truth:
            readings.axhline(truth["mean"], color=INK, linewidth=1, linestyle="--")
        readings.set(title=f"Reading of {metric_label(summary['metric'])}")
        for axes, (title, wanted) in zip(figure.panels[1:], rates.values(), strict=True):
            axes.axhline(wanted, color=MUTED, linewidth=0.8, linestyle=":")
            axes.set(title=title, ylim=(-0.04, 1.04))
        for axes in figure.panels:
            axes.set(xlabel="Days", xticks=days[:: 1 + len(days) // 9])
            as_percent(axes.yaxis)
        true_label = "Truth" + ("" if summary["settled"] else f" {UNSETTLED}")
        figure.legend(
            {shortened(k): v for k, v in palette.items()} | {true_label: {"color": INK, "linestyle": "--"}}
        )
    return figure.svg
