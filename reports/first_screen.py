"""What a run answers first, on the page and in the terminal."""

from collections.abc import Mapping
from typing import Any

from auctionlab.reports.answers import headline, leader, named_arms, settling_words
from auctionlab.reports.auction_report import gain_sentences, is_frontier_study, weighs_more_than_revenue
from auctionlab.reports.formats import metric_label, number, setting
from auctionlab.reports.model_report import compared_aucs
from auctionlab.reports.page import Cell, Table
from auctionlab.reports.study_report import conclusions
from auctionlab.studies.results import Results
from auctionlab.studies.summary import effect_settled

_MOST_CARDS = 3


class FirstScreen:
    def __init__(self, results: Results) -> None:
        self.arms = named_arms(results.summary)
        self.variants = [] if is_frontier_study(results) else list(self.arms)[1:]
        self.has_cards = len(self.variants) <= _MOST_CARDS
        self.aims = ("objective", "revenue") if weighs_more_than_revenue(results) else ("revenue",)
        self.metrics = (*self.aims, "welfare", "bid_ratio")
        self.aucs = compared_aucs(results)
        self.conclusions = [*gain_sentences(results), *conclusions(results.summary)]
        if not self.has_cards:
            self.conclusions.insert(0, ("Variants", leader(self.arms, self.aims[0])))

    def verdict(self, name: str) -> str:
        return headline(self.arms, name, self.aims)

    def settling(self, name: str) -> str:
        return settling_words(self.arms[name]["settling"])

    def quality(self, name: str) -> str:
        """How well an arm's models rank, where the arms' models differ."""
        scores = ", ".join(f"{label} {number(aucs.get(name))}" for label, aucs in self.aucs.items())
        return scores and f"{scores}."

    def effect(self, name: str, metric: str, horizon: str = "long_run") -> Cell:
        found = self.arms[name]["effect"][metric][horizon]
        return Cell.of(found, True, effect_settled(self.arms, name, horizon))

    def overview(self) -> Table:
        """A row for each variant, the best first."""

        def merit(name: str) -> float:
            effect = self.arms[name]["effect"][self.aims[0]]["long_run"]
            return float(effect["mean"]) if effect else 0

        rows: list[list[Cell | str]] = [
            [
                Cell(name, _changes(self.arms[name]["changes"]), is_label=True),
                *(self.effect(name, metric) for metric in self.metrics),
                self.effect(name, self.aims[0], "frozen_bids"),
                *(Cell(number(aucs.get(name))) for aucs in self.aucs.values()),
            ]
            for name in sorted(self.variants, key=merit, reverse=True)
        ]
        frozen = f"{metric_label(self.aims[0])}, frozen bids"
        return Table(["Variant, in the long run", *map(metric_label, self.metrics), frozen, *self.aucs], rows)


def _changes(changes: Mapping[str, Any]) -> str:
    return "; ".join(f"{key} → {setting(change['variant'])}" for key, change in changes.items())
