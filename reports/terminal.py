"""The short answer that a command prints."""

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from auctionlab.reports import formats
from auctionlab.reports.answers import headline, named_arms, settling_words
from auctionlab.reports.auction_report import gain_sentences, headline_metrics, is_frontier_study
from auctionlab.reports.study_report import conclusions
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.results import Results
from auctionlab.studies.tables import effect_settled


def plain_table(head: list[str], rows: list[list[str]], labels: int = 1) -> Table:
    """A table whose first `labels` columns are words. Users' text is never read as markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, title in enumerate(head):
        table.add_column(title, justify="left" if index < labels else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def show(*parts: RenderableType) -> None:
    Console(highlight=False, markup=False, emoji=False).print(Group(*parts))


def show_run(results: Results) -> None:
    arms = named_arms(results.summary)
    if is_frontier_study(results):
        arms = {BASELINE: arms[BASELINE]}
    metrics = headline_metrics(results)
    mark = {True: "", False: formats.UNSETTLED}
    rows = [
        [
            BASELINE,
            "per request",
            *(
                formats.mean(arms[BASELINE]["metrics"][m], False) + mark[arms[BASELINE]["settled"]]
                for m in metrics
            ),
        ]
    ]
    sentences = [f"{BASELINE}: {settling_words(arms[BASELINE])}."]
    for name in list(arms)[1:]:
        for horizon in ("frozen_bids", "long_run"):
            effects = [arms[name]["effect"][metric][horizon] for metric in metrics]
            cells = [_with_margin(effect) + mark[effect_settled(arms, name, horizon)] for effect in effects]
            rows.append([name if horizon == "frozen_bids" else "", horizon.replace("_", " "), *cells])
        sentences.append(f"{name}: {headline(arms, name)} {settling_words(arms[name])}.")
    sentences += gain_sentences(results)
    sentences += [f"{title}: {words}" for title, words in conclusions(results.summary)]
    if not all(arm["settled"] for arm in results.summary["arms"].values()):
        sentences.append(f"{formats.UNSETTLED} The market had not settled.")
    table = plain_table(["Arm", "", *map(formats.metric_label, metrics)], rows, labels=2)
    show(Text(results.summary["name"], "bold"), "", table, "", *map(Text, sentences))


def _with_margin(effect: formats.Estimate) -> str:
    if not effect or effect["low"] is None or effect["high"] - effect["low"] < 1e-6:
        return formats.mean(effect)
    return f"{formats.mean(effect)} ± {formats.percent(effect['high'] - effect['mean'], False).rstrip('%')}"
