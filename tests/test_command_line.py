"""The commands, and the folders that they write."""

import errno
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from markets import mixed

import auctionlab
from auctionlab import cli, folders
from auctionlab.command_options import results_folder
from auctionlab.common import cache
from auctionlab.common.publishing import publishing


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in a folder that holds market.yaml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    scenario = mixed({"name": "[bold]Trial", "variants": {"vcg": {"mechanism.type": "vcg"}}})
    (tmp_path / "market.yaml").write_text(json.dumps(scenario))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["auctionlab", *arguments])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_run_prints_the_answer_and_writes_the_agreed_files(command, tmp_path):
    code, out, err = command("run", "market.yaml", "--set", "days=4", "--jobs", "1")
    folder = tmp_path / "results" / "market"
    assert code == 0
    assert "[bold]Trial" in out and "long run" in out and str(folder / "report.html") in out
    assert "Simulating" in err and "Simulating" not in out

    summary = json.loads((folder / "summary.json").read_text())
    assert summary["format"] == 1
    vcg = summary["arms"]["vcg"]
    agreed = {
        "revenue",
        "welfare",
        "liquid_welfare",
        "surplus",
        "clicks",
        "conversions",
        "gmv",
        "requests",
        "bid_ratio",
    }
    assert agreed <= vcg["metrics"].keys() == vcg["effect"].keys()
    assert vcg["effect"]["revenue"]["frozen_bids"].keys() == {"mean", "low", "high"}
    assert vcg["groups"]["shops"].keys() == {"spend", "value", "bid_ratio"}
    assert sum(group["spend"]["mean"] for group in vcg["groups"].values()) == pytest.approx(
        vcg["metrics"]["revenue"]["mean"]
    )
    days = pd.read_parquet(folder / "tables" / "advertiser_days.parquet")
    assert (
        " ".join(days.columns[:10])
        == "arm replication day advertiser group spend value clicks conversions budget"
    )
    assert len(days) == 2 * 2 * 4 * 8
    assert auctionlab.run(folder / "resolved-scenario.yaml", jobs=1).summary["arms"] == summary["arms"]


def test_liquid_welfare_is_capped_by_budgets_and_targets_over_the_whole_window():
    results = auctionlab.run(mixed({"days": 4, "replications": 1}), jobs=1)
    window = (
        results.advertiser_days.query("day >= 2").groupby(["group", "advertiser"])[["value", "budget"]].sum()
    )
    window.loc["autos", "value"] = window.loc["autos", "value"].to_numpy() / 1.5
    expected = window.min(axis=1).sum() / results.rounds.query("day >= 2").requests.sum()
    estimate = results.summary["arms"]["baseline"]["metrics"]["liquid_welfare"]
    assert estimate == {"mean": pytest.approx(expected), "low": None, "high": None}


def test_plan_writes_the_agreed_file(command, tmp_path):
    code, out, _ = command(
        "plan", "market.yaml", "--set", "experiment={days: [1, 2], trials: 3}", "--jobs", "1", "--out", "p"
    )
    assert code == 0 and "True effect" in out
    plan = json.loads((tmp_path / "p" / "plan.json").read_text())
    assert {"truth", "recommended", "designs"} <= plan.keys()
    agreed = {"estimate", "bias", "sd", "power", "coverage", "false_positive_rate"}
    assert agreed <= plan["designs"]["switchback"]["by_days"]["2"].keys()
    assert plan["designs"]["advertiser_split"]["days_needed"] is None
    assert len(auctionlab.load_results(tmp_path / "p").trials) == 3 * 3 * 2


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["run", "quickstrat"], "Did you mean 'quickstart'?"),
        (["run", "market.yaml", "--set", "days"], "KEY=VALUE"),
        (["run", "market.yaml", "--set", "mechanism=mine"], "--plugin"),
        (["run", "market.yaml", "--plugin", "absent.py"], "cannot read this plugin"),
        (["run", "market.yaml", "--out", "market.yaml"], "cannot write results here"),
        (["run", "."], "cannot read the scenario"),
        (["plan", "quickstart"], "name the variant to test"),
    ],
)
def test_bad_input_exits_2_before_any_work(command, tmp_path, arguments, says):
    code, out, err = command(*arguments)
    assert (code, out) == (2, "")
    assert says in err
    assert [path.name for path in tmp_path.iterdir()] == ["market.yaml"]


def test_list_and_show(command):
    code, out, _ = command("list")
    assert code == 0
    assert all(f"  {name} " in out for name in ("quickstart", "gsp", "dual", "esmm", "learned"))
    assert "requests_per_day" in command("show", "quickstart")[1]


@pytest.mark.parametrize(
    ("failure", "status", "says"),
    [
        (KeyboardInterrupt(), 130, ""),
        (OSError(errno.ENOSPC, "Error writing bytes"), 1, "error: out: No space left on device. Make room"),
    ],
)
def test_a_run_that_fails_leaves_earlier_results_whole(command, tmp_path, monkeypatch, failure, status, says):
    command("run", "market.yaml", "--jobs", "1", "--log", "--out", "out")
    before = contents(tmp_path)

    def fail(results):
        raise failure

    monkeypatch.setitem(folders._REPORTS, auctionlab.Results, fail)
    code, _, err = command("run", "market.yaml", "--jobs", "1", "--set", "seed=2", "--out", "out")
    assert code == status and says in err
    assert contents(tmp_path) == before


def test_without_out_a_run_replaces_nothing(command, tmp_path):
    for seed in (1, 2):
        command("run", "market.yaml", "--jobs", "1", "--set", f"seed={seed}")
    assert [
        auctionlab.load_results(tmp_path / "results" / name).summary["seed"]
        for name in ("market", "market-2")
    ] == [1, 2]


def test_two_commands_at_once_choose_different_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with results_folder(None, "market") as first, results_folder(None, "market") as second:
        assert (first.name, second.name) == ("market", "market-2")
    with results_folder(None, "market") as still_empty:
        assert still_empty == first


def test_a_cache_that_cannot_be_written_stops_nothing(command, tmp_path, monkeypatch):
    monkeypatch.setenv("AUCTIONLAB_CACHE", str(tmp_path / "market.yaml" / "cache"))
    code, _, err = command("run", "market.yaml", "--jobs", "1")
    assert code == 0 and err.count("cannot be written to") == 1
    answers = iter([[1.0], [2.0]])
    assert [cache.cached("trial", "a", lambda: {"x": next(answers)})["x"][0] for _ in range(2)] == [1, 1]


def test_a_new_run_replaces_its_own_files_and_no_others(command, tmp_path):
    assert command("run", "market.yaml", "--jobs", "1", "--log", "--out", ".")[0] == 0
    assert sorted(path.name for path in (tmp_path / "logs").iterdir()) == ["baseline.parquet", "vcg.parquet"]
    (tmp_path / "tables" / "notes.txt").write_text("mine")
    assert command("run", "market.yaml", "--jobs", "1", "--out", ".")[0] == 0
    assert not (tmp_path / "logs").exists()
    assert (tmp_path / "tables" / "notes.txt").read_text() == "mine"

    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "report.html").write_text("mine")
    code, _, err = command("run", "market.yaml", "--out", "site")
    assert code == 2 and "was not written by auctionlab" in err
    assert (tmp_path / "site" / "report.html").read_text() == "mine"


def test_two_runs_into_one_folder_leave_one_of_them_whole(tmp_path):
    def write(text):
        with publishing(tmp_path, "summary.json", []) as draft:
            for name in ("a", "b", "summary.json"):
                (draft / name).write_text(text)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, map(str, range(40))))
    assert len({(tmp_path / name).read_text() for name in ("a", "b", "summary.json")}) == 1


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-1] + b"!", lambda data: b""])
def test_a_damaged_cache_entry_is_computed_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("AUCTIONLAB_CACHE", str(tmp_path))
    answers = iter([[1.0], [2.0], [3.0]])

    def fetch(inputs):
        return cache.cached("trial", inputs, lambda: {"x": next(answers)})["x"].tolist()

    assert (fetch("a"), fetch("a")) == ([1], [1])
    (entry,) = (path for path in (tmp_path / "trial").iterdir() if not path.suffix)
    entry.write_bytes(damage(entry.read_bytes()))
    assert (fetch("a"), fetch("b")) == ([2], [3])
