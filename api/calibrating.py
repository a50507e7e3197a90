"""`calibrate`: a market fitted to a log."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from auctionlab.common.progress import showing
from auctionlab.common.sheets import Spelling
from auctionlab.studies.calibration.options import Options, logging_mechanism
from auctionlab.studies.calibration.results import FILES, REPLAY_FILES, Calibration
from auctionlab.studies.calibration.study import fit_market

Source: TypeAlias = str | PathLike[str] | pd.DataFrame


def calibrate(
    log: Source,
    *,
    out: str | PathLike[str] | None = None,
    mechanism: str | Mapping[str, Any] = "gsp",
    objective: str = "utility",
    advertisers: Source | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: Sequence[str] = (),
    categories: Sequence[str] = (),
    price_per: str = "click",
    held_out: float = 0.25,
    replay: bool = False,
    seed: int = 1,
    decimal: str | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    encoding: str = "utf-8",
    header: Sequence[str] | None = None,
    progress: bool = False,
) -> Calibration:
    """Fit a market to a log: a CSV, Parquet or xlsx file, or a frame.

    `mechanism` is what produced the log, and `objective` what its advertisers maximize, unless the table
    `advertisers` says otherwise. `columns` maps our names to the log's. With `out`, that folder gets a
    report and a ``scenario.yaml`` to run. Each other argument is an option of ``auctionlab calibrate``.
    """
    options = Options(
        logging_mechanism(mechanism),
        objective,
        columns or {},
        [ignore] if isinstance(ignore, str) else ignore,
        [categories] if isinstance(categories, str) else categories,
        price_per,
        held_out,
        replay,
        seed,
        Spelling(decimal, date_format, timezone, encoding, header),
    )

    def study(_: object = None) -> Calibration:
        return fit_market(_source(log), None if advertisers is None else _source(advertisers), options)

    with showing(progress):
        if out is None:
            return study()
        from auctionlab.folders import publish

        return publish(Calibration, out, study, *FILES, *(REPLAY_FILES if replay else ()))


def _source(source: Source) -> Path | pd.DataFrame:
    return source if isinstance(source, pd.DataFrame) else Path(source)
