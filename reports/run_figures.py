"""The figures of a run's report."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from auctionlab.reports.drawing import INK, MUTED, PALETTE, as_percent, colours, drawing, shortened
from auctionlab.reports.formats import OBJECTIVE_LABELS, UNSETTLED, metric_label
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.estimates import half_width, ratio
from auctionlab.studies.results import Results

MOST_ARMS_DRAWN = 9
_MOST_POINTS = 400
_OBJECTIVE_COLOURS = dict(zip(OBJECTIVE_LABELS, PALETTE, strict=False))
_OBJECTIVE_LEGEND = {
    label: {"color": _OBJECTIVE_COLOURS[objective], "marker": "o", "linestyle": ""}
    for objective, label in OBJECTIVE_LABELS.items()
}


class RunFigures:
    def __init__(self, results: Results, arms: list[str]) -> None:
        self.results = results
        summaries = results.summary["arms"]
        self.labels = {
            arm: shortened(arm) + ("" if summaries[arm]["settled"] else f" {UNSETTLED}")
            for arm in arms[:MOST_ARMS_DRAWN]
        }
        self.colours = colours(self.labels, BASELINE)
        self.advertisers = _advertisers(results.advertisers)

    def time_paths(self) -> Markup:
        metrics = ("revenue", "welfare", "bid_ratio")
        first, last = self.results.summary["long_run_days"]
        with drawing(len(metrics), height=3) as figure:
            for axes, metric in zip(figure.panels, metrics, strict=True):
                axes.axvspan(first - 0.5, last + 0.5, color="#f1f4f7", zorder=0)
                for arm, days in self.results.days.groupby("arm", sort=False):
                    if arm in self.labels:
                        paths = days[metric].to_numpy().reshape(-1, last + 1)
                        centre, colour = paths.mean(axis=0), self.colours[arm]
                        axes.plot(
                            centre, color=colour, linewidth=1.5, marker="o" if last < 8 else "", markersize=3
                        )
                        if len(paths) > 1:
                            half = half_width(paths)
                            axes.fill_between(
                                range(last + 1), centre - half, centre + half, color=colour, alpha=0.18, lw=0
                            )
                axes.set(
                    title=metric_label(metric) + (" per request" if metric != "bid_ratio" else ""),
                    xlabel="Day",
                )
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            figure.legend({self.labels[arm]: colour for arm, colour in self.colours.items()})
        return figure.svg

    def last_rounds(self) -> Markup:
        """One replication's last rounds, where a cycle that daily means hide can be seen."""
        rounds = self.results.rounds
        with drawing(2) as figure:
            for arm, colour in self.colours.items():
                last = rounds[(rounds.arm == arm) & (rounds.replication == 0)].tail(72)
                figure.panels[0].plot(
                    last["round"], ratio(last.spend, last.requests), color=colour, linewidth=1
                )
                figure.panels[1].plot(last["round"], last.bid_ratio, color=colour, linewidth=1)
            figure.panels[0].set(title="Revenue per request", xlabel="Round")
            figure.panels[1].set(title=metric_label("bid_ratio"), xlabel="Round")
            figure.legend({self.labels[arm]: colour for arm, colour in self.colours.items()})
        return figure.svg

    def bids_against_values(self) -> Markup:
        with drawing(len(self.labels), _columns(len(self.labels)), sharex=True, sharey=True) as figure:
            for axes, (arm, label) in zip(figure.panels, self.labels.items(), strict=True):
                own = self._of(arm)
                values, bids = ratio(own.truthful_bids, own.auctions), ratio(own.bids, own.auctions)
                axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle="--")
                axes.scatter(
                    values, bids, s=18, c=own.objective.map(_OBJECTIVE_COLOURS).tolist(), alpha=0.8, lw=0
                )
                axes.set(title=label, xlabel="Value per click")
            figure.panels[0].set(ylabel="Bid per click")
            figure.legend(_OBJECTIVE_LEGEND | {"Truthful": {"color": MUTED, "linestyle": "--"}})
        return figure.svg

    def winners_and_losers(self) -> Markup:
        variants = [arm for arm in self.labels if arm != BASELINE]
        base = self._of(BASELINE)
        with drawing(len(variants), _columns(len(variants)), sharey=True) as figure:
            for axes, arm in zip(figure.panels, variants, strict=True):
                change = payoff_changes(self.advertisers, arm).reindex(base.index)
                share = ratio(base.spend, self.advertisers.spend[self.advertisers.arm == BASELINE].sum(), 0)
                axes.axhline(0, color=INK, linewidth=0.8)
                axes.scatter(
                    share,
                    change.clip(-1, 1),
                    s=18,
                    c=base.objective.map(_OBJECTIVE_COLOURS).tolist(),
                    alpha=0.8,
                    lw=0,
                )
                axes.set(title=self.labels[arm], xlabel="Share of baseline spend")
                as_percent(axes.xaxis)
                as_percent(axes.yaxis)
            figure.panels[0].set(ylabel="Change in payoff ÷ value")
            figure.legend(_OBJECTIVE_LEGEND)
        return figure.svg

    def attainment(self) -> Markup:
        with drawing(len(self.labels), _columns(len(self.labels)), sharex=True, sharey=True) as figure:
            for axes, (arm, label) in zip(figure.panels, self.labels.items(), strict=True):
                own = self._of(arm)
                used, of_target = np.nan_to_num(ratio(own.spend, own.budget)), ratio(own.spend, own.allowance)
                for line in (axes.axhline, axes.axvline):
                    line(1, color=MUTED, linewidth=0.8, linestyle="--")
                axes.scatter(
                    used, of_target, s=18, c=own.objective.map(_OBJECTIVE_COLOURS).tolist(), alpha=0.8, lw=0
                )
                axes.set(title=label, xlabel="Budget spent", xlim=(-0.05, 1.08))
                as_percent(axes.xaxis)
                as_percent(axes.yaxis)
            figure.panels[0].set(ylabel="Spend ÷ what the target allows")
            figure.legend(_OBJECTIVE_LEGEND)
        return figure.svg

    def _of(self, arm: str) -> pd.DataFrame:
        """An arm's advertisers: where there are very many, an even sample by spend."""
        own = (
            self.advertisers[self.advertisers.arm == arm]
            .set_index("advertiser")
            .sort_values("spend", ascending=False)
        )
        return own.iloc[:: 1 + len(own) // _MOST_POINTS]


def _advertisers(table: pd.DataFrame) -> pd.DataFrame:
    """Each advertiser's long run, summed over replications."""
    totals = (
        table.groupby(["arm", "advertiser", "group", "objective"], sort=False).sum(min_count=1).reset_index()
    )
    return totals.assign(payoff=totals.value - totals.spend * (totals.objective == "utility"))


def payoff_changes(advertisers: pd.DataFrame, arm: str) -> pd.Series:
    """The change in what each baseline advertiser maximizes, over the larger of its two values."""
    base, variant = (advertisers[advertisers.arm == name].set_index("advertiser") for name in (BASELINE, arm))
    variant = variant[["value", "spend"]].reindex(base.index, fill_value=0)
    payoff = variant.value - variant.spend * (base.objective == "utility")
    return pd.Series(ratio(payoff - base.payoff, np.maximum(base.value, variant.value), 0), base.index)


def _columns(panels: int) -> int:
    return 4 if panels in (4, 7, 8) else 3
