"""A frame's columns as a model's features: what is learned from the training frame, and applied to any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.prediction.predictor import Features, Histories

MOST_VALUES = 200_000
"""In one column's vocabulary. Rarer values share the code of unseen ones."""
_KNOTS = 33
_MISSING = "\0"


@dataclass(frozen=True)
class Encoding:
    """Plain data, so that it can be stored as JSON."""

    vocabularies: dict[str, list[str]]
    quantiles: dict[str, list[float]]
    has_gaps: list[str]
    """The numeric columns in which training met missing values. Each gets a flag."""
    history: str | None
    history_items: list[str]

    @classmethod
    def learn(
        cls, frame: pd.DataFrame, categories: Sequence[str], numbers: Sequence[str], history: str | None
    ) -> "Encoding":
        quantiles, has_gaps = {}, []
        for name in numbers:
            values = numeric(frame, name)
            known = values[np.isfinite(values)]
            quantiles[name] = np.quantile(known if len(known) else [0], np.linspace(0, 1, _KNOTS)).tolist()
            if len(known) < len(values):
                has_gaps.append(name)
        items = _vocabulary(_flattened(frame, history)[0]) if history else []
        return cls(
            {name: _vocabulary(frame[name]) for name in categories}, quantiles, has_gaps, history, items
        )

    @property
    def columns(self) -> list[str]:
        return [*self.vocabularies, *self.quantiles, *filter(None, [self.history])]

    def apply(self, frame: pd.DataFrame) -> Features:
        categories = np.empty((len(frame), len(self.vocabularies)), np.int64)
        for field, (name, vocabulary) in enumerate(self.vocabularies.items()):
            categories[:, field] = _codes(frame[name], vocabulary)
        numbers = np.empty((len(frame), len(self.quantiles) + len(self.has_gaps)), np.float32)
        for field, (name, quantiles) in enumerate(self.quantiles.items()):
            values = numeric(frame, name)
            numbers[:, field] = _normal_scores(values, quantiles)
            if name in self.has_gaps:
                numbers[:, len(self.quantiles) + self.has_gaps.index(name)] = ~np.isfinite(values)
        if not self.history:
            return Features(categories, numbers)
        items, lengths = _flattened(frame, self.history)
        histories = Histories(
            _codes(items, self.history_items), np.append(0, lengths.cumsum()), np.arange(len(frame))
        )
        return Features(categories, numbers, histories)


def numeric(frame: pd.DataFrame, name: str) -> Array:
    """A column as floats, with NaN where it is missing."""
    try:
        return np.asarray(pd.to_numeric(frame[name]).to_numpy(float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"column '{name}' must hold numbers: {error}") from None


def _normal_scores(values: Array, quantiles: list[float]) -> Array:
    """Ranks among the training values, on a normal scale, so that no unit or outlier upsets a network."""
    knots, knot = np.unique(quantiles, return_inverse=True)
    shares = np.bincount(knot, (np.arange(_KNOTS) + 0.5) / _KNOTS) / np.bincount(knot)
    return np.nan_to_num(np.interp(values, knots, ndtri(shares)))


def _labelled(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's place among the distinct values, and those as text. 7, 7.0 and "7" are one value."""
    try:
        places, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"column '{column.name}' must hold single values. Lists go in history.") from None
    labels = [
        str(int(v) if isinstance(v, float | np.floating) and v.is_integer() else v) for v in values.tolist()
    ]
    return places % (len(labels) + 1), pd.Index([*labels, _MISSING], dtype=object)


def _vocabulary(column: pd.Series) -> list[str]:
    """The values seen at least twice. The rest teach the model what to expect of an unseen one."""
    places, labels = _labelled(column)
    counts = pd.Series(np.bincount(places, minlength=len(labels)), labels).groupby(level=0, sort=False).sum()
    return list(counts[counts > 1].nlargest(MOST_VALUES).index)


def _codes(column: pd.Series, vocabulary: list[str]) -> Array:
    places, labels = _labelled(column)
    return np.asarray(pd.Index(vocabulary, dtype=object).get_indexer(labels) + 1)[places]


def _flattened(frame: pd.DataFrame, name: str) -> tuple[pd.Series, Array]:
    """A column of lists end to end, and each list's length. A missing list is an empty one."""
    column = frame[name].reset_index(drop=True)
    if not column.dropna().map(pd.api.types.is_list_like).all():
        raise InputError(f"column '{name}' must hold a list of past items in each row.")
    items = column.explode().dropna()
    return items, np.bincount(items.index, minlength=len(frame))
