"""How users respond: position effects, and each candidate's CTR and CVR."""

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from auctionlab.common.arrays import Array
from auctionlab.common.keys import key, uniforms
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.regression import Regression, regress

if TYPE_CHECKING:
    from auctionlab.prediction.fitted import FittedModel

LEAST_RATE = 1e-7
_MOST_NETWORK_ROWS = 1_000_000
_NETWORK_SHARE = 0.8
_FEWEST_EVENTS_FOR_A_NETWORK = 100
_ROWS_AT_ONCE = 2**18
_ASSUMED_DECAY = 0.7


@dataclass(frozen=True)
class Rate:
    """A rate as a product of an advertiser's factor and powers of the logged and the learned prediction."""

    column: str
    factors: Array
    logged_power: float
    learned_power: float = 0.0

    def of(self, log: Log, rows: Array, learned: dict[str, Array]) -> Array:
        rates = self.factors[log.advertiser[rows]]
        if self.column in log:
            rates = rates * _floored(log[self.column][rows]) ** self.logged_power
        if self.learned_power:
            rates = rates * learned[self.column] ** self.learned_power
        return rates.clip(LEAST_RATE, 1).astype(np.float32)


@dataclass(frozen=True)
class Response:
    slots: Array
    slot_errors: Array
    """Relative standard errors. NaN where the slots are assumed."""
    ctr: Rate
    cvr: Rate
    network: "FittedModel | None"

    def rates(self, log: Log, rows: Array) -> tuple[Array, Array]:
        """CTR in the first position, and CVR given a click."""
        learned = _predicted(self.network, log, rows)
        return self.ctr.of(log, rows, learned), self.cvr.of(log, rows, learned)


def fit_response(log: Log, cut: int, seed: int, notes: Notes) -> Response:
    """The network learns from most requests. The rest decide how far it is believed."""
    rows = log.shown(0, cut)
    positions, slot_count = log.position[rows] - 1, int(log.position.max())
    share = min(_NETWORK_SHARE, _MOST_NETWORK_ROWS / len(rows))
    taught = uniforms(key(seed, "network"), log.request[rows]) < share
    network = _fit_network(log, rows[taught], seed)
    learned = _predicted(network, log, rows)
    sources = "the advertiser" if log.has_names else "the mean"
    sources += ", a network on the features (" + ", ".join(log.features) + ")" if network else ""

    slots, errors = _ASSUMED_DECAY ** np.arange(slot_count), np.full(slot_count, np.nan)
    if "clicked" in log and log["clicked"][rows].any():
        clicks = log["clicked"][rows].astype(float)
        if slot_count > 1:
            if "pctr" in log:
                fit = _positions_given_scores(log, rows, clicks)
            else:
                fit = _fit_rate(log, "pctr", rows, clicks, np.ones(len(rows)), positions, learned, ~taught)[1]
            slots, errors = _falling(fit.positions - fit.positions[0], fit.position_errors, slot_count, notes)
            notes.fitted["position effects"] = "From clicks, comparing like ads in different positions."
        ctr, _ = _fit_rate(log, "pctr", rows, clicks, slots[positions], 0 * positions, learned, ~taught)
        ctr = _levelled(ctr, log, rows, learned, clicks, slots[positions])
        notes.fitted["CTR"] = (
            f"From {clicks.sum():,.0f} clicks, by {sources}{', and pctr' * ('pctr' in log)}."
        )
    else:
        ctr = Rate("pctr", np.ones(len(log.names)), 1)
        slots = slots if "pctr" in log else np.ones(slot_count)
        clicks = ctr.of(log, rows, learned) * slots[positions]
        notes.assumed["CTR"] = f"No clicks: {'pctr is right' if 'pctr' in log else 'every row is a click'}."
        if "clicked" in log:
            notes.warnings.append(
                "The fitted period has no click, so the log has no signal on CTR or revenue."
            )
        if slot_count > 1:
            notes.assumed["position effects"] = f"No clicks: each slot draws {slots[1]:g} of the one above."

    some = clicks > 0
    if "converted" in log and (conversions := log["converted"][rows[some]].astype(float)).any():
        rows, clicks, learned = rows[some], clicks[some], {name: part[some] for name, part in learned.items()}
        cvr, _ = _fit_rate(
            log, "pcvr", rows, conversions, clicks, 0 * positions[some], learned, ~taught[some]
        )
        cvr = _levelled(cvr, log, rows, learned, conversions, clicks)
        sources = sources if "pcvr" in learned else sources.partition(",")[0]
        notes.fitted["CVR"] = (
            f"From {conversions.sum():,.0f} conversions, by {sources}{', and pcvr' * ('pcvr' in log)}."
        )
    else:
        cvr = Rate("pcvr", np.ones(len(log.names)), 1)
        assumed = "pcvr is right" if "pcvr" in log else "every click converts, so values are per click"
        notes.assumed["CVR"] = f"No conversions: {assumed}."
    return Response(slots, errors, ctr, cvr, network)


def _floored(rates: Array) -> Array:
    return np.fmax(rates, LEAST_RATE).astype(float)


def _frame(log: Log, rows: Array) -> pd.DataFrame:
    frame = {name: feature[rows] for name, feature in log.features.items()}
    frame |= {name: log[name][rows] for name in ("pctr", "pcvr") if name in log}
    if log.has_names:
        frame["advertiser_id"] = pd.Categorical.from_codes(log.advertiser[rows], log.names)
    return pd.DataFrame(frame)


def _fit_network(log: Log, rows: Array, seed: int) -> "FittedModel | None":
    outcomes = {name: log[name][rows] for name in ("clicked", "converted") if name in log}
    if len(outcomes) == 2:
        outcomes["converted"] &= outcomes["clicked"]
    outcomes = {
        name: flags for name, flags in outcomes.items() if flags.sum() >= _FEWEST_EVENTS_FOR_A_NETWORK
    }
    if not (log.features and outcomes):
        return None
    from auctionlab.prediction.frames import NoSignalWarning, fit_model

    frame = _frame(log, rows)
    labels = [name for name in frame if isinstance(frame[name].dtype, pd.CategoricalDtype)]
    with warnings.catch_warnings(action="ignore", category=NoSignalWarning):
        return fit_model(
            frame.assign(position=log.position[rows], **outcomes),
            {"ensemble": 3 if len(rows) < 50_000 else 1},
            click="clicked" if "clicked" in outcomes else None,
            conversion="converted" if "converted" in outcomes else None,
            categories=labels,
            numbers=[name for name in frame if name not in labels],
            position="position" if "clicked" in outcomes else None,
            seed=seed,
        )


def _predicted(network: "FittedModel | None", log: Log, rows: Array) -> dict[str, Array]:
    if network is None:
        return {}
    pieces = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    rates = pd.concat([network.predict(_frame(log, piece)) for piece in pieces])
    return {name: _floored(rates[name].to_numpy()) for name in rates}


def _fit_rate(
    log: Log,
    column: str,
    rows: Array,
    events: Array,
    trials: Array,
    positions: Array,
    learned: dict[str, Array],
    unseen: Array,
) -> tuple[Rate, Regression]:
    """The rate in the first position, and the regression behind it."""
    advertisers = log.advertiser[rows] * log.has_names
    logged = [np.log(_floored(log[column][rows]))] if column in log else []
    power = 0.0
    if column in learned and unseen.any():
        covariates = [x[unseen] for x in (np.log(learned[column]), *logged)]
        groups, priors = (positions[unseen], advertisers[unseen]), [0.0, 1.0] if logged else [1.0]
        slopes = regress(events[unseen], trials[unseen], *groups, len(log.names), covariates, priors).slopes
        power = float(np.clip(slopes[0], 0, 1))
        trials = trials * learned[column] ** power
    fit = regress(events, trials, positions, advertisers, len(log.names), logged, [1 - power] * len(logged))
    own = fit.advertisers if log.has_names else np.full(len(log.names), fit.advertisers[0])
    rate = Rate(column, np.exp(fit.positions[0] + own), float(fit.slopes.sum()), power)
    return rate, fit


def _positions_given_scores(log: Log, rows: Array, clicks: Array) -> Regression:
    """An ad's position follows from its own pCTR and bid and those of its page, so all are held equal."""
    pages = log.request[rows]
    sizes = np.bincount(pages).clip(min=1)
    covariates = []
    # Where a page's level of pCTR is unknown, bids would stand in for it and skew the positions.
    for name in ("pctr", "bid") if "bid" in log and not log.pctr_is_inferred else ("pctr",):
        own = log[name][rows].astype(float)
        logs = np.log(own.clip(min=1e-4 * own.mean() or 1))
        covariates += [logs, (np.bincount(pages, logs) / sizes)[pages]]
    groups = log.position[rows] - 1, log.advertiser[rows] * log.has_names
    priors = [1.0, 0.0, 0.0, 0.0][: len(covariates)]
    return regress(clicks, np.ones(len(rows)), *groups, len(log.names), covariates, priors)


def _falling(effects: Array, errors: Array, count: int, notes: Notes) -> tuple[Array, Array]:
    """The nearest slot factors that never rise down the page, as the simulator needs."""
    effects, errors = (np.pad(part, (0, count - len(part)), "edge") for part in (effects, errors))
    known = np.maximum(errors, errors[1:].min(initial=1) / 2)
    falling = isotonic_regression(effects, weights=known**-2.0, increasing=False).x
    if (abs(falling - effects) > 4 * known).any():
        notes.warnings.append("A lower position draws more clicks than one above it. The two were averaged.")
    return np.exp(falling - falling[0]).clip(1e-6, 1), errors


def _levelled(
    rate: Rate, log: Log, rows: Array, learned: dict[str, Array], events: Array, trials: Array
) -> Rate:
    return replace(rate, factors=rate.factors * events.sum() / (rate.of(log, rows, learned) @ trials))
