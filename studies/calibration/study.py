"""The calibration study: from a log to a scenario, and a check of it on the log's last part."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common import progress
from auctionlab.common.errors import InputError
from auctionlab.common.keys import derive_all, key
from auctionlab.mechanisms.counterfactual import Counterfactual
from auctionlab.scenarios.advertiser_table import Terms, as_groups, read_advertisers, write_advertisers
from auctionlab.scenarios.changes import changed, resolved
from auctionlab.scenarios.options.fitted import daily_requests
from auctionlab.scenarios.problems import validated
from auctionlab.scenarios.schema import Scenario
from auctionlab.simulator.policy import Policy
from auctionlab.simulator.traffic import Requests
from auctionlab.studies.calibration import auctions, held_out, keeping, traffic, values
from auctionlab.studies.calibration.budgets import find_budgets
from auctionlab.studies.calibration.log import Log, arrange
from auctionlab.studies.calibration.options import MECHANISMS, Notes, Options
from auctionlab.studies.calibration.reading import read_cells
from auctionlab.studies.calibration.response import Response, fit_response
from auctionlab.studies.calibration.results import (
    ADVERTISERS,
    ALL_REQUESTS,
    FROZEN_REPLAY,
    MARKET,
    NETWORK,
    REPLAY,
    SCENARIO,
    Calibration,
)
from auctionlab.studies.calibration.verdicts import judge
from auctionlab.studies.calibration.writing import plain_data, scenario_text
from auctionlab.studies.summary import heading

_WARMUP_DAYS = 10


def fit_market(
    source: Path | pd.DataFrame, table: Path | pd.DataFrame | None, options: Options
) -> Calibration:
    notes = Notes()
    listed = [] if table is None else read_advertisers(table, replace(options.spelling, header=None), False)
    with progress.task("Reading the log", 1):
        log = arrange(read_cells(source, options, notes), options, notes)
    periods = traffic.Periods.of(log, options.held_out)
    if not len(log.shown(0, periods.cut)) or not len(log.shown(periods.cut, log.requests)):
        raise InputError("no ad was shown in the log's first part, or none in its last. Check the positions.")
    if options.replay:
        keeping.replay_width(log.requests, int(log.position.max()))
    name = "Fitted to " + (source.name if isinstance(source, Path) else "a frame")
    with TemporaryDirectory(prefix="auctionlab-") as scratch:
        return _fit(log, periods, _matched(listed, log, notes), options, notes, name, Path(scratch).resolve())


def _fit(
    log: Log,
    periods: traffic.Periods,
    given: Mapping[str, Terms],
    options: Options,
    notes: Notes,
    name: str,
    folder: Path,
) -> Calibration:
    data: dict[str, Any] = {
        "name": name,
        "seed": options.seed,
        "warmup_days": _WARMUP_DAYS,
        "days": 20,
        "replications": 4,
    }
    data["traffic"] = plain_data(traffic.fit_traffic(log, periods, notes), 4)
    users = traffic.fit_users(log, notes)
    response = fit_response(log, periods.cut, options.seed, notes)
    users |= _conversion_shock(log, periods, response, notes)
    mechanism = auctions.with_reserve(log, periods.cut, options.mechanism, notes)
    data |= {
        "page": {"slots": plain_data(response.slots, 4)},
        "users": plain_data(users, 3) | {"response": {"type": "fitted", "file": MARKET}},
        "prediction": "logged",
        "mechanism": mechanism.model_dump(exclude_unset=True),
    }
    with progress.task("Inferring values and budgets", 1):
        auctions.note_gaps(log, mechanism, notes)
        completer = auctions.Completer(log, response, mechanism, auctions.has_losers(log), options.seed)
        sample = keeping.keep_sample(completer, periods.cut, notes)
        sample.requests.save(folder / MARKET)
        names = sample.requests.names
        as_logged = {"all": {"count": len(names), "names": names, "value": sample.levels.tolist()}}
        at_logged_bids = validated(data | {"advertisers": as_logged}, folder)
        costs = values.costs_at_logged_bids(_auctions(at_logged_bids), len(names))
        reproduced = _check_mechanism(at_logged_bids, sample, log, notes)
        budgets, logged = (
            find_budgets(log, periods, len(names)),
            values.logged_values(log, periods.cut, len(names)),
        )
        terms = values.infer_terms(sample, costs, budgets, logged, given, options.objective, notes)
    notes.assumed["other forces"] = "No conversion delay, fatigue, entry or exit."
    data["advertisers"] = as_groups(terms)
    scenario = validated(data, folder)

    figures, tables = held_out.compare(log, periods, response, scenario, names)
    verdict = judge(figures, notes)
    opening = f"{name} by auctionlab calibrate. It reads {MARKET}, which must stay beside it."
    (folder / SCENARIO).write_text(scenario_text(data, opening, notes), encoding="utf-8")
    write_advertisers(data["advertisers"], folder / ADVERTISERS)
    if response.network:
        response.network.save(folder / NETWORK)
    if options.replay:
        _write_replays(completer, sample, data, notes, folder)
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    tables["advertisers"] = pd.DataFrame(
        {"advertiser": row.name, "objective": row.objective, "bid_per_conversion": level, **row.numbers}
        for row, level in zip(terms, sample.levels, strict=True)
    )
    facts = {
        "rows": len(log.request),
        "requests": log.requests,
        "advertisers": len(log.names) * log.has_names,
        "held_out_requests": log.requests - periods.cut,
        "fitted_days": len(periods.fitted_days),
        "held_out_days": len(periods.held_out_days),
        "prices_reproduced": reproduced,
    }
    summary = {"verdict": verdict, "log": facts, "held_out": figures, **asdict(notes), "files": list(files)}
    whole = resolved(scenario)
    whole["users"]["response"] = data["users"]["response"]
    return Calibration(heading(scenario) | plain_data(summary), whole, tables, files)


def _matched(listed: list[Terms], log: Log, notes: Notes) -> dict[str, Terms]:
    known = set(log.names)
    strangers = [row.name for row in listed if row.name not in known]
    if strangers and len(strangers) == len(listed):
        raise InputError(
            f"--advertisers: no name in the table, such as '{strangers[0]}', is an advertiser_id of the log, "
            f"such as '{log.names[0]}'. They must match digit for digit, leading zeros included."
        )
    if strangers:
        shown = ", ".join(f"'{name}'" for name in strangers[:5])
        notes.warnings.append(
            f"{len(strangers):,} names in the table are not in the log, and are left out: {shown}."
        )
    return {row.name: row for row in listed if row.name in known}


def _conversion_shock(log: Log, periods: traffic.Periods, response: Response, notes: Notes) -> dict[str, Any]:
    if not ("CVR" in notes.fitted and "clicked" in log and len(periods.fitted_days) >= 3):
        return {}
    rows = np.flatnonzero(log["clicked"][: log.starts[periods.cut]])
    seen, due = (
        periods.daily(log.request[rows], amounts)[periods.fitted_days]
        for amounts in (log["converted"][rows], response.rates(log, rows)[1])
    )
    if not (shock := traffic.day_shock(seen, due)):
        return {}
    notes.fitted["day-level noise"] += f" CVR varies by {shock['sd']:.1%}."
    return {"conversion_shock": shock}


def _auctions(scenario: Scenario) -> Counterfactual:
    """Each kept request once, at truthful bids."""
    policy, profiles = Policy.founding(scenario), np.arange(scenario.profile_count, dtype=np.int32)
    block, bids = policy.offer(Requests(derive_all(key(scenario.seed, "kept"), profiles), profiles, profiles))
    return Counterfactual(policy.mechanism, block, bids, bids)


def _check_mechanism(scenario: Scenario, sample: keeping.Sample, log: Log, notes: Notes) -> float | None:
    """The share of the kept requests whose logged prices the mechanism gives from their bids."""
    priced = sample.payments > 0
    if not ("bid" in log and priced.any()):
        return None

    def reproduced(name: str) -> float:
        trial = _auctions(changed(scenario, {"mechanism.type": name}))
        outcome = trial.mechanism.clear(trial.mechanism.prepare(trial.auctions), trial.bids).pages(
            trial.auctions
        )
        payments = (outcome.prices[0] * outcome.predicted_clicks(trial.auctions)).sum(axis=0)
        return float(np.mean(abs(payments[priced] / sample.payments[priced] - 1) < 0.05))

    share = reproduced(scenario.mechanism.type)
    if share < 0.8:
        best, other = max((reproduced(name), name) for name in MECHANISMS if name != scenario.mechanism.type)
        notes.warnings.append(
            f"From the logged bids, {scenario.mechanism.type} gives the logged prices in only {share:.0%} of requests. "
            + (
                f"--mechanism {other} gives {best:.0%}."
                if best > share + 0.1
                else "Check --mechanism and its reserve."
            )
        )
    return share


def _write_replays(
    completer: auctions.Completer, sample: keeping.Sample, data: dict[str, Any], notes: Notes, folder: Path
) -> None:
    """Each runs the log an even number of times, so that its long run is the whole log."""
    with progress.task("Keeping every request", 1):
        requests = keeping.keep_all(completer, sample)
        requests.save(folder / ALL_REQUESTS)
    header = requests.header
    replay = data | {
        "days": 2 * header.days * -(-_WARMUP_DAYS // header.days),
        "traffic": {
            "requests_per_day": daily_requests(header),
            "profile": data["traffic"].get("profile", "flat"),
        },
        "users": data["users"]
        | {"count": header.users, "response": {"type": "fitted", "file": ALL_REQUESTS}},
    }
    levels = dict(zip(requests.names, sample.levels, strict=True))

    def frozen(group: dict[str, Any]) -> dict[str, Any]:
        multipliers = [
            levels[name] / (value or 1) for name, value in zip(group["names"], group["value"], strict=True)
        ]
        return group | {
            "bidder": {"type": "frozen", "multipliers": plain_data(np.clip(multipliers, 1e-6, 1e6), 8)}
        }

    groups = {name: frozen(group) for name, group in data["advertisers"].items()}
    notes = replace(
        notes, fitted=notes.fitted | {"requests": f"All {header.requests:,}, in their own order."}
    )
    for file, bids, changes in (
        (REPLAY, "bids that adapt", {}),
        (
            FROZEN_REPLAY,
            "the logged bids",
            {"warmup_days": 0, "days": 2 * header.days, "advertisers": groups},
        ),
    ):
        name = f"{data['name']}, replayed with {bids}"
        text = scenario_text(replay | changes | {"name": name}, f"{name}. It reads {ALL_REQUESTS}.", notes)
        (folder / file).write_text(text, encoding="utf-8")
