"""The command `auctionlab calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import auctionlab
from auctionlab.command_options import Out, option, results_folder
from auctionlab.common.errors import InputError


def calibrate(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="CSV (perhaps gzipped), Parquet or xlsx.")],
    out: Out = None,
    mechanism: Annotated[
        str, option("NAME", "What produced the log: gsp, vcg, first_price, or '{type: gsp, reserve: 0.1}'.")
    ] = "gsp",
    objective: Annotated[str, option("NAME", "What advertisers maximize: utility or value.")] = "utility",
    advertisers: Annotated[
        Path | None, option("TABLE", "CSV or xlsx of name, value, budget, target and objective.")
    ] = None,
    columns: Annotated[
        list[str] | None, option("OURS=THEIRS", "Map a column. Repeatable.", "--column")
    ] = None,
    ignore: Annotated[list[str] | None, option("COLUMN", "Leave a column out. Repeatable.")] = None,
    categories: Annotated[
        list[str] | None, option("COLUMN", "A feature whose numbers are labels. Repeatable.", "--category")
    ] = None,
    price_per: Annotated[str, option("UNIT", "click, impression or thousand (impressions).")] = "click",
    held_out: Annotated[float, option("SHARE", "The log's last part, which checks the fit.")] = 0.25,
    replay: Annotated[
        bool, typer.Option("--replay", help="Also write scenarios that replay the log.")
    ] = False,
    seed: Annotated[int, option("N", "For the sample of requests, and the scenario.")] = 1,
    decimal: Annotated[str | None, option("MARK", "A point or a comma, where the file leaves doubt.")] = None,
    date_format: Annotated[
        str | None, option("FORMAT", "Such as '%d/%m/%Y %H:%M', or s, ms, us, ns.")
    ] = None,
    timezone: Annotated[str | None, option("ZONE", "Where days begin, for times with an offset.")] = None,
    encoding: Annotated[str, option("NAME", "Of a text file.")] = "utf-8",
    header: Annotated[str | None, option("A,B,C", "The columns of a file that has no header row.")] = None,
) -> None:
    """Fit a market to a log, and write a scenario and a report."""
    from auctionlab.scenarios import yaml_text

    mapped = {}
    for pair in columns or ():
        ours, equals, theirs = pair.partition("=")
        if not (equals and theirs.strip()) or ours.strip() in mapped:
            raise InputError(f"--column {pair}: expected OURS=THEIRS, once each, such as clicked=click.")
        mapped[ours.strip()] = theirs
    with results_folder(out, f"{log.name.partition('.')[0]}-calibration") as folder:
        fit = auctionlab.calibrate(
            log,
            out=folder,
            mechanism=yaml_text.parse(mechanism, "--mechanism"),
            objective=objective,
            advertisers=advertisers,
            columns=mapped,
            ignore=ignore or (),
            categories=categories or (),
            price_per=price_per,
            held_out=held_out,
            replay=replay,
            seed=seed,
            decimal=decimal,
            date_format=date_format,
            timezone=timezone,
            encoding=encoding,
            header=header.split(",") if header else None,
            progress=True,
        )
        from auctionlab.reports.calibration_report import show_calibration

        show_calibration(fit)
        print(f"\nScenario: {(folder / 'scenario.yaml').resolve()}", end="")
