"""The shape of the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import auctionlab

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
