"""The A/B-test plan: what each design would read, against what a full launch really does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from auctionlab.common.cache import Arrays
from auctionlab.scenarios.changes import arm, differences, resolved
from auctionlab.scenarios.experiment import Experiment
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies import power
from auctionlab.studies.analysis import Reading
from auctionlab.studies.arm_runs import run_arms, simulated_days
from auctionlab.studies.designs import refusal
from auctionlab.studies.estimates import Estimate, relative_effect
from auctionlab.studies.metrics import market_metrics
from auctionlab.studies.records import ArmRun
from auctionlab.studies.results import Results
from auctionlab.studies.runner import Runner, Task
from auctionlab.studies.settling import settling
from auctionlab.studies.summary import heading, long_run_effects
from auctionlab.studies.trials import Setup, run_trials

_TASKS_WANTED = 40
_NO_EFFECT: Estimate = {"mean": 0, "low": 0, "high": 0}


class Plan(Results):
    """Its tables are ``designs``, by design, length and metric, and ``trials``."""

    summary_file: ClassVar[str] = "plan.json"


@dataclass(frozen=True)
class _Truth:
    """A full launch's effects by metric, from paired runs."""

    long_run: dict[str, Estimate | None]
    so_far: dict[int, dict[str, Estimate | None]]
    """Over each test length's days."""


def plan(runner: Runner, scenario: Scenario, experiment: Experiment) -> Plan:
    name = experiment.treatment_in(scenario)
    # The long run cannot end before the longest test does.
    scenario = scenario.model_copy(update={"days": max(scenario.days, experiment.lengths[-1])})
    base, treatment = arm(scenario, BASELINE), arm(scenario, name)
    refused = {d.label: why for d in experiment.designs if (why := refusal(d, experiment, base, treatment))}
    setup = Setup(base, treatment, experiment, [d for d in experiment.designs if d.label not in refused])
    runner.expect(
        base, simulated_days(base, 1) * base.replications + setup.days_per_trial() * experiment.trials
    )

    arms = {BASELINE: base, name: treatment}
    runs = run_arms(runner, arms, range(base.replications), "Launching in full, for the truth")
    truth = _Truth(
        long_run_effects(base, runs[BASELINE], runs[name]),
        {days: _effects_over(days, runs[BASELINE], runs[name]) for days in experiment.lengths},
    )
    states = {arm_name: settling(followed, runs[arm_name]) for arm_name, followed in arms.items()}
    trials = _trials(runner, setup) if setup.designs else {}

    summary = heading(scenario) | {
        "treatment": name,
        "changes": {
            key: {"baseline": old, "variant": new} for key, (old, new) in differences(base, treatment).items()
        },
        "metric": experiment.metric,
        "share": experiment.share,
        "trials": experiment.trials,
        "requests_per_day": base.traffic.requests_per_day,
        "truth": truth.long_run[experiment.metric],
        "guardrail_truths": {metric: truth.long_run[metric] for metric in experiment.metrics[1:]},
        "settled": all(state["state"] == "settled" for state in states.values()),
        "settling": states,
        **_assess(setup, trials, truth, refused, 1),
    }
    if real := experiment.real_requests_per_day:
        scaled = _assess(setup, trials, truth, refused, real / base.traffic.requests_per_day)
        summary["at_real_traffic"] = {"requests_per_day": real, **scaled}
    return Plan(
        summary,
        resolved(scenario),
        {"designs": _design_table(summary), "trials": _trial_table(setup, trials)},
    )


def _effects_over(
    days: int, baseline: Sequence[ArmRun], launched: Sequence[ArmRun]
) -> dict[str, Estimate | None]:
    requests = [run.days.before(days).requests for run in baseline]
    old, new = (
        [market_metrics(r.days.before(days), n) for r, n in zip(runs, requests, strict=True)]
        for runs in (baseline, launched)
    )
    return {metric: relative_effect([m[metric] for m in new], [m[metric] for m in old]) for metric in old[0]}


def _trials(runner: Runner, setup: Setup) -> Arrays:
    """Trials take turns among the replications' warmed-up markets."""
    count, replications = setup.experiment.trials, setup.base.replications
    size = max(1, count // _TASKS_WANTED)
    inputs = runner.units.key(setup.base, setup.treatment, setup.experiment, list(setup.designs))
    chunks, done, tasks = {}, {}, []
    for replication in range(replications):
        own = range(replication, count, replications)
        for start in range(0, len(own), size):
            numbers = list(own[start : start + size])
            key = runner.units.key(inputs, replication, numbers)
            chunks[key] = numbers
            if (saved := runner.units.load(key)) is not None:
                done[key] = saved
            else:
                tasks.append(
                    Task(
                        partial(_unit, key, setup, replication, numbers),
                        setup.days_per_trial() * len(numbers),
                    )
                )
    done |= runner.run(tasks, "Running trials")
    order = np.argsort(np.concatenate(list(chunks.values())))
    return {
        name: np.concatenate([done[key][name] for key in chunks])[order] for name in done[next(iter(chunks))]
    }


def _unit(
    key: str, setup: Setup, replication: int, numbers: list[int], day_done: Callable[[], None]
) -> dict[str, Arrays]:
    return {key: run_trials(setup, replication, numbers, day_done)}


def _assess(
    setup: Setup, trials: Arrays, truth: _Truth, refused: dict[str, str], times: float
) -> dict[str, Any]:
    """Every design's figures at `times` the scenario's traffic, and the design to use."""
    experiment = setup.experiment
    designs: dict[str, Any] = {d.label: {"days_needed": None, "by_days": {}} for d in experiment.designs}
    for label, why in refused.items():
        designs[label]["cannot_run"] = why
    for d, design in enumerate(setup.designs):
        by_users = design.type in ("user_split", "budget_split")
        for n, days in enumerate(experiment.lengths):
            by_metric = {}
            for m, metric in enumerate(experiment.metrics):
                test, placebo = (Reading(*trials[kind][:, d, n, m].T) for kind in ("test", "placebo"))
                if times > 1:
                    calm = by_users and not _has_day_level_noise(setup)
                    lasting = (
                        0 if calm else power.lasting_share(test, Reading(*trials["repeat"][:, d, n, m].T))
                    )
                    test = power.with_more_traffic(test, lasting, times, by_users, truth.so_far[days][metric])
                    placebo = power.with_more_traffic(
                        placebo, 0 if by_users else lasting, times, by_users, _NO_EFFECT
                    )
                by_metric[metric] = power.figures(
                    test, placebo, truth.long_run[metric], truth.so_far[days][metric]
                )
            change = trials["revenue"][:, d, n] - trials["baseline_revenue"][:, n]
            # Luck that the test and its untreated twin do not share averages out with more traffic.
            worst = change.mean() + (np.quantile(change, 0.05) - change.mean()) / (
                np.sqrt(times) if by_users else 1
            )
            found = by_metric.pop(experiment.metric) | {
                "baseline_revenue": times * float(trials["baseline_revenue"][:, n].mean()),
                "revenue_change": times * float(change.mean()),
                "revenue_at_risk": times * max(0.0, -float(worst)),
                "guardrails": by_metric,
            }
            designs[design.label]["by_days"][str(days)] = found
            if designs[design.label]["days_needed"] is None and power.suffices(found, experiment.trials):
                designs[design.label]["days_needed"] = days

    def cost(label: str) -> tuple[int, float]:
        days = designs[label]["days_needed"]
        return days, abs(designs[label]["by_days"][str(days)]["bias"])

    workable = [label for label, design in designs.items() if design["days_needed"]]
    return {"recommended": min(workable, key=cost, default=None), "designs": designs}


def _has_day_level_noise(setup: Setup) -> bool:
    return any(
        scenario.traffic.shock
        or scenario.users.conversion_shock
        or scenario.bundles
        or any(group.entry or group.exit or group.value_noise for group in scenario.advertisers.values())
        for scenario in (setup.base, setup.treatment)
    )


def _design_table(summary: dict[str, Any]) -> pd.DataFrame:
    rows = []
    for at in (summary, *([summary["at_real_traffic"]] if "at_real_traffic" in summary else [])):
        for label, design in at["designs"].items():
            for days, found in design["by_days"].items():
                for metric, own in {summary["metric"]: found, **found["guardrails"]}.items():
                    place = {
                        "requests_per_day": at["requests_per_day"],
                        "design": label,
                        "days": int(days),
                        "metric": metric,
                    }
                    rows.append(
                        place | {k: np.nan if v is None else v for k, v in own.items() if k != "guardrails"}
                    )
    return pd.DataFrame(rows)


def _trial_table(setup: Setup, trials: Arrays) -> pd.DataFrame:
    if not trials:
        return pd.DataFrame()
    experiment = setup.experiment
    levels = [
        range(experiment.trials),
        [d.label for d in setup.designs],
        experiment.lengths,
        experiment.metrics,
    ]
    test, placebo = (Reading(*trials[kind].reshape(-1, 5).T) for kind in ("test", "placebo"))
    table = pd.MultiIndex.from_product(levels, names=["trial", "design", "days", "metric"]).to_frame(
        index=False
    )
    return table.assign(
        lift=test.lift,
        margin=test.margin,
        significant=test.significant_sign() != 0,
        placebo_lift=placebo.lift,
        placebo_significant=placebo.significant_sign() != 0,
    )
