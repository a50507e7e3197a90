"""Whether each held-out comparison is close enough. A miss must be both large and beyond chance."""

from collections.abc import Mapping
from typing import Any

from scipy.special import fdtr

from auctionlab.studies.calibration.options import Notes

TOLERANCES = {
    "revenue": 0.05,
    "clicks": 0.05,
    "requests_per_day": 0.1,
    "prices": 0.1,
    "ctr_by_position": 0.1,
    "spend_by_advertiser": 0.2,
}
LABELS = {
    "revenue": "Revenue per request",
    "clicks": "Clicks per request",
    "requests_per_day": "Requests a day",
    "prices": "Price distribution",
    "ctr_by_position": "CTR by position",
    "spend_by_advertiser": "Spend by advertiser",
    "day_to_day": "Day-to-day variation of revenue",
}
_TOO_NOISY = 0.1


def judge(figures: Mapping[str, Any], hides_competition: bool, notes: Notes) -> str:
    """Give each comparison its `fit`. Returns good, poor, unidentified, no signal, or unchecked."""
    for name, tolerance in TOLERANCES.items():
        if figure := figures.get(name):
            miss = abs(figure.get("error", figure.get("gap")))
            chance = 3 * figure["noise"] if "error" in figure else 2 * figure["noise"]
            figure["fit"] = _fit(miss <= tolerance, miss <= chance)
    if spread := figures.get("day_to_day"):
        ratio = (spread["real"] + 1e-3) / (spread["simulated"] + 1e-3)
        below = fdtr(spread["real_days"] - 1, spread["simulated_days"] - 1, ratio**2)
        spread["fit"] = _fit(2 / 3 <= ratio <= 1.5, 0.005 < below < 0.995)
    missed = [LABELS[name] for name in LABELS if name in figures and figures[name]["fit"] == "poor"]
    if missed:
        notes.warnings.insert(0, f"The fit is poor on held-out data: {'; '.join(missed)}.")
    level = figures.get("revenue") or figures.get("clicks")
    if level and level["noise"] > _TOO_NOISY:
        notes.warnings.append(
            f"The held-out period has so few clicks that its totals are ±{2 * level['noise']:.0%}."
        )

    for name, score in figures["signal"].items():
        score["found"] = bool(score["z"] > 2)
        if not score["found"]:
            notes.warnings.append(
                f"No signal on {name.upper()}: on held-out rows, the fit does no better than the mean rate"
                f"{' of each position' * (name == 'ctr')}."
            )
        elif score["auc"] > 0.99:
            notes.warnings.append(
                f"{name.upper()} is predicted almost perfectly. If a feature is an outcome, --ignore it."
            )
    found = [score["found"] for score in figures["signal"].values()]
    if missed:
        return "poor"
    if hides_competition:
        return "unidentified"
    if "revenue" not in figures and found and not any(found):
        return "no signal"
    return "good" if (level["noise"] <= _TOO_NOISY if level else any(found)) else "unchecked"


def _fit(is_close: bool, is_within_chance: bool) -> str:
    return "good" if is_close else "within chance" if is_within_chance else "poor"
