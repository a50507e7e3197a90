"""The arguments and options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **limits)


ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or the name of a bundled scenario.")
]
Out = Annotated[Path | None, option("DIR", "The results folder. By default, a new one under results/.")]
Settings = Annotated[
    list[str] | None, option("KEY=VALUE", "Replace a dotted key with a YAML value. Repeatable.", "--set")
]
Jobs = Annotated[int | None, option("N", "Cores to use. By default, all that memory allows.", min=1)]
Cluster = Annotated[str | None, option("ADDRESS", "Run on the Dask cluster with this scheduler.")]
Plugins = Annotated[
    list[Path] | None,
    option("FILE.py", "Load your own mechanisms, bidders or models. Repeatable.", "--plugin"),
]


@contextmanager
def results_folder(out: Path | None, name: str) -> Iterator[Path]:
    """Yield `out`, or else a folder that holds no results and that no other command is about to fill."""
    from auctionlab.common.publishing import claiming_unused

    if out:
        yield out
    else:
        folders = (Path("results", name if number == 1 else f"{name}-{number}") for number in count(1))
        with claiming_unused(folders) as out:
            yield out
    print(f"\nReport: {(out / 'report.html').resolve()}")
