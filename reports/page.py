"""Self-contained HTML pages. Everything that a template shows is escaped unless it is a figure."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auctionlab.reports import formats
from auctionlab.studies.estimates import direction
from auctionlab.studies.results import Results


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """A second line, such as an interval."""
    tone: int = 0
    """+1 for a clear rise, −1 for a clear fall."""
    unsettled: bool = False
    is_label: bool = False

    @classmethod
    def of(cls, estimate: formats.Estimate, as_effect: bool = True, settled: bool = True) -> "Cell":
        tone = direction(estimate) if as_effect and formats.interval(estimate) else 0
        return cls(
            formats.mean(estimate, as_effect), formats.interval(estimate, as_effect), tone, not settled
        )


@dataclass(frozen=True)
class Table:
    head: list[str]
    rows: list[list[Cell | str]]
    """A plain string is a label, and a `Cell` a figure."""
    caption: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[str | Markup | Table] = field(default_factory=list)
    """Paragraphs, figures and tables, in order."""


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(formats=formats)
    return environment


def render(template: str, results: Results, sections: list[Section], **context: Any) -> str:
    """A page whose template fills the first screen. `sections` and the scenario follow it."""
    return (
        _templates()
        .get_template(template)
        .render(
            summary=results.summary,
            scenario=results.scenario,
            scenario_text=results.scenario_text,
            sections=sections,
            **context,
        )
    )
