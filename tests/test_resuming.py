"""Studies that lose a worker, or are killed, end with the same result."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster
from markets import mixed

import auctionlab
from auctionlab.scenarios.changes import with_changes
from auctionlab.studies import arm_runs, what_if

STUDY = mixed({"replications": 12, "days": 12, "sweep": {"mechanism.reserve": [0.2, 0.4]}})


@pytest.fixture
def units(tmp_path, monkeypatch):
    monkeypatch.setenv("AUCTIONLAB_CACHE", str(tmp_path / "cache"))
    return lambda: [
        path for path in (tmp_path / "cache" / "units").glob("*") if not path.name.startswith(".")
    ]


@pytest.fixture
def replicated(monkeypatch):
    """The replications that this process goes on to simulate."""
    calls, real = [], arm_runs.run_replication
    monkeypatch.setattr(arm_runs, "run_replication", lambda *args: calls.append(args[1]) or real(*args))
    return calls


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


def start(tmp_path, *options):
    (tmp_path / "study.yaml").write_text(json.dumps(STUDY))
    command = [sys.executable, "-m", "auctionlab", "run", "study.yaml", "--out", "out", *options]
    return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL)


def test_a_killed_study_resumes(tmp_path, units, replicated):
    process = start(tmp_path, "--jobs", "1")
    wait_for(lambda: len(units()) >= 9, process)
    process.kill()
    process.wait()
    assert not (tmp_path / "out" / "summary.json").exists()
    units()[0].write_bytes(b"damaged")

    resumed = auctionlab.run(tmp_path / "study.yaml", out=tmp_path / "out", jobs=1)
    assert 1 < len(replicated) <= 10
    assert not units()
    assert not list((tmp_path / "out").glob(".draft*"))
    assert resumed.summary == auctionlab.run(tmp_path / "study.yaml", jobs=1).summary


def test_an_edited_study_reuses_only_what_is_still_right(units, replicated, monkeypatch, tmp_path):
    plugin = tmp_path / "fee.py"
    source = """
import auctionlab
@auctionlab.register("fee")
class Fee(auctionlab.Mechanism):
    def clear(self, auctions, bids):
        winners, _ = auctionlab.rank(auctions, bids[0], len(auctions.slots))
        return auctionlab.Outcome(winners, SHARE * auctionlab.winning_bids(winners, bids))
"""
    study = mixed({"mechanism": "fee"})

    def simulated(scenario, share):
        plugin.write_text(source.replace("SHARE", share))
        auctionlab.load_plugins([plugin])
        replicated.clear()
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(what_if, "summarize", lambda *_: 1 / 0)
            auctionlab.run(scenario, jobs=1)
        return list(replicated)

    assert simulated(study, "0.5") == [0, 1]
    assert simulated(study | {"replications": 3, "name": "renamed"}, "0.5") == [2]
    assert simulated(with_changes(study, {"advertisers.shops.count": 5}), "0.5") == [0, 1]
    assert simulated(study, "0.6") == [0, 1]


def test_a_cluster_that_loses_a_worker_gives_the_same_result(tmp_path, units):
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        workers = client.run(os.getpid)
        process = start(tmp_path, "--cluster", cluster.scheduler_address)
        wait_for(units, process)
        busy = next(address for address, tasks in client.processing().items() if tasks)
        os.kill(workers[busy], signal.SIGKILL)
        assert process.wait(240) == 0

        experiment = {"variants": {"v": {"mechanism.reserve": 0.3}}, "experiment": {"days": [1], "trials": 4}}
        planned = auctionlab.plan(mixed(experiment), cluster=cluster.scheduler_address)
    assert (
        auctionlab.load_results(tmp_path / "out").summary
        == auctionlab.run(tmp_path / "study.yaml", jobs=1).summary
    )
    assert planned.summary == auctionlab.plan(mixed(experiment), jobs=1).summary
