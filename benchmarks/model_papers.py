"""The claims of ESMM, UKD and CLID over several seeds, and the tuning behind their bundled scenarios.

    python benchmarks/model_papers.py paper-esmm [--seeds 5] [--set KEY=VALUE] [--only ARM ...]
    python benchmarks/model_papers.py paper-esmm --tune

Models are scored as they leave training, uncalibrated, as the papers score them. The market's figures
come from the calibrated models that it serves.
"""

import argparse
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import auctionlab
from auctionlab.prediction.metrics import gauc
from auctionlab.scenarios import yaml_text
from auctionlab.scenarios.changes import arms, changed
from auctionlab.simulator.policy import Policy
from auctionlab.studies.estimates import half_width
from auctionlab.studies.model_quality import judged, random_pages

# For each paper: the rival that its claim names, and the figures shown. Tuning goes by the first.
CLAIMS = {
    "paper-esmm": ("baseline", [("cvr", "clicked", "auc"), ("cvr", "all", "auc"), ("cvr", "all", "error")]),
    "paper-ukd": (
        "baseline",
        [
            ("cvr", "unclicked", "error"),
            ("cvr", "unclicked", "auc"),
            ("cvr", "unclicked", "predicted_over_actual"),
        ],
    ),
    "paper-clid": (
        "pointwise",
        [("ctr", "all", metric) for metric in ("gauc", "ndcg", "log_loss", "predicted_over_actual")],
    ),
}
TUNING_SEEDS = (101, 102)
REGULARIZATIONS = (5, 20, 60)
# Every model gets six settings: each regularization, with two values of the key that matters most to it.
OWN_KEYS: dict[str, tuple[str, tuple[float, float]]] = {
    "ips": ("most_weight", (2, 10)),
    "doubly_robust": ("most_weight", (2, 10)),
    "ukd": ("distillation", (0.3, 2)),
    "pridropout": ("dropout", (0.2, 0.5)),
    "pointwise": ("distillation", (0.3, 2)),
    "listnet": ("distillation", (0.3, 2)),
    "listmle": ("distillation", (0.03, 0.3)),
    "clid": ("distillation", (0.3, 2)),
}
OTHERWISE = ("learning_rate", (0.01, 0.03))


def offline(scenario: auctionlab.Scenario, figures: list[tuple[str, str, str]]) -> dict[str, float]:
    policy = Policy.founding(
        changed(scenario, {"prediction.calibrate": scenario.prediction.type == "oracle"})
    )
    table = pd.DataFrame(judged({"random": random_pages(policy, scenario.seed)})["models"])
    table = table.set_index(["target", "impressions"])
    return {f"{metric} ({on})": table.loc[target, on][metric] for target, on, metric in figures}


def ceiling(name: str, seeds: int, changes: dict[str, Any]) -> float:
    """What a perfect teacher would score."""
    total = 0.0
    for seed in range(1, seeds + 1):
        scenario = arms(auctionlab.load_scenario(name, changes | {"seed": seed}))["oracle"]
        pages = random_pages(Policy.founding(scenario), seed)
        total += gauc(pages.click, pages.click, np.ones(len(pages.click)), pages.profiles)
    return total / seeds


def tune(name: str, world: dict[str, Any], only: list[str]) -> None:
    figure = CLAIMS[name][1][0]
    # Under a hidden cause every model predicts too much for the unclicked, so error would reward a low level.
    world = world | ({"users.response.hidden_cause": 0} if figure[2] == "error" else {})
    for arm, scenario in arms(auctionlab.load_scenario(name, world)).items():
        if scenario.prediction.type == "oracle" or (only and arm not in only):
            continue
        key, values = OWN_KEYS.get(scenario.prediction.type, OTHERWISE)
        tried = {}
        for setting in product(REGULARIZATIONS, values):
            changes = dict(zip(("prediction.regularization", f"prediction.{key}"), setting, strict=True))
            runs = [offline(changed(scenario, changes | {"seed": seed}), [figure]) for seed in TUNING_SEEDS]
            tried[setting] = round(float(pd.DataFrame(runs).mean().iloc[0]), 4)
        best = (min if figure[2] == "error" else max)(tried, key=tried.__getitem__)
        print(f"{arm}: regularization, {key} = {best}, of {tried}", flush=True)


def compare(name: str, seeds: int, changes: dict[str, Any], only: list[str]) -> None:
    rival, figures = CLAIMS[name]
    rows = {}
    for seed in range(1, seeds + 1):
        scenario = auctionlab.load_scenario(name, changes | {"seed": seed, "replications": 1})
        for arm, own in arms(scenario).items():
            if not only or arm in (rival, *only):
                rows[arm, seed] = offline(own, figures)
        if only:
            continue
        results = auctionlab.run(scenario, jobs=1)
        served = results.models.query("pages == 'served' and impressions == 'all'").set_index(
            ["arm", "target"]
        )
        money = results.metrics.set_index(["arm", "metric"])["mean"]
        for arm in results.summary["arms"]:
            rows[arm, seed] |= {
                f"{m} / oracle's": money[arm, m] / money["oracle", m] for m in ("revenue", "welfare")
            }
            rows[arm, seed] |= {f"served {t}": served.predicted_over_actual[arm, t] for t in ("ctr", "ctcvr")}
    table = pd.DataFrame.from_dict(rows, orient="index")
    by_arm = table.groupby(level=0, sort=False)
    gaps = table.sub(table.loc[rival], level=1).groupby(level=0, sort=False)
    print(f"Means over {seeds} seeds\n{by_arm.mean().round(4).to_string()}\n")
    print(f"Less {rival}, paired by seed, with 95% intervals")
    print(gaps.agg(lambda gap: f"{gap.mean():+.4f} ± {half_width(gap.to_numpy()):.4f}").to_string())
    if name == "paper-clid":
        print(f"\nGAUC of the true chances, with the page known: {ceiling(name, seeds, changes):.4f}")
    if not only:
        print(f"\nPredicted over true, as served\n{table.filter(like='served').agg(['min', 'max']).round(3)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=CLAIMS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--only", nargs="+", default=[], metavar="ARM", help="these arms, and no market")
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    pairs = (setting.split("=", 1) for setting in given.set)
    changes = {key: yaml_text.parse(value.encode(), "--set") for key, value in pairs}
    if given.tune:
        tune(given.scenario, changes, given.only)
    else:
        compare(given.scenario, given.seeds, changes, given.only)


if __name__ == "__main__":
    main()
