"""The shape of the package."""

import ast
import errno
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

import auctionlab
from auctionlab.common import kernel_cache

ROOT = Path(__file__).parent.parent
LAYERS = (
    "api",
    "reports",
    "studies",
    "simulator",
    "agents",
    "mechanisms",
    "prediction",
    "scenarios",
    "common",
)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_below_it(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [
                    f"{getattr(node, 'module', '') or ''}.{alias.name}".strip(".") for alias in node.names
                ]
                used = {[*name.split("."), "api"][1] for name in names if name.split(".")[0] == "auctionlab"}
                assert {name if name in LAYERS else "api" for name in used} <= set(
                    LAYERS[LAYERS.index(layer) :]
                ), path


def test_every_public_name_can_be_imported():
    assert [getattr(auctionlab, name).__name__ for name in auctionlab.__all__] == auctionlab.__all__


def test_a_wheel_holds_all_that_a_run_needs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = [
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        site,
        source,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)

    def files(folder):
        return {
            path.relative_to(folder)
            for path in folder.rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }

    for layer in LAYERS[1:]:
        assert files(site / "auctionlab" / layer) == files(ROOT / layer)
    code = "import auctionlab as a; print(a.__file__, a.load_scenario('quickstart').days)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert printed.decode().startswith(str(site))


def test_a_kernel_is_compiled_again_when_a_helper_in_another_file_changes(tmp_path):
    header = "from auctionlab.common.arrays import inline, kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from helper import inner\n@kernel\ndef outer(): return inner()"
    )
    answers = []
    for answer in (1, 22):
        (tmp_path / "helper.py").write_text(f"{header}@inline\ndef inner(): return {answer}")
        answers.append(
            int(
                subprocess.check_output(
                    [sys.executable, "-c", "import outer; print(outer.outer())"], cwd=tmp_path
                )
            )
        )
    assert answers == [1, 22]


def test_a_bad_kernel_cache_costs_only_a_compilation(tmp_path, monkeypatch):
    source = tmp_path / "sums.py"
    source.write_text("from auctionlab.common.arrays import kernel\n@kernel\ndef more(x): return 3 * x + 1")

    def compilations():
        monkeypatch.delitem(sys.modules, "sums", raising=False)
        more = import_module("sums").more
        assert (more(2), more(2.5)) == (7, 8.5)
        return more.stats.cache_misses.total()

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "kernels"))
    with monkeypatch.context() as patch:
        patch.setattr(kernel_cache, "write_checked", full)
        assert compilations() == 2
    assert (compilations(), compilations()) == (2, 0)
    one, other = (path for path in (tmp_path / "kernels").rglob("*") if path.is_file())
    whole = one.read_bytes()
    for damaged in (whole[:100], whole[:900] + bytes(900) + whole[1800:], other.read_bytes()):
        one.write_bytes(damaged)
        assert (compilations(), compilations()) == (1, 0)


def test_every_benchmark_imports_and_every_timed_market_is_valid():
    folder = ROOT / "benchmarks"
    script = f"""
import {", ".join(path.stem for path in folder.glob("*.py"))}, auctionlab
size = workloads.SIZES["small"]
cases = [changes for kind in workloads.CHOICES.values() for changes in kind(size).values()]
for changes in cases + [changes for _, changes in workloads.studies(size).values()]:
    auctionlab.load_scenario(size.market(changes))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
