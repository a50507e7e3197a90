"""How well a feed's list model and pointwise model predict clicks, on pages that training never saw."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.common.keys import generator
from auctionlab.prediction.metrics import auc, ece, log_loss
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.feed import FeedWorld, Pages
from auctionlab.simulator.feed_beliefs import explored_pages, predicted
from auctionlab.simulator.policy import Policy
from auctionlab.studies.estimates import ratio

_PAGES, _SHOWINGS = 40_000, 1000


def list_model_tables(scenario: Scenario) -> dict[str, pd.DataFrame]:
    """The table `list_model`, if the baseline learns one. The true rates are scored too, as the ceiling."""
    if not scenario.page.feed:
        return {}
    policy = Policy.founding(scenario)
    world, lists = policy.world, policy.catalog.lists
    if not (isinstance(world, FeedWorld) and lists and lists.models):
        return {}
    [models] = lists.models.values()
    pages, length = explored_pages(world, _PAGES, scenario.seed, "held-out pages")[0], len(world.slots)
    clicks = generator(scenario.seed, "held-out clicks").binomial(_SHOWINGS, world.page_rates(pages)).ravel()
    shown = np.full(len(clicks), _SHOWINGS)
    layouts = (pages.positions[:, None] * length + np.arange(length)).ravel()
    contenders: dict[str, Callable[[Pages], Array]] = {
        name: partial(predicted, policy.catalog, world, models, name) for name in ("pointwise", "list")
    }
    rows = []
    for name, predict in (contenders | {"truth": world.page_rates}).items():
        rates = predict(pages).ravel().astype(float)
        pcoc = ratio(np.bincount(layouts, rates * shown), np.bincount(layouts, clicks), 1)
        figures = {metric.__name__: metric(rates, clicks, shown) for metric in (auc, log_loss, ece)}
        rows.append({"model": name, **figures, "pcoc_error": abs(pcoc - 1).mean()})
    return {"list_model": pd.DataFrame(rows)}
