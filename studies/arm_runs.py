"""Running arms over replications, as units that can be spread out and resumed."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from auctionlab.common.cache import Arrays
from auctionlab.scenarios.schema import BASELINE, Scenario
from auctionlab.studies.opening import opening_policies
from auctionlab.studies.records import ArmRun
from auctionlab.studies.replication import Gauges, Logs, run_replication
from auctionlab.studies.runner import Runner, Task
from auctionlab.studies.summary import Runs

_MOST_VARIANTS_PER_TASK = 8


def simulated_days(scenario: Scenario, variants: int, replayed: bool = False) -> float:
    """The work of one replication, in days. A frozen-bid replay counts for half an arm."""
    return scenario.warmup_days + scenario.days * (1 + (1.5 if replayed else 1) * variants)


def run_arms(
    runner: Runner,
    arms: Mapping[str, Scenario],
    replications: Sequence[int],
    title: str,
    gauges: Gauges = None,
    logs: Logs | None = None,
) -> Runs:
    """`arms` holds the baseline and its variants. `logs` are written in replication 0."""
    base, units = arms[BASELINE], runner.units
    opening_policies(arms)  # fits models now, in view, so that workers find them in the cache
    inputs = {
        name: units.key(base, arm, name == BASELINE, gauges and [g.__name__ for g in gauges])
        for name, arm in arms.items()
    }
    keys = {(name, index): units.key(inputs[name], index) for name in arms for index in replications}
    logged = {index: logs if logs and index == 0 else {} for index in replications}
    done = {
        key: arrays for (_, index), key in keys.items() if not logged[index] and (arrays := units.load(key))
    }

    # Each task repeats the warm-up and the baseline, so arms are split up only as far as workers need.
    size = min(_MOST_VARIANTS_PER_TASK, math.ceil((len(arms) - 1) * len(replications) / runner.workers)) or 1
    tasks = []
    for index in replications:
        missing = [name for name in arms if keys[name, index] not in done]
        variants = [name for name in missing if name != BASELINE]
        for start in range(0, max(len(variants), bool(missing)), size):
            names = [BASELINE, *variants[start : start + size]]
            own_logs = {name: log for name, log in logged[index].items() if name in names[bool(start) :]}
            own_keys = {name: keys[name, index] for name in names}
            work = partial(
                _replicate, {name: arms[name] for name in names}, index, gauges, own_logs, own_keys
            )
            tasks.append(Task(work, base.warmup_days + base.days * len(names), bool(own_logs)))
    done |= runner.run(tasks, title)
    return {name: [ArmRun.from_arrays(done[keys[name, index]]) for index in replications] for name in arms}


def _replicate(
    arms: Mapping[str, Scenario],
    replication: int,
    gauges: Gauges,
    logs: Logs,
    keys: Mapping[str, str],
    day_done: Callable[[], None],
) -> dict[str, Arrays]:
    runs = run_replication(arms, replication, gauges, logs, day_done)
    return {keys[name]: run.as_arrays() for name, run in runs.items()}
