"""The platform's beliefs about a feed: a list model and a pointwise one, fitted to logged pages."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.cache import Arrays, cached, remembered
from auctionlab.common.digests import digest
from auctionlab.common.keys import generator, key
from auctionlab.mechanisms.auctions import Catalog, Lists
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.feed import FeedWorld, Pages, tabulated
from auctionlab.simulator.world import World

if TYPE_CHECKING:
    from auctionlab.prediction.list_model import PageLog

_DISTINCT_PAGES = 100_000
_LOGGED_PAGES = 20_000_000


def with_lists(catalog: Catalog, world: World, scenario: Scenario, earlier: Catalog | None) -> Catalog:
    """`catalog` with beliefs about every list, on a feed. Models in `earlier` are not fitted again."""
    if not isinstance(world, FeedWorld):
        return catalog
    length, shape = len(world.slots), world.ctr.shape
    items = world.organic_traits, world.organic_gmv
    knows_truth = scenario.prediction.type == "oracle" or getattr(scenario.mechanism, "is_oracle", False)
    if knows_truth or not world.ctr.size:
        ad, organic, alone = remembered(
            ("true lists", world), lambda: tabulated(world.page_rates, length, shape)
        )
        return replace(catalog, lists=Lists(ad, organic, alone, world.organic_ctr, world.cvr, *items))

    basis, known = digest(scenario.page, scenario.prediction, scenario.users.response), None
    if earlier and earlier.lists:
        known = earlier.lists.models.get(basis)
    models = known or _fitted(catalog, world, scenario)

    def predict() -> tuple[Array, ...]:
        alone = predicted(catalog, world, models, "pointwise", Pages.without_ad(np.arange(shape[1]), length))
        rates = tabulated(partial(predicted, catalog, world, models, "list"), length, shape)
        return (*rates, (alone / world.slots)[:, :-1].T)

    ad, organic, alone, pointwise = remembered(("lists", world, catalog.pctr, models), predict)
    lists = Lists(ad, organic, alone, pointwise, catalog.pcvr, *items, {basis: models})
    return replace(catalog, lists=lists)


def predicted(
    catalog: Catalog, world: FeedWorld, models: dict[str, Arrays], name: str, pages: Pages
) -> Array:
    """Pages × positions, by the model called "list" or "pointwise"."""
    from auctionlab.prediction.list_model import ListModel, Pointwise, predict_pages

    kind = ListModel if name == "list" else Pointwise
    return predict_pages(kind, models[name], world.slots, _features(catalog, world, pages))


def explored_pages(world: FeedWorld, count: int, *purpose: int | str) -> list[Pages]:
    """Pages with a random ad at a random position, and pages with none, which count as one more position."""
    draws, length = generator(*purpose), len(world.slots)
    profiles, bare = draws.integers(world.ctr.shape[1], size=count), count // (length + 1)
    rows, positions = (draws.integers(bound, size=count - bare) for bound in (len(world.ctr), length))
    return [Pages(profiles[bare:], rows, positions), Pages.without_ad(profiles[:bare], length)]


def _features(catalog: Catalog, world: FeedWorld, pages: Pages) -> Array:
    """The user's traits, the item's, an ad's own pCTR, and whether the item is an ad and is there at all."""
    traits = pages.arranged(world.candidate_traits, world.organic_traits)
    is_ad = pages.is_ad(len(world.slots))
    own_pctr = np.zeros(len(is_ad))
    if pages.rows is not None:
        own_pctr = np.log(catalog.pctr[pages.rows, pages.profiles].clip(min=1e-9) / world.feed.organic_ctr)
    users = np.repeat(catalog.user_features[pages.profiles, None], len(world.slots), axis=1)
    marks = np.stack([is_ad * own_pctr[:, None], is_ad, ~is_ad | (pages.rows is not None)], axis=-1)
    return np.concatenate([users, traits, marks], axis=-1, dtype=np.float32)


def _fitted(catalog: Catalog, world: FeedWorld, scenario: Scenario) -> dict[str, Arrays]:
    from auctionlab.prediction.list_model import ListModel, Pointwise, fit_pages

    def fit() -> dict[str, Arrays]:
        log, seed = _log(catalog, world, scenario), key(scenario.seed, "list model")
        return {
            name: cached("lists", (name, log, seed), partial(fit_pages, kind, log, seed))
            for name, kind in (("list", ListModel), ("pointwise", Pointwise))
        }

    return remembered(("list models", world, catalog.pctr, scenario.prediction, scenario.seed), fit)


def _log(catalog: Catalog, world: FeedWorld, scenario: Scenario) -> "PageLog":
    from auctionlab.prediction.list_model import PageLog

    logged = getattr(scenario.prediction, "pilot_requests", _LOGGED_PAGES)
    count = min(logged, _DISTINCT_PAGES)
    parts = explored_pages(world, count, scenario.seed, "logged pages")
    rates = np.concatenate([world.page_rates(pages) for pages in parts])
    clicks = generator(scenario.seed, "logged clicks").binomial(logged // count, rates)
    features = np.concatenate([_features(catalog, world, pages) for pages in parts])
    return PageLog(features, world.slots, logged // count, clicks)
