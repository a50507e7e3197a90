"""Advertisers from a table: one row each, with its name, value, budget, target and objective."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auctionlab.common.errors import InputError
from auctionlab.scenarios.groups import MOST_ADVERTISERS, TARGETS
from auctionlab.scenarios.section import mistake, scenario_folder, suggest

if TYPE_CHECKING:
    import pandas as pd

    from auctionlab.common.sheets import Spelling

NUMBERS = ("value", "daily_budget", *TARGETS, "order_value")
COLUMNS = ("name", "objective", *NUMBERS)
_OTHER_NAMES = {
    "advertiser": "name",
    "advertiser_id": "name",
    "budget": "daily_budget",
    "target": "target_roas",
}
_COMMENTS = ("note", "comment", "remark", "description")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass(frozen=True)
class Terms:
    """One advertiser's row. `numbers` holds those of `NUMBERS` that it gives."""

    name: str
    objective: str | None
    numbers: Mapping[str, float]


def groups_or_table(advertisers: Any) -> Any:
    """A scenario's `advertisers`: its groups, or the path of a table from which they are made."""
    if not isinstance(advertisers, str | Path):
        return advertisers
    from auctionlab.common.sheets import Spelling

    try:
        path = scenario_folder.get() / Path(advertisers).expanduser()
        return as_groups(read_advertisers(path, Spelling(), needs_values=True))
    except InputError as error:
        # A scenario has no options for spelling, so advice that names one is replaced.
        cause, advice = re.subn(r"\. [A-Z][^.]*--.*", ".", str(error))
        raise mistake(cause + " Correct it, and save it as xlsx or as UTF-8 with commas." * advice) from None


def as_groups(advertisers: Iterable[Terms]) -> dict[str, dict[str, Any]]:
    """As few groups as can be, since a group's rule updates all of its members at once."""
    members: dict[str, list[Terms]] = {}
    for terms in advertisers:
        words = [terms.objective or "utility"]
        words += [target.removeprefix("target_") for target in TARGETS if target in terms.numbers]
        members.setdefault("_".join(words + ["budgeted"] * ("daily_budget" in terms.numbers)), []).append(
            terms
        )
    return {
        name: {
            "count": len(group),
            "objective": group[0].objective or "utility",
            "names": [terms.name for terms in group],
            **{
                key: [terms.numbers.get(key, terms.numbers["value"]) for terms in group]
                for key in NUMBERS
                if any(key in terms.numbers for terms in group)
            },
        }
        for name, group in sorted(members.items())
    }


def read_advertisers(source: "Path | pd.DataFrame", spelling: "Spelling", needs_values: bool) -> list[Terms]:
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from auctionlab.common.cells import Column, decimal_mark
    from auctionlab.common.sheets import open_sheet, plain

    known = {plain(name): ours for name, ours in ({name: name for name in COLUMNS} | _OTHER_NAMES).items()}
    sheet = open_sheet(source, known, spelling)
    batches = list(sheet.batches)
    rows = np.concatenate([rows for _, rows in batches] or [np.zeros(0, int)])
    if not 0 < len(rows) <= MOST_ADVERTISERS:
        raise InputError(f"{sheet.label}: has {len(rows):,} advertisers. Give 1 to {MOST_ADVERTISERS:,}.")
    columns: dict[str, Column] = {}
    for index, name in enumerate(sheet.names):
        cells, ours = pa.concat_arrays([batch[index] for batch, _ in batches]), known.get(plain(name))
        if ours in columns:
            raise InputError(f"{sheet.label}: two columns give the {ours}. Delete '{name}' or the other.")
        if ours:
            columns[ours] = Column(sheet, index, cells, rows)
        elif plain(name) and plain(name).removesuffix("s") not in _COMMENTS:
            raise InputError(f"{sheet.label}: column '{name}' is unknown. {suggest(name, COLUMNS)}")
    for needed in ("name", "value")[: 1 + needs_values]:
        if needed not in columns:
            raise InputError(f"{sheet.label}: there is no column '{needed}'. Add it.")

    columns["name"].refuse(columns["name"].cells.is_null(), "is no name. Fill it in, or delete the row.")
    names = [_unguarded(name) for name in columns["name"].labels().to_pylist()]
    columns["name"].refuse(pd.Index(names).duplicated(), "stands in an earlier row too. Keep one.")
    if plain(names[-1]) in ("total", "grandtotal", "sum"):
        columns["name"].refuse(rows == rows[-1], "looks like a row of totals. Delete it, or move it up.")
    mark = decimal_mark([columns[key] for key in NUMBERS if key in columns], spelling)
    numbers = {key: columns[key].numbers(mark) for key in NUMBERS if key in columns}
    targets = np.zeros(len(rows), int)
    for key, amounts in numbers.items():
        columns[key].refuse(amounts < 0, "is below 0.")
        if key in TARGETS:
            targets += amounts > 0
            columns[key].refuse(amounts == 0, "is no target. Leave the cell empty for none.")
            columns[key].refuse(targets > 1, "is this advertiser's second target. Keep one.")
    if needs_values:
        columns["value"].refuse(np.isnan(numbers["value"]), "is no value. Give one per conversion.")
    objectives = np.where(targets > 0, "value", "").astype(object)
    if column := columns.get("objective"):
        stated = np.array([(word or "").casefold() for word in column.labels().to_pylist()], object)
        column.refuse(~np.isin(stated, ["", "utility", "value"]), "is neither utility nor value.")
        column.refuse(
            (stated == "utility") & (targets > 0), "has no target. Write value, or clear the target."
        )
        objectives = np.where(stated == "", objectives, stated)
    return [
        Terms(name, objective or None, {k: float(v[i]) for k, v in numbers.items() if not math.isnan(v[i])})
        for i, (name, objective) in enumerate(zip(names, objectives, strict=True))
    ]


def write_advertisers(groups: Mapping[str, Mapping[str, Any]], path: Path) -> None:
    """Write named groups as a table. A name that a spreadsheet would run as a formula gets an apostrophe."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for group in groups.values():
            for index, name in enumerate(group["names"]):
                numbers = [group[key][index] if group.get(key) else "" for key in NUMBERS]
                writer.writerow(["'" * name.startswith(_FORMULA_STARTS) + name, group["objective"], *numbers])


def _unguarded(name: str) -> str:
    return name[1:] if name.startswith("'") and name[1:].startswith(_FORMULA_STARTS) else name
