"""A log's clicks, conversions and prices, checked against each other and against what was shown."""

import numpy as np

from auctionlab.common.arrays import Array
from auctionlab.common.errors import InputError
from auctionlab.studies.calibration.options import FLAGS, Notes, Options
from auctionlab.studies.calibration.reading import Cells


def check_outcomes(cells: Cells, shown: Array, notes: Notes) -> None:
    columns = cells.columns
    if "clicked" in columns:
        clicked = columns["clicked"]
        cells.refuse(
            shown & (clicked < 0), "clicked", "the cell is empty for an ad that was shown. Write 0 or 1."
        )
        cells.refuse(~shown & (clicked > 0), "clicked", "an ad without a position was clicked. Give it one.")
    if "conversion_value" in columns and "converted" not in columns:
        columns["converted"] = (columns["conversion_value"] > 0).astype(np.int8)
    for name in set(FLAGS) & set(columns):
        columns[name] = columns[name] > 0
    if set(FLAGS) <= set(columns) and (unclicked := int((columns["converted"] & ~columns["clicked"]).sum())):
        notes.remarks.append(f"{unclicked:,} conversions follow no click, and are left out of the CVR.")
    for name in ("bid", "pctr", "pcvr"):
        if name in columns:
            cause = "the cell is empty for an ad that was shown. Fill it in, or see --ignore."
            cells.refuse(shown & np.isnan(columns[name]), name, cause)
            if empty := int(np.isnan(columns[name]).sum()):
                notes.remarks.append(f"{empty:,} candidates that lost have no {name}, and do not compete.")
    if "price" not in columns:
        return
    price = columns["price"]
    price[~shown] = np.nan
    charged = shown & columns.get("clicked", True)
    cells.refuse(
        charged & np.isnan(price), "price", "the cell is empty for an ad that was paid for. Fill it in."
    )
    if (shown & ~charged).any() and not (price[~charged] > 0).any():
        price[~charged] = np.nan
    if "bid" in columns and (above := price > columns["bid"] * 1.01 + 0.005).any():
        first = f"first in row {cells.rows[above].min():,}"
        notes.warnings.append(f"{above.sum():,} prices are above their bids, {first}. Are the units alike?")


def price_per_click(cells: Cells, options: Options, slots: int) -> None:
    if "pctr" not in cells.columns or slots > 1:
        raise InputError(f"--price-per {options.price_per}: this needs a column pctr, and pages of one ad.")
    pctr = cells.columns["pctr"]
    cells.refuse(pctr == 0, "pctr", "at 0, an impression's price is no price per click.")
    for name in {"bid", "price"} & set(cells.columns):
        cells.columns[name] /= pctr * (1000 if options.price_per == "thousand" else 1)
