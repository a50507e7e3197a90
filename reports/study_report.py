"""The parts of a report for the studies that a scenario asked for."""

from auctionlab.reports.formats import Summary, count, metric_label, percent
from auctionlab.reports.page import Section
from auctionlab.reports.robustness_report import robustness_section, robustness_words
from auctionlab.reports.search_report import search_section, search_words
from auctionlab.reports.sweep_report import sweep_section, sweep_words


def conclusions(summary: Summary) -> list[tuple[str, str]]:
    """Each study's answer in a sentence or two, under its title."""
    said = []
    if "sweep" in summary:
        said.append(("Sweep", sweep_words(summary)))
    if "search" in summary:
        said.append(("Search", search_words(summary)))
    for name, verdict in summary.get("robustness", {}).get("variants", {}).items():
        said.append((f"Robustness of {name}", robustness_words(verdict, summary["robustness"]["metric"])))
    if wanted := summary.get("precision"):
        reached = wanted["reached"] is not None and wanted["reached"] <= wanted["half_width"]
        asked = (
            f"{'within' if reached else 'short of'} the ± {percent(wanted['half_width'], False)} asked for"
        )
        width = f"{metric_label(wanted['metric'])} is known to ± {percent(wanted['reached'], False)}"
        said.append(("Precision", f"{width} after {count(summary['replications'], 'replication')}, {asked}."))
    return said


def study_sections(summary: Summary) -> list[Section]:
    builders = {"sweep": sweep_section, "search": search_section, "robustness": robustness_section}
    return [build(summary) for key, build in builders.items() if key in summary]
