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
from threadpoolctl import threadpool_limits

import auctionlab
from auctionlab.scenarios.changes import with_changes
from auctionlab.studies import arm_runs, audit, what_if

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
    with (tmp_path / "stderr").open("wb") as stderr:
        return subprocess.Popen(
            command,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def ended(process):
    """Its status, once its workers have gone too: they hold its stdout open."""
    process.communicate(timeout=120)
    return process.returncode


def test_ctrl_c_leaves_no_worker_draft_or_traceback(tmp_path, units):
    process = start(tmp_path, "--jobs", "2")
    wait_for(units, process)
    os.killpg(process.pid, signal.SIGINT)
    assert ended(process) == 130
    *bars, last = (tmp_path / "stderr").read_text().splitlines()
    assert last.startswith("Stopped.") and all(bar.startswith("Simulating") for bar in bars)
    assert units()
    assert [path for path in (tmp_path / "out").iterdir() if path.suffix != ".lock"] == []


def test_an_interrupt_that_a_finalizer_swallows_still_stops_the_command():
    code = """
import signal, time
from auctionlab.stopping import stopping_cleanly
class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
with stopping_cleanly():
    Interrupted()
    for _ in range(3000):
        time.sleep(0.01)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 130


def test_threads_change_no_digit_of_a_result():
    def judged(threads):
        with threadpool_limits(threads):
            return auctionlab.run(mixed({"prediction": {"type": "oracle", "ctr_noise": 0.3}}), jobs=1).models

    assert judged(1).equals(judged(2))


def test_a_stopped_audit_resumes(units, monkeypatch):
    scenario, real, audited = mixed({"variants": {"vcg": {"mechanism.type": "vcg"}}}), audit.audit_policy, []

    def stop_once(policy, *more):
        audited.append(policy.scenario.mechanism.type)
        if len(audited) == 2:
            raise KeyboardInterrupt
        return real(policy, *more)

    monkeypatch.setattr(audit, "_PRICED_AUCTIONS", 100)
    whole = auctionlab.audit(scenario, auctions=50, jobs=1)
    monkeypatch.setattr(audit, "audit_policy", stop_once)
    with pytest.raises(KeyboardInterrupt):
        auctionlab.audit(scenario, auctions=50, jobs=1)
    assert auctionlab.audit(scenario, auctions=50, jobs=1).summary == whole.summary
    assert audited == ["gsp", "vcg", "vcg"]


def test_a_killed_study_resumes(tmp_path, units, replicated):
    process = start(tmp_path, "--jobs", "2")
    wait_for(lambda: len(units()) >= 9, process)
    process.kill()
    ended(process)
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
        assert ended(process) == 0

        experiment = {"variants": {"v": {"mechanism.reserve": 0.3}}, "experiment": {"days": [1], "trials": 4}}
        planned = auctionlab.plan(mixed(experiment), cluster=cluster.scheduler_address)
    assert (
        auctionlab.load_results(tmp_path / "out").summary
        == auctionlab.run(tmp_path / "study.yaml", jobs=1).summary
    )
    assert planned.summary == auctionlab.plan(mixed(experiment), jobs=1).summary
