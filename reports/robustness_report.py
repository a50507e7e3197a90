"""Whether a conclusion holds in other markets."""

from auctionlab.reports.answers import nothing_to_compare
from auctionlab.reports.formats import UNSETTLED, Summary, mean, metric_label, percent
from auctionlab.reports.page import Cell, Section, Table
from auctionlab.studies.estimates import direction
from auctionlab.studies.summary import effect_settled


def robustness_words(verdict: Summary, metric: str) -> str:
    cases = verdict["cases"]
    if verdict["effect"] is None:
        return nothing_to_compare(metric)
    if not cases:
        return "There was no other market to ask."

    def listed(names: list[str]) -> str:
        return ", ".join(
            f"{n} ({mean(cases[n]['effect'])}{'' if cases[n]['settled'] else UNSETTLED})" for n in names
        )

    finding = ("no clear change", "a rise", "a fall")[direction(verdict["effect"])]
    subject = f"The conclusion, {finding} in {metric_label(metric)},"
    if verdict["holds"]:
        means = [case["effect"]["mean"] for case in cases.values() if case["effect"]]
        mark = "" if all(case["settled"] for case in cases.values()) else UNSETTLED
        span = f", with effects from {percent(min(means))} to {percent(max(means))}{mark}" if means else ""
        if len(cases) == 1:
            return f"{subject} holds in {listed(list(cases))}, the only other market."
        return f"{subject} holds in all {len(cases)} other markets{span}."
    parts = [
        f"{verb} {listed(verdict[key])}"
        for key, verb in (("flips_in", "flips in"), ("unclear_in", "is unclear in"))
        if verdict[key]
    ]
    held = len(cases) - len(verdict["flips_in"]) - len(verdict["unclear_in"])
    return f"{subject} {', and '.join(parts)}. It holds in {held} of {len(cases)}."


def robustness_section(summary: Summary) -> Section:
    study = summary["robustness"]
    verdicts = study["variants"]
    cases = [case for case in study["cases"] if case not in study["skipped"]]
    rows: list[list[Cell | str]] = [
        [
            case,
            *(
                Cell.of(v["cases"][case]["effect"], True, v["cases"][case]["settled"])
                for v in verdicts.values()
            ),
        ]
        for case in cases
    ]
    own: list[Cell | str] = [
        "This scenario",
        *(
            Cell.of(v["effect"], True, effect_settled(summary["arms"], name, "long_run"))
            for name, v in verdicts.items()
        ),
    ]
    text = f"The long-run effect on {metric_label(study['metric'])} in other markets, each warmed up anew."
    section = Section("Does it hold elsewhere?", [text, Table(["Market", *verdicts], [own, *rows])])
    section.parts.extend(f"Not run: {case}. {why}" for case, why in study["skipped"].items())
    return section
