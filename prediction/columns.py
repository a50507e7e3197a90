"""Which of a frame's columns hold outcomes and context, and the frame as a checked `Log`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.prediction.encoding import numeric
from auctionlab.prediction.predictor import Features, Log
from auctionlab.scenarios.section import suggest

MOST_POSITIONS = 10_000


@dataclass(frozen=True)
class Columns:
    """Names in the frame. See `fit_model`."""

    click: str | None
    conversion: str | None
    position: str | None
    page: str | None
    user: str | None
    impressions: str | None
    weight: str | None
    maturity: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in vars(self).values() if name is not None]

    def log(self, frame: pd.DataFrame, features: Features) -> tuple[Log, Array]:
        """The frame's rows with each page's together, and where each stood in the frame."""
        shown = _within(frame, self.impressions, 1, np.inf, "0 or more")
        clicks = _within(frame, self.click, shown, shown, "0 or 1, or with impressions a count up to that")
        conversions = _within(frame, self.conversion, 0, clicks, "from 0 to the row's clicks", missing=0)
        weights = _within(frame, self.weight, 1, np.inf, "0 or more")
        log = Log(
            features,
            np.ones(len(frame)),
            shown * weights,
            clicks * weights,
            conversions * weights,
            _within(frame, self.maturity, 1, 1, "from 0 to 1"),
            self.positions(frame),
            groups(frame, self.page) if self.page else np.arange(len(frame)),
        )
        order = np.argsort(log.pages, kind="stable")
        return (log if (np.diff(log.pages) >= 0).all() else log[order]), order

    def positions(self, frame: pd.DataFrame) -> Array:
        if self.position is None:
            return np.zeros(len(frame), np.int64)
        values = numeric(frame, self.position)
        valid = (values >= 1) & (values <= MOST_POSITIONS) & (values == values.round())
        wanted = f"a whole number from 1 to {MOST_POSITIONS:,}. Leave out the rows that were not shown"
        _refuse(frame, self.position, valid, wanted)
        return values.astype(np.int64) - 1


def groups(frame: pd.DataFrame, name: str) -> Array:
    """A number for each of a column's values. A row with none is a group of its own."""
    codes = pd.factorize(frame[name])[0]
    return np.where(codes < 0, len(frame) + np.arange(len(frame)), codes)


def require(frame: pd.DataFrame, names: Iterable[str]) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a pandas DataFrame, not {type(frame).__name__}.")
    for name in names:
        if name not in frame.columns:
            raise InputError(f"the frame has no column '{name}'. {suggest(name, map(str, frame.columns))}")
        if not isinstance(name, str) or (frame.columns == name).sum() > 1:
            raise InputError(f"column {name!r} needs a name of its own, as text. Rename it.")


def _within(
    frame: pd.DataFrame,
    name: str | None,
    default: Array | float,
    most: Array | float,
    wanted: str,
    missing: float = np.nan,
) -> Array:
    if name is None:
        return np.zeros(len(frame)) + default
    values = numeric(frame, name)
    values = np.where(np.isnan(values), missing, values)
    _refuse(frame, name, np.isfinite(values) & (values >= 0) & (values <= most), wanted)
    return values


def _refuse(frame: pd.DataFrame, name: str, valid: Array, wanted: str) -> None:
    if not valid.all():
        row = int(valid.argmin())
        raise InputError(
            f"column '{name}' has {frame[name].iloc[row]} in row {frame.index[row]}. It must be {wanted}."
        )
