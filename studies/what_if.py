"""The what-if study: every arm of a scenario over its replications, and the studies that it asks for."""

import math
from pathlib import Path
from typing import Any

from auctionlab.scenarios.changes import arms as arms_of
from auctionlab.scenarios.changes import changed_live
from auctionlab.scenarios.resolved import resolved
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.scenarios.studies import Precision
from auctionlab.studies import robustness, search
from auctionlab.studies.arm_runs import run_arms, simulated_days
from auctionlab.studies.estimates import estimate
from auctionlab.studies.replication import GAUGES
from auctionlab.studies.request_log import LogOptions, log_names
from auctionlab.studies.results import Results
from auctionlab.studies.runner import Runner
from auctionlab.studies.summary import Runs, long_run_effects, long_run_levels, summarize
from auctionlab.studies.tables import study_tables, tabulate


def what_if(runner: Runner, scenario: Scenario, log: tuple[Path, LogOptions] | None = None) -> Results:
    """`log` is the folder for request-level logs, and what they hold."""
    arms, variants = arms_of(scenario), dict(scenario.variants)
    base = arms[BASELINE]
    runner.expect(base, _expected_days(scenario))
    studies: dict[str, Any] = {}
    if scenario.sweep:
        studies["sweep"] = scenario.sweep.arms()
    if scenario.search:
        studies["search"] = search.search(runner, scenario, scenario.search)
        if best := studies["search"]["best"]:
            winner = studies["search"]["arm"] = next(
                name for name in (search.WINNER + "'" * n for n in range(len(arms) + 1)) if name not in arms
            )
            variants[winner], arms[winner] = best["setting"], changed_live(base, best["setting"])

    gauges = [kind for kind in GAUGES if kind.is_wanted(arms)]
    logs = {arm: (log[0] / name, log[1]) for arm, name in log_names(list(arms)).items()} if log else {}
    runs = run_arms(runner, arms, range(scenario.replications), "Simulating", gauges, logs)
    while scenario.precision and (more := _more_replications(scenario.precision, base, runs)):
        added = run_arms(runner, arms, more, f"Narrowing, to {more.stop} replications", gauges)
        runs = {name: runs[name] + added[name] for name in arms}
    if scenario.precision:
        widest = _widest(scenario.precision, base, runs)
        studies["precision"] = scenario.precision.model_dump() | {"reached": widest}

    effects = {name: long_run_effects(base, runs[BASELINE], runs[name]) for name in variants}
    if scenario.search and studies["search"]["best"]:
        again = effects[studies["search"]["arm"]]
        studies["search"]["confirmation"] = {
            "effects": {metric: again.get(metric) for metric in studies["search"]["best"]["effects"]},
            "keeps_guardrails": search.keeps_guardrails(scenario.search, again),
        }
    if scenario.robustness and variants:
        found = {name: effects[name].get(scenario.robustness.metric) for name in variants}
        studies["robustness"] = robustness.robustness(runner, scenario, scenario.robustness, variants, found)
    summary = summarize(arms, runs) | studies
    return Results(summary, resolved(scenario), tabulate(scenario, runs, summary) | study_tables(summary))


def _expected_days(scenario: Scenario) -> float:
    named = len(scenario.variants) + bool(scenario.search)
    days = simulated_days(scenario, len(scenario.arm_changes) + bool(scenario.search), replayed=True)
    if scenario.search:
        days += simulated_days(scenario, scenario.search.evaluations) + 3 * simulated_days(scenario, 0)
    if scenario.robustness:
        days += simulated_days(scenario, named) * len(robustness.cases(scenario, scenario.robustness))
    return days * scenario.replications


def _widest(wanted: Precision, base: Scenario, runs: Runs) -> float | None:
    """The widest half-interval of the variants' effects or, with none, of the baseline over its mean.

    None with one replication, or where the baseline is 0.
    """
    if len(runs[BASELINE]) < 2:
        return None
    if len(runs) > 1:
        estimates = [
            long_run_effects(base, runs[BASELINE], runs[name]).get(wanted.metric) for name in list(runs)[1:]
        ]
    else:
        levels = long_run_levels(base, runs[BASELINE], runs[BASELINE])[wanted.metric]
        estimates = [estimate(levels / levels.mean()) if levels.mean() else None]
    return max(
        (e["high"] - e["mean"] for e in estimates if e and e["high"] is not None and e["mean"] is not None),
        default=None,
    )


def _more_replications(wanted: Precision, base: Scenario, runs: Runs) -> range:
    """Intervals narrow with the root of the count. Four at least, since fewer can look narrow by luck."""
    done, widest = len(runs[BASELINE]), _widest(wanted, base, runs)
    needed = (
        4
        if widest is None or done < 4
        else min(math.ceil(done * (widest / wanted.half_width) ** 2), 3 * done)
    )
    return range(done, min(needed, wanted.max_replications))
