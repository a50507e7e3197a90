"""Results folders: each holds a summary, tables, the resolved scenario and a report."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TypeVar

from auctionlab.common.publishing import publishing
from auctionlab.reports.audit_report import audit_report
from auctionlab.reports.calibration_report import calibration_report
from auctionlab.reports.plan_report import plan_report
from auctionlab.reports.run_report import run_report
from auctionlab.studies.audit import Audit
from auctionlab.studies.calibration.results import Calibration
from auctionlab.studies.plan import Plan
from auctionlab.studies.results import SCENARIO_FILE, Results

REPORT_FILE = "report.html"
Kind = TypeVar("Kind", bound=Results)
_REPORTS: dict[type[Results], Callable[[Results], str]] = {
    Results: run_report,
    Plan: plan_report,
    Audit: audit_report,
    Calibration: calibration_report,
}


def publish(
    kind: type[Kind], folder: str | PathLike[str], study: Callable[[Path], Kind], *more_names: str
) -> Kind:
    """Run `study` and put its results in `folder`, which is checked first. A failure leaves it as it was.

    The study may write files of its own, named in `more_names`, into the draft folder that it is given.
    """
    with publishing(
        Path(folder), kind.summary_file, (REPORT_FILE, SCENARIO_FILE, "tables", *more_names)
    ) as draft:
        results = study(draft)
        results.write(draft)
        (draft / REPORT_FILE).write_text(_REPORTS[kind](results), encoding="utf-8")
    return results


def save(results: Results, folder: str | PathLike[str]) -> Path:
    """Write results and their report to a folder. Returns the report's path."""
    publish(type(results), folder, lambda _: results)
    return Path(folder) / REPORT_FILE


def load_results(folder: str | PathLike[str]) -> Results:
    """Open a results folder."""
    kind = next((kind for kind in _REPORTS if (Path(folder) / kind.summary_file).exists()), Results)
    return kind.read(Path(folder))
