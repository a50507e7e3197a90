"""The A/B-test plan: what each design would read, against what a full launch really does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from auctionlab.common.cache import Arrays
from auctionlab.scenarios.changes import arm
from auctionlab.scenarios.experiment import Experiment
from auctionlab.scenarios.resolved import differences, resolved
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies.analysis import Reading
from auctionlab.studies.arm_runs import run_arms, simulated_days
from auctionlab.studies.assessment import Truth, assess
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


class Plan(Results):
    """Its tables are ``designs``, by design, length and metric, and ``trials``."""

    summary_file: ClassVar[str] = "plan.json"


def plan(runner: Runner, scenario: Scenario, experiment: Experiment) -> Plan:
    name = experiment.treatment_in(scenario)
    # The long run cannot end before the longest test does.
    scenario = scenario.model_copy(update={"days": max(scenario.days, experiment.lengths[-1])})
    base, treatment = arm(scenario, BASELINE), arm(scenario, name)
    refused = {d.label: why for d in experiment.designs if (why := refusal(d, experiment, base, treatment))}
    setup = Setup(base, treatment, experiment, [d for d in experiment.designs if d.label not in refused])
    runner.expect(base, _expected_days(setup))

    arms = {BASELINE: base, name: treatment}
    runs = run_arms(runner, arms, range(base.replications), "Launching in full, for the truth")
    truth = Truth(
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
        **assess(setup, trials, truth, refused, 1),
    }
    if real := experiment.real_requests_per_day:
        scaled = assess(setup, trials, truth, refused, real / base.traffic.requests_per_day)
        summary["at_real_traffic"] = {"requests_per_day": real, **scaled}
    return Plan(
        summary,
        resolved(scenario),
        {"designs": _design_table(summary), "trials": _trial_table(setup, trials)},
    )


def _expected_days(setup: Setup) -> float:
    """The whole plan's work, in days of a plain market."""
    base, experiment = setup.base, setup.experiment
    # A split of users looks at each block and landscape under two policies, in the test and any repeat.
    user_splits = sum(design.type == "user_split" for design in setup.designs)
    trial = setup.days_per_trial() + user_splits * setup.draws * experiment.lengths[-1]
    trials = trial * experiment.trials + base.warmup_days * len(_batches(setup))
    return simulated_days(base, 1) * base.replications + trials * bool(setup.designs)


def _effects_over(
    days: int, baseline: Sequence[ArmRun], launched: Sequence[ArmRun]
) -> dict[str, Estimate | None]:
    requests = [run.days.before(days).requests for run in baseline]
    old, new = (
        [market_metrics(r.days.before(days), n) for r, n in zip(runs, requests, strict=True)]
        for runs in (baseline, launched)
    )
    return {metric: relative_effect([m[metric] for m in new], [m[metric] for m in old]) for metric in old[0]}


def _batches(setup: Setup) -> list[tuple[int, list[int]]]:
    """Each task's replication and trials. Trials take turns among the replications' warmed-up markets."""
    count, replications = setup.experiment.trials, setup.base.replications
    size = max(1, count // _TASKS_WANTED)
    turns = [range(replication, count, replications) for replication in range(replications)]
    return [
        (replication, list(own[start : start + size]))
        for replication, own in enumerate(turns)
        for start in range(0, len(own), size)
    ]


def _trials(runner: Runner, setup: Setup) -> Arrays:
    inputs = runner.units.key(setup.base, setup.treatment, setup.experiment, list(setup.designs))
    batches = {runner.units.key(inputs, *batch): batch for batch in _batches(setup)}
    done = {key: saved for key in batches if (saved := runner.units.load(key))}
    tasks = [
        Task(partial(_unit, key, setup, replication, numbers), setup.days_per_trial() * len(numbers))
        for key, (replication, numbers) in batches.items()
        if key not in done
    ]
    done |= runner.run(tasks, "Running trials")
    parts = [done[key] for key in batches]
    order = np.argsort([number for _, numbers in batches.values() for number in numbers])
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


def _unit(
    key: str, setup: Setup, replication: int, numbers: list[int], day_done: Callable[[], None]
) -> dict[str, Arrays]:
    return {key: run_trials(setup, replication, numbers, day_done)}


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
