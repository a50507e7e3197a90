"""The fitted scenario as text that a person can read and edit."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any

import numpy as np

from auctionlab.scenarios import yaml_text
from auctionlab.studies.calibration.options import Notes

_WIDTH = 108
_NEXT_STEP = """
# To ask a what-if, add arms and run this file:
#   variants:
#     first_price: {mechanism.type: first_price}
"""


def plain_data(data: Any, digits: int | None = None) -> Any:
    """Python's own types for NumPy's, with floats rounded to significant `digits` and NaN as None."""
    if isinstance(data, Mapping):
        return {key: plain_data(item, digits) for key, item in data.items()}
    if isinstance(data, list | np.ndarray):
        return [plain_data(item, digits) for item in data]
    if isinstance(data, float | np.floating):
        return None if np.isnan(data) else float(f"{data:.{digits}g}" if digits else data)
    return data.item() if isinstance(data, np.generic) else data


def scenario_text(data: Mapping[str, Any], opening: str, notes: Notes) -> str:
    lines = _comment(opening)
    for title, entries in (("Fitted", notes.fitted), ("Given", notes.given), ("Assumed", notes.assumed)):
        lines += ["#", f"# {title}:"]
        for topic, sentence in entries.items():
            lines += _comment(f"{topic}: {sentence}", "  - ")
    if notes.warnings:
        lines += [
            "#",
            "# Warnings:",
            *(line for warning in notes.warnings for line in _comment(warning, "  - ")),
        ]
    return "\n".join([*lines, "", yaml_text.dump(dict(data))]) + _NEXT_STEP


def _comment(text: str, bullet: str = "") -> list[str]:
    """A line break in a user's name would otherwise end the comment."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return wrap(text, _WIDTH, initial_indent=f"# {bullet}", subsequent_indent=f"# {' ' * len(bullet)}")
