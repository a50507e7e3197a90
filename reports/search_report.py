"""A search in words, and every setting that it tried."""

from auctionlab.reports.answers import level_from_nothing
from auctionlab.reports.drawing import PALETTE, as_percent, drawing, ends, shortened
from auctionlab.reports.formats import Summary, count, metric_label, percent, setting, told
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.scenarios.studies import arm_name
from auctionlab.studies.summary import effect_settled


def search_words(summary: Summary) -> str:
    search = summary["search"]
    tried = count(len(search["points"]), "setting")
    if not search["best"]:
        within = " within the guardrails" if search["guardrails"] else ""
        return f"None of the {tried} tried beats the baseline on {metric_label(search['metric'])}{within}."
    again, settled = search["confirmation"], effect_settled(summary["arms"], search["arm"], "long_run")
    winner = summary["arms"][search["arm"]]
    effects = "; ".join(
        f"{metric_label(m)} {told(effect, settled) if effect else level_from_nothing(winner, m)}"
        for m, effect in again["effects"].items()
    )
    best = arm_name(search["best"]["setting"])
    words = f"The best of {tried} is {best}. Measured again on fresh seeds: {effects}."
    if not search["guardrails"]:
        return words
    return words + (
        " The guardrails hold."
        if again["keeps_guardrails"]
        else " The fresh seeds do not confirm the guardrails."
    )


def search_section(summary: Summary) -> Section:
    search = summary["search"]
    points, aim = search["points"], search["metric"]
    rails = [
        f"{metric_label(metric)} at {word} {percent(rail[end])}"
        for metric, rail in search["guardrails"].items()
        for end, word in (("min", "least"), ("max", "most"))
        if rail[end] is not None
    ]
    text = f"The aim is to {search['aim']} {metric_label(aim)}" + (
        f", with {'; '.join(rails)}." if rails else "."
    )
    text += " A setting keeps a guardrail only if its whole interval does."
    text += " These figures are from the search's own seeds, which flatter its winner."
    if search["invalid_settings"]:
        text += f" {count(search['invalid_settings'], 'setting')} made no valid scenario and went untried."
    keys, metrics = list(points[0]["setting"]), list(points[0]["effects"])
    numeric = [key for key in keys if all(type(point["setting"][key]) in (int, float) for point in points)]
    panels = {shortened(key): [point["setting"][key] for point in points] for key in numeric[:2]}
    panels |= {metric_label(m): ends([point["effects"][m] for point in points])[0] for m in metrics[1:2]}
    section = Section("The search", [text])
    if panels and any(point["effects"][aim] for point in points):
        heights = ends([point["effects"][aim] for point in points])[0]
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
