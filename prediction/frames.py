"""The market's CTR and CVR models, fitted to a pandas frame of your own."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.errors import InputError
from auctionlab.common.progress import showing
from auctionlab.prediction.batches import page_starts
from auctionlab.prediction.columns import Columns, require
from auctionlab.prediction.encoding import Encoding
from auctionlab.prediction.fitted import FittedModel, held_out_signal, model_options
from auctionlab.prediction.model import NETWORKS, TowerModel

MOST_PAGE_ROWS = 200
_SMALL_FRAME = 200_000


class NoSignalWarning(UserWarning):
    """The features predict held-out rows no better than the mean rate does."""


def fit_model(
    frame: pd.DataFrame,
    model: str | Mapping[str, Any] = "esmm",
    *,
    click: str | None = "clicked",
    conversion: str | None = None,
    categories: Sequence[str] = (),
    numbers: Sequence[str] = (),
    history: str | None = None,
    position: str | None = None,
    page: str | None = None,
    user: str | None = None,
    impressions: str | None = None,
    weight: str | None = None,
    maturity: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> FittedModel:
    """Fit a model, named as in a scenario, to a frame of impressions. The other arguments name columns.

    `categories`, `numbers` and `history` (lists of past items) are the features. `click` is None where
    every row is a click. `position` starts at 1. `page` and `user` group rows for the listwise losses and
    the scores. With `impressions`, clicks and conversions are counts. `weight` multiplies a row.
    `maturity` is the chance that the row's conversion would be in by now.
    """
    columns = Columns(click, conversion, position, page, user, impressions, weight, maturity)
    categories, numbers = (
        [names] if isinstance(names, str) else list(names) for names in (categories, numbers)
    )
    features = [*categories, *numbers, *filter(None, [history])]
    require(frame, [*features, *columns.names])
    options = model_options(model, {"ensemble": 5 if len(frame) < _SMALL_FRAME else 1})
    if not (click or conversion):
        raise InputError("there is nothing to predict. Name the column of clicks, of conversions, or both.")
    if not features:
        raise InputError("there is nothing to predict from. Name columns in categories, numbers or history.")
    if leaked := {click, conversion} & set(features):
        raise InputError(f"column '{leaked.pop()}' is an outcome, so it cannot be a feature.")
    if NETWORKS[options.type].by_page and not (page and click):
        raise InputError(f"{options.type} learns from the clicks on whole pages. Name both page and click.")

    encoding = Encoding.learn(frame, categories, numbers, history)
    log, _ = columns.log(frame, encoding.apply(frame))
    log = log if log.impressions.all() else log[log.impressions > 0]
    if not log.clicks.any():
        raise InputError("the frame holds no click, so there is nothing to learn from.")
    if NETWORKS[options.type].by_page and np.diff(page_starts(log)).max() > MOST_PAGE_ROWS:
        raise InputError(f"column '{page}' has a page of over {MOST_PAGE_ROWS} rows, which is the limit.")
    network = TowerModel(options)
    with showing(progress):
        network.fit(log, seed)
    fitted = FittedModel(network, columns, encoding, held_out_signal(network, columns, log, seed))
    for target, found in fitted.has_signal.items():
        if not found:
            message = (
                f"no signal for {target}: on held-out rows, the features do no better than the mean rate."
            )
            warnings.warn(message, NoSignalWarning, stacklevel=2)
    return fitted
