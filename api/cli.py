"""The command line. It imports the simulator only once the input is known to be good."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import auctionlab
from auctionlab.calibrate_command import calibrate
from auctionlab.command_options import (
    Cluster,
    Jobs,
    Out,
    Plugins,
    ScenarioArgument,
    Settings,
    option,
    results_folder,
)
from auctionlab.common.errors import InputError
from auctionlab.stopping import stopping_cleanly

if TYPE_CHECKING:
    from auctionlab.scenarios.schema import Scenario

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"auctionlab {auctionlab.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Simulate an ad market whose advertisers react. Start with: auctionlab run quickstart"""


@app.command()
def run(
    scenario: ScenarioArgument,
    out: Out = None,
    settings: Settings = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    plugins: Plugins = None,
    log: Annotated[
        bool, typer.Option("--log", help="Also log each arm's requests, in its first replication.")
    ] = False,
    log_days: Annotated[int | None, option("N", "Log only the last N days.", min=1)] = None,
    log_winners: Annotated[
        bool, typer.Option("--log-winners", help="Log only the ads that were shown.")
    ] = False,
) -> None:
    """Run a scenario's baseline, variants and studies, and write a report."""
    checked = _load(scenario, settings, plugins)
    from auctionlab.reports.terminal import show_run

    options = auctionlab.LogOptions(log_days, log_winners) if log or log_days or log_winners else False
    with results_folder(out, Path(scenario).stem) as folder:
        show_run(auctionlab.run(checked, out=folder, jobs=jobs, cluster=cluster, log=options, progress=True))


@app.command()
def plan(
    scenario: ScenarioArgument,
    out: Out = None,
    settings: Settings = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    plugins: Plugins = None,
) -> None:
    """Simulate A/B tests of a variant under each design, and write a plan."""
    checked = _load(scenario, settings, plugins, with_experiment=True)
    from auctionlab.reports.plan_report import show_plan

    with results_folder(out, f"{Path(scenario).stem}-plan") as folder:
        show_plan(auctionlab.plan(checked, out=folder, jobs=jobs, cluster=cluster, progress=True))


@app.command()
def audit(
    scenario: ScenarioArgument,
    out: Out = None,
    settings: Settings = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    plugins: Plugins = None,
    auctions: Annotated[
        int | None, option("N", "Requests to search. By default, up to 20,000.", min=1)
    ] = None,
) -> None:
    """Search each arm's mechanism for profitable misreports, and write a report."""
    checked = _load(scenario, settings, plugins)
    from auctionlab.reports.audit_report import show_audit

    with results_folder(out, f"{Path(scenario).stem}-audit") as folder:
        show_audit(
            auctionlab.audit(
                checked, out=folder, auctions=auctions, jobs=jobs, cluster=cluster, progress=True
            )
        )


app.command()(calibrate)


@app.command("list")
def list_choices(plugins: Plugins = None) -> None:
    """List the bundled scenarios, mechanisms, bidders and models."""
    auctionlab.load_plugins(plugins or ())
    choices = auctionlab.choices()
    width = max(len(name) for names in choices.values() for name in names)
    for title, names in choices.items():
        print(
            title.capitalize(),
            *(f"  {name:{width}}  {summary}" for name, summary in names.items()),
            "",
            sep="\n",
        )


@app.command()
def show(name: Annotated[str, typer.Argument(metavar="NAME", help="A bundled scenario.")]) -> None:
    """Print a bundled scenario, to start your own from."""
    from auctionlab.scenarios.loader import bundled
    from auctionlab.scenarios.section import suggest

    if name not in bundled():
        raise InputError(f"{name}: no bundled scenario has this name. {suggest(name, bundled())}")
    print(bundled()[name].read_text(encoding="utf-8"), end="")


def _load(
    scenario: str, settings: list[str] | None, plugins: list[Path] | None, with_experiment: bool = False
) -> "Scenario":
    from auctionlab.scenarios.loader import load_experiment, load_scenario, parse_settings

    auctionlab.load_plugins(plugins or ())
    return (load_experiment if with_experiment else load_scenario)(scenario, parse_settings(settings or ()))


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects, and little garbage
    try:
        with stopping_cleanly():
            app()
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(_describe(error), 1)
    except MemoryError:
        _fail("the machine ran out of memory. Use fewer --jobs, or a smaller input.", 1)


def _fail(message: str, status: int) -> None:
    print(f"error: {message}", file=sys.stderr)
    gc.freeze()  # or Python would search everything for garbage on its way out
    sys.exit(status)


def _describe(error: OSError) -> str:
    from auctionlab.common.files import NO_SPACE

    if error.errno not in NO_SPACE:
        return str(error)
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{os.strerror(error.errno)}. Make room, and run this again."
