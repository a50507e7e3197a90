"""The short answer that a command prints."""

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from auctionlab.reports import formats
from auctionlab.reports.first_screen import FirstScreen
from auctionlab.scenarios.schema import BASELINE
from auctionlab.studies.results import Results
from auctionlab.studies.summary import effect_settled


def plain_table(head: list[str], rows: list[list[str]]) -> Table:
    """A table whose first column is words. Users' text is never read as markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, title in enumerate(head):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def show(*parts: RenderableType) -> None:
    Console(highlight=False, markup=False, emoji=False).print(Group(*parts))


def show_run(results: Results) -> None:
    first = FirstScreen(results)
    arms, metrics = first.arms, first.metrics
    levels = [formats.mean(arms[BASELINE]["metrics"][m], False) for m in metrics]
    rows = [[BASELINE], ["  per request", *(_marked(level, arms[BASELINE]["settled"]) for level in levels)]]
    sentences = [_joined(f"{BASELINE}:", first.quality(BASELINE), f"{first.settling(BASELINE)}.")]
    for name in first.variants:
        rows.append([name])
        for horizon in ("frozen_bids", "long_run"):
            effects = [arms[name]["effect"][metric][horizon] for metric in metrics]
            cells = [_marked(_with_margin(effect), effect_settled(arms, name, horizon)) for effect in effects]
            rows.append(["  " + horizon.replace("_", " "), *cells])
        sentences.append(
            _joined(f"{name}:", first.verdict(name), first.quality(name), f"{first.settling(name)}.")
        )
    sentences += [f"{title}: {words}" for title, words in first.conclusions]
    if not all(arm["settled"] for arm in results.summary["arms"].values()):
        sentences.append(f"{formats.UNSETTLED} The market had not settled.")
    table = plain_table(["Arm", *map(formats.metric_label, metrics)], rows)
    show(Text(results.summary["name"], "bold"), "", table, "", *map(Text, sentences))


def _marked(figure: str, settled: bool) -> str:
    return figure if settled or figure == formats.MISSING else figure + formats.UNSETTLED


def _joined(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _with_margin(effect: formats.Estimate) -> str:
    if not effect or effect["low"] is None or effect["high"] - effect["low"] < 1e-6:
        return formats.mean(effect)
    return f"{formats.mean(effect)} ± {formats.percent(effect['high'] - effect['mean'], False).rstrip('%')}"
