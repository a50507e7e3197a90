"""The figures of a run's report."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from auctionlab.reports.drawing import INK, MUTED, PALETTE, Drawing, as_percent, colours, drawing, shortened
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
        self.advertisers = _advertisers(results.advertisers, arms)

    def time_paths(self) -> Markup:
        metrics = ("revenue", "welfare", "bid_ratio")
        first, last = self.results.summary["long_run_days"]
        with _panels(len(metrics), height=3) as figure:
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
        with _panels(2) as figure:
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
        with _panels(len(self.labels), sharex=True, sharey=True) as figure:
            for axes, (arm, label) in zip(figure.panels, self.labels.items(), strict=True):
                own = self._of(arm)
                values, bids = ratio(own.truthful_bids, own.auctions), ratio(own.bids, own.auctions)
                axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle="--")
                _dots(axes, values, bids, own)
                axes.set(title=label, xlabel="Value per click")
            figure.panels[0].set(ylabel="Bid per click")
            figure.legend(_OBJECTIVE_LEGEND | {"Truthful": {"color": MUTED, "linestyle": "--"}})
        return figure.svg

    def winners_and_losers(self) -> Markup:
        variants = [arm for arm in self.labels if arm != BASELINE]
        base = self._of(BASELINE)
        with _panels(len(variants), sharey=True) as figure:
            for axes, arm in zip(figure.panels, variants, strict=True):
                change = self.payoff_changes(arm).reindex(base.index)
                share = ratio(base.spend, self.advertisers[BASELINE].spend.sum(), 0)
                axes.axhline(0, color=INK, linewidth=0.8)
                _dots(axes, share, change.clip(-1, 1), base)
                axes.set(title=self.labels[arm], xlabel="Share of baseline spend")
                as_percent(axes.xaxis)
                as_percent(axes.yaxis)
            figure.panels[0].set(ylabel="Change in payoff ÷ value")
            figure.legend(_OBJECTIVE_LEGEND)
        return figure.svg

    def attainment(self) -> Markup:
        with _panels(len(self.labels), sharex=True, sharey=True) as figure:
            for axes, (arm, label) in zip(figure.panels, self.labels.items(), strict=True):
                own = self._of(arm)
                used, of_target = np.nan_to_num(ratio(own.spend, own.budget)), ratio(own.spend, own.allowance)
                for line in (axes.axhline, axes.axvline):
                    line(1, color=MUTED, linewidth=0.8, linestyle="--")
                _dots(axes, used, of_target, own)
                axes.set(title=label, xlabel="Budget spent", xlim=(-0.05, 1.08))
                as_percent(axes.xaxis)
                as_percent(axes.yaxis)
            figure.panels[0].set(ylabel="Spend ÷ what the target allows")
            figure.legend(_OBJECTIVE_LEGEND)
        return figure.svg

    def payoff_changes(self, arm: str) -> pd.Series:
        """The change in what each baseline advertiser maximizes, over the larger of its two values."""
        base = self.advertisers[BASELINE]
        variant = self.advertisers[arm][["value", "spend"]].reindex(base.index, fill_value=0)
        change = variant.value - base.value - (variant.spend - base.spend) * (base.objective == "utility")
        return pd.Series(ratio(change, np.maximum(base.value, variant.value), 0), base.index)

    def _of(self, arm: str) -> pd.DataFrame:
        """An arm's advertisers: where there are very many, an even sample by spend."""
        own = self.advertisers[arm].sort_values("spend", ascending=False)
        return own.iloc[:: 1 + len(own) // _MOST_POINTS]


def _advertisers(table: pd.DataFrame, arms: list[str]) -> dict[str, pd.DataFrame]:
    """By arm, each advertiser's long run summed over replications. `gain` is `could_gain` times spend."""
    table = table[table.arm.isin(arms)].assign(gain=lambda own: own.could_gain * own.spend)
    by_advertiser = table.groupby(["arm", "advertiser", "group", "objective"], sort=False)
    totals = by_advertiser.sum(min_count=1).reset_index().set_index("advertiser")
    rows = totals.groupby("arm").indices
    return {arm: totals.iloc[rows.get(arm, [])] for arm in arms}


def _dots(axes: Axes, across: ArrayLike, up: ArrayLike, advertisers: pd.DataFrame) -> None:
    axes.scatter(across, up, s=18, c=advertisers.objective.map(_OBJECTIVE_COLOURS).tolist(), alpha=0.8, lw=0)


def _panels(count: int, **options: Any) -> AbstractContextManager[Drawing]:
    return drawing(count, 4 if count in (4, 7, 8) else 3, only_numbers=True, **options)
