"""Tables as people save them: CSV, xlsx or Parquet, read in batches that know their row numbers."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from auctionlab.common.errors import InputError

Batch = tuple[pa.RecordBatch, np.ndarray]
"""Cells, and the number of each row as a spreadsheet would show it."""
_DELIMITERS = ",;\t| "
_MOST_TITLE_ROWS = 50
_BLOCK_BYTES = 2**22
_BATCH_ROWS = 2**18


@dataclass(frozen=True)
class Spelling:
    """What a file cannot say about itself. None is settled from the cells, where they leave no doubt."""

    decimal: str | None = None
    date_format: str | None = None
    timezone: str | None = None
    encoding: str = "utf-8"
    header: Sequence[str] | None = None
    """The columns of a text file that has no header row."""


@dataclass(frozen=True)
class Sheet:
    label: str
    names: list[str]
    batches: Iterator[Batch]
    """Without the rows that are wholly empty."""
    delimiter: str | None = None


def plain(name: object) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def open_sheet(source: Path | pd.DataFrame, expected: Collection[str], spelling: Spelling) -> Sheet:
    """The header is the row near the top that holds most of the `expected` names."""
    if isinstance(source, pd.DataFrame):
        with _reading("the frame"):
            table = pa.Table.from_pandas(source, preserve_index=False)
        return Sheet(
            "the frame", table.column_names, _numbered("the frame", table.to_batches(_BATCH_ROWS), 1)
        )
    wanted, suffix = set(map(plain, expected)), source.suffix.lower()
    with _reading(str(source)):
        if suffix in (".parquet", ".pq"):
            file = pyarrow.parquet.ParquetFile(source)
            batches = _numbered(str(source), file.iter_batches(_BATCH_ROWS), 1)
            return Sheet(str(source), file.schema_arrow.names, batches)
        if suffix in (".xlsx", ".xlsm"):
            return _workbook(source, wanted)
        return _text(source, wanted, spelling)


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{label}: no such file.") from None
    except (OSError, ValueError, LookupError, TypeError, BadZipFile, csv.Error, pa.ArrowException) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            fix = "Save it as CSV UTF-8, or name its encoding, such as --encoding cp1252 or utf-16"
            raise InputError(f"{label}: the text is in another encoding. {fix}. ({error})") from None
        raise InputError(f"{label}: cannot be read as a table: {error}") from None


def _no_header(label: object) -> InputError:
    return InputError(
        f"{label}: none of the first {_MOST_TITLE_ROWS} rows names a known column. Map your names with "
        "--column OURS=THEIRS, or give a file without a header its names with --header."
    )


def _matches(cells: Sequence[object], wanted: set[str]) -> int:
    return len(wanted.intersection(map(plain, cells)))


def _workbook(path: Path, wanted: set[str]) -> Sheet:
    from openpyxl import load_workbook

    # Not through pandas, which reads a formula's error, such as #REF!, as an empty cell.
    sheets = {}
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for page in book.worksheets:
            page.reset_dimensions()
            table = pd.DataFrame(zip_longest(*page.values), dtype=object).T
            sheets[page.title] = table.where(table.notna(), "")
    headers = [
        (_matches(cells, wanted), name, row)
        for name, sheet in sheets.items()
        for row, cells in enumerate(sheet.head(_MOST_TITLE_ROWS).to_numpy())
    ]
    found, name, row = max(headers, key=lambda header: header[0], default=(0, "", 0))
    if not found:
        raise _no_header(path)
    if rivals := {other for count, other, _ in headers if count == found} - {name}:
        raise InputError(
            f"{path}: the sheets '{name}' and '{rivals.pop()}' both hold such a table. Keep one."
        )
    names, cells = list(map(str, sheets[name].iloc[row])), sheets[name].iloc[row + 1 :]
    batch = pa.record_batch([_typed(cells[column].tolist()) for column in cells], names)
    return Sheet(str(path), names, _numbered(str(path), [batch], row + 2))


def _typed(cells: list[Any]) -> pa.Array:
    """A workbook's column: numbers if every cell is one, and otherwise text."""
    if all(cell == "" or (type(cell) in (int, float) and abs(cell) < 2**53) for cell in cells):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    return pa.array(list(map(str, cells)), pa.string())


def _text(path: Path, wanted: set[str], spelling: Spelling) -> Sheet:
    with io.TextIOWrapper(pa.input_stream(path), spelling.encoding) as text:
        lines = [line.removeprefix("\ufeff") for line in islice(text, _MOST_TITLE_ROWS)]
    splits = [
        (next(csv.reader([line], delimiter=mark, skipinitialspace=mark != " "), []), row, mark)
        for row, line in enumerate(lines, 1)
        for mark in (_DELIMITERS if spelling.header else _DELIMITERS.strip(" "))
    ]
    if spelling.header:
        names, skipped = list(spelling.header), 0
        delimiter = next((mark for cells, _, mark in splits if len(cells) == len(names)), ",")
    else:
        names, skipped, delimiter = max(splits, key=lambda s: _matches(s[0], wanted), default=([], 0, ""))
        if not _matches(names, wanted):
            raise _no_header(path)

    def batches() -> Iterator[Batch]:
        blank: list[int] = []
        misfits: list[str] = []

        def misfit(row: Any) -> str:
            if not row.text.strip(delimiter + " \t\x1a"):
                blank.append(row.number)
                return "skip"
            misfits.append(
                f"{path}: row {row.number:,} has {row.actual_columns} cells, and the header has "
                f"{row.expected_columns}. Mend or delete the row, or quote a cell with a {delimiter!r}."
            )
            return "error"

        places = list(map(str, range(len(names))))
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=_BLOCK_BYTES,
            skip_rows=skipped,
            column_names=places,
            encoding=spelling.encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=misfit
        )
        as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string()))
        try:
            with _reading(str(path)), pyarrow.csv.open_csv(path, reading, parsing, as_text) as reader:
                for batch, rows in _numbered(str(path), reader, skipped + 1):
                    rows_before = np.array(blank, int) - np.arange(len(blank))
                    yield batch, rows + np.searchsorted(rows_before, rows, "right")
        except InputError as error:
            raise (InputError(misfits[0]) if misfits else error) from None

    return Sheet(str(path), names, batches(), delimiter)


def _numbered(label: str, batches: Any, first_row: int) -> Iterator[Batch]:
    with _reading(label):
        for batch in batches:
            columns = [_tidied(column) for column in batch.columns]
            filled = np.zeros(len(batch), np.bool_)
            for column in columns:
                filled |= column.is_valid().to_numpy(zero_copy_only=False)
            tidy = pa.record_batch(columns, batch.schema.names)
            if filled.any():
                yield tidy if filled.all() else tidy.filter(filled), first_row + np.flatnonzero(filled)
            first_row += len(batch)


def _tidied(column: pa.Array) -> pa.Array:
    """Text without the spaces around it, and null where that leaves none."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if empty.true_count else text
