"""A sweep in words, response curves, heat maps and a table."""

from typing import Any

import numpy as np
from markupsafe import Markup

from auctionlab.reports.answers import highest_from_nothing
from auctionlab.reports.drawing import INK, MUTED, as_percent, colours, drawing, ends, shortened
from auctionlab.reports.formats import UNSETTLED, Summary, metric_label, percent, setting, told
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.scenarios.studies import arm_name
from auctionlab.studies.summary import effect_settled

_CURVES = ("revenue", "welfare", "bid_ratio")
_MOST_LINES = 8


def sweep_words(summary: Summary) -> str:
    arms = summary["arms"]
    sentences: list[str] = []
    for horizon, opening in (
        ("long_run", "Long-run revenue is highest at"),
        ("frozen_bids", "A replay of frozen bids would pick"),
    ):
        effects = {name: e for name in summary["sweep"] if (e := arms[name]["effect"]["revenue"][horizon])}
        if not effects:
            return highest_from_nothing(arms, list(summary["sweep"]), "revenue")
        best = max(effects, key=lambda name: effects[name]["mean"])
        if not any(f" {best}:" in sentence for sentence in sentences):
            sentences.append(f"{opening} {best}: {told(effects[best], effect_settled(arms, best, horizon))}.")
    return " ".join(sentences)


def sweep_section(summary: Summary) -> Section:
    arms, points = summary["arms"], summary["sweep"]
    keys = list(dict.fromkeys(key for point in points.values() for key in point))
    section = Section("The sweep", ["Effects against the baseline, with 95% intervals."])
    has_effects = any(arms[name]["effect"][metric]["long_run"] for name in points for metric in _CURVES)
    can_draw = has_effects and all(list(point) == keys for point in points.values())
    if can_draw and len(keys) <= 2:
        section.parts.append(_curves(summary, keys))
    if can_draw and len(keys) >= 2:
        if len(keys) > 2:
            section.parts.append(f"Each cell is a mean over the values of {', '.join(keys[2:])}.")
        section.parts.append(_heat_maps(summary, keys))
    columns = [("revenue", "frozen_bids"), *((metric, "long_run") for metric in _CURVES)]
    rows: list[list[Cell | str]] = [
        [
            *(setting(point[key]) if key in point else "" for key in keys),
            *(Cell.of(arms[name]["effect"][m][h], True, effect_settled(arms, name, h)) for m, h in columns),
        ]
        for name, point in points.items()
    ]
    section.parts.append(Table([*keys, "Revenue, frozen bids", *map(metric_label, _CURVES)], rows))
    return section


def _levels(summary: Summary, key: str) -> tuple[list[str], list[float] | None]:
    """A key's values as typed, in order, and as numbers if they all are."""
    values = {setting(point[key]): point[key] for point in summary["sweep"].values()}
    if not all(type(value) in (int, float) for value in values.values()):
        return list(values), None
    return sorted(values, key=values.__getitem__), sorted(values.values())


def _curves(summary: Summary, keys: list[str]) -> Markup:
    arms = summary["arms"]
    along = max(keys, key=lambda key: (_levels(summary, key)[1] is not None, len(_levels(summary, key)[0])))
    labels, numbers = _levels(summary, along)
    places = dict(zip(labels, numbers or range(len(labels)), strict=True))
    lines: dict[str, dict[float, str]] = {}
    for name, point in summary["sweep"].items():
        line = arm_name({key: value for key, value in point.items() if key != along}) or "Long run"
        lines.setdefault(line, {})[places[setting(point[along])]] = name
    palette = colours(list(lines)[:: 1 + (len(lines) - 1) // _MOST_LINES])
    with drawing(len(_CURVES), height=3) as figure:
        for axes, metric in zip(figure.panels, _CURVES, strict=True):
            axes.axhline(0, color=INK, linewidth=0.8)
            for line, colour in palette.items():
                x, names = zip(*sorted(lines[line].items()), strict=True)
                long_run, frozen = (
                    ends([arms[n]["effect"][metric][h] for n in names]) for h in ("long_run", "frozen_bids")
                )
                axes.plot(x, frozen[0], color=colour, linewidth=1, linestyle="--", alpha=0.7)
                axes.plot(x, long_run[0], color=colour, linewidth=1.6)
                axes.fill_between(x, long_run[1], long_run[2], color=colour, alpha=0.18, lw=0)
                faces = [colour if effect_settled(arms, n, "long_run") else "white" for n in names]
                axes.scatter(x, long_run[0], s=18, facecolors=faces, edgecolors=colour, zorder=3)
            axes.set(title=metric_label(metric), xlabel=shortened(along))
            if numbers is None:
                axes.set_xticks(range(len(labels)), list(map(shortened, labels)))
            as_percent(axes.yaxis)
        legend: dict[str, Any] = {**palette, "Frozen bids": {"color": MUTED, "linestyle": "--"}}
        if not all(effect_settled(arms, name, "long_run") for name in summary["sweep"]):
            legend["Not settled"] = {
                "color": MUTED,
                "marker": "o",
                "markerfacecolor": "white",
                "linestyle": "",
            }
        figure.legend(legend)
    return figure.svg


def _heat_maps(summary: Summary, keys: list[str]) -> Markup:
    arms = summary["arms"]
    across, down = (_levels(summary, key)[0] for key in keys[:2])
    with drawing(len(_CURVES), height=min(6, 1.6 + 0.35 * len(down))) as figure:
        for axes, metric in zip(figure.panels, _CURVES, strict=True):
            sums, counts, unsettled = np.zeros((3, len(down), len(across)))
            for name, point in summary["sweep"].items():
                cell = down.index(setting(point[keys[1]])), across.index(setting(point[keys[0]]))
                if effect := arms[name]["effect"][metric]["long_run"]:
                    sums[cell] += effect["mean"]
                    counts[cell] += 1
                    unsettled[cell] += not effect_settled(arms, name, "long_run")
            means = np.ma.masked_where(counts == 0, sums / counts.clip(min=1))
            reach = max(np.abs(means.filled(0)).max(), 1e-4)
            mesh = axes.pcolormesh(
                means, cmap="RdBu", vmin=-1.5 * reach, vmax=1.5 * reach, edgecolors="white", linewidth=0.5
            )
            fits_numbers = len(across) <= 7 and len(down) <= 12
            for row, column in np.argwhere(counts > 0):
                text = (percent(means[row, column]) if fits_numbers else "") + UNSETTLED * bool(
                    unsettled[row, column]
                )
                shade = "white" if abs(means[row, column]) > 0.85 * reach else INK
                axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7, color=shade)
            if not fits_numbers:
                as_percent(figure.figure.colorbar(mesh, ax=axes).ax.yaxis)
            for axis, labels in ((axes.xaxis, across), (axes.yaxis, down)):
                step = 1 + len(labels) // 9
                axis.set_ticks(np.arange(len(labels))[::step] + 0.5, list(map(shortened, labels[::step])))
            axes.set(title=f"{metric_label(metric)}, long run", xlabel=shortened(keys[0]))
            axes.grid(False)
        figure.panels[0].set(ylabel=shortened(keys[1]))
    return figure.svg
