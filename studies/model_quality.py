"""How good each arm's predictions are, against the truth that only a simulator has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator, key, uniforms
from auctionlab.prediction.metrics import METRICS, reliability, scores
from auctionlab.scenarios.schedule import on_day, scheduled_days
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.exchange import Served
from auctionlab.simulator.fatigue import Wear
from auctionlab.simulator.market import Market
from auctionlab.simulator.pilots import pilot_pages
from auctionlab.simulator.policy import Policy
from auctionlab.studies.gauge import Gauge, Readings

_SAMPLED = key("model quality")
_IMPRESSIONS = 30_000
"""In each sample. Outcomes are expectations, so only the choice of pages is left to chance."""


@dataclass(frozen=True)
class Impressions:
    """Predicted and true chances, one entry for each ad shown."""

    pages: Array
    profiles: Array
    pclick: Array
    click: Array
    pcvr: Array
    cvr: Array
    latent_cvr: Array

    @classmethod
    def of(
        cls,
        policy: Policy,
        pages: Array,
        profiles: Array,
        winners: Array,
        pclicks: Array,
        attention: Array | float = 1.0,
        conversion_factor: float = 1.0,
    ) -> "Impressions":
        world = policy.world
        page, slot = np.nonzero(winners.T >= 0)
        pairs = winners[slot, page], profiles[page]
        latent = world.cvr if world.latent_cvr is None else world.latent_cvr
        cvr, latent_cvr = (
            (table[pairs].astype(float) * conversion_factor).clip(max=1) for table in (world.cvr, latent)
        )
        clicks = world.click_rates(profiles, winners) * attention
        pclick, click = (chances[slot, page].astype(float) for chances in (pclicks, clicks))
        return cls(
            pages[page], pairs[1], pclick, click, policy.catalog.pcvr[pairs].astype(float), cvr, latent_cvr
        )

    def tasks(self) -> Iterator[tuple[str, str, Array, Array, Array]]:
        """What is predicted, on which impressions, and then its predictions, expected events and trials."""
        everyone, conversions = np.ones(len(self.click)), self.click * self.cvr
        forgone = (self.latent_cvr - conversions).clip(0, 1 - self.click)
        yield "ctr", "all", self.pclick, self.click, everyone
        yield "cvr", "clicked", self.pcvr, conversions, self.click
        yield "cvr", "unclicked", self.pcvr, forgone, 1 - self.click
        yield "cvr", "all", self.pcvr, self.latent_cvr, everyone
        yield "ctcvr", "all", self.pclick * self.pcvr, conversions, everyone


def random_pages(policy: Policy, luck: int) -> Impressions:
    """A test that is the same for every model, since no model chose its ads."""
    world = policy.world
    count = min(_IMPRESSIONS // len(world.exposure), max(1000, 4_000_000 // len(world.ctr)))
    profiles, winners = pilot_pages(world, count, generator(luck, "test pages"))
    pclicks = policy.catalog.pctr[winners, profiles] * world.exposure.mean(axis=1)[: len(winners), None]
    return Impressions.of(policy, np.arange(count), profiles, winners, pclicks)


def judged(samples: Mapping[str, Impressions]) -> Readings:
    """The tables `models` and `reliability`."""
    labels = ("pages", "target", "impressions")
    models: dict[str, list[object]] = {name: [] for name in (*labels, *METRICS, "error")}
    bins: dict[str, list[object]] = {name: [] for name in (*labels, "bin", "predicted", "actual", "trials")}
    for pages, sample in samples.items():
        for target, impressions, predicted, events, trials in sample.tasks():
            label = dict(zip(labels, (pages, target, impressions), strict=True))
            error = abs(predicted * trials - events).sum() / events.sum() if events.any() else np.nan
            row = scores(predicted, events, trials, sample.profiles, sample.pages) | {"error": error}
            for name, value in {**label, **row}.items():
                models[name].append(value)
            curve = reliability(predicted, events, trials)
            for name, column in bins.items():
                column.extend(curve[name] if name in curve else [label[name]] * len(curve["bin"]))
    return {
        name: {title: np.array(column, str if title in labels else float) for title, column in table.items()}
        for name, table in (("models", models), ("reliability", bins))
    }


class ModelQuality(Gauge):
    """Judges a sample of the long run's served pages, and the last day's model on random pages."""

    def __init__(self, market: Market) -> None:
        super().__init__(market)
        plan = market.plan
        requests = plan.traffic.requests_per_day * (plan.days - plan.first_long_run_day)
        self.share = _IMPRESSIONS / len(plan.page.slots) / requests
        self.parts: list[Impressions] = []

    @staticmethod
    def is_wanted(arms: Mapping[str, Scenario]) -> bool:
        """Where predictions are a subject: anything but one plain `esmm` or `oracle` in a plain world."""
        used = [on_day(arm, day) for arm in arms.values() for day in (0, *scheduled_days(arm))]
        first = used[0].prediction
        is_plain = first.type in ("esmm", "oracle") and first == type(first)(type=first.type)
        return not is_plain or any(
            one.prediction != first or one.users.response.neighbours or one.users.response.hidden_cause
            for one in used
        )

    def see(self, served: Served) -> None:
        market = self.market
        if market.day < market.plan.first_long_run_day:
            return
        kept = np.flatnonzero(uniforms(_SAMPLED, served.requests.keys) < self.share)
        if not len(kept):
            return
        requests, outcome, wear = served.requests[kept], served.outcome, market.forces.get(Wear)
        self.parts.append(
            Impressions.of(
                served.policy,
                requests.keys,
                requests.profiles,
                outcome.winners.take(kept, 1),
                outcome.predicted_clicks(served.auctions)[:, kept],
                wear.visitors(requests)[1] if isinstance(wear, Wear) else 1.0,
                market.traffic.conversion_factor,
            )
        )

    def readings(self) -> Readings:
        samples = {}
        if self.market.policy.world.ctr.size:
            samples["random"] = random_pages(self.market.policy, self.market.luck)
        if self.parts:
            columns = ([getattr(part, field.name) for part in self.parts] for field in fields(Impressions))
            samples["served"] = Impressions(*map(np.concatenate, columns))
        return judged(samples)
