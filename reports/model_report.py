"""The report's comparison of the arms' CTR and CVR predictions."""

import pandas as pd
from markupsafe import Markup
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from auctionlab.reports.drawing import MUTED, colours, drawing
from auctionlab.reports.formats import MISSING, number, percent
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.reports.run_figures import MOST_ARMS_DRAWN
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.results import Results
from auctionlab.studies.summary import effect_settled

_TASKS = {
    ("ctr", "all"): "CTR on all impressions",
    ("cvr", "clicked"): "CVR on clicked impressions",
    ("cvr", "all"): "CVR on all impressions",
}
_UNCLICKED = {("cvr", "unclicked"): "CVR on unclicked impressions, had they been clicked"}
_AUCS = {("ctr", "all"): "CTR AUC", ("cvr", "clicked"): "CVR AUC"}
_METRICS = {
    "auc": "AUC",
    "gauc": "GAUC",
    "ndcg": "NDCG@10",
    "log_loss": "Log loss",
    "ece": "ECE",
    "error": "Error",
    "predicted_over_actual": "Predicted ÷ actual",
}


def compared_aucs(results: Results) -> dict[str, dict[str, float]]:
    """Each arm's AUCs on random pages, if a variant changes the predictions."""
    changed = (key for arm in results.summary["arms"].values() for key in arm.get("changes", ()))
    if "models" not in results.tables or not any(key.startswith("prediction") for key in changed):
        return {}
    scores = results.models[results.models.pages == "random"].dropna(subset="auc")
    by_task = dict(list(scores.groupby(["target", "impressions"])))
    return {
        label: by_task[task].groupby("arm").auc.mean().to_dict()
        for task, label in _AUCS.items()
        if task in by_task
    }


def model_sections(results: Results) -> list[Section]:
    if "models" not in results.tables or results.models.empty:
        return []
    means = results.models.groupby(["pages", "target", "impressions", "arm"]).mean(numeric_only=True)
    arms = results.summary["arms"]

    def cell(where: tuple[str, ...], metric: str) -> Cell:
        value = means[metric].get(where)
        if value is None:
            return Cell(MISSING)
        return Cell(
            percent(value, False) if metric == "error" else number(value, 3 if metric == "ece" else 4)
        )

    def quality(task: tuple[str, str], caption: str) -> Table:
        rows: list[list[Cell | str]] = [
            [arm, *(cell(("random", *task, arm), metric) for metric in _METRICS)] for arm in arms
        ]
        return Table(["Arm", *_METRICS.values()], rows, f"{caption}.")

    def worth(arm: str) -> list[Cell | str]:
        return [
            arm,
            _model(results, arm),
            *(_outcome(results, arm, metric) for metric in ("revenue", "welfare")),
            *(cell(("random", *task, arm), "auc") for task in _AUCS),
            *(cell(("served", target, "all", arm), "predicted_over_actual") for target in ("ctr", "ctcvr")),
        ]

    text = (
        "Revenue and welfare per request in the long run, with the change from the baseline. The last two "
        "columns are predicted over true expected events, on the ads that each arm served. Intervals hold "
        "for these fits: another seed draws another pilot, which can matter more."
    )
    if not any(_model(results, arm) == "oracle" for arm in arms):
        text += " Add the variant {prediction: oracle} to see what perfect predictions would yield."
    head = ["Arm", "Model", "Revenue", "Welfare", *_AUCS.values(), "Clicks ÷ true", "Conversions ÷ true"]
    fairness = (
        "All arms meet the same random pages, and are scored against true chances, so an oracle marks the "
        "best possible. GAUC is within a user profile and NDCG within a page. Error is the mean gap to the "
        "true rate, as a share of it. Models are calibrated on winners, so they may be off on these pages."
    )
    plots = "Reliability, by tenths of the predictions. Below the dashed line a model predicts too much."
    if results.scenario["users"]["response"].get("hidden_cause"):
        plots += " Under a hidden cause, even an oracle's CVR is right only for those who click."
    return [
        Section(
            "What each model is worth",
            [
                text,
                Table(head, [worth(arm) for arm in arms]),
                plots,
                _reliability(results.reliability, list(arms)[:MOST_ARMS_DRAWN]),
            ],
        ),
        Section(
            "How good each model is",
            [fairness, *(quality(task, caption) for task, caption in (_TASKS | _UNCLICKED).items())],
        ),
    ]


def _model(results: Results, arm: str) -> str:
    change = results.summary["arms"][arm].get("changes", {}).get("prediction.type")
    return str(change["variant"] if change else results.scenario["prediction"]["type"])


def _outcome(results: Results, name: str, metric: str) -> Cell:
    arms = results.summary["arms"]
    level = number(arms[name]["metrics"][metric]["mean"])
    if name == BASELINE:
        return Cell(level, unsettled=not arms[name]["settled"])
    effect = Cell.of(arms[name]["effect"][metric]["long_run"])
    note = f"{effect.text} ({effect.note})" if effect.note else effect.text
    return Cell(level, note, effect.tone, not effect_settled(arms, name, "long_run"))


def _reliability(bins: pd.DataFrame, arms: list[str]) -> Markup:
    palette = colours(arms, BASELINE)
    panels = [(pages, task) for pages in ("served", "random") for task in _TASKS]
    with drawing(len(panels), height=2.9, only_numbers=True) as figure:
        for axes, (pages, task) in zip(figure.panels, panels, strict=True):
            own = bins[(bins.pages == pages) & (bins.target == task[0]) & (bins.impressions == task[1])]
            own = own[(own.predicted > 0) & (own.actual > 0) & own.arm.isin(arms)]
            axes.set(title=f"{_TASKS[task]}, {pages} pages", xlabel="Predicted", ylabel="True")
            if own.empty:
                continue
            for arm, colour in palette.items():
                curve = own[own.arm == arm].groupby("bin")[["predicted", "actual"]].mean()
                axes.plot(
                    curve.predicted, curve.actual, color=colour, linewidth=1.2, marker="o", markersize=2.5
                )
            rates = own[["predicted", "actual"]].to_numpy()
            ends = (0.8 * rates.min(), 1.25 * rates.max())
            axes.plot(ends, ends, color=MUTED, linestyle="--", linewidth=1, zorder=1)
            axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ends[1] < 100 * ends[0] else (1,)))
                axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
                axis.set_minor_formatter(NullFormatter())
        figure.legend(palette)
    return figure.svg
