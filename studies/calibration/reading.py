"""A log file's columns as arrays, checked cell by cell."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auctionlab.common.arrays import Array
from auctionlab.common.cells import Column, decimal_mark
from auctionlab.common.errors import InputError
from auctionlab.common.sheets import Sheet, open_sheet, plain
from auctionlab.scenarios.section import MOST_MONEY, suggest
from auctionlab.simulator.ledger import MOST_SLOTS
from auctionlab.studies.calibration.options import COLUMNS, FLAGS, IDS, NUMBERS, Notes, Options

MOST_ROWS = 200_000_000
MOST_FEATURES = 100
_NAMES_A_USER = re.compile(
    r"(user|visitor|customer|device|member)(id|name|key|hash)|^(uid|user|ip)$|cookie|email"
)
_NAMES_AN_ID = re.compile(r"([\W_]|^)(id|Id|ID)\s*$|[a-z]I[dD]\s*$")


@dataclass
class Cells:
    """One item for each row of the file. Ids are codes, with −1 for an empty cell."""

    label: str
    rows: Array
    headers: dict[str, str]
    """The file's own name for each of our columns."""
    columns: dict[str, Array]
    advertisers: list[str]
    features: dict[str, Any]

    def refuse(self, wrong: Array, column: str, cause: str) -> None:
        if wrong.any():
            raise InputError(
                f"{self.label}: row {self.rows[wrong].min():,}, column '{self.headers[column]}': {cause}"
            )


def read_cells(source: Path | pd.DataFrame, options: Options, notes: Notes) -> Cells:
    sheet = open_sheet(source, [*COLUMNS, *options.columns.values()], options.spelling)
    ours, extra = _roles(sheet, options, notes)
    parts: dict[int, list[Any]] = defaultdict(list)
    row_parts: list[Array] = []
    numeric: list[int] = []
    mark: str | None = None
    for batch, rows in sheet.batches:
        columns = {index: Column(sheet, index, batch[index], rows) for index in (*ours, *extra)}
        if not row_parts:
            numeric = [index for index in extra if _holds_amounts(columns[index], options)]
        amounts = [*numeric, *(index for index, name in ours.items() if name in NUMBERS)]
        mark = mark or decimal_mark([columns[index] for index in amounts], options.spelling)
        for index, column in columns.items():
            parts[index].append(_parsed(column, ours.get(index), index in amounts, mark))
        row_parts.append(rows.astype(np.int32))
        if rows[-1] > MOST_ROWS:
            raise InputError(f"{sheet.label}: a log holds at most {MOST_ROWS:,} rows. Give fewer days.")
    if not row_parts:
        raise InputError(f"{sheet.label}: there are no rows below the header.")

    headers = {name: sheet.names[index].strip() for index, name in ours.items()}
    cells = Cells(sheet.label, np.concatenate(row_parts), headers, {}, [], {})
    for index, name in ours.items():
        if name == "timestamp":
            times = Column(sheet, index, pa.concat_arrays(parts.pop(index)), cells.rows)
            cells.columns[name] = times.times(options.spelling)
        elif name in IDS:
            cells.columns[name], labels = _coded(parts.pop(index))
            cells.advertisers = labels.to_pylist() if name == "advertiser_id" else cells.advertisers
        else:
            cells.columns[name] = np.concatenate(parts.pop(index))
    for index, name in extra.items():
        if index in numeric:
            cells.features[name] = np.concatenate(parts.pop(index))
        else:
            codes, labels = _coded(parts.pop(index))
            cells.features[name] = pd.Categorical.from_codes(codes, labels.to_pandas())
    pa.default_memory_pool().release_unused()
    return cells


def _roles(sheet: Sheet, options: Options, notes: Notes) -> tuple[dict[int, str], dict[int, str]]:
    """By place in the file: our columns, and the features."""
    names = list(map(plain, sheet.names))
    for asked in (*options.columns.values(), *options.ignore, *options.categories):
        if plain(asked) not in names:
            raise InputError(f"{sheet.label}: there is no column '{asked}'. {suggest(asked, sheet.names)}")
    mapped = {plain(theirs): name for name, theirs in options.columns.items()}
    if len(mapped) < len(options.columns):
        raise InputError("--column: one column of the file is given two meanings. Keep one.")
    known = {plain(name): name for name in COLUMNS if name not in options.columns} | mapped
    ignored = {"", *map(plain, options.ignore)}
    ours, extra = {}, {}
    for index, name in enumerate(names):
        if name in ignored or re.fullmatch(r"unnamed\d+|indexlevel\d+", name):
            continue
        if name in names[:index]:
            raise InputError(f"{sheet.label}: two columns are named '{sheet.names[index]}'. Rename one.")
        if name in known:
            ours[index] = known[name]
        elif _NAMES_A_USER.search(name) or name in map(plain, COLUMNS):
            notes.remarks.append(f"The column '{sheet.names[index]}' is not used. See --column.")
        else:
            extra[index] = re.sub(r"\W+", "_", sheet.names[index].strip().casefold())
    if not {"bid", "price", "pctr", *FLAGS} & set(ours.values()):
        raise InputError(
            f"{sheet.label}: there is no column bid, price, pctr, clicked or converted, so nothing to fit. "
            f"Map yours with --column OURS=THEIRS. The file has: {', '.join(sheet.names[:40])}."
        )
    if len(extra) > MOST_FEATURES:
        raise InputError(f"{sheet.label}: a log has at most {MOST_FEATURES} features. See --ignore.")
    return ours, extra


def _holds_amounts(column: Column, options: Options) -> bool:
    name = column.sheet.names[column.index]
    named = _NAMES_AN_ID.search(name) or plain(name) in map(plain, options.categories)
    return not named and column.is_numeric()


def _parsed(column: Column, name: str | None, is_amount: bool, mark: str | None) -> Any:
    if name == "timestamp":
        return column.cells
    if name in FLAGS:
        return column.flags()
    if not is_amount:
        return (column.without_missing() if name == "user_id" else column).labels().dictionary_encode()
    try:
        numbers = column.numbers(mark)
    except InputError as error:
        raise InputError(f"{error}{'' if name else ' If it holds labels, name it in --category.'}") from None
    if name:
        is_wrong, cause = _RULES.get(name, _MONEY)
        column.refuse(is_wrong(numbers), cause)
    return numbers.clip(-1e38, 1e38).astype(np.float32)


_Rule = tuple[Callable[[Array], Array], str]
_MONEY: _Rule = (lambda x: (x < 0) | (x > MOST_MONEY), f"is not an amount from 0 to {MOST_MONEY:g}.")
_CHANCE: _Rule = (lambda x: (x < 0) | (x > 1), "is not a chance from 0 to 1.")
_RULES: dict[str, _Rule] = {
    "pctr": _CHANCE,
    "pcvr": _CHANCE,
    "position": (
        lambda x: (x < 1) | (x > MOST_SLOTS) | (x % 1 > 0),
        f"is no position. They run from 1 to {MOST_SLOTS}, and a candidate that lost has an empty cell.",
    ),
}


def _coded(parts: list[pa.Array]) -> tuple[Array, pa.Array]:
    """Codes in order of first appearance, and their labels."""
    whole = pa.chunked_array(parts).unify_dictionaries()
    codes = np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in whole.chunks])
    return codes, whole.chunks[0].dictionary
