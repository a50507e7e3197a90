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
from auctionlab.scenarios.advertiser_table import Terms, as_groups, read_advertisers, write_advertisers
from auctionlab.scenarios.problems import validated
from auctionlab.scenarios.resolved import resolved
from auctionlab.studies.calibration import auctions, held_out, keeping, traffic, values
from auctionlab.studies.calibration.arranging import arrange
from auctionlab.studies.calibration.budgets import find_budgets
from auctionlab.studies.calibration.log import Log
from auctionlab.studies.calibration.mechanism import check_mechanism, kept_auctions, with_reserve
from auctionlab.studies.calibration.options import Notes, Options
from auctionlab.studies.calibration.reading import read_cells
from auctionlab.studies.calibration.replays import write_replays
from auctionlab.studies.calibration.response import Response, fit_response
from auctionlab.studies.calibration.results import (
    ADVERTISERS,
    MARKET,
    NETWORK,
    SCENARIO,
    Calibration,
)
from auctionlab.studies.calibration.verdicts import judge
from auctionlab.studies.calibration.writing import plain_data, scenario_text
from auctionlab.studies.summary import heading
from auctionlab.studies.workers import one_blas_thread

_LENGTH = {"warmup_days": 10, "days": 20, "replications": 4}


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
    with TemporaryDirectory(prefix="auctionlab-") as scratch, one_blas_thread():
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
    data: dict[str, Any] = {"name": name, "seed": options.seed, **_LENGTH}
    data["traffic"] = plain_data(traffic.fit_traffic(log, periods, notes), 4)
    users = traffic.fit_users(log, notes)
    mechanism = with_reserve(log, periods.cut, options.mechanism, notes)
    log = auctions.with_revealed_pctr(log, periods.cut, mechanism, notes)
    response = fit_response(log, periods.cut, options.seed, notes)
    users |= _conversion_shock(log, periods, response, notes)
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
        costs = values.costs_at_logged_bids(kept_auctions(at_logged_bids), len(names))
        reproduced = check_mechanism(at_logged_bids, sample, log, notes)
        budgets, logged = (
            find_budgets(log, periods, len(names)),
            values.logged_values(log, periods.cut, len(names)),
        )
        terms = values.infer_terms(sample, costs, budgets, logged, given, options.objective, notes)
    if "bid" not in log and "price" not in log:
        notes.assumed |= {
            topic: notes.fitted.pop(topic) for topic in ("values", "targets") if topic in notes.fitted
        }
    notes.assumed["other forces"] = "No conversion delay, fatigue, entry or exit."
    data["advertisers"] = as_groups(terms)
    scenario = validated(data, folder)

    figures, tables = held_out.compare(log, periods, response, scenario, names)
    verdict = judge(figures, auctions.hides_competition(log, mechanism), notes)
    opening = f"{name} by auctionlab calibrate. It reads {MARKET}, which must stay beside it."
    (folder / SCENARIO).write_text(scenario_text(data, opening, notes), encoding="utf-8")
    write_advertisers(data["advertisers"], folder / ADVERTISERS)
    if response.network:
        response.network.save(folder / NETWORK)
    if options.replay:
        write_replays(completer, sample, data, notes, folder)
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
