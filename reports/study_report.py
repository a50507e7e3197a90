"""A report's parts for a sweep, a search, a robustness check and a wanted precision."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from auctionlab.reports.drawing import INK, MUTED, PALETTE, as_percent, colours, drawing, shortened
from auctionlab.reports.formats import UNSETTLED, count, interval, mean, metric_label, percent, setting
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.scenarios.studies import arm_name
from auctionlab.studies.tables import effect_settled

Summary = Mapping[str, Any]
_CURVES = ("revenue", "welfare", "bid_ratio")
_MOST_LINES = 8


def conclusions(summary: Summary) -> list[tuple[str, str]]:
    """Each study's answer in a sentence or two, under its title."""
    said = []
    if "sweep" in summary:
        said.append(("Sweep", _sweep_words(summary)))
    if "search" in summary:
        said.append(("Search", _search_words(summary)))
    for name, verdict in summary.get("robustness", {}).get("variants", {}).items():
        said.append((f"Robustness of {name}", _robustness_words(verdict, summary["robustness"]["metric"])))
    if wanted := summary.get("precision"):
        reached = wanted["reached"] is not None and wanted["reached"] <= wanted["half_width"]
        asked = (
            f"{'within' if reached else 'short of'} the ± {percent(wanted['half_width'], False)} asked for"
        )
        width = f"{metric_label(wanted['metric'])} is known to ± {percent(wanted['reached'], False)}"
        said.append(("Precision", f"{width} after {count(summary['replications'], 'replication')}, {asked}."))
    return said


def study_sections(summary: Summary) -> list[Section]:
    builders = {"sweep": _sweep, "search": _search, "robustness": _robustness}
    return [build(summary) for key, build in builders.items() if key in summary]


def _told(estimate: Any, settled: bool) -> str:
    return (
        mean(estimate)
        + ("" if settled else UNSETTLED)
        + (f" ({interval(estimate)})" if interval(estimate) else "")
    )


def _sweep_words(summary: Summary) -> str:
    arms, sentences = summary["arms"], []
    for horizon, opening in (
        ("long_run", "Long-run revenue is highest at"),
        ("frozen_bids", "A replay of frozen bids would pick"),
    ):
        effects = {name: e for name in summary["sweep"] if (e := arms[name]["effect"]["revenue"][horizon])}
        if not effects:
            return "The baseline earns nothing, so there is no relative effect on revenue."
        best = max(effects, key=lambda name: effects[name]["mean"])
        if not any(f" {best}:" in sentence for sentence in sentences):
            sentences.append(
                f"{opening} {best}: {_told(effects[best], effect_settled(arms, best, horizon))}."
            )
    return " ".join(sentences)


def _search_words(summary: Summary) -> str:
    search = summary["search"]
    tried = count(len(search["points"]), "setting")
    if not search["best"]:
        within = " within the guardrails" if search["guardrails"] else ""
        return f"None of the {tried} tried beats the baseline on {metric_label(search['metric'])}{within}."
    again, settled = search["confirmation"], effect_settled(summary["arms"], search["arm"], "long_run")
    effects = ", ".join(
        f"{metric_label(m)} {_told(effect, settled)}" for m, effect in again["effects"].items()
    )
    words = f"The best of {tried} is {arm_name(search['best']['setting'])}. Measured again on fresh seeds: {effects}."
    if not search["guardrails"]:
        return words
    return words + (
        " The guardrails hold."
        if again["keeps_guardrails"]
        else " The fresh seeds do not confirm the guardrails."
    )


def _robustness_words(verdict: Summary, metric: str) -> str:
    cases = verdict["cases"]

    def listed(names: list[str]) -> str:
        return ", ".join(
            f"{n} ({mean(cases[n]['effect'])}{'' if cases[n]['settled'] else UNSETTLED})" for n in names
        )

    subject = f"The conclusion on {metric_label(metric)}"
    if verdict["holds"]:
        means = [case["effect"]["mean"] for case in cases.values() if case["effect"]]
        mark = "" if all(case["settled"] for case in cases.values()) else UNSETTLED
        span = f", with effects from {percent(min(means))} to {percent(max(means))}{mark}" if means else ""
        return f"{subject} holds in all {count(len(cases), 'other market')}{span}."
    parts = [
        f"{verb} {listed(verdict[key])}"
        for key, verb in (("flips_in", "flips in"), ("unclear_in", "is unclear in"))
        if verdict[key]
    ]
    held = len(cases) - len(verdict["flips_in"]) - len(verdict["unclear_in"])
    return f"{subject} {', and '.join(parts)}. It holds in {held} of {len(cases)}."


def _sweep(summary: Summary) -> Section:
    arms, points = summary["arms"], summary["sweep"]
    keys = list(dict.fromkeys(key for point in points.values() for key in point))
    section = Section("The sweep", ["Effects against the baseline, with 95% intervals."])
    is_grid = all(list(point) == keys for point in points.values())
    if is_grid and len(keys) <= 2:
        section.parts.append(_curves(summary, keys))
    if is_grid and len(keys) >= 2:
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
                    _ends([arms[n]["effect"][metric][h] for n in names]) for h in ("long_run", "frozen_bids")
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


def _ends(estimates: list[Any]) -> np.ndarray:
    """Means, lows and highs, with NaN for what is missing."""
    return np.array([[e[end] if e else None for e in estimates] for end in ("mean", "low", "high")], float)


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


def _search(summary: Summary) -> Section:
    search = summary["search"]
    points, aim = search["points"], search["metric"]
    rails = [
        f"{metric_label(metric)} {' and '.join(f'at {word} {percent(rail[end])}' for end, word in (('min', 'least'), ('max', 'most')) if rail[end] is not None)}"
        for metric, rail in search["guardrails"].items()
    ]
    text = f"The aim is to {search['aim']} {metric_label(aim)}" + (
        f", with {'; '.join(rails)}." if rails else "."
    )
    text += " A setting keeps a guardrail only if its whole interval does. These figures are from the search's own seeds, which flatter its winner."
    if search["invalid_settings"]:
        text += f" {count(search['invalid_settings'], 'setting')} made no valid scenario and went untried."
    keys, metrics = list(points[0]["setting"]), list(points[0]["effects"])
    numeric = [key for key in keys if all(type(point["setting"][key]) in (int, float) for point in points)]
    panels = {shortened(key): [point["setting"][key] for point in points] for key in numeric[:2]}
    panels |= {metric_label(m): _ends([point["effects"][m] for point in points])[0] for m in metrics[1:2]}
    section = Section("The search", [text])
    if panels:
        heights = _ends([point["effects"][aim] for point in points])[0]
        shades = [
            PALETTE[1] if p == search["best"] else PALETTE[0] if p["keeps_guardrails"] else "#b8c0c9"
            for p in points
        ]
        with drawing(len(panels), sharey=True) as figure:
            for index, (axes, (label, x)) in enumerate(zip(figure.panels, panels.items(), strict=True)):
                faces = [
                    shade if point["settled"] else "white"
                    for shade, point in zip(shades, points, strict=True)
                ]
                axes.scatter(x, heights, s=26, facecolors=faces, edgecolors=shades)
                axes.set(xlabel=label)
                as_percent(axes.yaxis)
                if index >= len(numeric[:2]):
                    as_percent(axes.xaxis)
            figure.panels[0].set(ylabel=metric_label(aim))
            kinds = {"Winner": PALETTE[1], "Keeps the guardrails": PALETTE[0], "Breaks one": "#b8c0c9"}
            figure.legend(
                {label: {"color": colour, "marker": "o", "linestyle": ""} for label, colour in kinds.items()}
            )
        section.parts.append(figure.svg)
    rows: list[list[Cell | str]] = [
        [
            *map(setting, point["setting"].values()),
            *(Cell.of(effect, True, point["settled"]) for effect in point["effects"].values()),
            "winner"
            if point == search["best"]
            else ""
            if point["keeps_guardrails"]
            else "breaks a guardrail",
        ]
        for point in sorted(points, key=lambda point: [point["setting"][key] for key in numeric])
    ]
    section.parts.append(Table([*keys, *map(metric_label, metrics), ""], rows))
    return section


def _robustness(summary: Summary) -> Section:
    study = summary["robustness"]
    verdicts = study["variants"]
    cases = [case for case in study["cases"] if case not in study["skipped"]]
    rows: list[list[Cell | str]] = [
        [
            case,
            *(
                Cell.of(v["cases"][case]["effect"], True, v["cases"][case]["settled"])
                for v in verdicts.values()
            ),
        ]
        for case in cases
    ]
    own: list[Cell | str] = [
        "This scenario",
        *(
            Cell.of(v["effect"], True, effect_settled(summary["arms"], name, "long_run"))
            for name, v in verdicts.items()
        ),
    ]
    text = f"The long-run effect on {metric_label(study['metric'])} in other markets, each with its own warm-up and baseline."
    section = Section("Does it hold elsewhere?", [text, Table(["Market", *verdicts], [own, *rows])])
    section.parts.extend(f"Not run: {case}. {why}" for case, why in study["skipped"].items())
    return section
