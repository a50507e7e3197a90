"""Pages that were shown and what came of them, and the pilots that give the platform its first ones."""

from dataclasses import dataclass

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.scenarios.distributions import drawn_per_request
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.world import World

_DISTINCT_PAGES = 40_000
_MOST_RANKED = 20_000_000
_MOST_IMPRESSIONS = 400_000
_UNKNOWN_BIDS, _KNOWN_BIDS = 0.3, 0.001
"""The log sd of multipliers in a ranked pilot: for the many ways that bids may go, or just to break ties."""


@dataclass(frozen=True)
class Shown:
    """One entry for each ad on each distinct page, page by page. See `Log` for the counts."""

    pages: Array
    profiles: Array
    ads: Array
    positions: Array
    exposure: Array
    impressions: Array
    clicks: Array
    conversions: Array
    maturity: Array

    def evidence(self, pctr: Array, pcvr: Array) -> list[tuple[Array, Array, Array]]:
        """For CTR and for CVR: the predicted rates, the events, and the trials that the rates multiply."""
        return [
            (pctr, self.clicks, self.impressions * self.exposure),
            (pcvr, self.conversions, self.clicks * self.maturity),
        ]


@dataclass(frozen=True)
class Ranking:
    """A pilot's auction: each candidate's score for each profile, times a lognormal multiplier."""

    scores: Array
    spread: float


def bid_spread(scenario: Scenario) -> float:
    is_known = all(
        group.rule.type == "truthful" and group.daily_budget is None and not drawn_per_request(group.value)
        for group in scenario.advertisers.values()
    )
    return _KNOWN_BIDS if is_known else _UNKNOWN_BIDS


def pilot_pages(
    world: World, count: int, draws: np.random.Generator, ranking: Ranking | None = None
) -> tuple[Array, Array]:
    """Profiles, and their pages' candidates (slots × pages): at random, or ranked."""
    candidates, profile_count = world.ctr.shape
    profiles = draws.integers(profile_count, size=count, dtype=np.int32)
    merit = draws.standard_normal((count, candidates), np.float32)
    if ranking:
        merit = np.exp(ranking.spread * merit) * ranking.scores.T[profiles]
    winners = world.lay_out(np.argsort(-merit, axis=1).T, draws)
    return profiles, np.ascontiguousarray(winners, np.int32)


def run_pilot(
    world: World,
    requests: int,
    draws: np.random.Generator,
    ranking: Ranking | None = None,
    exact: bool = False,
) -> tuple[Shown, Array]:
    """A pilot, and each entry's row in the world's tables. An `exact` one holds expected counts.

    Each page is shown equally often, so a long history costs no more than a short one.
    """
    most = min(_DISTINCT_PAGES, max(2000, _MOST_RANKED // len(world.ctr)))
    repeats = -(-requests // min(most, _MOST_IMPRESSIONS // len(world.exposure)))
    profiles, winners = pilot_pages(world, requests // repeats, draws, ranking)
    pages, slots = np.nonzero(winners.T >= 0)
    rows, seen_by = winners[slots, pages], profiles[pages]
    happen = np.multiply if exact else draws.binomial
    impressions = np.full(len(pages), repeats)
    clicks = happen(impressions, world.click_rates(profiles, winners)[slots, pages].clip(max=1))
    conversions = happen(clicks, world.cvr[rows, seen_by])
    ads, exposure = world.ads_at(seen_by, rows), world.exposure.mean(axis=1)[slots]
    counts = impressions, clicks, conversions, np.ones(len(pages))
    return Shown(pages, seen_by, ads, slots, exposure, *counts), rows
