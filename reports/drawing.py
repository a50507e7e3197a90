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
_LEGEND_COLUMNS = 5
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "auctionlab",
    "text.parse_math": False,  # users' names stay text, dollar signs and all
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1,  # or every draw measures the ticks again to place the title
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
    legend_rows: int = 0

    def legend(self, entries: Mapping[str, str | dict[str, Any]]) -> None:
        """`entries` maps each label to a colour, or to the properties of its line."""
        styles = [
            style if isinstance(style, dict) else {"color": style, "linewidth": 3}
            for style in entries.values()
        ]
        handles = [Line2D([], [], **style) for style in styles]
        columns = min(_LEGEND_COLUMNS, len(entries))
        place: Any = "outside upper left" if self.figure.get_layout_engine() else "upper left"
        self.figure.legend(handles, list(map(shortened, entries)), loc=place, ncols=columns)
        self.legend_rows = -(-len(entries) // columns)

    def set_margins(self, rows: int, columns: int) -> None:
        """Leave room for a title, axis labels and ticks that are numbers. The sizes are in inches."""
        width, height = self.figure.get_size_inches()
        left, right, across = 0.8, 0.2, 0.65
        top, bottom, down = 0.35 + 0.22 * self.legend_rows, 0.5, 0.85
        self.figure.subplots_adjust(
            left=left / width,
            right=1 - right / width,
            top=1 - top / height,
            bottom=bottom / height,
            wspace=across * columns / (width - left - right - across * (columns - 1)),
            hspace=down * rows / (height - top - bottom - down * (rows - 1)),
        )


@contextmanager
def drawing(
    panels: int, columns: int = 3, height: float = 2.7, only_numbers: bool = False, **sharing: Any
) -> Iterator[Drawing]:
    """Yield a figure of `panels` axes. Its `svg` is set when the block ends.

    Measuring labels takes most of a figure's time. Where ticks are `only_numbers`, fixed margins do.
    """
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that have the glyphs which Matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        size = (10.5 if columns > 1 else 6.5, height * rows + 0.3)
        figure = Figure(figsize=size, layout=None if only_numbers else "constrained")
        axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
        for unused in axes[panels:]:
            unused.set_visible(False)
        result = Drawing(figure, axes[:panels])
        yield result
        if only_numbers:
            result.set_margins(rows, columns)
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
