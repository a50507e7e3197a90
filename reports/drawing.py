"""What all figures share: one style, and SVG that can stand inside a page."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from auctionlab.common.arrays import Array

INK, MUTED = "#1f2933", "#6b7785"
# The palette of Okabe and Ito, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f5fc4", "#8c6d31")
_LONGEST_LABEL = 36
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "auctionlab",
    "text.parse_math": False,  # users' names stay text, dollar signs and all
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c3cad2",
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf0f3",
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}


@dataclass
class Drawing:
    figure: Figure
    panels: list[Axes]
    svg: Markup = Markup("")  # noqa: RUF009

    def legend(self, entries: Mapping[str, str | dict[str, Any]]) -> None:
        """`entries` maps each label to a colour, or to the properties of its line."""
        styles = [
            style if isinstance(style, dict) else {"color": style, "linewidth": 3}
            for style in entries.values()
        ]
        handles = [Line2D([], [], **style) for style in styles]
        self.figure.legend(
            handles, list(map(shortened, entries)), loc="outside upper left", ncols=min(5, len(entries))
        )


@contextmanager
def drawing(panels: int, columns: int = 3, height: float = 2.7, **sharing: Any) -> Iterator[Drawing]:
    """Yield a figure of `panels` axes. Its `svg` is set when the block ends."""
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that have the glyphs which Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(10.5 if columns > 1 else 6.5, height * rows + 0.3), layout="constrained")
        axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
        for unused in axes[panels:]:
            unused.set_visible(False)
        result = Drawing(figure, axes[:panels])
        yield result
        text = StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        result.svg = Markup(text.getvalue()[text.getvalue().index("<svg") :])


def colours(names: Iterable[str], reference: str | None = None) -> dict[str, str]:
    palette = cycle(PALETTE)
    return {name: INK if name == reference else next(palette) for name in names}


def shortened(label: str) -> str:
    label = "".join(letter if letter.isprintable() else " " for letter in label)
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(PercentFormatter(1))


def ends(estimates: list[Any]) -> Array:
    """Estimates' means, lows and highs, with NaN for what is missing."""
    return np.array([[e[end] if e else None for e in estimates] for end in ("mean", "low", "high")], float)
