"""The parts that a run's report gains when retailers and brands sponsor ads together."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from auctionlab.reports.drawing import MUTED, PALETTE, colours, drawing, shortened
from auctionlab.reports.formats import number, percent
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.reports.run_figures import MOST_ARMS_DRAWN
from auctionlab.scenarios.bundles import ROLES
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import estimate, ratio, relative_effect
from auctionlab.studies.results import Results

FREE_RIDING = 0.8
"""A sponsor rides free where its bid ÷ value is below this multiple of its partner's."""
_MOST_POINTS = 400
Rows = list[list[Cell | str]]


def joint_sections(results: Results) -> list[Section]:
    if "bundles" not in results.tables:
        return []
    report = _Joint(results)
    sections = [report.who_pays()]
    if len(report.pairs):
        sections.append(report.free_riding())
    if len(results.partnerships):
        sections.append(report.partnerships())
    if len(results.without_brands):
        sections.append(report.against_retailers_alone())
    return sections


class _Joint:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.arms = results.summary["arms"]
        self.first_day = results.summary["long_run_days"][0]
        self.ads = results.bundles[results.bundles.day >= self.first_day]
        clicked = self.ads[(self.ads.retailer != "") & (self.ads.brand != "") & (self.ads.clicks > 0)]
        pairs = clicked.groupby(["arm", "replication", *ROLES], sort=False).sum().reset_index()
        self.pairs = pairs.assign(
            **{
                f"{role}_ratio": ratio(pairs[f"{role}_bids"], pairs[f"{role}_truthful_bids"])
                for role in ROLES
            }
        )

    def who_pays(self) -> Section:
        rows: Rows = []
        for name in self.arms:
            own = self.ads[self.ads.arm == name]
            spend, value = (
                np.array([own[f"{role}_{part}"].sum() for role in ROLES]) for part in ("spend", "value")
            )
            alone = own.clicks[(own.retailer == "") | (own.brand == "")].sum()
            shares = [
                ratio(spend[0], spend.sum()),
                ratio(value[0], value.sum()),
                *ratio(spend, value),
                ratio(alone, own.clicks.sum()),
            ]
            revenue = Cell.of(self.arms[name]["metrics"]["revenue"], False, self.arms[name]["settled"])
            rows.append(
                [name, revenue, *self._cells(name, [percent(float(share), False) for share in shares])]
            )
        head = [
            "Arm",
            "Revenue",
            "Retailers' share of spend",
            "Their share of value",
            "Retailers' spend ÷ value",
            "Brands' spend ÷ value",
            "Clicks on solo ads",
        ]
        text = "Both sponsors of a bundle gain from its click, and each would like the other to pay for it."
        return Section("Who pays what", [text, Table(head, rows, "In the long run. Revenue is per request.")])

    def free_riding(self) -> Section:
        rows: Rows = []
        for name, own in self.pairs.groupby("arm", sort=False):
            ratios = [ratio(own[f"{role}_bids"].sum(), own[f"{role}_truthful_bids"].sum()) for role in ROLES]
            rides = {
                role: own[own[f"{role}_ratio"] < FREE_RIDING * own[f"{other}_ratio"]]
                for role, other in (ROLES, ROLES[::-1])
            }
            shares = [ridden.clicks.sum() / own.clicks.sum() for ridden in rides.values()]
            for part in ("spend", "value"):
                riders = sum(ridden[f"{role}_{part}"].sum() for role, ridden in rides.items())
                both = sum(ridden[f"{role}_{part}"].sum() for ridden in rides.values() for role in ROLES)
                shares.append(float(ratio(riders, both)))
            texts = [*(number(float(one), 3) for one in ratios), *(percent(one, False) for one in shares)]
            rows.append([name, *self._cells(name, texts)])
        head = [
            "Arm",
            "Retailers' bid ÷ value",
            "Brands' bid ÷ value",
            "Clicks where the retailer rides",
            "Where the brand rides",
            "Riders' share of that spend",
            "Of that value",
        ]
        text = (
            f"A sponsor rides free where its bid ÷ value is below {FREE_RIDING:.0%} of its partner's, "
            "so that the partner carries the bundle. Budgets and targets can hold a bid down too."
        )
        if np.allclose(self.pairs.retailer_ratio, self.pairs.brand_ratio):
            return Section("Free-riding", [f"{text} Here partners always bid alike, so nobody does."])
        dots = "A dot is a bundle in one replication, sized by clicks. Outside the dashed lines, one rides."
        return Section("Free-riding", [f"{text} {dots}", self._partners_bids(), Table(head, rows)])

    def partnerships(self) -> Section:
        table = self.results.partnerships
        means = table.groupby(["arm", "day"], sort=False).mean()
        shown = colours(list(table.arm.unique())[:MOST_ARMS_DRAWN], BASELINE)
        titles = {
            "partnerships": "Partnerships",
            "ended": "Ended per day",
            "unpartnered": "Sponsors with no partner",
        }
        with drawing(len(titles), height=3) as figure:
            for axes, (column, title) in zip(figure.panels, titles.items(), strict=True):
                for name, colour in shown.items():
                    axes.plot(means.loc[name, column], color=colour, linewidth=1.5)
                axes.set(title=title, xlabel="Day", ylim=(0, None))
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            figure.legend(shown)
        rows: Rows = []
        for name, own in table[table.day >= self.first_day].groupby("arm", sort=False):
            each = own.groupby("replication").mean(numeric_only=True)
            cells = [Cell.of(estimate(each[column].to_numpy()), False) for column in titles]
            rows.append(
                [name, *cells, Cell(number(float(ratio(own.partnerships.sum(), own.ended.sum())), 3))]
            )
        text = "Sponsors propose partnerships, keep those that pay and drop the rest."
        head = ["Arm", *titles.values(), "Days that one lasts"]
        return Section("Partnerships over time", [text, figure.svg, Table(head, rows, "In the long run.")])

    def against_retailers_alone(self) -> Section:
        rows: Rows = []
        for name, own in self.results.without_brands.groupby("arm", sort=False):
            cells = []
            for amount in ("revenue", "retailer_surplus"):
                joint, alone = (own[f"{kind}_{amount}"].to_numpy() for kind in ("joint", "alone"))
                gain = relative_effect(joint, alone)
                cells += [Cell.of(estimate(joint), False), Cell.of(estimate(alone), False), Cell.of(gain)]
            rows.append([name, own.alone_under.iloc[0], *cells])
        head = ["Arm", "Alone under", "Revenue", "Alone", "Gain", "Retailers' surplus", "Alone", "Gain"]
        caption = "Per request, at each arm's last bids, on a sample of requests and with budgets set aside."
        text = "What the same retailers' bids would bring if brands stayed out and each retailer ran one ad."
        section = Section("Joint against retailer-only advertising", [text, Table(head, rows, caption)])
        with_brands = set(self.ads.arm[self.ads.brand != ""])
        references = [name for name in self.arms if name not in with_brands]
        if not references:
            section.parts.append("To let retailers adapt to being alone, add a variant with bundles: none.")
            return section
        days = self.results.days[self.results.days.day >= self.first_day]
        revenue = days.groupby(["arm", "replication"]).revenue.mean()
        gains: Rows = [
            [name, *(self._gain(name, other, revenue) for other in references)]
            for name in self.arms
            if name in with_brands
        ]
        caption = "Long-run revenue against the arms without brands, where all have adapted."
        section.parts.append(Table(["Arm", *(f"Against {name}" for name in references)], gains, caption))
        return section

    def _gain(self, name: str, other: str, revenue: pd.Series) -> Cell:
        settled = self.arms[name]["settled"] and self.arms[other]["settled"]
        return Cell.of(relative_effect(revenue[name], revenue[other]), True, settled)

    def _partners_bids(self) -> Markup:
        arms = list(self.pairs.arm.unique())[:MOST_ARMS_DRAWN]
        reach = 1.1 * max(1, np.nanmax(self.pairs[[f"{role}_ratio" for role in ROLES]].to_numpy()))
        with drawing(len(arms), 4, sharex=True, sharey=True) as figure:
            for axes, name in zip(figure.panels, arms, strict=True):
                own = self.pairs[self.pairs.arm == name].nlargest(_MOST_POINTS, "clicks")
                sizes = 4 + 60 * own.clicks / own.clicks.max()
                axes.scatter(own.retailer_ratio, own.brand_ratio, sizes, PALETTE[0], alpha=0.45, linewidths=0)
                for slope in (FREE_RIDING, 1 / FREE_RIDING):
                    axes.axline((0, 0), slope=slope, color=MUTED, linestyle="--", linewidth=0.8)
                axes.set(
                    title=shortened(name), xlim=(0, reach), ylim=(0, reach), xlabel="Retailer's bid ÷ value"
                )
            figure.panels[0].set_ylabel("Brand's bid ÷ value")
        return figure.svg

    def _cells(self, arm: str, texts: list[str]) -> list[Cell]:
        return [Cell(text, unsettled=not self.arms[arm]["settled"]) for text in texts]
