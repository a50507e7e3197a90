"""The report of a run: the answer first, then the evidence."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from auctionlab.reports.answers import named_arms, settling_words
from auctionlab.reports.auction_report import auction_sections
from auctionlab.reports.first_screen import FirstScreen
from auctionlab.reports.formats import OBJECTIVE_LABELS, count, metric_label, number, percent
from auctionlab.reports.joint_report import joint_sections
from auctionlab.reports.model_report import model_sections
from auctionlab.reports.page import Cell, Section, Table, render
from auctionlab.reports.run_figures import MOST_ARMS_DRAWN, RunFigures
from auctionlab.reports.study_report import study_sections
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import ratio
from auctionlab.studies.results import Results
from auctionlab.studies.summary import effect_settled

_NEAR = 0.05


def run_report(results: Results) -> str:
    report = _Evidence(results)
    sections = [
        *study_sections(results.summary),
        *auction_sections(results),
        *model_sections(results),
        report.time_paths(),
        report.equilibrium(),
        report.shading(),
    ]
    if len(report.arms) > 1:
        sections.append(report.winners_and_losers())
    sections += joint_sections(results)
    sections += [report.attainment(), *report.all_metrics()]
    return render("run.html", results, sections, first=FirstScreen(results))


class _Evidence:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.arms = named_arms(results.summary)
        self.figures = RunFigures(results, list(self.arms))

    def time_paths(self) -> Section:
        text = "Daily means with 95% bands. The arms part on day 0, and the shaded days are the long run."
        if len(self.arms) > MOST_ARMS_DRAWN:
            text += f" Figures show the first {MOST_ARMS_DRAWN} arms, and tables show all."
        section = Section("How the market moved", [text, self.figures.time_paths()])
        if any(arm["settling"]["state"] == "cycling" for arm in self.arms.values()):
            section.parts.extend(
                [
                    "Daily means hide a cycle. These are one replication's last rounds.",
                    self.figures.last_rounds(),
                ]
            )
        return section

    def equilibrium(self) -> Section:
        def row(name: str, own: pd.DataFrame) -> list[Cell | str]:
            sizeable = own[own.spend > 0.2 * own.spend.mean()]
            largest = (sizeable.gain / sizeable.spend).nlargest(1)
            distance = self.arms[name]["distance_from_equilibrium"]["mean"]
            worst = Cell(percent(largest.iloc[0], False), largest.index[0]) if largest.any() else Cell("none")
            return [name, settling_words(self.arms[name]["settling"]), Cell(percent(distance, False)), worst]

        text = (
            "What an advertiser could still gain by scaling its bids, within its budget and target, as a "
            "share of its value. It is measured on fresh requests under the platform's predictions, and "
            "weighted by spend."
        )
        head = ["Arm", "State", "Could still gain", "Most, among sizeable advertisers"]
        return Section("Did it reach an equilibrium?", [text, Table(head, self._by_arm(row))])

    def shading(self) -> Section:
        slots = self.results.slots.groupby(["arm", "objective", "slot"]).sum()
        shown = range(1, min(10, self.results.slots.slot.max()) + 1)
        rows: list[list[Cell | str]] = []
        kinds = (
            (name, objective, own)
            for name, totals in self.figures.advertisers.items()
            for objective, own in totals.groupby("objective", sort=False)
        )
        for name, objective, own in kinds:
            by_value = np.argsort(own.value_per_conversion.to_numpy(), kind="stable")
            bids = own[["bids", "truthful_bids"]].to_numpy()[by_value]
            sums = [part.sum(axis=0) for part in (bids, *np.array_split(bids, 3))]
            by_slot = slots.loc[name, objective].reindex(shown, fill_value=0)
            sums += zip(by_slot.bids, by_slot.truthful_bids, strict=True)
            cells = [
                Cell(number(float(ratio(*pair)), 3), unsettled=not self.arms[name]["settled"])
                for pair in sums
            ]
            rows.append([name, OBJECTIVE_LABELS[objective], *cells])
        head = [
            "Arm",
            "Type",
            "All auctions",
            "Low value",
            "Middle",
            "High value",
            *(f"Slot {slot}" for slot in shown),
        ]
        text = "Each dot is an advertiser's long-run mean. Below the dashed line it shades its bid."
        caption = (
            "Bid ÷ value, by thirds of advertisers' value per conversion, and over the clicks in each slot."
        )
        return Section("Bid shading", [text, self.figures.bids_against_values(), Table(head, rows, caption)])

    def winners_and_losers(self) -> Section:
        group_of = self.figures.advertisers[BASELINE].group.to_numpy()
        rows: list[list[Cell | str]] = []
        for name, arm in list(self.arms.items())[1:]:
            changes = self.figures.payoff_changes(name).to_numpy()
            unsettled = not effect_settled(self.arms, name, "long_run")
            for group, now in arm["groups"].items():
                before = self.arms[BASELINE]["groups"].get(group)
                own = changes[group_of == group]
                moves = [
                    float(ratio(now[m]["mean"], before[m]["mean"] if before else 0)) - 1
                    for m in ("spend", "value")
                ]
                texts = [
                    *map(percent, moves),
                    f"{(own > 0.01).sum():,}",
                    f"{(own < -0.01).sum():,}",
                    f"{len(own):,}",
                ]
                rows.append(
                    [name, group, *(Cell(text, unsettled=unsettled) for text in texts[:-1]), Cell(texts[-1])]
                )
        text = (
            "An advertiser's payoff is what it maximizes: value less spend, or value alone. "
            "It gains or loses if its payoff moves by over 1% of its value."
        )
        head = ["Variant", "Group", "Spend", "Value", "Gain", "Lose", "Of"]
        return Section(
            "Who gains and who loses", [text, self.figures.winners_and_losers(), Table(head, rows)]
        )

    def attainment(self) -> Section:
        def row(name: str, own: pd.DataFrame) -> list[Cell | str]:
            budgeted, targeted = own[own.budget > 0], own[(own.objective == "value") & (own.spend > 0)]
            of_target = ratio(targeted.spend, targeted.allowance, np.inf)
            figures = [
                (percent(float(ratio(budgeted.spend.sum(), budgeted.budget.sum())), False), ""),
                (f"{(budgeted.spend > (1 - _NEAR) * budgeted.budget).sum():,}", f"of {len(budgeted):,}"),
                (f"{(abs(of_target - 1) <= _NEAR).sum():,}", f"of {count(len(targeted), 'autobidder')}"),
                (f"{(of_target > 1 + _NEAR).sum():,}", ""),
            ]
            return [
                name,
                *(Cell(text, note, unsettled=not self.arms[name]["settled"]) for text, note in figures),
            ]

        text = (
            "A value maximizer does best on one of the dashed lines, with its budget or its target used "
            "up. Targets are judged on true expected conversions. A utility maximizer may pay up to its "
            "value. Advertisers with no budget stand at 0%."
        )
        head = ["Arm", "Budgets spent", "Spend 95% or more", "Within 5% of target", "Miss target by over 5%"]
        return Section(
            "Budgets and targets",
            [text, self.figures.attainment(), Table(head, self._by_arm(row))],
        )

    def all_metrics(self) -> list[Section]:
        metrics = list(self.arms[BASELINE]["metrics"])
        levels: list[list[Cell | str]] = [
            [
                metric_label(m),
                *(Cell.of(arm["metrics"][m], False, arm["settled"]) for arm in self.arms.values()),
            ]
            for m in metrics
        ]
        text = "Long-run means with 95% intervals. Totals are per request of the baseline."
        section = Section("All metrics", [text, Table(["Metric", *self.arms], levels)])
        variants = list(self.arms)[1:]
        for horizon, caption in (
            ("long_run", "Effects in the long run."),
            ("frozen_bids", "Effects with frozen bids."),
        ):
            effects: list[list[Cell | str]] = [
                [
                    metric_label(m),
                    *(
                        Cell.of(
                            self.arms[v]["effect"][m][horizon], True, effect_settled(self.arms, v, horizon)
                        )
                        for v in variants
                    ),
                ]
                for m in metrics
            ]
            if variants:
                section.parts.append(Table(["Metric", *variants], effects, caption))
        return [section]

    def _by_arm(self, row: Callable[[str, pd.DataFrame], list[Cell | str]]) -> list[list[Cell | str]]:
        return [row(name, own) for name, own in self.figures.advertisers.items()]
