"""An A/B-test plan in words, to paste into a design document."""

from collections.abc import Mapping
from typing import Any

from auctionlab.reports.formats import (
    count,
    metric_label,
    number,
    percent,
    setting,
    told,
)
from auctionlab.studies import power
from auctionlab.studies.estimates import direction
from auctionlab.studies.results import Results

_SLIGHT = 0.001
_UNITS = {
    "user_split": "of users treated, with budgets and bidders shared by both arms",
    "budget_split": "of users and of every budget treated, as a market of its own",
    "advertiser_split": "of advertisers treated",
    "switchback": "of time blocks treated",
}


def outlook(summary: Mapping[str, Any]) -> Mapping[str, Any]:
    """The figures that the plan rests on: at the user's real traffic, where that was given."""
    return summary.get("at_real_traffic", summary)


def plan_title(summary: Mapping[str, Any]) -> str:
    label = outlook(summary)["recommended"]
    if label is None:
        return "No design will show this"
    days = count(outlook(summary)["designs"][label]["days_needed"], "day")
    return f"Run {'an' if label[0] in 'aeio' else 'a'} {label.replace('_', ' ')} test for {days}"


def plan_lines(results: Results) -> list[tuple[str, str]]:
    summary, at = results.summary, outlook(results.summary)
    changes = "; ".join(
        f"{k} {setting(c['baseline'])} → {setting(c['variant'])}" for k, c in summary["changes"].items()
    )
    truth = told(summary["truth"], summary["settled"])
    lines = [
        ("Treatment", f"{summary['treatment']} ({changes or 'no change'})"),
        ("True effect", f"{metric_label(summary['metric'])} {truth} in the long run, on a full launch"),
    ]
    traffic = f"{count(at['requests_per_day'], 'request')} a day"
    if at is not summary:
        traffic += f", scaled in sampling noise from the {summary['requests_per_day']:,.10g} simulated"
    if at["recommended"] is None:
        reasons = [(label, why_not(design, summary)) for label, design in at["designs"].items()]
        return [*lines, ("Why not", _overall_reason(summary)), *reasons, ("Traffic", traffic)]

    design = at["designs"][at["recommended"]]
    found = design["by_days"][str(design["days_needed"])]
    options = next(
        d for d in results.scenario["experiment"]["designs"] if (d["name"] or d["type"]) == at["recommended"]
    )
    lines += [
        ("Design", f"{at['recommended']}: {summary['share']:.0%} {_UNITS[options['type']]}"),
        ("Length", f"{count(design['days_needed'], 'day')} at {traffic}"),
        (
            "Expected reading",
            f"{percent(found['estimate'])}, with a standard deviation of {percent(found['sd'], False)}",
        ),
        (
            "Power",
            f"{found['power']:.0%} at the 5% level. {found['coverage']:.0%} of its intervals hold the truth",
        ),
        ("Revenue at risk", _at_risk(found)),
    ]
    for metric, own in found["guardrails"].items():
        true = told(summary["guardrail_truths"][metric], summary["settled"])
        seen = f"It reads {percent(own['estimate'])}, and can detect {_detectable(own)}"
        lines.append((f"Guardrail: {metric_label(metric)}", f"Truly {true}. {seen}"))
    return lines


def why_not(design: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    """What keeps a design from showing the effect at its longest length."""
    if "cannot_run" in design:
        return f"Cannot carry this treatment. {design['cannot_run']}"
    days, found = list(design["by_days"].items())[-1]
    if summary["truth"] is None and found["estimate"] is None:
        return "Its control arm has nothing to compare with."
    if found["estimate"] is None or found["detectable_effect"] is None:
        reads = "" if found["estimate"] is None else f"Reads {percent(found['estimate'])}. "
        return f"{reads}Too few units or events to give an interval."
    reads = f"After {count(int(days), 'day')} it reads {percent(found['estimate'])}"
    if found["coverage"] is not None and not power.reaches(found, "coverage", summary["trials"]):
        if abs(found["bias"]) < found["sd"] / 2:
            return f"{reads}, and its intervals are too narrow: {found['coverage']:.0%} hold the truth."
        interferes = abs(found["interference_bias"] or 0) >= abs(found["horizon_bias"] or 0)
        cause = "its arms interfere" if interferes else "the market has not yet adapted"
        return f"{reads}, which misleads: {cause}. {found['significant_rate']:.0%} of tests are significant."
    if not direction(summary["truth"]):
        return f"{reads}, and rightly finds nothing in {1 - found['significant_rate']:.0%} of tests."
    return f"{reads}, with {found['power']:.0%} power. It can detect {_detectable(found)}."


def _detectable(found: Mapping[str, Any]) -> str:
    return percent(found["detectable_effect"], signed=False)


def _overall_reason(summary: Mapping[str, Any]) -> str:
    if not any(design["by_days"] for design in summary["designs"].values()):
        return "None of the designs can carry this treatment."
    if summary["truth"] is None:
        return "The metric is 0 in the baseline, so it has no relative effect."
    if not direction(summary["truth"]):
        return (
            "A full launch has no effect on this metric that can be told from 0, so there is nothing to show."
        )
    if abs(summary["truth"]["mean"]) < _SLIGHT:
        return "A full launch barely moves this metric, so any large reading would be the design's own."
    return "No design reaches 80% power with intervals that hold the truth, at the lengths that were tried."


def _at_risk(found: Mapping[str, Any]) -> str:
    whole = found["baseline_revenue"]
    share = f" ({percent(found['revenue_at_risk'] / whole, False)})" if whole else ""
    expected = f"{'+' * (found['revenue_change'] > 0)}{number(found['revenue_change'])}"
    worst = f"{number(found['revenue_at_risk'])} of {number(whole)}{share} in the worst test of 20"
    return f"{worst}. The expected change is {expected}"
