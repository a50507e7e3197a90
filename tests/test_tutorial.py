"""The tutorial's commands run as they are written, and do what it says."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import auctionlab


def test_the_tutorial_goes_from_a_log_to_a_plan(tmp_path):
    page = (Path(__file__).parent.parent / "docs" / "tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euc", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    fit = auctionlab.load_results(tmp_path / "market")
    assert fit.summary["verdict"] == "good"
    assert fit.scenario["mechanism"]["reserve"] == 0.2
    assert fit.advertisers.daily_budget.dropna().tolist() == pytest.approx([400] * 4, rel=0.01)
    arms = auctionlab.load_results(tmp_path / "what-if").summary["arms"]
    effect = arms["higher_reserve"]["effect"]["revenue"]
    assert effect["frozen_bids"]["high"] < effect["long_run"]["low"]
    plan = json.loads((tmp_path / "plan" / "plan.json").read_text(encoding="utf-8"))
    assert set(plan["designs"]) == {"user_split", "budget_split"}
    assert plan["truth"]["mean"] == pytest.approx(effect["long_run"]["mean"], abs=0.02)
