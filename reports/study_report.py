"""The parts of a report for the studies that a scenario asked for."""

from auctionlab.reports.answers import nothing_to_compare
from auctionlab.reports.formats import Summary, metric_label, percent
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
    if "precision" in summary:
        said.append(("Precision", _precision_words(summary["precision"], summary["replications"])))
    return said


def _precision_words(wanted: Summary, replications: int) -> str:
    if wanted["reached"] is None:
        return (
            nothing_to_compare(wanted["metric"]) if replications > 1 else "One replication gives no interval."
        )
    verdict = "within" if wanted["reached"] <= wanted["half_width"] else "short of"
    reached, asked = (percent(wanted[key], False) for key in ("reached", "half_width"))
    known = f"{metric_label(wanted['metric'])} is known to ± {reached} after {replications:,} replications"
    return f"{known}, {verdict} the ± {asked} asked for."


def study_sections(summary: Summary) -> list[Section]:
    builders = {"sweep": sweep_section, "search": search_section, "robustness": robustness_section}
    return [build(summary) for key, build in builders.items() if key in summary]
