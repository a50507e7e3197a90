"""The command line. It imports the simulator only once the input is known to be good."""

import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import auctionlab
from auctionlab.calibrate_command import calibrate
from auctionlab.common.errors import InputError
from auctionlab.default_folder import unused_folder

if TYPE_CHECKING:
    from auctionlab.scenarios.schema import Scenario

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or the name of a bundled scenario.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The results folder. By default, a new one under results/.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a dotted key with a YAML value. Repeatable."),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="Cores to use. By default, all.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", help="Load your own mechanisms, bidders or models. Repeatable."
    ),
]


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
    log_days: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Log only the last N days.")
    ] = None,
    log_winners: Annotated[
        bool, typer.Option("--log-winners", help="Log only the ads that were shown.")
    ] = False,
) -> None:
    """Run a scenario's baseline, variants and studies, and write a report."""
    checked = _load(scenario, settings, plugins)
    from auctionlab.reports.terminal import show_run

    out = out or unused_folder(Path(scenario).stem)
    options = auctionlab.LogOptions(log_days, log_winners) if log or log_days or log_winners else False
    show_run(auctionlab.run(checked, out=out, jobs=jobs, cluster=cluster, log=options, progress=True))
    _point_to_report(out)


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

    out = out or unused_folder(f"{Path(scenario).stem}-plan")
    show_plan(auctionlab.plan(checked, out=out, jobs=jobs, cluster=cluster, progress=True))
    _point_to_report(out)


@app.command()
def audit(
    scenario: ScenarioArgument,
    out: Out = None,
    settings: Settings = None,
    jobs: Jobs = None,
    plugins: Plugins = None,
    auctions: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Requests to search. By default, up to 20,000.")
    ] = None,
) -> None:
    """Search each arm's mechanism for profitable misreports, and write a report."""
    checked = _load(scenario, settings, plugins)
    from auctionlab.reports.audit_report import show_audit

    out = out or unused_folder(f"{Path(scenario).stem}-audit")
    show_audit(auctionlab.audit(checked, out=out, auctions=auctions, jobs=jobs, progress=True))
    _point_to_report(out)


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


def _point_to_report(folder: Path) -> None:
    print(f"\nReport: {(folder / 'report.html').resolve()}")


def main() -> None:
    # Being told to stop then cleans up as Ctrl-C does: workers end, and drafts are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
