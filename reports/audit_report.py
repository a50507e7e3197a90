"""The report of an incentive audit: a verdict for each arm, then its worst cases worked through."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from markupsafe import Markup
from rich.text import Text

from auctionlab.reports.drawing import INK, MUTED, PALETTE, drawing
from auctionlab.reports.formats import count, interval, number, percent
from auctionlab.reports.page import Cell, Section, Table, render
from auctionlab.reports.terminal import plain_table, show
from auctionlab.studies.results import Results

Figures = Mapping[str, Any]
_AMOUNTS = {"regret": "Regret", "max_regret": "Largest regret"}
_SHARES = {
    "ru": "Regret ÷ utility",
    "psi_value": "Psi value",
    "psi_price": "Psi price",
    "monotonicity_violation_rate": "Not monotone",
}
_PAYMENT_FAULTS = {"ir_violation_rate": "Price above bid", "negative_payment_rate": "Negative price"}
_CASES = {
    "regret": "A utility maximizer's best misreport",
    "extra_clicks": "A value maximizer's best overbid",
    "saving": "The largest price cut with no click lost",
    "lost_by_raising": "A higher bid that wins less",
}
_MEANINGS: list[list[Cell | str]] = [
    ["Regret", "Utility gained by the best misreport, averaged over all sponsors and auctions."],
    ["Regret ÷ utility", "Summed regret over the summed utility of truthful bids (ru)."],
    ["Psi value", "Clicks gained by the best misreport whose price stays below the value, over all clicks."],
    ["Psi price", "Spend saved by the best misreport that loses no click, over all spend."],
    ["Not monotone", "The share of bids for which some higher bid wins less than a lower one."],
    ["Price above bid", "The share of auctions that break individual rationality."],
    ["Negative price", "The share of auctions in which a sponsor is paid."],
]


def audit_report(results: Results) -> str:
    arms = results.summary["arms"]
    rows: list[list[Cell | str]] = [
        [
            name,
            Cell(number(arm["revenue"]), interval(arm["revenue_estimate"], False)),
            *_cells(arm, _SHARES | _PAYMENT_FAULTS),
        ]
        for name, arm in arms.items()
    ]
    head = ["Arm", "Revenue", *_AMOUNTS.values(), *_SHARES.values(), *_PAYMENT_FAULTS.values()]
    method = (
        "Everyone bids its value, and each sponsor in turn tries other bids: 129 from 0 to twice its value, "
        "24 up to twice the market's highest bid, and 24 around the best. Clicks are the platform's "
        "predictions, and budgets play no part. A search can miss a gain, so regret is a lower bound."
    )
    sections = [
        Section("The figures", [Table(head, rows), method, Table(["Figure", "Meaning"], _MEANINGS)]),
        *(_worst_cases(name, arm, results.curves) for name, arm in arms.items() if arm["worst_cases"]),
    ]
    if results.groups.group.nunique() > 1:
        by_group: list[list[Cell | str]] = [
            [own["arm"], own["group"], *_cells(own, _SHARES)] for own in results.groups.to_dict("records")
        ]
        head = ["Arm", "Group", *_AMOUNTS.values(), *_SHARES.values()]
        sections.insert(1, Section("By group", [Table(head, by_group)]))
    return render("audit.html", results, sections, verdicts={n: verdicts(arm) for n, arm in arms.items()})


def show_audit(results: Results) -> None:
    arms = results.summary["arms"]
    shares = {name: _SHARES[name] for name in ("ru", "psi_value", "psi_price")}
    rows = [
        [name, number(arm["revenue"]), number(arm["regret"], 3), *(_share(arm[s]) for s in shares)]
        for name, arm in arms.items()
    ]
    table = plain_table(["Arm", "Revenue", "Regret", *shares.values()], rows)
    sentences = [f"{name}: {' '.join(text for text, _ in verdicts(arm))}" for name, arm in arms.items()]
    show(Text(results.summary["name"], "bold"), "", table, "", *map(Text, sentences))


def verdicts(arm: Figures) -> list[tuple[str, bool]]:
    """Sentences, each with whether it is good news."""
    utility = f"A utility maximizer can gain {number(arm['regret'], 3)} an auction by misreporting."
    gains = [
        f"{verb} {_share(arm[name])} {noun}" if arm[name] else f"{verb} {noun}"
        for name, verb, noun in (("psi_value", "win", "more clicks"), ("psi_price", "pay", "less"))
        if arm[name] != 0
    ]
    faults = [
        f"{text} {_share(arm[name])} of {unit}."
        for name, text, unit in (
            ("ir_violation_rate", "A price is above its bid in", "auctions"),
            ("negative_payment_rate", "A price is negative in", "auctions"),
            ("monotonicity_violation_rate", "Bidding more can win less for", "bids"),
        )
        if arm[name]
    ]
    return [
        (utility, False) if arm["max_regret"] else ("No misreport helped a utility maximizer.", True),
        (f"A value maximizer can {' or '.join(gains)}.", False)
        if gains
        else ("No misreport helped a value maximizer.", True),
        *((fault, False) for fault in faults),
    ]


def _share(share: float | None) -> str:
    return "0" if share == 0 else "<0.01%" if share and share < 1e-4 else percent(share, False)


def _cells(figures: Figures, shares: Mapping[str, str]) -> list[Cell]:
    return [
        *(Cell(number(figures[name], 3), tone=-bool(figures[name])) for name in _AMOUNTS),
        *(Cell(_share(figures[name]), tone=-bool(figures[name])) for name in shares),
    ]


def _worst_cases(name: str, arm: Figures, curves: pd.DataFrame) -> Section:
    section = Section(f"{name}: the worst cases in {count(arm['searched_auctions'], 'auction')}")
    for finding, case in arm["worst_cases"].items():
        rows: list[list[Cell | str]] = [
            [
                " + ".join(ad["sponsors"]),
                Cell(number(ad["pctr"], 3)),
                *_ad_cells(ad["before"]),
                *_ad_cells(ad["after"]),
            ]
            for ad in case["ads"]
        ]
        head = ["Ad", "pCTR", "Bid", "Clicks", "Price", "New bid", "New clicks", "New price"]
        curve = curves[(curves.arm == name) & (curves.finding == finding)]
        section.parts.extend([f"{_CASES[finding]}. {_story(case)}", Table(head, rows), _figure(case, curve)])
    return section


def _ad_cells(ad: Figures) -> list[Cell]:
    price = number(ad["price"]) if ad["clicks"] else "–"
    return [Cell(number(ad["bid"])), Cell(number(ad["clicks"], 3)), Cell(price)]


def _story(case: Figures) -> str:
    def result(bid: Figures) -> str:
        if not bid["clicks"]:
            return "wins nothing"
        price = number(bid["spend"] / bid["clicks"])
        clicks, utility = number(bid["clicks"], 3), number(bid["utility"], 3)
        return f"expects {clicks} clicks at {price} each, a utility of {utility}"

    before, after = case["before"], case["after"]
    return (
        f"A click is worth {number(case['value'])} "
        f"to {case['sponsor']}. Bidding {number(before['bid'])}, it {result(before)}. "
        f"Bidding {number(after['bid'])}, it {result(after)}."
    )


def _figure(case: Figures, curve: pd.DataFrame) -> Markup:
    marks = {"before": INK, "after": PALETTE[1]}
    with drawing(3, height=1.9) as figure:
        for axes, column in zip(figure.panels, ("clicks", "spend", "utility"), strict=True):
            axes.plot(curve.bid, curve[column], color=PALETTE[0], linewidth=1.5)
            axes.axvline(case["value"], color=MUTED, linewidth=0.8, linestyle="--")
            for occasion, colour in marks.items():
                axes.plot(case[occasion]["bid"], case[occasion][column], "o", color=colour, markersize=5)
            axes.set(title=column.capitalize(), xlabel="Bid per click")
        dot = {"marker": "o", "linestyle": ""}
        figure.legend(
            {
                "Value": {"color": MUTED, "linestyle": "--"},
                "Bid": dot | {"color": marks["before"]},
                "New bid": dot | {"color": marks["after"]},
            }
        )
    return figure.svg
