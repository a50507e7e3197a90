"""How good predicted rates are. Each row has `events` out of `trials`, as counts or as expectations."""

import numpy as np

from auctionlab.common.arrays import Array

METRICS = ("auc", "gauc", "ndcg", "log_loss", "ece", "predicted_over_actual")
_BINS = 10
_NDCG_DEPTH = 10


def scores(
    predicted: Array, events: Array, trials: Array, users: Array | None, pages: Array | None
) -> dict[str, float]:
    """All of `METRICS`. One that the rows cannot give is NaN."""
    return {
        "auc": auc(predicted, events, trials),
        "gauc": np.nan if users is None else gauc(predicted, events, trials, users),
        "ndcg": np.nan if pages is None else ndcg(predicted, events, trials, pages),
        "log_loss": log_loss(predicted, events, trials),
        "ece": ece(predicted, events, trials),
        "predicted_over_actual": _over(predicted @ trials, events.sum()),
    }


def auc(predicted: Array, events: Array, trials: Array) -> float:
    return gauc(predicted, events, trials, np.zeros(len(predicted), int))


def gauc(predicted: Array, events: Array, trials: Array, groups: Array) -> float:
    """The AUC within each group that has both outcomes, averaged by trials. A tie counts a half."""
    if not len(predicted):
        return np.nan
    order, group, tie = _sorted_within(groups, predicted)
    hits, misses = (np.bincount(tie, part[order]) for part in (events, trials - events))
    group = group[np.flatnonzero(np.diff(tie, prepend=-1))]
    all_hits, all_misses = np.bincount(group, hits), np.bincount(group, misses)
    below = np.cumsum(misses) - misses / 2 - (np.cumsum(all_misses) - all_misses)[group]
    mixed = (all_hits > 0) & (all_misses > 0)
    areas = np.bincount(group, hits * below)[mixed] / (all_hits * all_misses)[mixed]
    weights = (all_hits + all_misses)[mixed]
    return _over(areas @ weights, weights.sum())


def ndcg(predicted: Array, events: Array, trials: Array, pages: Array) -> float:
    """NDCG@10 with each row's rate of events as its gain, averaged over the views of pages that have any."""
    shown = trials > 0
    if not shown.any():
        return np.nan
    predicted, gains, pages = predicted[shown], events[shown] / trials[shown], pages[shown]

    def gain_by(ranking: Array) -> Array:
        order, page, tie = _sorted_within(pages, -ranking)
        rank = np.arange(len(page)) - np.searchsorted(page, page)
        discount = (rank < _NDCG_DEPTH) / np.log2(rank + 2)
        return np.bincount(page, gains[order] * (np.bincount(tie, discount) / np.bincount(tie))[tie])

    page = np.unique(pages, return_inverse=True)[1]
    ideal, views = gain_by(gains), np.bincount(page, trials[shown]) / np.bincount(page)
    some = ideal > 0
    return _over((gain_by(predicted)[some] / ideal[some]) @ views[some], views[some].sum())


def log_loss(predicted: Array, events: Array, trials: Array) -> float:
    return _over(row_losses(predicted, events, trials).sum(), trials.sum())


def row_losses(predicted: Array, events: Array, trials: Array) -> Array:
    chances = predicted.astype(float).clip(1e-12, 1 - 1e-12)
    return -(events * np.log(chances) + (trials - events) * np.log1p(-chances))


def ece(predicted: Array, events: Array, trials: Array) -> float:
    """The expected calibration error: the mean gap from predicted to actual, over `reliability`'s bins."""
    bins = reliability(predicted, events, trials)
    return _over(abs(bins["predicted"] - bins["actual"]) @ bins["trials"], bins["trials"].sum())


def reliability(predicted: Array, events: Array, trials: Array) -> dict[str, Array]:
    """Predicted and actual rates in up to 10 bins of about equal trials. Equal predictions share a bin."""
    levels, level = np.unique(predicted, return_inverse=True)
    weights = np.bincount(level, trials, len(levels))
    bins = ((np.cumsum(weights) - weights / 2) * _BINS / (weights.sum() or 1)).astype(int).clip(max=_BINS - 1)
    size, expected, seen = (
        np.bincount(bins[level], part, _BINS) for part in (trials, predicted * trials, events)
    )
    used = np.flatnonzero(size > 0)
    return {
        "bin": used,
        "predicted": expected[used] / size[used],
        "actual": seen[used] / size[used],
        "trials": size[used],
    }


def _sorted_within(groups: Array, values: Array) -> tuple[Array, Array, Array]:
    """The order by group and value, and in that order each row's group and run of ties, numbered from 0."""
    order = np.lexsort((values, groups))
    new_group = np.append(False, groups[order][1:] != groups[order][:-1])
    new_value = np.append(False, values[order][1:] != values[order][:-1])
    return order, np.cumsum(new_group), np.cumsum(new_group | new_value)


def _over(top: Array | float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.nan
