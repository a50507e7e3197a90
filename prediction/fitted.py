"""A model that was fitted to a frame: its predictions, its scores and its file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.common.files import replacing
from auctionlab.prediction.calibration import curved
from auctionlab.prediction.columns import Columns, groups, require
from auctionlab.prediction.encoding import Encoding
from auctionlab.prediction.metrics import reliability, row_losses, scores
from auctionlab.prediction.model import NETWORKS, TowerModel
from auctionlab.prediction.predictor import Log
from auctionlab.scenarios.options.predictions import PredictorOptions
from auctionlab.scenarios.registry import Choice, entries
from auctionlab.scenarios.section import suggest

FORMAT = 1
_MARKET_KEYS = {*PredictorOptions.model_fields, "position"} - {"type", "calibrate"}
_Task = tuple[str, str, Array, Array, Array]


@dataclass(frozen=True, repr=False)
class FittedModel:
    """What `fit_model` and `load_model` return."""

    network: TowerModel
    columns: Columns
    encoding: Encoding
    signal: dict[str, float]
    """For ``ctr`` and ``cvr``, by how many standard errors held-out log loss beat the mean rate's."""

    def __repr__(self) -> str:
        return f"<FittedModel {self.network.options.type} on {', '.join(self.encoding.columns)}>"

    @property
    def has_signal(self) -> dict[str, bool]:
        return {target: margin > 2 for target, margin in self.signal.items()}

    @property
    def position_factors(self) -> pd.Series:
        """How each position multiplies CTR, relative to position 1."""
        factors = self.network.position_factors()
        return pd.Series(factors, pd.RangeIndex(1, len(factors) + 1, name="position"), name="factor")

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """``pctr`` in position 1, ``pcvr`` given a click, and ``pclick`` in the row's own position."""
        require(frame, self.encoding.columns)
        pctr, pcvr = self.network.predict(self.encoding.apply(frame))
        rates = {}
        if self.columns.click:
            rates["pctr"] = pctr
            if self.columns.position in frame.columns:
                rates["pclick"] = _in_position(self.network, pctr, self.columns.positions(frame))
        if self.columns.conversion:
            rates["pcvr"] = pcvr
        return pd.DataFrame(rates, frame.index, dtype=float)

    def score(self, frame: pd.DataFrame) -> pd.DataFrame:
        """AUC, GAUC, NDCG@10, log loss, ECE and predicted over actual, with one row for each target."""
        log, order, tasks = self._tested(frame)
        pages = log.pages if self.columns.page else None
        users = groups(frame, self.columns.user)[order] if self.columns.user else pages
        rows = {
            target: {"impressions": on, **scores(predicted, events, trials, users, pages)}
            for target, on, predicted, events, trials in tasks
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("target")

    def reliability(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Predicted and actual rates, by tenths of the predictions."""
        parts = [
            pd.DataFrame({"target": target, **reliability(predicted, events, trials)})
            for target, _, predicted, events, trials in self._tested(frame)[2]
        ]
        return pd.concat(parts, ignore_index=True)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one safetensors file. It holds the categories' values, and no row."""
        description = {
            "format": FORMAT,
            "options": self.network.options.model_dump(exclude=_MARKET_KEYS),
            "columns": asdict(self.columns),
            "encoding": vars(self.encoding),
            "signal": self.signal,
        }
        text = np.frombuffer(json.dumps(description).encode(), np.uint8)
        with replacing(Path(path)) as draft:
            draft.write_bytes(save(self.network.state() | {"description": text}))

    def _tested(self, frame: pd.DataFrame) -> tuple[Log, Array, list[_Task]]:
        require(frame, [*self.encoding.columns, *self.columns.names])
        log, order = self.columns.log(frame, self.encoding.apply(frame))
        pctr, pcvr = self.network.predict(log.features)
        pclick = _in_position(self.network, pctr, log.positions)
        return log, order, list(_tasks(self.columns, log, pclick, pcvr))


def load_model(path: str | PathLike[str]) -> FittedModel:
    """Read what `FittedModel.save` wrote. No code in the file is ever run."""
    try:
        with safe_open(path, "numpy") as file:
            state = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        description = json.loads(state.pop("description").tobytes())
        if description["format"] != FORMAT:
            raise InputError(f"{path}: this model has format {description['format']}. Upgrade auctionlab.")
        network = TowerModel(model_options(description["options"], {}))
        network.restore(state)
        columns, encoding = Columns(**description["columns"]), Encoding(**description["encoding"])
        return FittedModel(network, columns, encoding, description["signal"])
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: not a saved auctionlab model: {error}") from None


def model_options(model: str | Mapping[str, Any], defaults: Mapping[str, Any]) -> Choice:
    given = {"type": model} if isinstance(model, str) else {"type": "esmm", **model}
    if given["type"] not in NETWORKS:
        raise InputError(f"model: '{given['type']}' cannot fit a frame. {suggest(given['type'], NETWORKS)}")
    if misplaced := sorted(_MARKET_KEYS & set(given)):
        raise InputError(f"model.{misplaced[0]}: this key is for a market. A frame's columns are arguments.")
    try:
        options = entries("prediction")[given["type"]].options
        return options.model_validate({**defaults, **given, "position": "learned"})
    except ValidationError as error:
        problem = error.errors()[0]
        keys = ["model", *problem["loc"], *problem.get("ctx", {}).get("keys", ())]
        raise InputError(f"{'.'.join(map(str, keys))}: {problem['msg']}") from None


def _in_position(network: TowerModel, pctr: Array, positions: Array) -> Array:
    return np.minimum(pctr * network.position_factors().take(positions, mode="clip"), 1)


def _tasks(columns: Columns, log: Log, pclick: Array, pcvr: Array) -> Iterator[_Task]:
    """Each target, the impressions that it is judged on, and its predictions, events and trials."""
    pclick, pcvr = pclick.astype(float), pcvr * log.maturity
    if columns.click:
        yield "ctr", "all", pclick, log.clicks, log.impressions
    if columns.conversion:
        yield "cvr", "clicked", pcvr, log.conversions, log.clicks
    if columns.click and columns.conversion:
        yield "ctcvr", "all", pclick * pcvr, log.conversions, log.impressions


def held_out_signal(network: TowerModel, columns: Columns, log: Log, seed: int) -> dict[str, float]:
    """The held-out gain in log likelihood over a model that knows only position, in standard errors."""
    unseen, *rates = network.held_out(log, seed)
    pctr, pcvr = map(curved, network.curves, rates)
    ones = np.ones(len(unseen))
    fitted = _tasks(columns, unseen, _in_position(network, pctr, unseen.positions), pcvr)
    plain = _tasks(columns, unseen, _in_position(network, ones / 1000, unseen.positions), ones)
    signal = {}
    for (target, _, predicted, events, trials), (_, _, flat, _, _) in zip(fitted, plain, strict=True):
        flat = flat * events.sum() / max(flat @ trials, 1e-300)
        gain = (row_losses(flat, events, trials) - row_losses(predicted, events, trials)).sum()
        # With a true signal the gain is about half its variance, so this is its z-score.
        signal[target] = float(np.sqrt(max(gain, 0) / 2))
    signal.pop("ctcvr", None)
    return signal
